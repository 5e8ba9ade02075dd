"""Singular or not, from the evidence of the row sums and the entries' digits."""

import os
import warnings

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import example, given, settings
from hypothesis import strategies as st

from gpusolve import Solver, solve
from tests.reference import laplacian, neumann, relative_error, true_residual

CASES = int(os.environ.get("GPUSOLVE_TEST_SYSTEMS", 100))


def weighted(m, rng):
    links = sp.triu(neumann(m), 1).tocoo()
    return laplacian(m * m, links.row, links.col, rng.uniform(0.1, 1.1, links.nnz))


def with_hub(L, weight, sum_in_turn):
    """Its diagonal is exact, or has the rounding of a long sum."""
    n = L.shape[0]
    spokes = np.full((n, 1), weight)
    hub = spokes.cumsum()[-1] if sum_in_turn else n * weight
    blocks = [[[[hub]], -spokes.T], [-spokes, L + weight * sp.eye_array(n)]]
    return sp.block_array(blocks, format="csr")


def written(A, form):
    """As it reads back from a file."""
    A = sp.csr_array(A, copy=True)
    if form in ("single", "widened"):
        return A.astype(np.float32).astype(np.float32 if form == "single" else float)
    if form == "single, 9 digits":
        A, form = written(A, "widened"), ".9g"
    A.data = np.array([float(format(x, form)) for x in A.data])
    return A


def balanced(rng, n):
    b = rng.standard_normal(n)
    return b - b.mean()


def set_up(A, **options):
    """The solver, whether it takes A for singular, and its warnings."""
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        solver = Solver(A, **options)
    return solver, "singular" in str(solver), [str(each.message) for each in caught]


@pytest.mark.parametrize("sum_in_turn", [False, True])
def test_rounding_piles_up_in_a_long_row(device, rng, sum_in_turn):
    star = with_hub(sp.csr_array((5000, 5000)), 0.1, sum_in_turn)
    result = Solver(star, device=device.name).solve(np.eye(1, 5001, 1)[0])
    assert result.status == "least_squares"
    assert result.x[1] - result.x[2] == pytest.approx(10)

    A = with_hub(neumann(device.size(300, 50)), 1e-4, sum_in_turn)
    b = balanced(rng, A.shape[0])
    x = solve(A, b, method="cg", precond="amg", device=device.name)
    assert true_residual(A, x, b) <= 1e-8
    assert abs(x.mean()) <= 1e-10


@pytest.mark.parametrize(
    "form", [".15g", ".12g", ".8g", ".6g", ".6f", "widened", "single, 9 digits"]
)
def test_a_laplacian_that_was_rounded_on_its_way(device, rng, form):
    exact = weighted(device.size(100, 24), rng)
    A, b = written(exact, form), balanced(rng, exact.shape[0])
    expected = solve(exact, b, device="cpu")
    result = Solver(A, device=device.name).solve(b)
    assert result.status in ("converged", "least_squares")
    assert result.converged == (true_residual(A, result.x, b) <= 1e-8)
    assert result.iterations <= 22
    for x in (result.x, solve(A, b, nullspace="constant", device=device.name)):
        assert abs(x.mean()) <= 1e-10
        assert relative_error(x, expected) <= 1e-2


@pytest.mark.parametrize("scale", [1e5, 1e6, 2**20, 3e6])
def test_a_grounded_matrix_in_single_precision(device, scale):
    m = device.size(100, 24)
    A = (sp.eye_array(m * m) + scale * neumann(m)).astype(np.float32)
    x = solve(A, np.full(m * m, 20, np.float32), device=device.name)
    assert x == pytest.approx(20, rel=1e-4)


def test_a_grounded_star_in_single_precision(device):
    n = 30_000
    A = with_hub(sp.csr_array((n, n)), 1.0, False).astype(np.float32)
    A[0, 0] += 1
    exact = 5 + np.arange(n + 1) % 2 - 0.5
    assert solve(A, A @ exact, device=device.name) == pytest.approx(exact, abs=1e-3)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("weight", [0.1, 1 / 3, 0.7])
def test_equal_weights_round_alike_and_stay_singular(device, dtype, weight):
    assert set_up((weight * neumann(60)).astype(dtype), device=device.name)[1:] == (True, [])


def test_a_laplacian_from_which_edges_were_subtracted(device, rng):
    i, j = sp.triu(neumann(30), 1).coords
    weights = 10 ** rng.uniform(-4, 0, i.size)
    cut = (weights > 0.1) & (j == i + 1) & (i >= 30)
    A = laplacian(900, i, j, weights) - laplacian(900, i[cut], j[cut], weights[cut])
    solver, is_singular, caught = set_up(A, device=device.name)
    assert (is_singular, caught) == (True, [])
    b, exact = balanced(rng, 900), laplacian(900, i[~cut], j[~cut], weights[~cut]).toarray()
    x = np.linalg.solve(exact + 1 / 900, b)
    assert relative_error(solver.solve(b, rtol=1e-10).x, x) <= 1e-7
    grounded = A + sp.diags_array(1e-12 * (np.arange(900) == A.diagonal().argmin()))
    assert set_up(grounded, device=device.name)[1:] == (False, [])


def test_a_barely_grounded_matrix_stays_grounded(device, rng):
    for L in (neumann(30), weighted(30, rng), written(weighted(30, rng), ".3g")):
        L = L - sp.diags_array(L.sum(axis=1))
        assert set_up(L + 1e-13 * sp.eye_array(900), device=device.name)[1:] == (False, [])


def test_a_small_potential_of_both_signs_is_not_rounding(device, rng):
    A = weighted(30, rng) + sp.diags_array(1e-7 * rng.uniform(-1, 2, 900))
    assert set_up(A, device=device.name)[1:] == (False, [])


def test_where_both_readings_fit_it_warns_and_an_argument_settles_it(device):
    ring = laplacian(500, np.arange(500), np.roll(np.arange(500), 1), 1.0)
    rounded = written(ring * 0.1234563, ".6g")  # each row sums to 1e-6
    single = (sp.eye_array(900) + 1234567.1 * neumann(30)).astype(np.float32)
    for A in (rounded, single):
        (warning,) = set_up(A, device=device.name)[2]
        assert "nullspace='constant'" in warning and "nullspace='none'" in warning
        assert set_up(A, nullspace="constant", device=device.name)[1:] == (True, [])
        assert set_up(A, nullspace="none", device=device.name)[1:] == (False, [])


def test_constant_is_still_refused_for_a_grounded_matrix(device, rng):
    A = written(weighted(30, rng) + sp.diags_array(np.eye(900)[0]), ".6g")
    with pytest.raises(ValueError, match="not a null vector"):
        Solver(A, nullspace="constant", device=device.name)


@settings(max_examples=CASES)
@example(seed=34, shape="periodic", form=".15g", equal=False, grounded=False)
@given(
    seed=st.integers(0, 2**32),
    shape=st.sampled_from(["grid", "periodic", "hubs"]),
    form=st.sampled_from([*(f".{digits}g" for digits in range(6, 18)), "single", "widened"]),
    equal=st.booleans(),
    grounded=st.booleans(),
)
def test_random_rounded_laplacians(device, seed, shape, form, equal, grounded):
    rng = np.random.default_rng(seed)
    m = int(rng.integers(5, device.size(40, 12)))
    n, index = m * m, np.arange(m * m).reshape(m, m)
    ends = np.hstack([[index.ravel(), np.roll(index, 1, axis).ravel()] for axis in (0, 1)])
    if shape != "periodic":
        ends = ends[:, ends[0] > ends[1]]
    if shape == "hubs":
        ends = np.hstack([ends, [np.arange(1, n), np.zeros(n - 1, int)]])
    weights = 10 ** rng.uniform(-3, 3) * rng.uniform(0.1, 1.1, 1 if equal else ends.shape[1])
    exact = laplacian(n, *ends, weights).toarray()
    if grounded:
        exact[-1, -1] *= 1 + 10 ** rng.uniform(-3, 0)
    A, b = written(exact, form), balanced(rng, n)

    solver, is_singular, warned = set_up(A, device=device.name)
    if grounded:
        assert not (is_singular or warned)
        return
    if not is_singular:  # only sums of one sign leave a doubt
        assert equal and "nullspace='constant'" in warned[0]
        solver = Solver(A, nullspace="constant", device=device.name)
    result = solver.solve(b, rtol=1e-5 if form == "single" else 1e-8)
    assert result.status in ("converged", "least_squares")
    assert relative_error(result.x, np.linalg.pinv(exact, 1e-12, hermitian=True) @ b) <= 1e-2
