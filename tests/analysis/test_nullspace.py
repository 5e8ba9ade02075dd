import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla

from gpusolve import ConvergenceError, Solver, gallery, solve
from tests.reference import (
    laplacian,
    line,
    neumann,
    path,
    relative_error,
    true_residual,
)

every_precond = pytest.mark.parametrize("precond", ["none", "jacobi", "amg"])


@every_precond
@pytest.mark.parametrize(
    ("A", "b", "expected", "status"),
    [
        (path(3), [1, 0, -1], [1, 0, -1], "converged"),
        (path(3), [1, 0, 0], np.array([5, -1, -4]) / 9, "least_squares"),
        (-path(3), [1, 0, -1], [-1, 0, 1], "converged"),
        (path(3), [2, 2, 2], [0, 0, 0], "least_squares"),
        (sp.csr_array((2, 2)), [1, 0], [0, 0], "least_squares"),
        (
            laplacian(5, [0, 2], [1, 3], [1.0, 2]),
            [1, -1, 4, -4, 0],
            [0.5, -0.5, 1, -1, 0],
            "converged",
        ),
        (sp.block_diag([line(3), path(3)]), [1, 0, 1, 1, 0, -1], [1, 1, 1, 1, 0, -1], "converged"),
    ],
)
def test_small_cases(device, precond, A, b, expected, status):
    result = Solver(A, precond=precond, device=device.name).solve(b, x0=np.arange(len(b)))
    assert result.status == status
    assert result.x == pytest.approx(expected, abs=1e-8)


@every_precond
@pytest.mark.parametrize("consistent", [True, False])
def test_minimum_norm_on_a_scattered_graph(device, rng, precond, consistent):
    n = device.size(1600, 600)
    ends = rng.integers(n, size=(2, int(0.8 * n)))
    A = laplacian(n, *ends, rng.uniform(0.5, 2, ends.shape[1]))
    A = sp.csr_array(A + sp.diags_array(1.0 * (np.arange(n) % 97 == 5)))
    b = A @ rng.standard_normal(n) if consistent else rng.standard_normal(n)
    result = Solver(device.matrix(A), precond=precond).solve(device.array(b), rtol=1e-11)
    assert result.status == ("converged" if consistent else "least_squares")
    expected = np.linalg.pinv(A.toarray(), 1e-10, hermitian=True) @ b
    assert relative_error(device.host(result.x), expected) <= 1e-7


def test_least_squares_warns_unless_the_null_space_was_given(device):
    with pytest.warns(RuntimeWarning, match="least_squares"):
        found = solve(path(3), [1, 0, 0], device=device.name)
    for A in (path(3), sla.aslinearoperator(path(3))):
        assert solve(A, [1, 0, 0], nullspace="constant", device=device.name) == pytest.approx(found)


@every_precond
def test_row_sums_that_only_round_to_zero(device, rng, precond):
    m = device.size(60, 20)
    links = sp.triu(neumann(m), 1).tocoo()
    A = laplacian(m * m, links.row, links.col, rng.uniform(0.1, 1, links.nnz).astype(np.float32))
    b = rng.standard_normal(m * m).astype(np.float32)
    result = Solver(A, precond=precond, device=device.name).solve(b, rtol=1e-4)
    assert result.status == "least_squares"
    assert true_residual(A, result.x, b - b.mean()) <= 2e-4
    assert abs(result.x.mean()) <= 1e-5


@pytest.mark.parametrize("precond", ["jacobi", "amg"])
@pytest.mark.parametrize("leak", [1e-6, 1e-12])
def test_a_barely_grounded_matrix_is_not_singular(device, precond, leak):
    A = neumann(20).tolil()
    A[7, 7] += leak
    solver = Solver(A, precond=precond, device=device.name)
    assert "singular" not in str(solver)
    result = solver.solve(np.eye(400)[7], rtol=1e-2 if leak < 1e-9 else 1e-7)
    assert result.converged
    assert result.x.mean() == pytest.approx(1 / leak, rel=0.05)


def normalised(L):
    degrees = L.diagonal()
    scale = sp.diags_array(np.divide(1, np.sqrt(degrees), where=degrees > 0, out=0 * degrees))
    return sp.csr_array(scale @ L @ scale), np.sqrt(degrees)


@every_precond
def test_a_null_vector_that_is_not_constant(device, rng, precond):
    blocks = [gallery.nearest_neighbours(n, dimension=2) for n in (device.size(1200, 400), 50)]
    A, vector = normalised(sp.block_diag([*blocks, [[0.0]]], "csr"))
    b = rng.standard_normal(len(vector))
    solver = Solver(device.matrix(A), precond=precond, nullspace=device.array(vector))
    result = solver.solve(device.array(b), rtol=1e-10)
    assert result.status == "least_squares"
    expected = np.linalg.pinv(A.toarray(), 1e-12, hermitian=True) @ b
    assert relative_error(device.host(result.x), expected) <= 1e-6
    assert precond != "amg" or result.iterations <= 24


@every_precond
@pytest.mark.parametrize("n", [60, 1500])
def test_an_unknown_null_vector_never_gives_a_huge_x(device, rng, precond, n):
    A, vector = normalised(gallery.nearest_neighbours(device.size(n, min(n, 300)), dimension=2))
    with pytest.raises(ConvergenceError, match="nullspace") as caught:
        solve(A, rng.standard_normal(len(vector)), precond=precond, device=device.name)
    assert abs(caught.value.result.x).max() < 1e6


def test_a_huge_null_vector_in_x_is_no_limit_of_precision(device, rng):
    A, vector = normalised(gallery.nearest_neighbours(60, dimension=2))
    vector /= np.linalg.norm(vector)
    exact = rng.standard_normal(60)
    b = A @ exact + 0.01 * vector
    solver = Solver(A, method="gmres", precond="none", device=device.name)
    assert solver.solve(b, x0=exact + 3e13 * vector, maxiter=300).status != "precision_limit"


@every_precond
def test_several_null_vectors(device, rng, precond):
    A = sp.csr_array(sp.kron(path(150), [[2.0, 1], [1, 2]]))
    vectors = np.kron(np.ones((150, 1)), [[1.0, 1], [0, 1]])
    b = rng.standard_normal(300)
    x = solve(A, b, precond=precond, nullspace=vectors, rtol=1e-10, device=device.name)
    assert relative_error(x, np.linalg.pinv(A.toarray(), 1e-12, hermitian=True) @ b) <= 1e-6
