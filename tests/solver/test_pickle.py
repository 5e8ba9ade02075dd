"""Pickles and copies of solvers and preconditioners."""

import copy
import os
import pickle
import pickletools
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.linalg import aslinearoperator

from gpusolve import Solver, gallery, precond, rigid_body_modes
from gpusolve.runtime import select
from tests.reference import grid, magnetic, neumann, relative_error, true_residual, windy


def round_trip(thing):
    return pickle.loads(pickle.dumps(thing))


def are_alike(first, second, b, steps=4):
    found, expected = (each.solve(b, maxiter=steps) for each in (first, second))
    return np.array_equal(found.x, expected.x) and found.device == expected.device


@pytest.mark.parametrize("duplicate", [round_trip, copy.deepcopy, copy.copy])
def test_a_copy_has_the_latest_values_and_the_settings(device, rng, duplicate):
    A, b = windy(7), rng.standard_normal(49)
    solver = Solver(device.matrix(grid(7)), method="gmres", precond="ilu", restart=3)
    solver.update(A)
    other = duplicate(solver)
    assert are_alike(other, Solver(device.matrix(A), method="gmres", precond="ilu", restart=3), b)
    solver.update(2 * A)
    solver.close()
    assert true_residual(A, other.solve(b).x, b) <= 1e-8
    assert str(duplicate(solver)) == "Solver (closed)"


class Labelled(Solver):
    def __init__(self, A, label):
        self.label = label
        super().__init__(A)


def test_a_subclass_keeps_its_attributes():
    other = round_trip(Labelled(grid(2), "plate"))
    assert (type(other), other.label) == (Labelled, "plate")
    assert other.solve(np.full(4, 2.0)).x == pytest.approx(1)


def test_null_vectors_go_along(device, rng):
    scale = sp.diags_array(rng.uniform(1, 2, 36))
    A, vector = sp.csr_array(scale @ neumann(6) @ scale), 1 / scale.diagonal()
    solver = Solver(A, nullspace=[device.array(vector)], precond="jacobi", device=device.name)
    b = rng.standard_normal(36)
    x = round_trip(solver).solve(b, rtol=1e-10).x
    assert relative_error(x, np.linalg.pinv(A.toarray(), 1e-10) @ b) <= 1e-7


def test_a_renumbered_solid_comes_back_in_the_callers_order(rng, monkeypatch):
    A, points = gallery.solid(24, 24)
    order = (2 * rng.permutation(len(points))[:, None] + np.arange(2)).ravel()
    A, modes = A[order][:, order], rigid_body_modes(points)[order]
    monkeypatch.setattr(
        "gpusolve.analysis.system.better_order", lambda A: np.argsort(order).astype(np.int32)
    )
    solver = Solver(A, precond="amg", near_nullspace=modes, block_size=2, device="cpu")
    assert "renumbered" in str(solver)
    b, other = rng.standard_normal(len(order)), round_trip(solver)
    assert are_alike(other, solver, b)
    other.update(A, rebuild=True)
    assert are_alike(other, solver, b)


@pytest.mark.parametrize("name", precond.__all__)
def test_preconditioners(device, rng, name):
    A, r = magnetic(9) if name == "jacobi" else grid(9), rng.standard_normal(81)
    A = sp.csr_array(A + sp.diags_array(rng.uniform(0, 1, 81)))
    M = getattr(precond, name)(device.matrix(A))
    for other in (round_trip(M), copy.deepcopy(M)):
        assert (type(other), other.device, other.dtype) == (type(M), M.device, M.dtype)
        assert np.array_equal(other @ r, M @ r)
    solver = Solver(A, precond=M)
    assert are_alike(round_trip(solver), solver, r)


def test_operators_adjoints_and_inverses():
    A, b = windy(4), np.ones(16)
    solver = Solver(aslinearoperator(A), precond=np.negative)
    solver, adjoint, inverse = round_trip((solver, solver.adjoint(), solver.as_operator()))
    solver.update(2 * A, rebuild=True)  # they still belong together
    assert true_residual(2 * A.T, adjoint.solve(b).x, b) <= 1e-8
    assert true_residual(2 * A, inverse @ b, b) <= 1e-8
    adjoint.close()
    assert str(round_trip(adjoint)) == "Solver (closed)"


def test_what_was_on_a_gpu_loads_without_one(device, monkeypatch):
    if device.kind == "cpu":
        pytest.skip("nothing is on a GPU")
    A, b = grid(9), np.ones(81)
    saved = pickle.dumps(Solver(A, precond=precond.ic(A, device="cuda"), device="cuda"))

    def no_gpu(index=None):
        raise select.NoGpuError("no driver")

    monkeypatch.setattr(select, "gpu", no_gpu)
    result = pickle.loads(saved).solve(b)
    assert (result.device, result.precond) == ("cpu", "ic")
    assert true_residual(A, result.x, b) <= 1e-8


def test_another_process_loads_it(device):
    saved = pickle.dumps(Solver(device.matrix(2 * sp.eye_array(3).tocsr()), method="direct"))
    program = "import pickle, sys; print(pickle.load(sys.stdin.buffer).solve([2, 4, 6]).x)"
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    output = subprocess.check_output([sys.executable, "-c", program], input=saved, env=environment)
    assert output.strip() == b"[1. 2. 3.]"


def test_the_format_is_plain_and_has_a_version():
    arrays = np.array([2.0, 4.0]), np.array([0, 1], np.int32), np.array([0, 1, 2], np.int32)
    state = {"format": 1, "A": arrays, "device": "auto", "place": "cpu", "is_by_rows": True}
    state |= {"nullspace": None, "near_nullspace": None, "block_size": None}
    state |= {"method": "cg", "precond": "jacobi", "restart": 30}
    solver = Solver.__new__(Solver)
    solver.__setstate__(state)
    assert solver.solve([2, 8]).x == pytest.approx([1, 2])
    operations = pickletools.genops(pickle.dumps(solver, protocol=3))
    names = {name for code, name, _ in operations if code.name == "GLOBAL"}
    assert {each for each in names if "numpy" not in each} == {"gpusolve.solver.api Solver"}
    for thing in (solver, precond.jacobi(grid(2))):
        with pytest.raises(ValueError, match="has format 2"):
            thing.__setstate__(state | {"format": 2})


@pytest.mark.parametrize("duplicate", [round_trip, copy.deepcopy])
def test_a_solver_may_hold_its_own_operator_and_adjoint(duplicate):
    solver, b = Solver(A := windy(5)), np.ones(25)
    solver.inverse, solver.other = solver.as_operator(), solver.adjoint()
    assert true_residual(A, duplicate(solver.inverse) @ b, b) <= 1e-8
    assert true_residual(A.T, duplicate(solver.other).solve(b).x, b) <= 1e-8
    (twin := duplicate(solver)).update(2 * A)
    assert true_residual(2 * A, twin.inverse @ b, b) <= 1e-8
    assert true_residual(2 * A.T, twin.other.solve(b).x, b) <= 1e-8


def test_a_stale_operator_loads_and_still_raises():
    inverse = (solver := Solver(windy(5))).as_operator()
    solver.update(1j * windy(5))
    for product in (round_trip(inverse).matvec, inverse.rmatvec, inverse.H.matvec):
        with pytest.raises(ValueError, match="as_operator again"):
            product(np.ones(25))
    solver.close()
    loaded = round_trip(inverse)
    with pytest.raises(ValueError, match="closed"):
        loaded @ np.ones(25)
