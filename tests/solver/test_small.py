"""A small system is solved with no compiling."""

import ctypes
import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import scipy
import scipy.sparse as sp

from gpusolve import Solver, gallery, rigid_body_modes
from gpusolve.runtime import CPU, UNCOMPILED, select
from gpusolve.solver.direct import openblas
from gpusolve.solver.placement import SMALL_ROWS, device_for
from tests.reference import grid, laplacian, magnetic, neumann, relative_error, true_residual, windy


def expander(n=2500):
    ends = np.arange(n).repeat(5), np.random.default_rng(0).integers(n, size=5 * n)
    return sp.csr_array(laplacian(n, *ends))


def saddle():
    return sp.block_array([[grid(30), grid(30)[:, :99]], [grid(30)[:99], None]], format="csr")


# Each with the method that solves it, and the kind of its factors.
SYSTEMS = {
    "two": (lambda: sp.csr_array([[2.0, -1], [-1, 2]]), "direct", "dense"),
    "grid": (lambda: grid(50), "direct", "cholesky"),
    "negative": (lambda: -grid(50).astype(np.float32), "direct", "cholesky"),
    "hermitian": (lambda: magnetic(40), "direct", "cholesky"),
    "indefinite": (lambda: grid(30) - sp.eye_array(900), "direct", "cholesky"),
    "pieces": (lambda: sp.block_diag([neumann(35)] * 2, "csr"), "direct", "cholesky"),
    "windy": (lambda: windy(50), "direct", "symmetric"),
    "narrow": (lambda: windy(20), "direct", "band"),
    "complex": (lambda: grid(50) - (1 - 0.1j) * sp.eye_array(2500), "direct", "symmetric"),
    "tree": (lambda: gallery.tree(2500), "direct", "symmetric"),
    "saddle": (saddle, "direct", "general"),
    "shuffled": (lambda: grid(30)[np.random.default_rng(0).permutation(900)], "direct", "general"),
    "expander": (expander, "cg", None),
    "dominant": (lambda: sp.triu(expander(), format="csr") + sp.eye_array(2500), "bicgstab", None),
}


def right_hand_side(A, *columns):
    return A @ np.random.default_rng(1).standard_normal((A.shape[0], *columns)).astype(A.dtype)


@pytest.mark.parametrize("name", SYSTEMS)
def test_each_kind_takes_its_route(name):
    build, method, kind = SYSTEMS[name]
    solver = Solver(A := build(), device="cpu")
    result = solver.solve(b := right_hand_side(A))
    assert (result.status, result.method, result.device) == ("converged", method, "cpu")
    assert kind in (None, solver._chain.rent.lu.price.kind)
    assert result.iterations <= (1 if kind else 100)
    assert result.timings["transfer"] == 0
    assert "host" not in str(solver) + str(result)
    assert true_residual(A, result.x, b) <= (1e-5 if name == "negative" else 1e-8)
    solver.update(3 * A)
    assert true_residual(3 * A, solver.solve(b).x, b) <= (1e-5 if name == "negative" else 1e-8)


def test_a_graph_with_hubs_is_solved_before_its_factors_are_priced():
    links = sp.triu(gallery.power_law(2500), 1)
    solver = Solver(A := laplacian(links.shape[0], *links.coords), device="cpu")
    result = solver.solve(b := right_hand_side(A))
    assert (result.method, solver._chain.rent.lu.price.kind) == ("cg", None)
    assert true_residual(A, result.x, b) <= 1e-8


def test_cholesky_factors_keep_no_thread():
    before, solver = set(threading.enumerate()), Solver(grid(20), device="cpu")
    assert set(threading.enumerate()) <= before
    assert solver.solve(np.ones(400)).iterations == 1


def test_short_factorisations_hold_the_blas_to_one_thread(monkeypatch):
    counts = [4]
    monkeypatch.setattr(openblas, "get_threads", lambda: counts[-1])
    monkeypatch.setattr(openblas, "set_threads", counts.append)
    Solver(grid(20), device="cpu")
    Solver(np.ones((2, 2)), method="direct", device="cpu")  # whose factorisation fails
    assert counts == [4, 1, 4, 1, 4]
    first, second = openblas.one_thread(), openblas.one_thread()  # as two threads may overlap
    first.__enter__(), second.__enter__(), first.__exit__(None, None, None)
    assert counts[-1] == 1
    second.__exit__(None, None, None)
    assert counts[-1] == 4


def test_scipys_openblas_is_found():
    if sys.platform == "linux" and "openblas" in str(scipy.show_config("dicts")):
        assert isinstance(openblas.set_threads, ctypes._CFuncPtr)


def test_free_bodies_in_blocks_get_the_least_norm():
    A, points = gallery.solid(4, 3, held=False)
    A, modes = sp.block_diag([A, 2 * A]).tobsr((2, 2)), np.vstack([rigid_body_modes(points)] * 2)
    b = np.random.default_rng(0).standard_normal(len(modes))
    result = Solver(A, near_nullspace=modes, device="cpu").solve(b)
    assert result.status == "least_squares"
    assert relative_error(result.x, np.linalg.pinv(A.toarray(), 1e-10) @ b) <= 1e-9


def test_a_pattern_that_is_singular_is_found_so():
    A = sp.lil_array(grid(20))
    A[:3] = 0
    A[:3, 200] = 1
    assert Solver(A, method="direct", device="cpu").solve(np.arange(400.0)).status == "singular"


EVERY_WAY_IN = """
import copy, sys, numpy, scipy.io, gpusolve
from gpusolve import linalg
from gpusolve.cli import app
from tests.solver.test_small import SYSTEMS, neumann, right_hand_side

for build, *_ in SYSTEMS.values():
    A = build()
    b = right_hand_side(A)
    gpusolve.solve(A.tobsr((2, 2) if len(b) % 2 == 0 else (3, 3)), b)
    gpusolve.solve(A.tocoo(), right_hand_side(A, 5))
    with gpusolve.Solver(A.tocsc()) as solver:
        solver.update(2 * A)
        assert solver.solve(1j * b, x0=b).converged
        assert copy.deepcopy(solver).adjoint().solve(A.conj().T @ b).converged
    linalg.spsolve(A, b)
    linalg.factorized(A)(b)
A = neumann(40)
for nullspace in ("constant", numpy.ones(1600)):
    gpusolve.solve(A.toarray(), right_hand_side(A), nullspace=nullspace, method="direct")
for held in (True, False):
    A, points = gpusolve.gallery.solid(6, 6, held=held)
    modes = gpusolve.rigid_body_modes(points)
    for copies in (1, 2):
        B, vectors = scipy.sparse.block_diag([A] * copies), numpy.vstack([modes] * copies)
        gpusolve.solve(B, right_hand_side(B), near_nullspace=vectors)
scipy.io.mmwrite(sys.argv[1], gpusolve.gallery.poisson(50, 50))
app(["solve", sys.argv[1]], standalone_mode=False)
print({"numba", "cupy"} & set(sys.modules))
"""


def test_no_way_in_loads_a_compiler(tmp_path):
    command = [sys.executable, "-c", EVERY_WAY_IN, str(tmp_path / "A.mtx")]
    environment, root = os.environ | {"GPUSOLVE_DEVICE": "auto"}, Path(__file__).parents[2]
    output = subprocess.check_output(command, env=environment, cwd=root, text=True)
    assert "converged" in output
    assert output.endswith("set()\n")


def test_only_the_input_decides_what_is_small(monkeypatch):
    monkeypatch.delenv("GPUSOLVE_DEVICE", raising=False)
    monkeypatch.setattr(select, "_may_have_gpu", lambda: True)
    monkeypatch.setattr(select, "gpu", lambda index=None: "card")

    def place(A, method="auto", precond="auto", name="auto"):
        return device_for(A, None, precond, name, method)

    A = sp.eye_array(SMALL_ROWS)
    assert place(A) is place(A, "direct", "none") is place(A, name="cpu") is UNCOMPILED
    assert place(A, "cg") == place(A, precond="amg") == place(A, name="cuda") == "card"
    assert place(sp.eye_array(SMALL_ROWS + 1)) == place(np.ones((501, 501))) == "card"
    assert place(A, "cg", name="cpu") is CPU
