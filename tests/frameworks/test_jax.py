"""gpusolve.jax.solve, against finite differences and JAX's dense solve."""

import gc
import weakref

import numpy as np
import pytest
import scipy.sparse as sp

import gpusolve
from gpusolve import Solver
from gpusolve.solver.fallback import FallbackChain
from tests.reference import grid, neumann, random_vector, relative_error, true_residual, windy

A = sp.csr_array(windy(2) + sp.coo_array(([0.5], ([0], [3])), (4, 4)))  # even its pattern is skew
PAIRS = np.column_stack(A.tocoo().coords)
TIGHT = {"rtol": 1e-13}


@pytest.fixture
def solve(jax):
    from gpusolve.jax import solve

    return solve


@pytest.fixture
def assemble(jax):
    """A matrix of A.nnz + 2 values, of which the last are padding or duplicates."""
    from jax.experimental.sparse import BCOO, BCSR

    def build(values, form):
        if form == "bcsr":
            return BCSR((values, np.append(A.indices, [0, 4]), A.indptr), shape=A.shape)
        pairs = np.vstack([PAIRS, [[4, 4], [0, 0]]])
        if form == "bcoo":
            return BCOO((values, pairs), shape=A.shape)
        return jax.numpy.zeros(A.shape, values.dtype).at[*pairs.T].add(values, mode="drop")

    return build


def some_values(rng, dtype=float):
    return np.append(A.data, [1, 1]) + 0.1 * random_vector(rng, A.nnz + 2, dtype)


def assert_close(jax, found, expected):
    errors = jax.tree.map(lambda *pair: relative_error(*map(np.asarray, pair)), found, expected)
    assert all(each <= 1e-9 for each in jax.tree.leaves(errors)), errors


@pytest.mark.parametrize(
    ("form", "of_A", "of_b", "options"),
    [
        ("bcsr", float, float, {"precond": "jacobi"}),
        ("bcoo", complex, float, {}),
        ("dense", float, complex, {}),
    ],
)
def test_finite_differences(jax, solve, assemble, rng, form, of_A, of_b, options):
    from jax.test_util import check_grads

    @jax.jit
    def function(values, b):
        return solve(assemble(values, form), b, x0=b, **TIGHT, **options)

    b = random_vector(rng, (4, 2) if form == "bcoo" else 4, of_b)
    check_grads(function, (some_values(rng, of_A), b), order=2 if form == "bcoo" else 1)


@pytest.mark.parametrize("is_compiled", [False, True])
def test_transformations(jax, solve, assemble, rng, is_compiled):
    values, b = some_values(rng), rng.standard_normal(4)
    batch, scales = rng.standard_normal((4, 3, 2)), rng.uniform(1, 2, (3, 1))

    def results(function):
        def loss(values, b):
            return (function(values, b) ** 2).sum()

        def steps(values, b):
            return jax.lax.scan(lambda x, k: (function(k * values, x), None), b, scales)[0].sum()

        def each(values, b):
            simple = jax.value_and_grad(loss, (0, 1))(values, b)
            simple += jax.jvp(function, (values, b), (values**2, b**2))
            simple += (jax.vmap(function, (None, 1))(values, batch),)
            if not is_compiled:  # where each new operation takes a compilation of its own
                return simple
            return (
                simple,
                jax.vmap(jax.grad(loss), (None, 0))(values, batch[..., 0].T),
                jax.vmap(function, (0, None))(scales * values, b),
                jax.hessian(loss)(values, b),
                jax.grad(jax.checkpoint(steps))(values, b),
            )

        is_reference = function is dense
        return (jax.jit(each) if is_compiled or is_reference else each)(values, b)

    def dense(values, b):
        return jax.numpy.linalg.solve(assemble(values, "dense"), b)

    found = results(lambda values, b: solve(assemble(values, "bcoo"), b, x0=b, **TIGHT))
    assert_close(jax, found, results(dense))


def test_constant_matrices(jax, solve, place, rng):
    from jax.experimental.sparse import BCSR

    b, exact = jax.numpy.array(rng.standard_normal(4)), np.linalg.inv(A.toarray())
    for matrix in (A, Solver(A, device=place), BCSR.from_scipy_sparse(A)):

        def function(b, matrix=matrix):
            return solve(matrix, b, **TIGHT)

        found = (
            function(b),
            *jax.jit(lambda b: (jax.jacrev(function)(b), jax.jacfwd(function)(b)))(b),
        )
        assert_close(jax, found, (exact @ np.asarray(b), exact, exact))
        assert found[0].devices() == b.devices()


def test_a_compiled_function_sets_up_once_for_each_matrix(jax, solve, monkeypatch):
    from jax.experimental.sparse import BCSR

    calls, original, b = [], FallbackChain.__init__, np.ones(16)
    monkeypatch.setattr(FallbackChain, "__init__", lambda *a: calls.append(1) or original(*a))
    gradient = jax.jit(jax.grad(lambda b, A: (solve(A, b, precond="jacobi") ** 2).sum() / 2))
    order = np.arange(16) * 3 % 16
    moved = sp.csr_array(2 * grid(4)[order][:, order])
    for matrix, count in [(grid(4), 1), (grid(4), 1), (2 * grid(4), 2), (moved, 3)]:
        y = np.asarray(gradient(b, BCSR.from_scipy_sparse(matrix)))
        assert true_residual(matrix @ matrix, y, b) <= 1e-6
        assert len(calls) == count


def test_a_changed_solver_is_never_used(jax, solve, place):
    b = jax.numpy.ones(4)
    for change, message in [(lambda s: s.update(2 * A), "was updated"), (Solver.close, "closed")]:
        solver = Solver(A, device=place)

        def function(b, solver=solver):
            return solve(solver, b)

        compiled, (_, back) = jax.jit(function), jax.vjp(function, b)
        assert true_residual(A, np.asarray(compiled(b)), np.ones(4)) <= 1e-8
        change(solver)
        for stale in (compiled, back):
            with pytest.raises((RuntimeError, ValueError), match=message):
                jax.block_until_ready(stale(b))


def test_the_advice_after_an_update_works(jax, solve, place):
    solver, b = Solver(A, device=place), jax.numpy.ones(4)
    compiled = jax.jit(lambda b: solve(solver, b))
    compiled(b).block_until_ready()
    solver.update(2 * A)
    compiled.clear_cache()
    assert true_residual(2 * A, np.asarray(compiled(b)), np.ones(4)) <= 1e-8


def test_no_cache_keeps_a_solver_alive(jax, solve, place):
    for transform in (jax.grad, jax.jit, lambda function: jax.jit(jax.grad(function))):
        solver = Solver(A, device=place)
        transform(lambda b, solver=solver: solve(solver, b).sum())(np.ones(4)).block_until_ready()
        solver = weakref.ref(solver)
        jax.jit(abs)(np.ones(4)).block_until_ready()  # XLA drops its callbacks at its next call
        gc.collect()
        assert solver() is None


def test_failures_are_loud(jax, solve):
    def function(b):
        return solve(grid(9), b, precond="none", maxiter=2).sum()

    with pytest.raises(gpusolve.ConvergenceError, match="maxiter"):
        function(np.ones(81))
    for failing, b in [(function, np.ones(81)), (jax.grad(function), np.zeros(81))]:
        with pytest.raises(jax.errors.JaxRuntimeError, match="ended as 'maxiter'"):
            jax.jit(failing)(b).block_until_ready()
    with pytest.warns(RuntimeWarning, match="least_squares"):
        jax.jit(lambda b: solve(neumann(2), b))(np.arange(4.0)).block_until_ready()
    assert np.isnan(jax.grad(lambda b: np.inf * solve(A, b).sum())(np.ones(4))).all()
    with pytest.raises(ValueError, match=r"b has \(3,\)"):
        solve(A, np.ones(3))
    with pytest.raises(TypeError, match="leave out precond"):
        solve(Solver(A), np.ones(4), precond="amg")


def test_compiled_solves_keep_subnormal_numbers(jax, solve):
    compiled, tiny = jax.jit(lambda b: solve(A, b)), 2.0**-1030
    assert true_residual(A, np.asarray(compiled(np.full(4, tiny))) / tiny, np.ones(4)) <= 1e-8
    assert not np.asarray(compiled(np.zeros(4))).any()


def test_single_precision(jax, solve):
    jax.config.update("jax_enable_x64", False)
    x = jax.jit(lambda b: solve(A.astype(np.float32), b))(np.arange(4))
    assert x.dtype == np.float32
    assert true_residual(A, np.asarray(x), np.arange(4)) <= 1e-5
    with pytest.warns(RuntimeWarning, match="jax_enable_x64"):
        assert solve(A, x).dtype == np.float32
