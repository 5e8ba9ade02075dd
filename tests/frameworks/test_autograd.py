"""gpusolve.torch.solve, against finite differences and PyTorch's dense solve."""

import numpy as np
import pytest
import scipy.sparse as sp

import gpusolve
from tests.reference import grid, line, magnetic, random_vector, relative_error


@pytest.fixture
def assemble(torch, place):
    """A tensor with A's pattern and the given values."""

    def build(A, values, layout):
        if layout == "csr":
            pattern = (torch.tensor(each, device=place) for each in (A.indptr, A.indices))
            return torch.sparse_csr_tensor(*pattern, values, A.shape)
        coordinates = torch.tensor(np.array(A.tocoo().coords, np.int64), device=place)
        if layout == "coo":
            return torch.sparse_coo_tensor(coordinates, values, A.shape)
        return values.new_zeros(A.shape).index_put(tuple(coordinates), values)

    return build


def mirror_positions(A):
    numbered = sp.csr_array((np.arange(1, A.nnz + 1), A.indices, A.indptr))
    return (numbered.T.tocsr().data - 1).tolist()


def host(tensor):
    return tensor.detach().cpu().resolve_conj().numpy()


@pytest.mark.parametrize(
    ("layout", "of_A", "of_b"),
    [
        *[(layout, float, of_b) for layout in ("csr", "coo", "dense") for of_b in (float, complex)],
        ("coo", complex, float),  # PyTorch cannot differentiate the making of complex CSR
        ("dense", complex, complex),
    ],
)
@pytest.mark.parametrize("hermitian", [True, False], ids=["hermitian", "general"])
def test_gradcheck(torch, solve, leaf, assemble, rng, layout, of_A, of_b, hermitian):
    A = line(4)
    values = leaf(A.data + 0.2 * random_vector(rng, A.nnz, of_A) + (A.data > 0))
    b = leaf(random_vector(rng, (4, 2) if layout == "csr" else 4, of_b))

    def function(values, b):
        values = values + values[mirror_positions(A)].conj() if hermitian else values
        return solve(assemble(A, values, layout), b, rtol=1e-13)

    # On a GPU, PyTorch's own indexing adds up gradients in no fixed order.
    assert torch.autograd.gradcheck(function, (values, b), nondet_tol=1e-12)


@pytest.mark.parametrize("dtype", [float, complex])
def test_gradcheck_of_a_csr_leaf(torch, solve, leaf, sparse_tensor, rng, dtype):
    A = line(4).astype(dtype)
    A.data += 0.2 * random_vector(rng, A.nnz, dtype)
    inputs = (sparse_tensor(A).requires_grad_(), leaf(random_vector(rng, 4, dtype)))
    options = {"masked": True, "nondet_tol": 1e-12}
    assert torch.autograd.gradcheck(lambda A, b: solve(A, b, rtol=1e-13), inputs, **options)


@pytest.mark.parametrize(("layout", "of_A"), [("csr", float), ("dense", complex)])
@pytest.mark.parametrize("hermitian", [True, False], ids=["hermitian", "general"])
def test_second_derivatives(torch, solve, leaf, assemble, rng, layout, of_A, hermitian):
    A = line(3)
    values = leaf(2 * A.data + 0.2 * random_vector(rng, A.nnz, of_A))

    def function(values, b):
        values = values + values[mirror_positions(A)].conj() if hermitian else values
        return solve(assemble(A, values, layout), b, rtol=1e-13)

    inputs = (values, leaf(random_vector(rng, 3, complex)))
    assert torch.autograd.gradgradcheck(function, inputs, nondet_tol=1e-10, fast_mode=True)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_a_sparse_leaf_gets_the_dense_gradient_at_its_entries(
    torch, solve, leaf, sparse_tensor, rng, dtype
):
    A = (magnetic(5, 1.0) if dtype == np.complex128 else grid(5)).astype(dtype)
    b, weights = random_vector(rng, 25, dtype), leaf(random_vector(rng, 25, dtype)).detach()
    ours, theirs = (sparse_tensor(A).requires_grad_(), leaf(b)), (leaf(A.toarray()), leaf(b))
    for x in (solve(*ours), torch.linalg.solve(*theirs)):
        (x * weights).abs().sum().backward()
    assert (ours[0].grad.layout, ours[0].grad.dtype) == (torch.sparse_csr, ours[0].dtype)
    expected = host(theirs[0].grad) * (A.toarray() != 0)
    limit = 1e-3 if dtype == np.float32 else 1e-6
    assert relative_error(host(ours[0].grad.to_dense()), expected) < limit
    assert relative_error(host(ours[1].grad), host(theirs[1].grad)) < limit


@pytest.mark.parametrize("layout", ["csr", "coo"])
def test_a_large_gradient_takes_one_more_solve_and_no_set_up(
    solve, leaf, assemble, monkeypatch, layout
):
    A, calls = grid(600), []  # a dense gradient would take a terabyte
    values, b = leaf(A.data), leaf(np.ones(A.shape[0]))
    x = solve(assemble(A, values, layout), b)
    original = gpusolve.Solver.solve
    monkeypatch.delattr(gpusolve.Solver, "__init__")
    monkeypatch.setattr(
        gpusolve.Solver, "solve", lambda *a, **options: calls.append(1) or original(*a, **options)
    )
    x.sum().backward()
    assert len(calls) == 1
    rows, columns = A.tocoo().coords  # A is symmetric and b is the gradient of x, so y is x
    assert relative_error(host(values.grad), -host(x)[rows] * host(x)[columns]) < 1e-6


def test_the_weights_of_a_singular_laplacian(torch, solve, leaf, place, rng):
    ends = torch.eye(4, dtype=torch.float64, device=place)
    incidence = ends[[0, 1, 2, 0]] - ends[[1, 2, 3, 2]]

    def function(weights, b):
        L = incidence.T @ (weights[:, None] * incidence)
        return solve(L, b, rtol=1e-12, nullspace="constant")

    inputs = (leaf(rng.uniform(1, 2, 4)), leaf(rng.standard_normal(4)))
    assert torch.autograd.gradcheck(function, inputs, nondet_tol=1e-12)


def test_a_scipy_matrix_is_a_constant(torch, solve, leaf, rng):
    def function(b):
        return solve(line(4), b, x0=b, rtol=1e-13, precond="jacobi")

    assert torch.autograd.gradcheck(function, leaf(rng.standard_normal(4)))


def test_an_overflow_in_the_gradient_is_passed_on(solve, leaf):
    b = leaf(np.ones(4))
    (solve(line(4), b) * np.inf).sum().backward()
    assert b.grad.isnan().all()


def test_failures_are_loud(torch, solve, leaf):
    with pytest.raises(gpusolve.ConvergenceError, match="maxiter"):
        solve(grid(9), leaf(np.ones(81)), precond="none", maxiter=2)
    x = solve(grid(9), leaf(np.zeros(81)), precond="none", maxiter=2)
    with pytest.raises(gpusolve.ConvergenceError, match="maxiter"):
        x.sum().backward()
    with pytest.warns(RuntimeWarning, match="least_squares"):
        solve(np.array([[1.0, -1], [-1, 1]]), leaf([1.0, 0]))
    with pytest.raises(ValueError, match="b must be a dense tensor"):
        solve(grid(2), np.ones(4))
    with pytest.raises(ValueError, match="A is on meta"):
        solve(torch.eye(2, device="meta"), leaf(np.ones(2)))
