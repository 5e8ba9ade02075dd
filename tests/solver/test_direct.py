"""The direct solve, and when `auto` turns to it."""

import os
import signal
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla
from scipy.sparse.csgraph import structural_rank

from benchmarks import beside
from gpusolve import ConvergenceError, Solver, gallery, linalg, solve
from gpusolve.solver import placement, stopping
from gpusolve.solver.direct import factors, price, rent
from gpusolve.solver.direct.matching import row_of_each_column
from gpusolve.solver.direct.ordering import minimum_degree
from tests.reference import (
    DTYPES,
    REAL_MATRICES,
    grid,
    laplacian,
    line,
    magnetic,
    neumann,
    path,
    random_vector,
    relative_error,
    star,
    true_residual,
    windy,
)

LIMIT = "GPUSOLVE_FACTOR_GB"
FIELD_MATRICES = sorted(REAL_MATRICES.with_name("field-matrices").glob("*.npz"))


@pytest.fixture(autouse=True)
def forced(request, monkeypatch):
    """A GPU's steps count as a CPU's here, so that small systems take the same route on both."""
    monkeypatch.delenv(LIMIT, raising=False)
    monkeypatch.setattr(rent, "GPU_SPEED_UP", 1)
    monkeypatch.setattr(price, "LEAST_FROM_GPU", 0)
    monkeypatch.setattr(placement, "SMALL_ROWS", -1)  # test_small.py has those
    name = request.getfixturevalue("device").name if "device" in request.fixturenames else "cpu"
    monkeypatch.setenv("GPUSOLVE_DEVICE", name)


def shuffled_rows(A):
    return sp.csr_array(A)[np.random.default_rng(1).permutation(A.shape[0])]


KINDS = {
    "dense": lambda: windy(5),
    "band": lambda: line(300),
    "symmetric": lambda: grid(30),
    "general": lambda: shuffled_rows(grid(16)),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_kind_and_type(device, rng, kind, dtype):
    A = (KINDS[kind]() * (1 + 0.5j if np.dtype(dtype).kind == "c" else 1)).astype(dtype)
    expected = random_vector(rng, (A.shape[0], 2), dtype)
    solver = Solver(device.matrix(A), method="direct")
    result = solver.solve(device.array(b := A @ expected))
    assert solver._chain.rent.lu.price.kind == kind
    assert (result.status, result.method, result.iterations) == ("converged", "direct", 1)
    x = device.host(result.x)
    assert x.dtype == dtype
    assert true_residual(A, x, b) <= 100 * np.finfo(dtype).eps
    assert ("host" in str(solver)) == ("host" in str(result)) == (device.kind != "cpu")


def test_a_complex_b_an_update_and_the_adjoint(device, rng):
    A, b = windy(25), random_vector(rng, 625, complex)
    solver = Solver(A, method="direct")
    assert true_residual(A, solver.solve(b).x, b) <= 1e-13
    solver.update(B := (2 + 1j) * windy(25, 2))
    assert true_residual(B, solver.solve(b).x, b) <= 1e-13
    assert true_residual(B.conj().T, solver.adjoint().solve(b).x, b) <= 1e-13


@pytest.mark.parametrize("unit", [1e-150, 1e150])
@pytest.mark.parametrize("build", [magnetic, beside.stokes])
def test_units_do_not_matter(rng, unit, build):
    A = sp.csr_array(build(25 if build is magnetic else 600))
    expected = rng.standard_normal(A.shape[0])
    assert relative_error(solve(unit * A, unit * A @ expected, method="direct"), expected) <= 1e-10


def test_pivots_leave_the_diagonal_if_it_proves_unstable(rng, monkeypatch):
    monkeypatch.setattr(factors, "PIVOT_THRESHOLD", 0)
    block = [[1, 1, 1], [1, 1 + 1e-15, -1], [1, -1, 1]]
    order = rng.permutation(600)
    A = sp.block_diag([np.array(block)] * 200, format="csr")[order][:, order]
    result = Solver(A, method="direct").solve(b := rng.standard_normal(600))
    assert result.iterations == 1
    assert true_residual(A, result.x, b) <= 1e-14


def test_the_rounding_floor(device):
    seen, A = [], grid(20)
    result = Solver(A, method="direct").solve(np.ones(400), rtol=0, callback=seen.append)
    assert result.status == "precision_limit"
    assert 2 <= len(seen) == result.iterations <= 4
    assert np.array_equal(seen[-1], result.x)
    for steps in (0, 1):
        result = Solver(A, method="direct").solve(np.ones(400), rtol=0, maxiter=steps)
        assert (result.converged, result.iterations) == (False, steps)


@pytest.mark.parametrize(
    "build",
    [
        lambda: path(3),
        lambda: neumann(22),
        lambda: sp.block_diag([line(3), path(4), sp.csr_array((2, 2)), star(300)], format="csr"),
    ],
)
def test_singular_laplacians_get_the_minimum_norm(device, rng, build):
    A = build()
    result = Solver(A, method="direct").solve(b := rng.standard_normal(A.shape[0]))
    assert (result.status, result.iterations) == ("least_squares", 1)
    assert relative_error(result.x, np.linalg.pinv(A.toarray(), 1e-10) @ b) <= 1e-9


@pytest.mark.parametrize("count", [1, 3])
def test_null_vectors_that_are_given(device, rng, count):
    basis = np.linalg.qr(rng.standard_normal((12, 12)))[0]
    A = basis[:, count:] * np.arange(1, 13 - count) @ basis[:, count:].T
    x = solve(A, b := rng.standard_normal(12), method="direct", nullspace=basis[:, :count])
    assert relative_error(x, np.linalg.pinv(A, 1e-10) @ b) <= 1e-10


def test_a_directed_graph_is_grounded_where_its_links_end(device):
    A = np.array([[1.0, -1, 0, 0], [0, 1, -1, 0], [0, 0, 1, -1], [0, 0, -2, 2]])
    expected = np.array([3.0, -1, -4, 2])
    assert solve(A, A @ expected, method="direct") == pytest.approx(expected)


def normalised(m):
    scale = sp.diags_array(neumann(m).diagonal() ** -0.5)
    return sp.csr_array(scale @ neumann(m) @ scale)


SINGULAR = {
    "exactly": lambda: np.array([[1.0, 2], [2, 4]]),
    "by rounding": lambda: np.arange(1.0, 10).reshape(3, 3) / 10,
    "sparse": lambda: normalised(22),
    "by structure": lambda: shuffled_rows(sp.vstack([grid(22)[2:], *[sp.eye_array(1, 484)] * 2])),
}


@pytest.mark.parametrize("name", SINGULAR)
def test_a_singular_matrix_gives_a_status_and_no_huge_x(device, rng, name):
    A = SINGULAR[name]()
    with pytest.raises(ConvergenceError, match="A is singular to working") as caught:
        solve(A, rng.standard_normal(A.shape[0]), method="direct")
    assert caught.value.result.status == "singular"
    assert not caught.value.result.x.any()


@pytest.mark.parametrize("name", list(SINGULAR)[:3])
def test_auto_iterates_where_factors_find_a_singular(rng, name):
    A = SINGULAR[name]()
    b = A @ rng.standard_normal(A.shape[0]) + 1e-10 * rng.standard_normal(A.shape[0])
    x = solve(A, b)
    assert true_residual(A, x, b) <= 1e-8
    assert abs(x).max() <= 1e5
    with pytest.raises(ConvergenceError, match="Factoring showed that A is singular") as caught:
        solve(A, rng.standard_normal(A.shape[0]))
    assert abs(caught.value.result.x).max() <= 1e5


def test_nothing_to_solve(device):
    assert solve(np.zeros((0, 0)), np.zeros(0), method="direct").shape == (0,)
    assert not solve(line(3), np.zeros(3), x0=np.ones(3), method="direct").any()
    assert not linalg.spsolve(line(3), np.zeros(3)).any()


def test_refusals(monkeypatch):
    with pytest.raises(ValueError, match="needs A's entries"):
        Solver(sla.aslinearoperator(line(3)), method="direct")
    with pytest.raises(ValueError, match="no preconditioner"):
        Solver(line(3), method="direct", precond="amg")
    monkeypatch.setenv(LIMIT, "0.001")
    with pytest.raises(MemoryError, match=LIMIT):
        Solver(grid(60), method="direct")
    monkeypatch.setenv(LIMIT, "plenty")
    with pytest.raises(ValueError, match=LIMIT):
        Solver(line(3))


@pytest.mark.parametrize(
    "name", ["plate", "Stokes", "Helmholtz", "convection", "1-D smoothing", "1-D random", "dense"]
)
def test_auto_factors_where_iterating_loses(device, rng, name):
    A = sp.csr_array(beside.PROBLEMS[name](device.size(10_000, 400)))
    b, seen = A @ rng.standard_normal(A.shape[0]), []
    result = Solver(A).solve(b)
    assert (result.status, result.method) == ("converged", "direct")
    assert result.iterations <= (250 if name == "Stokes" else 20)
    assert true_residual(A, result.x, b) <= 1e-12
    watched = Solver(A).solve(b, callback=seen.append)
    assert np.array_equal(watched.x, result.x)
    assert len(seen) == result.iterations


@pytest.mark.parametrize("columns", [1, 4])
def test_a_slow_rate_hands_over_in_mid_run(device, rng, monkeypatch, columns):
    monkeypatch.setattr(rent, "MANY_STEPS", 0)
    monkeypatch.setattr(rent, "FEW_STEPS", 0)
    monkeypatch.setattr(rent, "SETUP_LAUNCHES", 0)
    A = sp.csr_array(beside.smoothing(device.size(10_000, 400)))
    b, solver = A @ rng.standard_normal((A.shape[0], columns)), Solver(A)
    result = solver.solve(b)
    assert (result.status, result.method) == ("converged", "direct")
    assert "has taken over" in str(solver)
    seen = []
    assert np.array_equal(Solver(A).solve(b, callback=seen.append).x, result.x)
    assert 12 + columns <= len(seen) <= 80


def test_a_permutation(device, rng):
    A, b = shuffled_rows(sp.eye_array(2100)), rng.standard_normal(2100)
    assert np.array_equal(linalg.spsolve(A, b), A.T @ b)


@pytest.mark.parametrize("options", [{"method": "minres"}, {"precond": "jacobi"}])
def test_a_named_method_or_preconditioner_only_iterates(options):
    solver = Solver(line(50), **options)
    assert solver.solve(np.ones(50)).method == options.get("method", "cg")
    assert "direct" not in str(solver)


@pytest.mark.parametrize("build", [lambda: gallery.poisson(30, 30, 30), lambda: grid(300)])
def test_a_quick_solve_does_not_even_ask_the_price(rng, build):
    solver = Solver(A := build())
    assert solver.solve(rng.standard_normal(A.shape[0])).precond == "amg"
    assert solver._chain.rent.lu.price.kind is None


def test_repeated_solves_buy_factors_until_an_update(rng):
    A, b = sp.csr_array(sp.eye_array(10_000) + 3 * grid(100)), rng.standard_normal(10_000)
    solver, routes = Solver(A), []
    for _ in range(2):
        routes.append([solver.solve(b).method for _ in range(20)])
        solver.update(A)
    assert routes[0] == routes[1] == sorted(routes[0])
    assert (routes[0][0], routes[0][-1]) == ("cg", "direct")


def test_a_hopeless_system_is_given_up(rng, monkeypatch):
    monkeypatch.setenv(LIMIT, "0.01")
    monkeypatch.setattr(stopping, "_patience", lambda n: 400)
    links = sp.random_array((5000, 5000), density=6e-4, rng=rng, data_sampler=rng.standard_normal)
    A = sp.csr_array(links + links.T + sp.diags_array(rng.standard_normal(5000)))
    b = rng.standard_normal(5000)
    with pytest.raises(ConvergenceError, match=f"Tried minres.*{LIMIT}.*larger maxiter") as caught:
        solve(A, b)
    assert caught.value.result.iterations <= 600
    assert Solver(A).solve(b, maxiter=700).iterations == 700


def test_a_few_negative_weights_keep_multigrid(device, rng, monkeypatch):
    monkeypatch.setenv(LIMIT, "0")
    m = device.size(100, 24)
    A = sp.csr_array(grid(m) + laplacian(m * m, [m + 5], [m + 6], -4.2))
    result = Solver(A).solve(b := A @ rng.standard_normal(m * m))
    assert (result.status, result.precond) == ("converged", "amg")
    assert result.iterations <= 30
    assert true_residual(A, result.x, b) <= 1e-8


def test_long_rows_try_jacobi_before_ilu(rng, monkeypatch):
    monkeypatch.setenv(LIMIT, "0")
    result = Solver(rng.standard_normal((300, 300)) + 35 * np.eye(300)).solve(np.ones(300))
    assert (result.status, result.precond) == ("converged", "jacobi")
    assert result.iterations <= 20


@pytest.mark.parametrize("file", FIELD_MATRICES, ids=lambda file: file.stem)
def test_field_matrices(rng, file):
    A = sp.csr_array(sp.load_npz(file))
    b = A @ rng.standard_normal(A.shape[0])
    assert true_residual(A, linalg.spsolve(A, b), b) <= 1e-12


@pytest.mark.parametrize(("step", "dtype"), [(1, float), (1e-3, float), (1, np.float32)])
def test_small_entries_of_x_are_as_good_as_lus(device, step, dtype):
    m = device.size(100, 24)
    A, b = (sp.eye_array(m * m) + step * neumann(m)).astype(dtype), np.eye(1, m * m, dtype=dtype)[0]
    x, expected = linalg.spsolve(A, b), sla.spsolve(A.astype(float), b.astype(float))
    is_normal = expected > np.finfo(dtype).tiny / np.finfo(dtype).eps
    assert abs(x[is_normal] / expected[is_normal] - 1).max() <= 1e-3


def test_small_entries_are_warned_of_if_factoring_is_out_of_reach(device, rng, monkeypatch):
    monkeypatch.setenv(LIMIT, "0")
    m = device.size(100, 20)
    A = sp.csr_array(sp.eye_array(m * m) + 0.01 * neumann(m))
    with pytest.warns(RuntimeWarning, match="may be noise"):
        linalg.spsolve(A, np.eye(1, m * m)[0])
    A, expected = grid(m), np.eye(1, m * m, 3 * m + 3)[0]  # true zeros are no cause
    assert relative_error(linalg.spsolve(A, A @ expected), expected) <= 1e-10


def test_the_fill_that_is_priced_is_superlus():
    for A in (grid(25), gallery.mesh(700), sp.csr_array(star(400) + sp.eye_array(400))):
        links = sp.csr_array(A - sp.diags_array(A.diagonal()))
        links.eliminate_zeros()
        order, fill, _ = minimum_degree(links)
        ours = sla.splu(A[order][:, order].tocsc(), "NATURAL", 0, relax=1).L.nnz
        assert ours <= fill <= 1.05 * ours
        assert ours <= 1.1 * sla.splu(A.tocsc(), "MMD_AT_PLUS_A", 0).L.nnz


def test_the_matching_agrees_with_scipys(rng):
    for n in rng.integers(4, 30, 100):
        A = sp.random_array((n, n), density=3.5 / n, rng=rng, format="csr")
        rows = row_of_each_column(A)
        assert (rows is not None) == (structural_rank(A) == n)
        assert rows is None or (len(set(rows)) == n and A[rows].diagonal().all())


def wait_for_the_threads():
    for thread in threading.enumerate():
        if thread.name == "gpusolve-lu":
            thread.join(0.2)


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_memory_stays_flat():
    A, sizes = grid(70), []  # its factors take 2 MB
    for _ in range(3):
        for _ in range(15):
            solve(A, np.ones(4900), method="direct")
        wait_for_the_threads()
        with open("/proc/self/statm") as file:
            sizes.append(int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
    assert sizes[2] - sizes[1] < 15e6


@pytest.mark.skipif(os.name != "posix", reason="it sends a signal")
def test_ctrl_c_does_not_wait_for_superlu(monkeypatch):
    finish, finished = threading.Event(), []

    def stuck(*arguments, **options):
        os.kill(os.getpid(), signal.SIGINT)
        finished.append(finish.wait(20))
        raise RuntimeError("Factor is exactly singular")

    monkeypatch.setattr(factors, "splu", stuck)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            Solver(grid(30), method="direct")
        assert not finished
    finally:
        signal.signal(signal.SIGINT, usual)
        finish.set()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
def test_a_forked_child_can_use_the_factors():
    solver, b = Solver(grid(30), method="direct"), np.ones(900)
    expected = solver.solve(b).x
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        child = os.fork()
    if not child:
        try:
            os._exit(int(not np.array_equal(solver.solve(b).x, expected)))
        finally:
            os._exit(2)
    assert os.waitpid(child, 0)[1] == 0


def test_a_program_that_ends_with_live_factors_ends_well():
    program = """if True:
        import atexit
        atexit.register(lambda: print(solver.solve([1.0] * 1600).status))
        import gpusolve
        A = gpusolve.gallery.convection_diffusion(40)
        solver = gpusolve.Solver(A, method="direct", device="cpu")"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "converged\n", "")
