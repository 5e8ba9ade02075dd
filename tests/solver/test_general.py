"""The iterations that `auto` chooses, on systems that are not symmetric and definite."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla

from gpusolve import ConvergenceError, Solver, gallery, solve
from tests.reference import (
    REAL_MATRICES,
    grid,
    laplacian,
    neumann,
    random_vector,
    real_matrix,
    relative_error,
    rim,
    true_residual,
    windy,
    with_identity_rim,
)


@pytest.fixture(autouse=True)
def without_factoring(monkeypatch):
    monkeypatch.setenv("GPUSOLVE_FACTOR_GB", "0")


def stretched(m):
    """Neumann Poisson on cells of growing width, with each row divided by its cell's volume."""
    widths = 30 ** np.linspace(0, 1, m)
    fluxes = laplacian(m, np.arange(m - 1), np.arange(1, m), 2 / (widths[1:] + widths[:-1]))
    axis = sp.diags_array(1 / widths) @ fluxes
    return sp.csr_array(sp.kronsum(axis, axis))


def random_walk(m):
    L = gallery.power_law(m * m)
    return sp.csr_array(sp.diags_array(1 / L.diagonal()) @ L)


def scaled_at_random(m):
    return sp.csr_array(
        sp.diags_array(10 ** np.random.default_rng(1).uniform(-2, 2, m * m)) @ grid(m)
    )


@pytest.mark.parametrize(
    ("build", "most"),
    [
        (with_identity_rim, 12),
        (lambda m: with_identity_rim(m, -float(m * m)), 10),
        (scaled_at_random, 9),
        (stretched, 18),
        (random_walk, 14),
        (windy, 28),
        (gallery.convection_diffusion, 40),
    ],
)
def test_matrices_like_laplacians_get_multigrid(device, rng, build, most):
    A = build(device.size(300, 24))
    b = A @ rng.standard_normal(A.shape[0])
    result = Solver(device.matrix(A)).solve(device.array(b))
    assert (result.status, result.precond) == ("converged", "amg")
    assert true_residual(A, device.host(result.x), b) <= 1e-8
    assert result.iterations <= most


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.complex128])
@pytest.mark.parametrize("name", ["grid", "mesh"])
def test_identity_rows_are_solved_first_so_that_cg_runs(device, rng, name, dtype):
    whole = grid(66) if name == "grid" else gallery.mesh(device.size(20_000, 1500))
    fixed = rim(66) if name == "grid" else np.arange(whole.shape[0]) % 97 == 0
    A = sp.csr_array(
        sp.diags_array(1e3 * ~fixed) @ whole + sp.diags_array(3.0 * fixed), dtype=dtype
    )
    b = A @ random_vector(rng, (A.shape[0], 2), dtype)
    solver, rtol = Solver(device.matrix(A), precond="amg"), 1e-5 if dtype == np.float32 else 1e-8
    for x0 in (None, np.ones_like(b)):
        result = solver.solve(b, x0=x0)
        assert (result.status, result.method) == ("converged", "cg")
        assert true_residual(A, result.x, b) <= rtol
        assert result.iterations <= (8 if name == "grid" and A.dtype.kind == "f" else 17)
        assert relative_error(3 * result.x[fixed], b[fixed]) <= rtol
    assert Solver(A, method="cg", device=device.name).solve(b).status == "not_symmetric"


def test_scaled_rows_of_a_singular_matrix_do_not_bend_b(device, rng):
    A = stretched(device.size(60, 16))
    expected = rng.standard_normal(A.shape[0])
    x = solve(A, A @ expected, rtol=1e-12, device=device.name)
    assert relative_error(x, expected - expected.mean()) <= 1e-6


@pytest.mark.parametrize(
    ("A", "b", "expected"),
    [
        ([[2, 3], [0, 2]], [5, 2], [1, 1]),
        ([[1, -1, 1], [-1, 1, 1], [1, 1, 0]], [0, 0, 2], [1, 1, 0]),
        ([[1, 2], [2, 1]], [1, -1], [-1, 1]),
        ([[1j, 1], [1, 2]], [1 + 1j, 3], [1, 1]),
    ],
)
def test_small_awkward_systems(device, A, b, expected):
    assert solve(A, b, device=device.name) == pytest.approx(expected, abs=1e-7)


def test_minres_takes_over_when_a_positive_diagonal_misleads(device, rng):
    A, b = sp.csr_array(grid(15) - 0.5 * sp.eye_array(225)), rng.standard_normal(225)
    solver = Solver(A, device=device.name)
    result = solver.solve(b)
    assert "cg with amg" in str(solver)
    assert (result.status, result.method) == ("converged", "minres")
    assert true_residual(A, result.x, b) <= 1e-8
    assert result.iterations <= 130  # 71 on the CPU, and 104 if multigrid inverts A whole


def test_the_last_resort_solves_a_random_matrix(device, rng):
    n = device.size(200, 40)
    A, b = rng.standard_normal((n, n)), rng.standard_normal(n)
    assert true_residual(A, solve(A, b, device=device.name), b) <= 1e-8


@pytest.mark.parametrize(("build", "method", "most"), [(grid, "cg", 40), (windy, "bicgstab", 27)])
def test_an_operator_shows_whether_it_is_symmetric(device, rng, build, method, most):
    A, b = build(10), rng.standard_normal(100)
    result = Solver(sla.aslinearoperator(A), device=device.name).solve(b)
    assert result.method == method
    assert result.iterations <= most
    assert true_residual(A, result.x, b) <= 1e-8


def test_an_unknown_null_vector_gives_advice_and_no_huge_x(device, rng):
    L = neumann(device.size(60, 8))
    scale = sp.diags_array(L.diagonal() ** -0.5)
    with pytest.raises(ConvergenceError, match="nullspace") as caught:
        solve(scale @ L @ scale, rng.standard_normal(L.shape[0]), device=device.name)
    assert abs(caught.value.result.x).max() < 1e5


@pytest.mark.parametrize("build", [windy, with_identity_rim])
def test_the_adjoint(device, rng, build):
    A = (1 + 0.5j) * build(8)
    A.eliminate_zeros()
    b = rng.standard_normal(64)
    assert true_residual(A.conj().T, Solver(A, device=device.name).adjoint().solve(b).x, b) <= 1e-8


@pytest.mark.parametrize("name", sorted(path.stem for path in REAL_MATRICES.glob("*.npz")) or ["-"])
def test_public_matrices(name):
    A, b = real_matrix(name)
    assert true_residual(A, solve(A, b), b) <= 1e-8


def test_a_run_that_converged_only_in_its_recurrence_is_retried(rng):
    A, b = real_matrix("tumorAntiAngiogenesis_2")  # a third of these would give up at 2e-7
    for _ in range(12):
        nearby = b * (1 + 1e-14 * rng.standard_normal(b.size))
        assert true_residual(A, solve(A, nearby), nearby) <= 1e-8
