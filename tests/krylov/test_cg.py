import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla

import gpusolve
from gpusolve import Solver, gallery
from tests.reference import (
    DTYPES,
    grid,
    line,
    magnetic,
    random_vector,
    relative_error,
    true_residual,
)


def scipy_count(A, b, M):
    steps = []
    assert sla.cg(A, b, rtol=1e-8, M=M, callback=steps.append)[1] == 0
    return len(steps)


@pytest.mark.parametrize("precond", ["none", "jacobi"])
@pytest.mark.parametrize("problem", ["poisson", "jumps", "mesh", "magnetic"])
def test_counts_match_scipy(device, rng, problem, precond):
    A = {
        "poisson": lambda: gallery.poisson(*[device.size(40, 17)] * 3),
        "jumps": lambda: gallery.jumps(device.size(20, 8), block=4, decades=1),
        "mesh": lambda: gallery.mesh(device.size(3000, 300)),
        "magnetic": lambda: magnetic(20),
    }[problem]()
    b = random_vector(rng, A.shape[0], A.dtype)
    result = Solver(device.matrix(A), precond=precond).solve(device.array(b))
    assert result.converged
    assert true_residual(A, device.host(result.x), b) <= 1e-8
    expected = scipy_count(A, b, sp.diags_array(1 / A.diagonal()) if precond == "jacobi" else None)
    assert abs(result.iterations - expected) <= max(2, 0.02 * expected)


@pytest.mark.parametrize("dtype", DTYPES)
def test_every_type(device, rng, dtype):
    A = (magnetic(12) if np.dtype(dtype).kind == "c" else grid(12)).astype(dtype)
    b = random_vector(rng, 144, dtype)
    x = device.host(gpusolve.solve(device.matrix(A), device.array(b), precond="jacobi"))
    assert x.dtype == dtype
    assert true_residual(A, x, b) <= (1e-8 if np.finfo(dtype).bits == 64 else 1e-5)


def test_history_is_the_residual_of_each_iterate(device, rng):
    A, b, seen = line(300), rng.standard_normal(300), []
    solver = Solver(device.matrix(A), precond="jacobi")
    watched = solver.solve(device.array(b), callback=lambda x: seen.append(device.host(x)))
    assert len(seen) == watched.iterations == len(watched.history) - 1 > 256
    expected = [1, *(true_residual(A, x, b) for x in seen)]
    assert watched.history == pytest.approx(expected, rel=1e-6, abs=1e-10)
    unwatched = solver.solve(device.array(b))
    assert np.array_equal(unwatched.history, watched.history)
    assert np.array_equal(device.host(unwatched.x), device.host(watched.x))


@pytest.mark.parametrize("maxiter", [0, 1, 7, 13])
def test_maxiter_is_exact(device, rng, maxiter):
    A, b = grid(20), rng.standard_normal(400)
    result = Solver(device.matrix(A), precond="none").solve(device.array(b), maxiter=maxiter)
    assert (result.status, result.converged, result.iterations) == ("maxiter", False, maxiter)
    expected = sla.cg(A, b, maxiter=maxiter)[0] if maxiter else np.zeros(400)
    assert relative_error(device.host(result.x), expected) <= 1e-12
    assert result.residual == pytest.approx(true_residual(A, expected, b))


def test_operators_get_the_kind_of_array_that_b_is(device, rng):
    A, b = grid(10), rng.standard_normal(100)

    class Wrapped:
        shape, dtype = A.shape, A.dtype

        def __init__(self, matrix):
            self.matrix = matrix

        def matvec(self, x):
            image = device.array(self.matrix @ device.host(x))
            x[:] = np.nan  # what it does to its argument must not matter
            return image

    M = sp.diags_array(rng.uniform(1, 2, 100))
    result = Solver(Wrapped(A), precond=Wrapped(M), device=device.name).solve(device.array(b))
    assert (result.status, result.precond) == ("converged", "operator")
    assert true_residual(A, device.host(result.x), b) <= 1e-8
    assert abs(result.iterations - scipy_count(A, b, M)) <= 1
    x = gpusolve.solve(sla.aslinearoperator(A), b, device=device.name)
    assert true_residual(A, x, b) <= 1e-8


def test_an_operator_that_returns_nan_breaks_down(device):
    broken = sla.LinearOperator((4, 4), lambda x: x * np.nan, dtype=float)
    result = Solver(broken, device=device.name).solve(np.ones(4))
    assert result.status == "breakdown"
    assert np.isfinite(result.x).all()


@pytest.mark.parametrize("precond", ["jacobi", "amg"])
def test_iterations_allocate_nothing(device, rng, monkeypatch, precond):
    solver, b = Solver(device.matrix(grid(30)), precond=precond), device.array(rng.random(900))
    solver.solve(b)
    calls = []
    for name in ("empty", "zeros"):
        allocate = getattr(device.backend, name)
        monkeypatch.setattr(
            device.backend, name, lambda *a, f=allocate: calls.append(a) or f(*a), raising=False
        )
    counts = []
    for rtol in (1e-1, 1e-10):
        calls.clear()
        counts.append((solver.solve(b, rtol=rtol).iterations, len(calls)))
    assert counts[0][0] <= counts[1][0]
    assert 0 < counts[0][1] == counts[1][1]
