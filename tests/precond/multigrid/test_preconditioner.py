import numpy as np
import pytest
import scipy.sparse as sp
import scipy.sparse.linalg as sla

from benchmarks.measure import optional
from gpusolve import Solver, gallery, precond
from tests.reference import (
    grid,
    line,
    magnetic,
    neumann,
    random_vector,
    real_matrix,
    relative_error,
    star,
    true_residual,
)

pytestmark = pytest.mark.usefixtures("aggregation")


def stripes(m):
    noise = np.random.default_rng(0).normal(0, 0.05, (m, m))
    return gallery.image_grid(np.add.outer(np.arange(m) // 9, np.arange(m) // 13) % 2 + noise)


# Each takes a number of unknowns, and comes with a bound on the iterations. Bounds are a quarter
# above the real count, or 3 if that is more, since a GPU's hierarchy differs a little.
CLASSES = {
    "poisson2d": (lambda n: gallery.poisson(*[round(n**0.5)] * 2), 17),
    "poisson3d": (lambda n: gallery.poisson(*[round(n ** (1 / 3))] * 3), 15),
    "aniso2d": (lambda n: gallery.poisson(*[round(n**0.5)] * 2, weights=(1, 1e-3)), 19),
    "rotated": (lambda n: gallery.rotated_anisotropy(round(n**0.5)), 50),
    "jumps3d": (lambda n: gallery.jumps(round(n ** (1 / 3)), block=5), 14),
    "mesh2d": (gallery.mesh, 18),
    "mesh3d": (lambda n: gallery.mesh(n // 8, dimension=3), 18),
    "powerlaw": (gallery.power_law, 20),
    "neighbours": (gallery.nearest_neighbours, 14),
    "tree": (gallery.tree, 29),
    "image": (lambda n: stripes(round(n**0.5)), 18),
    "line": (line, 32),
    "neumann": (lambda n: neumann(round(n**0.5)), 17),
    "complex": (lambda n: magnetic(round(n**0.5)), 15),
    "shifted": (lambda n: grid(round(n**0.5)) + 0.05 * sp.eye_array(round(n**0.5) ** 2), 14),
}


def solve_with_amg(device, A, b, **options):
    solver = Solver(device.matrix(sp.csr_array(A)), precond="amg")
    result = solver.solve(device.array(b), maxiter=200, **options)
    return solver, result, device.host(result.x)


@pytest.mark.parametrize("name", CLASSES)
def test_few_iterations_on_every_class(device, rng, name):
    build, bound = CLASSES[name]
    A = build(device.size(60_000, 2500))
    b = A @ random_vector(rng, A.shape[0], A.dtype)
    solver, result, x = solve_with_amg(device, A, b)
    assert result.converged
    assert true_residual(A, x, b) <= 1e-8
    assert result.iterations <= bound
    assert "single precision" in str(solver)


@pytest.mark.parametrize(
    ("name", "bound"),
    [
        ("power", 22),
        ("rome99", 23),
        ("hep-th", 19),
        ("PGPgiantcompo", 23),
        ("4elt", 20),
        ("wing", 14),
        ("wiki-Vote", 11),
        ("musae-github", 13),
        ("pyamg_unit_square", 4),
        ("gr_30_30", 14),
        ("494_bus", 13),
        ("1138_bus", 22),
        ("pyamg_airfoil", 11),
    ],
)
def test_public_laplacians(device, name, bound):
    A, b = real_matrix(name)
    if device.kind == "emulated" and A.nnz > 40_000:
        pytest.skip("too slow under emulation")
    _, result, x = solve_with_amg(device, A, b)
    assert true_residual(A, x, b) <= 1e-8
    assert result.iterations <= bound


@pytest.mark.parametrize("dtype", [np.float64, np.complex128])
def test_a_small_matrix_is_inverted(device, rng, dtype):
    n = 190
    factor = random_vector(rng, (n, n), dtype)
    A = factor @ factor.conj().T + np.eye(n)
    found = precond.amg(device.array(A)) @ device.array(np.eye(n)[:, ::20])
    assert relative_error(device.host(found), np.linalg.inv(A)[:, ::20]) <= 1e-10


@pytest.mark.parametrize("name", ["aniso2d", "mesh2d", "powerlaw", "complex"])
def test_the_cycle_is_linear_symmetric_and_positive(device, rng, name):
    A = CLASSES[name][0](device.size(40_000, 2500))
    M = precond.amg(device.matrix(A))
    U = A @ random_vector(rng, (A.shape[0], 3), A.dtype)
    U[:, 2] = U[:, 0] - 3 * U[:, 1]
    V = M @ U
    assert relative_error(A @ V[:, 2], A @ (V[:, 0] - 3 * V[:, 1])) <= 1e-4
    gram = U[:, :2].conj().T @ V[:, :2]
    assert relative_error(gram, gram.conj().T) <= 1e-5
    assert np.linalg.eigvalsh(gram).min() > 0


@pytest.mark.parametrize("exponent", [-900, -160, 160, 900])
def test_the_cycle_takes_vectors_beyond_single_precision(device, rng, exponent):
    A = grid(40)
    M, r = precond.amg(A, device=device.name), rng.standard_normal(A.shape[0])
    assert "single" in repr(M)
    assert relative_error(np.ldexp(M @ np.ldexp(r, exponent), -exponent), M @ r) <= 1e-12


def test_every_eigenvalue_of_a_deep_cycle_is_positive():
    A = line(3000)
    M = precond.amg(A, device="cpu")
    assert "3 levels" in str(M)
    assert np.linalg.eigvalsh(M @ np.eye(3000)).min() > 0


def test_as_m_in_scipy(device, rng):
    A, steps = grid(device.size(200, 40)), []
    b = rng.standard_normal(A.shape[0])
    x, info = sla.cg(A, b, rtol=1e-9, M=precond.amg(A, device=device.name), callback=steps.append)
    assert info == 0
    assert true_residual(A, x, b) <= 1e-8
    assert len(steps) <= 14


def test_as_m_in_cupy(device, rng):
    if device.kind != "cuda" or not (linalg := optional("cupyx.scipy.sparse.linalg")):
        pytest.skip("needs a real GPU, cuBLAS and cuSPARSE")
    A, b = grid(200), rng.standard_normal(40_000)
    on_device = device.matrix(A)
    x, info = linalg.cg(on_device, device.array(b), rtol=1e-9, M=precond.amg(on_device), maxiter=15)
    assert info == 0
    assert true_residual(A, device.host(x), b) <= 1e-8


def test_a_star(device):
    n = device.size(500_000, 3000)
    b = np.zeros(n)
    b[1:3] = 1, -1
    solver, result, x = solve_with_amg(device, star(n), b)
    assert relative_error(x, b) <= 1e-7
    assert result.iterations <= 3
    assert "complexity 1.00" in str(solver)


def test_nothing_to_coarsen(device):
    b = np.arange(1.0, device.size(10**6, 3000) + 1)
    solver, result, x = solve_with_amg(device, sp.diags_array(b), b)
    assert relative_error(x, np.ones(b.size)) <= 1e-7
    assert result.iterations <= 3
    assert "dense" not in str(solver)


def test_a_weak_link_survives_single_precision(device, rng):
    m = device.size(100, 24)
    A = sp.block_diag([grid(m), neumann(m)], "lil")
    i, j = m * m - 1, m * m
    A[[i, j, i, j], [i, j, j, i]] += 1e-9 * np.array([1, 1, -1, -1])
    exact = np.repeat([0.0, 1e4], m * m) + rng.standard_normal(2 * m * m)
    solver, result, x = solve_with_amg(device, A, A @ exact, rtol=1e-10)
    assert "single precision" in str(solver)
    assert result.converged
    assert result.iterations <= 25
    assert relative_error(x, exact) <= 1e-2


def test_a_wide_range_gets_double_precision(device, rng):
    part = grid(device.size(60, 20))
    A = sp.block_diag([part, 1e-45 * part], "csr")
    b = A @ rng.standard_normal(A.shape[0])
    solver, result, x = solve_with_amg(device, A, b)
    assert "double precision" in str(solver)
    assert true_residual(A, x, b) <= 1e-8
    assert result.iterations <= 12


@pytest.mark.parametrize("name", ["mesh2d", "powerlaw"])
def test_runs_give_the_same_bits(device, rng, name):
    A = CLASSES[name][0](device.size(150_000, 2000))
    b, state = A @ rng.standard_normal(A.shape[0]), np.random.get_state()[1].copy()
    first, *others = (solve_with_amg(device, A, b)[2] for _ in range(3))
    assert all(np.array_equal(first, x) for x in others)
    assert np.array_equal(np.random.get_state()[1], state)


@pytest.mark.parametrize("weights", [(1, 1e-3), (1e-2, 1), (1, 1e-4, 1e-4)])
@pytest.mark.parametrize("sign", [1, -1])
def test_strong_anisotropy_takes_few_more_iterations(device, rng, weights, sign):
    side = round(device.size(250_000, 2500) ** (1 / len(weights)))
    A = sign * gallery.poisson(*[side] * len(weights), weights=weights)
    b = rng.standard_normal(A.shape[0])
    _, result, x = solve_with_amg(device, A, b)
    assert true_residual(A, x, b) <= 1e-8
    assert result.iterations <= 22


def test_a_chain_that_is_not_dominant_keeps_a_positive_cycle():
    n = 2000  # weaker links would make this one's coarse matrix indefinite
    A = sp.csr_array(line(n) - 0.9 * (np.pi / (n + 1)) ** 2 * sp.eye_array(n))
    assert np.linalg.eigvalsh(A.toarray()).min() > 0
    assert np.linalg.eigvalsh(precond.amg(A, device="cpu") @ np.eye(n)).min() > 0


def test_rough_coefficients_are_not_taken_for_anisotropy(device, rng):
    m = device.size(400, 50)
    links = sp.triu(grid(m), 1).tocoo()
    links.data *= np.exp(3 * rng.standard_normal(links.nnz))
    A = sp.csr_array(links + links.T)
    A = A - sp.diags_array(A.sum(axis=1))
    b = A @ rng.standard_normal(m * m)
    _, result, x = solve_with_amg(device, A, b)
    assert true_residual(A, x, b) <= 1e-8
    assert result.iterations <= 22


def with_slivers(m, count):
    """A few faces of a grid get the huge term of rank one that a flat element adds."""
    rng = np.random.default_rng(0)
    corners = rng.choice(m * (m - 2), count, replace=False)[:, None] + [0, 1, m, m + 1]
    slopes = np.tile([1, -1.3, -0.7, 1], count) * rng.uniform(10, 100, count).repeat(4)
    G = sp.csr_array((slopes, (np.arange(count).repeat(4), corners.ravel())), (count, m * m))
    return sp.csr_array(grid(m) + G.T @ G)


@pytest.mark.parametrize("sign", [1, -1])
def test_slivers_cost_few_iterations(device, rng, sign):
    A = sign * with_slivers(device.size(400, 60), 20)
    b = rng.standard_normal(A.shape[0])
    _, result, x = solve_with_amg(device, A, b)
    assert true_residual(A, x, b) <= 1e-8
    assert result.iterations <= 25


@pytest.mark.parametrize("communities", [1, 6])
def test_only_a_well_connected_level_ends_the_hierarchy(device, rng, communities):
    n = 2400
    ends = rng.integers(n // communities, size=(2, 90 * n))
    ends += rng.integers(communities, size=90 * n) * (n // communities)
    ends[1, :30] = rng.integers(n, size=30)
    links = sp.coo_array((rng.lognormal(size=90 * n), ends), (n, n))
    A = sp.csr_array(
        sp.csgraph.laplacian(links + links.T) + sp.diags_array(1e-3 * (np.arange(n) == 0))
    )
    b = A @ rng.standard_normal(n)
    solver, result, x = solve_with_amg(device, A, b)
    assert true_residual(A, x, b) <= 1e-8
    assert (solver._chain.cache.preconditioners["amg"].hierarchy.levels[-1].A.shape == (1, 1)) == (
        communities == 1
    )
    assert result.iterations <= (10 if communities == 1 else 21)
