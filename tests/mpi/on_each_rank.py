"""What each rank checks under mpiexec. Every rank builds the whole problem."""

import pickle
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from mpi4py import MPI
from scipy.sparse.csgraph import reverse_cuthill_mckee

import gpusolve
from gpusolve import gallery
from gpusolve.mpi import Solver, multigrid
from gpusolve.runtime import select
from gpusolve.runtime.cpu import CPU
from tests.emulation import DeviceArray, Emulated
from tests.reference import (
    grid,
    laplacian,
    line,
    magnetic,
    neumann,
    path,
    relative_error,
    rim,
    star,
    true_residual,
)

COMM, KIND = MPI.COMM_WORLD, sys.argv[1]
DEVICE, IS_LAST = "cpu" if KIND == "cpu" else "cuda", COMM.rank == COMM.size - 1


def own(n, shares=None):
    ends = np.cumsum([0, *(shares or [1] * COMM.size)[: COMM.size]])
    return slice(*(n * ends[COMM.rank : COMM.rank + 2] // ends[-1]))


def solve(A, b, shares=None, rtol=None, **options):
    rows = own(len(b), shares)
    with Solver(sp.csr_array(A)[rows], comm=COMM, device=DEVICE, **options) as solver:
        result = solver.solve(b[rows], rtol=rtol)
    assert result.device.startswith(DEVICE)
    assert len(set(COMM.allgather((result.status, result.iterations, result.residual)))) == 1
    return result, np.concatenate(COMM.allgather(result.x))


def noise(*shape):
    return np.random.default_rng(0).standard_normal(shape)


def ring(m):
    return sp.diags_array([-1.0, -1, 2, -1, -1], offsets=[1 - m, -1, 0, 1, m - 1], shape=(m, m))


def by_locality(A):
    order = reverse_cuthill_mckee(A, symmetric_mode=True)
    return A[order][:, order]


def multigrid_needs_about_as_many_steps_as_alone():
    problems = [gallery.poisson(40, 40)]
    if KIND != "emulated":
        problems = [
            gallery.poisson(500, 500),
            gallery.poisson(50, 50, 50),
            gallery.poisson(250, 250, weights=(1, 1e-3)),
            gallery.jumps(40),
            by_locality(gallery.mesh(50_000)),
        ]
    for A in problems:
        b = noise(A.shape[0])
        result, x = solve(A, b)
        alone = gpusolve.Solver(A, device=DEVICE).solve(b)
        assert (result.status, result.precond) == ("converged", "amg")
        assert true_residual(A, x, b) <= 1e-8
        assert result.iterations <= 1.3 * alone.iterations, (result, alone)


def grids_get_the_levels_of_one_process():
    multigrid.LARGEST_GATHERED, usual = 0, multigrid.LARGEST_GATHERED
    fixed = sp.diags_array(1e9 * (np.arange(67 * 70) % 1201 == 0))
    problems = [
        (gallery.poisson(67, 70) + fixed, [1, 90, 0, 40]),
        (gallery.poisson(3, 40, 41), [1, 1, 1, 1]),
        (gallery.poisson(41, 40, 3), [1, 9000, 200, 0]),
        (gallery.poisson(66, 66, weights=(1, 1e-3)), [900, 1, 1, 900]),
        (gallery.poisson(66, 66, weights=(1e-3, 1)), [5, 3, 0, 1]),
        (gallery.poisson(5000), [2, 3, 3, 1]),
        (sp.kronsum(gallery.poisson(64), ring(71), "csr"), [2, 3, 3, 1]),
        (sp.kronsum(gallery.poisson(66), 1e-3 * ring(66), "csr"), [900, 1, 0, 900]),
        (sp.kronsum(gallery.poisson(30, 31), ring(5), "csr"), [1, 1, 1, 1]),
        (sp.kronsum(ring(70), ring(70), "csr") + 1e-4 * sp.eye_array(4900), [1, 90, 1, 1]),
    ]
    for A, shares in problems[: 1 if KIND == "emulated" else None]:
        b = noise(A.shape[0])
        result, x = solve(A, b, shares, precond="amg")
        alone = gpusolve.Solver(A, device=DEVICE, precond="amg").solve(b)
        assert true_residual(A, x, b) <= 1e-8
        assert result.iterations == alone.iterations <= 9, (result, alone)
    multigrid.LARGEST_GATHERED = usual


def grids_go_back_into_their_boxes():
    def within(A, shape, low, high):
        radii = np.linalg.norm(np.indices(shape).reshape(len(shape), -1).T / shape - 0.5, axis=1)
        kept = (low < radii) & (radii < high)
        return A[kept][:, kept]

    ends = np.array([[100, 900, 2000, 5000], [5200, 1500, 4000, 5500]])
    links = sp.coo_array((np.full(4, 5.0), ends), (6400, 6400))
    linked = gallery.poisson(80, 80) + sp.diags_array((links + links.T).sum(axis=1))
    problems = [
        (sp.csr_array(linked - links - links.T), [3, 1, 0, 2]),
        (within(gallery.poisson(90, 90), (90, 90), -1, 0.5), [1, 1, 1, 1]),
        (within(gallery.poisson(90, 70), (90, 70), 0.1, 1), [0, 900, 1, 500]),
        (within(gallery.poisson(30, 31, 32), (30, 31, 32), 0.15, 1), [2, 3, 3, 0]),
        (within(sp.kronsum(ring(80), ring(70), "csr"), (70, 80), 0.1, 1), [5, 3, 4, 1]),
    ]
    usual = multigrid.LARGEST_GATHERED
    for k, (A, shares) in enumerate(problems[: 1 if KIND == "emulated" else None]):
        multigrid.LARGEST_GATHERED, b = usual * (k == 1), noise(A.shape[0])
        result, x = solve(A, b, shares if any(shares[: COMM.size]) else None, precond="amg")
        alone = gpusolve.Solver(A, device=DEVICE, precond="amg").solve(b)
        assert true_residual(A, x, b) <= 1e-8
        assert result.iterations == alone.iterations <= 10, (k, result, alone)
    multigrid.LARGEST_GATHERED = usual


def levels_that_stay_spread_out():
    multigrid.LARGEST_GATHERED, usual = 0, multigrid.LARGEST_GATHERED
    A = grid(45)
    A.setdiag(np.where(rim(45), 1e20, 4))
    result, x = solve(A, 1e20 * rim(45), [2, 3, 0, 1], precond="amg")
    multigrid.LARGEST_GATHERED = usual
    assert result.converged
    assert abs(x - 1).max() <= 1e-5


def uneven_and_empty_blocks():
    A, b = magnetic(9), noise(81, 2)
    alone = gpusolve.Solver(A, precond="jacobi", device="cpu").solve(b[:, 0])
    most = {"jacobi": alone.iterations + 2, "ic": 25, "amg": 11}
    for precond, shares in [("jacobi", [5, 0, 1, 2]), ("ic", [1, 7, 0, 2]), ("amg", [9, 0, 1, 0])]:
        result, x = solve(A, b, shares, precond=precond)
        assert (result.status, result.precond) == ("converged", precond)
        assert true_residual(A, x, b) <= 1e-8
        assert result.iterations <= most[precond]


def singular_components_within_and_across_ranks():
    A = sp.block_diag([path(3), neumann(8), sp.csr_array((2, 2)), grid(4), star(40), path(2)])
    inverse, b = np.linalg.pinv(A.toarray(), hermitian=True), noise(A.shape[0])
    for precond in ("amg", "ic"):
        result, x = solve(-A, b, precond=precond, nullspace="constant", rtol=1e-10)
        assert result.status == "least_squares"
        assert relative_error(x, -inverse @ b) <= 1e-7


def types_guesses_and_callbacks_may_differ_between_ranks():
    A, b, rows, seen = grid(6), noise(36), own(36), []
    solver = Solver(A[rows].astype("d" if IS_LAST else "f"), device=DEVICE)
    extras = {"x0": np.ones(36)[rows], "callback": seen.append} if IS_LAST else {}
    result = solver.solve(b[rows] + 0j if IS_LAST else b[rows], **extras)
    assert result.x.dtype == complex
    assert true_residual(A, np.concatenate(COMM.allgather(result.x)), b) <= 1e-8
    assert len(seen) == result.iterations * IS_LAST


def asymmetry_between_ranks_is_noticed():
    A = grid(5).tolil()
    A[0, 24] = -0.1
    assert solve(A, noise(25))[0].status == "not_symmetric"


def bad_input_on_one_rank_raises_on_all():
    A, b = grid(6)[own(36)], np.ones(36)[own(36)]

    def here(bad, good):
        return bad if IS_LAST else good

    solver = Solver(A, device=DEVICE)
    attempts = {
        "NaN": lambda: Solver(here(A * np.nan, A), device=DEVICE),
        "columns": lambda: Solver(here(A[:, :30], A), device=DEVICE),
        "precond": lambda: Solver(A, precond=here("ilu", "amg")),
        "in one process": lambda: Solver(A, method=here("direct", "auto")),
        "block_size need": lambda: Solver(A, block_size=here(2, None)),
        "device is": lambda: Solver(A, device=here("tpu", DEVICE)),
        "sum to zero": lambda: Solver(A, nullspace="constant", device=DEVICE),
        "b has shape": lambda: solver.solve(here(b[1:], b)),
        "b holds NaN": lambda: solver.solve(here(b * np.nan, b)),
        "rtol": lambda: solver.solve(b, rtol=here(-1, None)),
        "could not convert": lambda: solver.solve(b, callback=here(lambda x: float("?"), None)),
    }
    if COMM.size > 1:
        attempts["same on every rank"] = lambda: solver.solve(b, maxiter=here(3, 4))
    for message, attempt in attempts.items():
        with pytest.raises(ValueError, match=message):
            attempt()
    assert solver.solve(b).converged


def an_exit_on_one_rank_takes_all():
    solver = Solver(grid(6)[own(36)], device=DEVICE)
    with pytest.raises(SystemExit) as caught:
        solver.solve(np.ones(36)[own(36)], callback=(lambda x: sys.exit(7)) if IS_LAST else None)
    assert caught.value.code == 7


def rounded_entries_get_one_verdict():
    links = sp.triu(neumann(30), 1).tocoo()
    A = laplacian(900, links.row, links.col, 1 + np.cos(np.arange(links.nnz) ** 2) / 2)
    A.data = np.array([float(f"{x:.8g}") for x in A.data])
    result, x = solve(A, noise(900) - noise(900).mean())
    assert result.status in ("converged", "least_squares")
    assert abs(x.mean()) <= 1e-10
    grounded = (sp.eye_array(900) + 1e6 * neumann(30)).astype(np.float32)
    assert solve(grounded, np.full(900, 20, np.float32))[1] == pytest.approx(20, rel=1e-4)


def cg_goes_on_while_its_error_falls():
    n = 30 if KIND == "emulated" else 500
    A, b = line(n) @ line(n), np.ones(n)
    result, x = solve(A, b, rtol=1e-3, precond="jacobi")
    assert result.converged
    assert true_residual(A, x, b) <= 1e-3


def updates_change_all_ranks_or_none():
    def holds(A, rows):
        b = noise(A.shape[0])
        return true_residual(A, np.concatenate(COMM.allgather(solver.solve(b[rows]).x)), b) <= 1e-8

    scale, rows = sp.diags_array(np.linspace(1, 2, 36)), own(36)
    A, linked = sp.csr_array(scale @ grid(6) @ scale), grid(6).tolil()
    linked[35, 0] = -0.1
    for precond in ("jacobi", "amg"):
        solver = Solver(grid(6)[rows], precond=precond, device=DEVICE)
        solver.update(A[rows])
        assert holds(A, rows)
        for message, bad in [("same pattern", linked.tocsr()), ("NaN", A * np.nan)]:
            with pytest.raises(ValueError, match=message):
                solver.update((bad if IS_LAST else 2 * A)[rows])
        assert holds(A, rows)
        solver.update(grid(7)[uneven := own(49, [1, 5, 0, 2])], rebuild=True)
        assert holds(grid(7), uneven)
    with pytest.raises(TypeError, match="belongs to its ranks"):
        pickle.dumps(solver)


if __name__ == "__main__":
    if KIND == "emulated":
        card = Emulated()
        select.gpu = lambda index=None: card
        select.device_of = lambda array: card if isinstance(array, DeviceArray) else CPU
    for check in (
        multigrid_needs_about_as_many_steps_as_alone,
        grids_get_the_levels_of_one_process,
        grids_go_back_into_their_boxes,
        levels_that_stay_spread_out,
        uneven_and_empty_blocks,
        singular_components_within_and_across_ranks,
        types_guesses_and_callbacks_may_differ_between_ranks,
        asymmetry_between_ranks_is_noticed,
        bad_input_on_one_rank_raises_on_all,
        an_exit_on_one_rank_takes_all,
        rounded_entries_get_one_verdict,
        cg_goes_on_while_its_error_falls,
        updates_change_all_ranks_or_none,
    ):
        check()
    COMM.Barrier()
    if IS_LAST:
        print("all passed")
