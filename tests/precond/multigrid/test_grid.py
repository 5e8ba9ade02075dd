"""Geometric coarsening of even grids."""

from functools import reduce

import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve import Solver, gallery, precond
from gpusolve.precond.multigrid.grid.embedding.box import embedding_of
from gpusolve.precond.multigrid.grid.geometry import Axis, Grid
from gpusolve.precond.multigrid.grid.interpolation import Interpolation
from gpusolve.sparse import prepare
from tests.reference import line, path, relative_error, rim, true_residual


def ring(m):
    return sp.diags_array([-1.0, -1, 2, -1, -1], offsets=[1 - m, -1, 0, 1, m - 1], shape=(m, m))


def box(*lines):
    return sp.csr_array(reduce(sp.kronsum, lines))


def fixing(A, rows, keep_columns=False):
    free = sp.diags_array(1.0 * ~rows)
    return sp.csr_array(
        (free @ A if keep_columns else free @ A @ free) + sp.diags_array(1.0 * rows)
    )


def scattered(m, count, more_lines=0):
    return np.isin(np.arange(m * (m + more_lines)), np.random.default_rng(0).choice(m * m, count))


def wavy(m):
    links = sp.triu(gallery.poisson(m, m), 1).tocoo()
    links.data *= 1 + 0.4 * np.sin(7 * links.row / m**2) * np.cos(9 * (links.row % m) / m)
    return sp.csr_array(links + links.T - sp.diags_array((links + links.T).sum(axis=1)))


def square(m):
    return gallery.poisson(m, m)


def flat(m):
    return box(1e-2 * line(m), line(m))


def cube(m, *kinds):
    return box(*(kind(round(m ** (2 / 3)) + k) for k, kind in enumerate(kinds)))


def without(A, rows):
    return A[~rows][:, ~rows]


def insulated(A, rows):
    """The rows are solid cells, which take no flux from their neighbours."""
    return fixing(A + sp.diags_array(A @ rows), rows)


def radii(*shape):
    return np.linalg.norm(np.indices(shape).reshape(len(shape), -1).T / shape - 0.5, axis=1)


def linked(A, count, weight=1.0):
    ends = np.random.default_rng(1).choice(A.shape[0], (2, count))
    links = sp.coo_array((np.full(count, weight), ends), A.shape)
    return sp.csr_array(A - links - links.T + sp.diags_array((links + links.T).sum(axis=1)))


def corner(m):
    return (np.indices((m, m)) < m // 2).all(axis=0).ravel()


# Each takes a side, and comes with a bound on the iterations.
GRIDS = {
    "square": (square, 8),
    "odd": (lambda m: gallery.poisson(m + 1, m + 2), 8),
    "cube": (lambda m: cube(m, line, line, line), 8),
    "line": (lambda m: line(m * m), 8),
    "slab": (lambda m: box(line(m), path(m // 2), path(3)), 8),
    "anisotropic": (lambda m: gallery.poisson(m, m, weights=(1e-3, 1)), 8),
    "negative single": (lambda m: (-3e5 * square(m)).astype(np.float32), 8),
    "neumann": (lambda m: box(path(m), path(m)), 8),
    "periodic": (lambda m: box(ring(m), ring(m + 1)), 8),
    "channel": (lambda m: cube(m, ring, line, ring), 8),
    "wavy": (wavy, 8),
    "heat": (lambda m: box(path(m), path(m)) + 0.01 * sp.eye_array(m * m), 8),
    "identity rim": (lambda m: fixing(square(m), rim(m)), 8),
    "identity rows": (lambda m: fixing(square(m), rim(m), keep_columns=True), 8),
    "penalty": (lambda m: square(m) + sp.diags_array(1e30 * rim(m)), 8),
    "disc": (
        lambda m: fixing(square(m), np.hypot(*np.indices((m, m)) - m / 2).ravel() > m / 2),
        8,
    ),
    "holes": (lambda m: without(square(m), scattered(m, 8)), 8),
    "ring": (lambda m: without(square(2 * m), abs(radii(2 * m, 2 * m) - 0.35) > 0.15), 9),
    "L": (lambda m: without(square(m + 10), corner(m + 10)), 8),
    "ball": (lambda m: without(gallery.poisson(28, 29, 32), radii(28, 29, 32) > 0.5), 9),
    "long links": (lambda m: linked(square(m), 5), 8),
    "links and holes": (lambda m: -linked(without(square(m), scattered(m, 3)), 3), 9),
    "single with a link": (lambda m: linked(square(m), 1).astype(np.float32), 8),
    "strong links": (lambda m: linked(square(m), 5, 10.0), 11),
    "anisotropic with links": (lambda m: linked(flat(m), 5, 3.0), 10),
    "anisotropic with weak sinks": (lambda m: flat(m) + sp.diags_array(0.9 * scattered(m, 5)), 8),
    "periodic with holes": (lambda m: without(box(ring(m), ring(m + 1)), scattered(m, 5, 1)), 8),
    "channel with links": (lambda m: linked(box(ring(34), line(9), ring(16)), 3), 8),
    "insulated holes": (lambda m: insulated(square(m), scattered(m, 5)), 8),
    "obstacle": (lambda m: insulated(square(m), radii(m, m) < 0.25), 8),
    "closed disc": (
        lambda m: without(insulated(square(m + 20), solid := radii(m + 20, m + 20) > 0.48), solid),
        8,
    ),
    "sinks": (lambda m: square(m) + sp.diags_array(10.0 * scattered(m, 5)), 8),
    "weak sinks": (lambda m: square(m) + sp.diags_array(1.0 * scattered(m, 5)), 8),
}


def is_geometric(M):
    return isinstance(M.hierarchy.levels[0].transfer, Interpolation)


@pytest.mark.parametrize("name", GRIDS)
def test_few_iterations_on_even_grids(device, rng, name):
    build, bound = GRIDS[name]
    A = sp.csr_array(build(device.size(300, 66)))
    b = rng.standard_normal(A.shape[0])
    b -= b.mean()
    solver = Solver(device.matrix(A), precond="amg")
    result = solver.solve(b)
    assert is_geometric(solver._chain.cache.preconditioners["amg"])
    assert true_residual(A, result.x, b) <= 1e-8
    assert result.iterations <= bound


@pytest.mark.parametrize("name", ["odd", "channel", "sinks", "anisotropic", "links and holes"])
def test_the_cycle_is_symmetric_positive_and_the_same_for_columns(device, rng, name):
    A = sp.csr_array(GRIDS[name][0](device.size(150, 66)))
    A *= np.sign(A[0, 0])
    M, U = precond.amg(device.matrix(A)), rng.standard_normal((A.shape[0], 3))
    V = M @ U
    assert relative_error(U.T @ V, V.T @ U) <= 1e-5
    assert np.linalg.eigvalsh(U.T @ V).min() > 0
    together = device.array(np.zeros(U.size))
    with device.backend.activate():
        M.for_columns(3).apply(device.array(U.ravel()), together)
    assert relative_error(device.host(together).reshape(U.shape), V) <= 1e-5


def test_uneven_grids_are_left_to_aggregation(device):
    m = 66
    links = sp.triu(square(m), 1).tocoo()
    for factor, where in [(1e-6, links.row % m == 30), (1e6, links.row // m == 30)]:
        changed = sp.coo_array((links.data * np.where(where, factor, 1), links.coords))
        changed.resize(m * m, m * m)
        A = changed + changed.T - sp.diags_array((changed + changed.T).sum(axis=1))
        assert not is_geometric(precond.amg(A, device=device.name))
    y, x = np.indices((m, m)).reshape(2, -1)
    walls = [insulated(square(m), solid) for solid in (x == 30, x == y, (y == 30) & (x < 50))]
    helix = sp.diags_array([-1.0, -1, 4, -1, -1], offsets=[-m, -1, 0, 1, m], shape=(m * m, m * m))
    apart = sp.block_diag([without(square(m), scattered(m, 2))] * 2, "csr")
    tied, web = linked(square(m), 3, 100.0), linked(square(m), 100)
    for A in (*walls, helix, square(m) - 1e-3 * sp.eye_array(m * m), apart, tied, web):
        assert not is_geometric(precond.amg(A, device=device.name))


def test_an_update_follows_the_fixed_rows_and_the_strong_axis(device, rng):
    m = 66
    solver, b = Solver(square(m), device=device.name), rng.standard_normal(m * m)
    for A in (
        square(m) + sp.diags_array(1e9 * scattered(m, 5)),
        square(m) + sp.diags_array(1e9 * scattered(m, 9)[::-1]),
        gallery.poisson(m, m, weights=(1, 1e-4)),
    ):
        solver.update(A)
        assert true_residual(A, solver.solve(b, maxiter=10).x, b) <= 1e-8


def test_an_update_follows_long_links(device, rng, monkeypatch):
    holed = without(square(66), scattered(66, 4))
    solver, b = Solver(device.matrix(linked(holed, 4, 0.01))), rng.standard_normal(holed.shape[0])
    monkeypatch.setattr(device.backend, "replayer", None)
    solver.update(device.matrix(A := linked(holed, 4, 2.0)))
    assert true_residual(A, solver.solve(b, maxiter=9).x, b) <= 1e-8


@pytest.mark.parametrize("seed", range(24))
def test_a_layout_puts_each_row_back_at_its_point(seed):
    rng, shape = np.random.default_rng(seed), (70, 90) if seed % 2 else (24, 26, 36)
    points = np.indices(shape).reshape(len(shape), -1).T
    centres = rng.uniform(0.2, 0.8, (4, 1, len(shape))) * shape
    holes = (np.linalg.norm(points - centres, axis=2) < rng.uniform(1, 4, (4, 1))).any(axis=0)
    periodic = (rng.random(len(shape)) < 0.5 * (seed >= 12)).tolist()
    lines = [(ring if closes else line)(m) for m, closes in zip(shape, periodic, strict=True)]
    A = linked(without(box(*lines[::-1]), holes), seed % 3)
    embedding = embedding_of(prepare(A).pattern)
    assert [axis.periodic for axis in embedding.layout.grid][: len(shape)] == periodic[::-1]
    assert np.array_equal(embedding.points, np.flatnonzero(~holes))
    rows, columns = np.flatnonzero(~holes)[np.array(sp.tril(A).coords)]
    is_long = ~np.isin(rows - columns, embedding.layout.grid.offsets)  # one lands on a diagonal
    assert embedding.layout.entries.size == is_long.sum() == seed % 3 - (seed == 22)


@pytest.mark.parametrize("is_even", [True, False])
def test_an_update_to_an_even_grid_keeps_the_recorded_step(device, rng, monkeypatch, is_even):
    first, b = wavy(66) + sp.eye_array(66**2) / 100, rng.random(66**2)
    wire = sp.kron(sp.diags_array(1.0 * (np.arange(66) == 30)), path(66))
    solver = Solver(device.matrix(sp.csr_array(first + (0.1 if is_even else 9) * wire)))
    monkeypatch.setattr(device.backend, "replayer", None)
    solver.update(device.matrix(A := sp.csr_array(5 * first + sp.eye_array(66**2) / 100)))
    assert true_residual(A, solver.solve(b, maxiter=8 if is_even else 30).x, b) <= 1e-8


@pytest.mark.parametrize("periodic", [0, 1])
def test_an_axis_keeps_its_length_and_even_intervals(periodic):
    for size in range(3, 300):
        axis = Axis(size, periodic)
        while (coarse := axis.coarser()).size > 1:
            assert 2 + periodic <= coarse.size < axis.size
            assert (coarse.size - 2 + periodic) * coarse.spacing + coarse.gap == size - 1 + periodic
            assert coarse.size <= 3 or 0.5 <= coarse.gap / coarse.spacing <= 1.6
            axis = coarse


def test_offsets_that_fit_no_grid():
    for offsets, n in [([-7, -1, 0, 1, 7], 100), ([-2, 0, 2], 100), ([-10, 0, 1, 10], 100)]:
        assert Grid.behind(offsets, n) is None
