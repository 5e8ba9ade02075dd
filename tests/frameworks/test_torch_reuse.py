"""gpusolve.torch.solve with a Solver, under torch.compile and under torch.func."""

import itertools
import warnings

import numpy as np
import pytest
import scipy.sparse as sp

import gpusolve
from gpusolve import Solver
from gpusolve.solver.fallback import FallbackChain
from tests.reference import grid, random_vector, relative_error, true_residual, windy

TIGHT = {"rtol": 1e-13}


@pytest.fixture
def A(rng):
    """Not symmetric, even in its pattern."""
    return sp.csr_array(windy(2) + sp.coo_array(([0.5], ([0], [3])), (4, 4)))


@pytest.fixture
def tensor(torch, place):
    return lambda array: torch.tensor(array, device=place)


@pytest.fixture
def dense_solve(torch, tensor, A):
    coordinates = tuple(tensor(each.astype(np.int64)) for each in A.tocoo().coords)

    def solve(values, b):
        return torch.linalg.solve(values.new_zeros(A.shape).index_put(coordinates, values), b)

    return solve


@pytest.mark.parametrize("dtype", [float, complex])
@pytest.mark.parametrize("options", [{"method": "direct"}, {"precond": "jacobi"}])
def test_values_against_finite_differences(torch, solve, leaf, place, rng, A, dtype, options):
    solver = Solver(A, device=place, **options)
    values = A.data + 0.1 * random_vector(rng, A.nnz, dtype)
    inputs = leaf(values), leaf(rng.standard_normal((4, 2)))

    def function(values, b):
        return solve(solver, b, values=values, **TIGHT)

    checks = {"nondet_tol": 1e-10, "fast_mode": True}
    assert torch.autograd.gradcheck(function, inputs, check_forward_ad=True, **checks)
    assert torch.autograd.gradgradcheck(function, inputs, check_fwd_over_rev=True, **checks)
    assert torch.autograd.gradcheck(lambda b: solve(solver, b, **TIGHT), inputs[1:], **checks)
    assert relative_error(A @ solver.solve(np.ones(4)).x, np.ones(4)) <= 1e-8  # it is unchanged


def test_a_solver_is_not_set_up_again(solve, leaf, place, monkeypatch):
    A, calls, original = grid(9), [], Solver.solve
    solver, values, b = Solver(A, precond="jacobi", device=place), leaf(A.data), leaf(np.ones(81))
    monkeypatch.delattr(FallbackChain, "__init__")
    monkeypatch.setattr(Solver, "solve", lambda *a, **k: calls.append(1) or original(*a, **k))
    for given in (None, values):
        solve(solver, b, values=given).sum().backward()
    assert len(calls) == 4
    assert relative_error(A @ b.grad.cpu().numpy(), np.full(81, 2.0)) <= 1e-8


def test_x_may_be_overwritten_if_a_is_constant(solve, leaf, place, A):
    x = solve(Solver(A, device=place), b := leaf(np.ones(4)))
    x.mul_(3).sum().backward()
    assert relative_error(A.T @ b.grad.cpu().numpy(), np.full(4, 3.0)) <= 1e-8


def test_each_backward_pass_finds_its_own_values(torch, solve, leaf, place, rng, A, dense_solve):
    solver = Solver(A, precond="ilu", device=place)
    values, b = leaf(A.data), leaf(rng.standard_normal(4))

    def gradients(step):
        x = b
        for factor in (1, 2, 3):
            x = step(values * factor, x)
        solver.update(7 * A)
        return torch.autograd.grad(x.square().sum(), (values, b))

    found = gradients(lambda values, x: solve(solver, x, values=values, **TIGHT))
    torch.testing.assert_close(found, gradients(dense_solve))


def test_values_of_a_renumbered_solver(torch, solve, leaf, place, rng, A, dense_solve, monkeypatch):
    order = np.array([2, 0, 3, 1], np.int32)
    monkeypatch.setattr("gpusolve.analysis.system.better_order", lambda A: A.device.upload(order))
    solver, b = Solver(A, precond="jacobi", device=place), leaf(rng.standard_normal(4))
    assert "renumbered" in str(solver)
    for values in (leaf(A.data), leaf(A.data * rng.uniform(1, 1.2, A.nnz))):
        solutions = solve(solver, b, values=values, **TIGHT), dense_solve(values, b)
        torch.testing.assert_close(*(torch.autograd.grad(x[0], (values, b)) for x in solutions))


def test_a_backward_pass_never_uses_another_matrix(solve, leaf, place, A):
    def update():
        solver.update(2 * A)

    def rebuild():
        solver.update(grid(2), rebuild=True)

    def close():
        solver.close()

    for values, change, error, message in [
        (None, update, RuntimeError, "was updated"),
        (None, close, ValueError, "closed"),
        (leaf(A.data), rebuild, RuntimeError, "was rebuilt"),
        (leaf(2 * A.data), close, ValueError, "closed"),
    ]:
        solver = Solver(A, device=place)
        x = solve(solver, leaf(np.ones(4)), values=values)
        change()
        with pytest.raises(error, match=message):
            x.sum().backward()


def test_values_in_an_unknown_order_are_refused(torch, solve, tensor, A):
    b, values, coo = tensor(np.ones(4)), tensor(A.data), A.tocoo()
    pairs = tensor(np.array(coo.coords, np.int64))
    backwards = sp.coo_array((coo.data[::-1], (coo.row[::-1], coo.col[::-1])))
    unsorted = sp.csr_array((A.data, 3 - A.indices, A.indptr))
    for given in (A.tocsc(), backwards, unsorted, torch.sparse_coo_tensor(pairs.flip(1), values)):
        with pytest.raises(ValueError, match="sorted rows"):
            solve(Solver(given), b, values=values)
    for given in (coo, torch.sparse_coo_tensor(pairs, values)):
        x = solve(Solver(given), b, values=2 * values)
        assert relative_error(2 * A @ x.cpu().numpy(), np.ones(4)) <= 1e-8
    with pytest.raises(ValueError, match="stores 13 entries"):
        solve(Solver(A), b, values=values[1:])
    with pytest.raises(ValueError, match="needs a Solver"):
        solve(A, b, values=values)
    with pytest.raises(TypeError, match="leave out precond"):
        solve(Solver(A), b, precond="amg")


def test_torch_func(torch, solve, tensor, place, rng, A, dense_solve):
    func, solver = torch.func, Solver(A, device=place)
    values, b = tensor(A.data * rng.uniform(1, 1.2, A.nnz)), tensor(rng.standard_normal(4))
    batch, scales = tensor(rng.standard_normal((4, 3, 2))), tensor(rng.uniform(1, 2, (3, 1)))

    def results(function):
        def loss(values, b):
            return function(values, b).square().sum()

        return (
            func.grad(loss, (0, 1))(values, b),
            func.jvp(function, (values, b), (values.cos(), b.cos())),
            func.vmap(function, (None, 1))(values, batch),
            func.vmap(func.grad(loss), (None, 0))(values, batch[..., 0].T),
            func.vmap(function, (0, None))(scales * values, b),
            func.jacrev(function, (0, 1))(values, b),
            func.jacfwd(function, (0, 1))(values, b),
        )

    found = results(lambda values, b: solve(solver, b, values=values, x0=b, **TIGHT))
    torch.testing.assert_close(found, results(dense_solve))


def test_second_derivatives_in_any_mode(torch, solve, tensor, place, rng, A, dense_solve):
    func, solver = torch.func, Solver(A, device=place)
    values = tensor(A.data * rng.uniform(1, 1.2, A.nnz))

    def loss(values, function=lambda values, b: solve(solver, b, values=values, **TIGHT)):
        return function(values, values[:4].sin()).square().sum()

    expected = torch.autograd.functional.hessian(lambda values: loss(values, dense_solve), values)
    for outer, inner in itertools.product((func.jacfwd, func.jacrev), repeat=2):
        torch.testing.assert_close(outer(inner(loss))(values), expected)
    with pytest.raises(NotImplementedError, match="cannot record a solve"):
        func.linearize(loss, values)


def test_torch_func_with_other_matrices(torch, solve, tensor, sparse_tensor, place, rng, A):
    func, dense, b = torch.func, tensor(A.toarray()), tensor(rng.standard_normal(4))
    for constant in (A, Solver(A, device=place), sparse_tensor(A), dense):
        for jacobian in (func.jacrev, func.jacfwd):
            found = jacobian(lambda b, A=constant: solve(A, b, **TIGHT))(b)
            torch.testing.assert_close(found, dense.inverse())

    def results(function):
        matrices = torch.stack([dense, dense.T])
        gradients = func.vmap(func.grad(lambda A: function(A, b).square().sum()))(matrices)
        return gradients, func.jacfwd(function)(dense, b)

    torch.testing.assert_close(
        results(lambda A, b: solve(A, b, **TIGHT)), results(torch.linalg.solve)
    )


def test_an_overflow_stays_in_its_member_of_a_batch(torch, solve, tensor, A):
    back = torch.func.vjp(lambda b: solve(A, b), tensor(np.ones(4)))[1]
    (found,) = torch.func.vmap(back)(tensor(np.array([[np.inf] * 4, [1.0] * 4])))
    assert found[0].isnan().all()
    assert relative_error(A.T @ found[1].cpu().numpy(), np.ones(4)) <= 1e-8


@pytest.mark.parametrize("form", ["solver", "values", "sparse"])
def test_torch_compile(torch, solve, leaf, tensor, place, rng, A, dense_solve, form):
    solver, pairs = Solver(A, device=place), tensor(np.array(A.tocoo().coords, np.int64))
    values, b = leaf(A.data), leaf(rng.standard_normal(4))

    def step(values, b):
        matrix = torch.sparse_coo_tensor(pairs, values, A.shape) if form == "sparse" else solver
        x = solve(matrix, b.sin(), values=values if form == "values" else None, **TIGHT)
        x.square().sum().backward()

    with warnings.catch_warnings():  # of PyTorch's own, at a graph break
        warnings.filterwarnings("ignore", "The .grad attribute of|Dynamo .*.sparse_coo_tensor")
        torch.compile(step, backend="aot_eager")(values, b)
    expected = torch.autograd.grad(dense_solve(values, b.sin()).square().sum(), (values, b))
    torch.testing.assert_close(b.grad, expected[1])
    torch.testing.assert_close(values.grad, None if form == "solver" else expected[0])


def test_a_csr_tensor_outlives_backward_passes_and_steps(
    torch, solve, leaf, tensor, A, dense_solve
):
    values, b = leaf(A.data), tensor(np.ones(4))
    optimiser, pattern = torch.optim.SGD([values], 0.1), (tensor(A.indptr), tensor(A.indices))
    of_leaf, derived = (torch.sparse_csr_tensor(*pattern, v, A.shape) for v in (values, 2 * values))
    for _ in range(2):
        optimiser.zero_grad()
        solve(of_leaf, b, **TIGHT).sum().backward()
        expected = torch.autograd.grad(dense_solve(values, b).sum(), values)[0]
        torch.testing.assert_close(values.grad, expected)
        optimiser.step()
    derived.values().sum().backward()  # which frees what its maker had saved
    torch.testing.assert_close(solve(derived, b, **TIGHT), dense_solve(tensor(2 * A.data), b))
    with torch.no_grad():
        torch.testing.assert_close(solve(of_leaf, b, **TIGHT), dense_solve(values, b))


def test_hints_reach_multigrid(solve, leaf, tensor, sparse_tensor, place, rng):
    A, points = gpusolve.gallery.solid(40, 10)
    modes, b = tensor(gpusolve.rigid_body_modes(points)), leaf(rng.standard_normal(A.shape[0]))
    options = {"precond": "amg", "block_size": 2, "maxiter": 18}
    x = solve(sparse_tensor(A), b, near_nullspace=modes, **options)
    x.sum().backward()
    assert relative_error(A @ b.grad.cpu().numpy(), np.ones(len(b))) <= 1e-8
    with pytest.raises(gpusolve.ConvergenceError):
        solve(A, b, near_nullspace=modes[:, :2], **options)
    with pytest.raises(ValueError, match="block_size is 17"):
        solve(A, b, block_size=17)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # forward mode loads torch.jit
def test_a_plain_solve_refuses_to_drop_a_tangent(torch, A):
    forward, b = torch.autograd.forward_ad, torch.ones(4, dtype=torch.float64)
    with forward.dual_level():
        assert true_residual(A, gpusolve.solve(A, b).numpy(), np.ones(4)) <= 1e-8
        with pytest.raises(ValueError, match="would lose"):
            gpusolve.solve(A, forward.make_dual(b, b))
