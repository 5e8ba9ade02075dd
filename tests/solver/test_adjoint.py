"""`adjoint` and `as_operator`, and that neither keeps an old matrix."""

from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse import linalg

import gpusolve
from gpusolve import Solver, precond
from gpusolve.solver.direct import factors
from gpusolve.solver.fallback import FallbackChain
from tests.reference import grid, line, neumann, random_vector, relative_error, true_residual, windy


def solves(solver, A, rtol=1e-8):
    b = random_vector(np.random.default_rng(0), A.shape[0])
    result = solver.solve(b, rtol=rtol)
    return result.converged and true_residual(A, result.x, b) <= rtol


def test_a_hermitian_matrix_needs_no_second_set_up(device, monkeypatch):
    solver = Solver(grid(9), precond="jacobi", device=device.name)
    monkeypatch.delattr(FallbackChain, "__init__")
    with solver.adjoint() as adjoint:
        assert solves(adjoint, grid(9))
        assert adjoint.adjoint() is solver
    assert solves(solver, grid(9))
    with pytest.raises(ValueError, match="closed"):
        adjoint.solve(np.ones(81))


def test_symmetry_to_rounding_is_not_taken_for_symmetry():
    A = grid(9).astype(np.float32)
    A.data[1] += 1e-6
    solver = Solver(A, precond="jacobi", device="cpu")
    assert "not symmetric" not in str(solver)
    assert solves(solver.adjoint(), A.T, rtol=1e-12)


@pytest.mark.parametrize("options", [{"precond": "jacobi"}, {"method": "direct"}])
def test_adjoints_and_operators_follow_updates(device, options):
    solver = Solver(grid(6), device=device.name, **options)
    adjoint, inverse = solver.adjoint(), solver.as_operator()
    of_adjoint, b = inverse.H, np.ones(36)
    skewed = sp.csr_array(sp.tril(windy(6)))
    for A, rebuild in [
        (windy(6), False),
        (windy(6, 3), False),
        (2 * grid(6), False),
        (skewed, True),
    ]:
        solver.update(A, rebuild=rebuild)
        assert solves(adjoint, A.T)
        assert true_residual(A, inverse @ b, b) <= 1e-8
        assert true_residual(A.T, of_adjoint @ b, b) <= 1e-8
    with pytest.raises(ValueError, match="update that one"):
        adjoint.update(skewed)
    solver.update(grid(5), rebuild=True)
    assert solves(adjoint, grid(5))
    with pytest.raises(ValueError, match="as_operator again"):
        inverse @ b
    solver.close()
    assert str(adjoint) == "Solver (closed)"
    for use in (adjoint.solve, inverse.matvec, of_adjoint.matvec):
        with pytest.raises(ValueError, match="closed"):
            use(b)


@pytest.mark.parametrize("kind", ["dense", "band", "symmetric", "general"])
def test_the_adjoint_shares_lu_factors(rng, monkeypatch, kind):
    A = {"dense": windy(4), "band": line(900)}.get(kind, windy(40)).astype(complex)
    A.data *= np.exp(0.2j * rng.standard_normal(A.nnz))
    if kind == "general":
        A = sp.diags_array(rng.uniform(1, 1000, 1600)) @ A[rng.permutation(1600)]
    solver = Solver(A, method="direct", device="cpu")
    assert solver._chain.rent.lu.price.kind == kind
    monkeypatch.delattr(factors.Factors, "__init__")
    b = random_vector(rng, A.shape[0], complex)
    result = solver.adjoint().solve(b)
    assert result.iterations == 1
    assert true_residual(A.conj().T, result.x, b) <= 1e-10


def test_the_adjoint_of_a_singular_matrix(rng):
    A = sp.diags_array(rng.uniform(1, 2, 25)) @ neumann(5)
    b = A.T @ rng.standard_normal(25)
    for options in ({}, {"nullspace": "constant"}):
        x = Solver(A, device="cpu", **options).adjoint().solve(b).x
        assert true_residual(A.T, x, b) <= 1e-8


def test_operators_and_preconditioners_are_reversed_too():
    A, b = windy(6, 3), np.ones(36)
    exact = linalg.aslinearoperator(np.linalg.inv(A.toarray()))
    plain = SimpleNamespace(shape=A.shape, matvec=A.dot, rmatvec=A.T.dot)
    for given in (A, linalg.aslinearoperator(A), plain):
        result = Solver(given, method="gmres", precond=exact).adjoint().solve(b)
        assert result.iterations == 1
        assert true_residual(A.T, result.x, b) <= 1e-8
    assert solves(Solver(A, precond=lambda r: r / 4).adjoint(), A.T)
    for make in (precond.jacobi, precond.ilu):
        found = Solver(A, method="gmres", precond=make(A)).adjoint().solve(b)
        expected = Solver(A.T, method="gmres", precond=make(A.T)).solve(b)
        assert found.iterations == expected.iterations


def test_an_operator_without_rmatvec_must_be_symmetric():
    def operator(A):
        return linalg.LinearOperator(A.shape, A.dot)

    assert solves(Solver(operator(grid(4))).adjoint(), grid(4))
    with pytest.raises(ValueError, match="rmatvec"):
        Solver(operator(windy(4))).adjoint()


def test_the_operator_is_the_inverse(device, rng):
    A = sp.csr_array(windy(4) + 1j * sp.eye_array(16))
    inverse = Solver(A, method="direct", device=device.name).as_operator(rtol=1e-12)
    exact, B = np.linalg.inv(A.toarray()), random_vector(rng, (16, 2), complex)
    assert isinstance(inverse, linalg.LinearOperator)
    assert (inverse.shape, inverse.dtype) == (A.shape, complex)
    for found, expected in [
        (inverse @ B, exact @ B),
        (inverse.matvec(B[:, 1]), exact @ B[:, 1]),
        (inverse.H @ B[:, 0], exact.conj().T @ B[:, 0]),
        (inverse.T @ B, exact.T @ B),
        (inverse.rmatvec(B[:, 0]), exact.conj().T @ B[:, 0]),
        (B.T @ inverse, B.T @ exact),
        ((2 * inverse @ inverse.H.H) @ B, 2 * exact @ exact @ B),
        (device.host(inverse @ device.array(B)), exact @ B),
    ]:
        assert relative_error(found, expected) <= 1e-10


def test_shift_invert_and_a_schur_complement(rng):
    A, shift = line(60), 1.1
    inverse = Solver(A - shift * sp.eye_array(60)).as_operator(rtol=1e-12)
    exact = np.linalg.eigvalsh(A.toarray())
    found = linalg.eigsh(A, 3, sigma=shift, OPinv=inverse)[0]
    assert np.sort(found) == pytest.approx(np.sort(exact[np.argsort(abs(exact - shift))[:3]]))
    B = rng.standard_normal((5, 60))
    S = (
        linalg.aslinearoperator(B)
        @ Solver(A).as_operator(rtol=1e-12)
        @ linalg.aslinearoperator(B.T)
    )
    x = gpusolve.solve(S, np.ones(5))
    assert true_residual(B @ np.linalg.solve(A.toarray(), B.T), x, np.ones(5)) <= 1e-7


def test_an_operator_is_never_wrong_in_silence():
    solver = Solver(grid(9), precond="jacobi")
    with pytest.raises(gpusolve.ConvergenceError, match="maxiter"):
        solver.as_operator(maxiter=2) @ np.ones(81)
    with pytest.warns(RuntimeWarning, match="least_squares"):
        Solver(neumann(3)).as_operator() @ np.arange(9.0)
    with pytest.raises(ValueError, match="rtol is -1"):
        solver.as_operator(rtol=-1)
