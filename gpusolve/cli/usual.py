"""The solves that `gpusolve warm` makes. Each is large enough to need a large one's kernels."""

import importlib.util
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpusolve import Solver, eigenpairs, gallery, linalg, rigid_body_modes

SOLIDS = (100, 50), (30, 12, 12)
MPI_SECONDS = 600  # a launcher may wait for ever for a cluster's nodes
ON_EACH_RANK = "from gpusolve.cli.usual import solve_over_ranks; solve_over_ranks()"


def usual_work() -> dict[str, Callable[[], str | None]]:
    """Jobs for processes of their own. One that had to be left out returns why."""
    work: dict[str, Callable[[], str | None]] = {
        "solids": _solids,
        "methods and preconditioners": _methods,
        "eigenpairs": _eigenpairs,
        "graphs, and several right-hand sides": _graphs,
        "factoring": _factoring,
    }
    for dtype in ("float64", "float32", "complex128"):
        work[f"grids in {dtype}"] = partial(_grids, dtype)
        work[f"meshes in {dtype}"] = partial(_meshes, dtype)
    return work | ({"MPI": _start_ranks} if importlib.util.find_spec("mpi4py") else {})


def _solve(A: Any, *columns: int, **options: Any) -> None:
    """From zero and from a guess, before and after an update."""
    b = A @ np.random.default_rng(0).standard_normal((A.shape[0], *columns)).astype(A.dtype)
    with Solver(A, **options) as solver:
        x = solver.solve(b, maxiter=40).x
        solver.update(2 * A)
        solver.solve(b, x0=x, maxiter=2)


def _grids(dtype: str) -> None:
    matrices = gallery.poisson(800, 800), gallery.poisson(40, 40, 40), gallery.jumps(40, block=2)
    inside = np.arange(10_000) % 997 > 0
    for A in (*matrices, gallery.poisson(100, 100)[inside][:, inside]):  # the last has holes
        _solve(A.astype(dtype))


def _meshes(dtype: str) -> None:
    A = gallery.mesh(20_000).astype(dtype)
    _solve(A)
    _solve(A - sp.triu(A, 1) / 8)
    _solve(sp.csr_array((A.data, A.indices.astype(np.int64), A.indptr.astype(np.int64))))
    order = np.random.default_rng(0).permutation(10_000)
    _solve(gallery.poisson(100, 100)[order][:, order].astype(dtype))  # an even one
    _solve(gallery.mesh(160_000).astype(dtype))  # which is renumbered


def _methods() -> None:
    mesh = gallery.mesh(5_000)
    for method in ("cg", "minres", "bicgstab", "gmres"):
        for precond in ("none", "jacobi", "ilu"):
            _solve(mesh, method=method, precond=precond)
        _solve(gallery.poisson(80, 80), method=method, precond="none")
    _solve(mesh, precond="ic")
    _solve(mesh + sp.diags_array(1e12 * (np.arange(mesh.shape[0]) == 0)))  # held by a penalty
    _solve(gallery.convection_diffusion(200))
    _solve(gallery.rotated_anisotropy(200))


def _graphs() -> None:
    pieces = sp.block_diag([gallery.nearest_neighbours(5_000, 4, 2)] * 2)
    image = gallery.image_grid(np.random.default_rng(0).random((200, 200)), contrast=2)
    for A in (gallery.power_law(20_000), pieces, gallery.nearest_neighbours(10_000), image):
        _solve(A)
        _solve(A, 8)


def _factoring() -> None:
    A = gallery.mesh(5_000)
    for each in (A, gallery.poisson(300, 300), gallery.rotated_anisotropy(100)):
        linalg.spsolve(each, np.ones(each.shape[0]))
    _solve(sp.block_array([[A, A[:, :9]], [A[:9], None]]), method="direct")


def _eigenpairs() -> None:
    graph = gallery.nearest_neighbours(20_000)
    eigenpairs(graph, 3, M=sp.diags_array(graph.diagonal()))
    eigenpairs(gallery.mesh(20_000), 3)


def _solids() -> None:
    for shape in SOLIDS:
        A, points = gallery.solid(*shape)
        uneven = A.copy()  # which is no stencil table, unlike A
        uneven.setdiag(A.diagonal() * np.linspace(1, 1.001, A.shape[0]))
        without_zeros = uneven.multiply(abs(uneven) > 1e-12)
        for each in (A, uneven.tobsr((len(shape),) * 2), without_zeros, _stretched(A, shape)):
            _solve(each, near_nullspace=rigid_body_modes(points), precond="amg")


def _stretched(solid: Any, shape: tuple[int, ...]) -> Any:
    """With springs along the last axis. Far stiffer ones would hide its nodes."""
    length = shape[-1] + 1
    lines = gallery.poisson(solid.shape[0] // len(shape) // length, length, weights=(1e-9, 30))
    return solid + sp.kron(lines, np.eye(len(shape)))


def _start_ranks() -> str | None:
    launcher = shutil.which("mpiexec", path=sysconfig.get_path("scripts")) or "mpiexec"
    command = [launcher, "-n", "2", sys.executable, "-m", "mpi4py", "-c", ON_EACH_RANK]
    try:
        subprocess.run(command, capture_output=True, check=True, timeout=MPI_SECONDS)
    except (OSError, subprocess.SubprocessError):
        return f"'{launcher} -n 2' did not work here, so MPI's kernels will compile at first use"
    return None


def solve_over_ranks() -> None:
    from mpi4py import MPI

    from gpusolve import mpi

    comm = MPI.COMM_WORLD
    for A in (gallery.poisson(64, 64, 64), gallery.jumps(40), gallery.mesh(20_000)):
        first, last = (A.shape[0] * rank // comm.size for rank in (comm.rank, comm.rank + 1))
        with mpi.Solver(A[first:last]) as solver:
            solver.solve(np.ones(last - first))
