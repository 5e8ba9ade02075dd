"""Kinds of fault that other solvers have shipped, with every preconditioner."""

import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla

from gpusolve import ConvergenceError, Solver, solve
from tests.reference import grid, line, relative_error, rim, true_residual


@pytest.fixture(params=["none", "jacobi", "ilu", "amg"])
def run(request, device):
    def run(A, b, method="auto", **options):
        solver = Solver(device.matrix(sp.csr_array(A)), method=method, precond=request.param)
        result = solver.solve(device.array(b), **options)
        return result, device.host(result.x)

    return run


def test_success_is_not_taken_from_the_recurrence(run):
    A, b = grid(30).astype(np.float32), np.ones(900, np.float32)
    result, x = run(A, b, rtol=1e-7)
    assert (result.status, result.converged) == ("precision_limit", False)
    assert result.residual == pytest.approx(true_residual(A, x, b), rel=1e-6)
    assert 1e-7 < result.residual < 1e-5


def test_a_tolerance_of_zero_ends(run, rng):
    result, _ = run(grid(15), rng.standard_normal(225), rtol=0)
    assert result.status == "precision_limit"
    assert result.residual < 1e-14
    assert result.iterations <= {"ilu": 138, "amg": 55}.get(result.precond, 255)


def test_the_precision_limit_warns(device):
    with pytest.warns(RuntimeWarning, match="precision_limit"):
        solve(grid(30).astype("f"), np.ones(900, "f"), rtol=1e-7, device=device.name)


def test_cg_refuses_a_nonsymmetric_matrix(run):
    assert run([[2.0, 3], [0, 2]], [5.0, 2], "cg")[0].status == "not_symmetric"


@pytest.mark.parametrize(
    "A", [[[1, -1, 1], [-1, 1, 1], [1, 1, 0]], [[1, 2, 0], [2, 1, 2], [0, 2, 1]]]
)
def test_cg_refuses_an_indefinite_matrix(run, A):
    result, x = run(np.array(A, float), [0.0, 0, 2], "cg")
    assert result.status in ("not_positive_definite", "breakdown")
    assert np.isfinite(x).all()


def test_an_error_names_indefiniteness(device):
    with pytest.raises(ConvergenceError, match="not positive definite"):
        solve([[1, 2], [2, 1]], [1, -1], method="cg", device=device.name)


def test_the_opposite_sign(run):
    (plus, _), (minus, x) = run(grid(20), np.ones(400)), run(-grid(20), np.ones(400))
    assert minus.converged
    assert x[0] == pytest.approx(-1.7556, abs=1e-4)
    assert minus.iterations == plus.iterations


@pytest.mark.parametrize("penalty", [1e10, 1e30])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_boundary_values_set_by_penalty(device, run, penalty, dtype):
    m = device.size(100, 20)
    A = grid(m)
    A.setdiag(np.where(rim(m), penalty, 4))
    result, x = run(A.astype(dtype), (penalty * rim(m)).astype(dtype))
    if result.precond != "none" or result.converged:
        assert result.converged
        assert abs(x - 1).max() <= (1e-5 if dtype == np.float64 else 1e-2)


@pytest.mark.parametrize(
    ("A", "b", "x0", "expected"),
    [
        (line(3), [1.0, 0, 1], np.ones(3), np.ones(3)),
        (line(3), np.zeros(3), np.ones(3), np.zeros(3)),
        (3 * np.eye(4), np.full(4, 3.0), None, np.ones(4)),
        ([[4.0]], [2.0], None, np.array([0.5])),
        (np.zeros((0, 0)), np.zeros(0), None, np.zeros(0)),
    ],
)
def test_already_solved(run, A, b, x0, expected):
    result, x = run(A, b, x0=x0)
    assert result.converged
    assert result.iterations <= (x0 is None)
    assert result.residual <= 1e-8
    assert relative_error(x, expected) <= 1e-12


@pytest.mark.parametrize("unit", [1e-18, 1e-150, 1e150])
def test_units_do_not_matter(device, run, rng, unit):
    A = grid(device.size(60, 20))
    b = rng.standard_normal(A.shape[0])
    (plain, expected), (scaled, x) = run(A, b), run(unit * A, unit * b)
    assert scaled.converged
    assert abs(scaled.iterations - plain.iterations) <= 2
    assert relative_error(x, expected) <= 1e-6


def test_zero_and_repeated_columns(run):
    result, x = run(line(3), np.array([[1.0, 0, 1], [0, 0, 0], [1, 0, 1]]))
    assert result.converged
    assert x == pytest.approx(np.tile([1.0, 0, 1], (3, 1)))
    assert result.residuals[1] == 0


def test_mixed_types(run):
    A = grid(10).astype(np.float32)
    for factor in (1.0, 1 + 2j):
        result, x = run(A, factor * np.ones(100))
        assert x.dtype == np.result_type(factor)
        assert result.residual <= 1e-8
        assert x[0] == pytest.approx(1.3424 * factor, abs=2e-4)


def test_integers(device):
    x = solve(line(3).astype(int), [1, 0, 0], device=device.name)
    assert x == pytest.approx([0.75, 0.5, 0.25])


def test_a_strided_b(device):
    b = device.array([[1.0, 7], [0, 7], [1, 7]])[:, 0]
    assert device.host(solve(device.matrix(line(3)), b)) == pytest.approx(np.ones(3))


def test_penalty_rows_with_a_tolerance_of_zero(run):
    result, x = run([[1e30, -1], [-1, 2]], [1e30, 1.3], rtol=0)
    assert result.residual < 1e-15
    assert not result.converged or x == pytest.approx([1, 1.15])


def test_x_cannot_overflow_unseen_in_an_empty_column(device):
    A, b = np.array([[1, 0], [1, 0]], "f"), np.ones(2, "f")
    runaway = sla.aslinearoperator(sp.diags_array([1e-20, 1e20]))
    result = Solver(sp.csr_array(A), method="gmres", precond=runaway, device=device.name).solve(b)
    assert np.isfinite(result.x).all()


@pytest.mark.parametrize("unit", [1, 1j])
def test_a_residual_that_only_rounds_to_zero_does_not_pass(device, unit):
    """No x solves this system, but for this one the rounded A·x is exactly b."""
    A, b = sp.csr_array([[1.0, 2.0], [3.0, 6.0]]), np.array([1.0, 4.0])
    x0 = unit * np.array([2.0**53 - 1, 1 - 2.0**52])
    solver = Solver(device.matrix(A), method="gmres", precond="none")
    result = solver.solve(device.array(unit * b), x0=device.array(x0), maxiter=0)
    assert (result.status, result.residual) == ("maxiter", pytest.approx(17**-0.5))


def test_a_huge_x_that_is_exact_passes():
    A = sp.diags_array([1.0, -2.0], offsets=[0, -1], shape=(60, 60))
    assert Solver(A).solve(np.eye(60)[0], x0=2.0 ** np.arange(60), maxiter=0).converged


def test_a_singular_matrix_from_the_textbook_raises():
    with pytest.raises(ConvergenceError, match="singular to working precision"):
        solve([[1, 2, 3], [4, 5, 6], [7, 8, 9]], [1, 0, 0], device="cpu")


def test_penalty_weights_that_underflow_are_dropped():
    assert solve(np.diag([1e-200, 1e200]), [0, 1e100]) == pytest.approx([0, 1e-100], abs=0)
