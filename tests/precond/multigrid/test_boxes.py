"""Aggregation of uneven grids in boxes."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.ndimage import gaussian_filter

from gpusolve import Solver, gallery
from gpusolve.precond.multigrid.grid.boxes import in_boxes
from gpusolve.precond.multigrid.grid.geometry import Axis, Grid
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.sparse import prepare
from tests.reference import relative_error, true_residual


def cells(conductivity, weights=(1, 1, 1)):
    """Finite volumes, held on the first face."""
    k, number = conductivity.ravel(), np.arange(conductivity.size).reshape(conductivity.shape)
    A = sp.csr_array((k.size, k.size))
    for axis in range(conductivity.ndim):
        i, j = (np.delete(number, end, axis).ravel() for end in (-1, 0))
        A -= sp.csr_array((weights[axis] * 2 / (1 / k[i] + 1 / k[j]), (i, j)), A.shape)
    ground = k * np.isin(number, number[0]).ravel()
    return sp.csr_array(A + A.T + sp.diags_array(ground - (A + A.T).sum(axis=1)))


def lognormal(shape, length):
    noise = gaussian_filter(np.random.default_rng(0).standard_normal(shape), length)
    return 10 ** (noise / noise.std())


def boxes_of(device, A, shape, rows=slice(0, None), sign=1.0):
    matrix = prepare(device.matrix(A[rows, rows]))
    sums = A[rows, rows] @ np.ones(matrix.shape[0])
    level = Laplacian(matrix.pattern, matrix.values, device.array(sums))
    return in_boxes(level, Grid.of([Axis(size) for size in shape[::-1]]), sign, rows.start)


def box_of_each_point(shape):
    halves = [(size + 1) // 2 for size in shape]
    return np.ravel_multi_index(np.indices(shape).reshape(len(shape), -1) // 2, halves)


@pytest.mark.parametrize("shape", [(12, 10, 8), (9, 11, 7), (2, 20, 21), (30, 31)], ids=str)
@pytest.mark.parametrize("scale", [1.0, -1e-200, 1e200])
def test_smooth_coefficients_give_whole_boxes(device, shape, scale):
    conductivity = np.exp(np.indices(shape).sum(axis=0) / 20)
    graph = boxes_of(device, scale * cells(conductivity), shape, sign=np.sign(scale))
    assert np.array_equal(device.host(graph.labels), box_of_each_point(shape))


@pytest.mark.parametrize("shape", [(12, 10, 8), (40, 31)], ids=str)
@pytest.mark.parametrize("rows", [slice(160, 640), slice(93, 901)], ids=str)
def test_a_ranks_rows_lie_in_the_boxes_of_the_whole_grid(device, shape, rows):
    A = cells(np.ones(shape))
    labels = device.host(boxes_of(device, A, shape, rows).labels)
    kept = labels >= 0
    pairs = np.unique([labels[kept], box_of_each_point(shape)[rows][kept]], axis=1)
    assert kept.mean() > 0.95 and pairs.shape[1] == labels.max() + 1
    assert labels.max() + 1 <= 1.1 * np.unique(pairs[1]).size


def test_no_aggregate_crosses_a_thin_wall(device):
    shape = 12, 12, 12
    A, side = cells(np.ones(shape)).tocoo(), np.indices(shape)[1].ravel() > 4
    cut = sp.csr_array((A.data * (side[A.row] != side[A.col]), A.coords)) * (1 - 1e-6)
    graph = boxes_of(device, sp.csr_array(A - cut + sp.diags_array(cut.sum(axis=1))), shape)
    expected = np.unique([box_of_each_point(shape), side], axis=1).shape[1]
    labels = device.host(graph.labels)
    assert labels.max() + 1 == np.unique([labels, side], axis=1).shape[1] == expected


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
def test_boxes_give_the_galerkin_product(device, dtype):
    shape = 11, 12, 13
    fixed = np.arange(np.prod(shape)) % 17 == 5
    A = cells(lognormal(shape, 1))
    A = sp.csr_array(A + sp.diags_array(100 * fixed * A.diagonal()), dtype=dtype)
    graph = boxes_of(device, A, shape)
    labels, kept = device.host(graph.labels), np.flatnonzero(~fixed)
    assert np.array_equal(labels < 0, fixed)
    P = sp.csr_array((np.ones(kept.size), (kept, labels[kept])), (fixed.size, graph.size.size))
    expected = (P.T @ A @ P).toarray()
    np.fill_diagonal(expected, 0)
    merged = sp.csr_array(tuple(map(device.host, graph[2::-1])), expected.shape)
    assert relative_error(merged.toarray(), expected) <= 1e-10


@pytest.mark.parametrize(
    "shape, weights", [((30, 30), (1, 0.01)), ((10, 10, 10), (1, 0.01, 0.01)), ((900,), (1,))]
)
def test_lines_are_left_to_matching(device, shape, weights):
    assert boxes_of(device, cells(np.ones(shape), weights), shape) is None


UNEVEN = {
    "jumps between boxes": (lambda: gallery.jumps(30), 8.0, 11),
    "jumps across boxes": (lambda: gallery.jumps(28, block=7), 7.5, 14),
    "smooth": (lambda: cells(lognormal((30, 30, 30), 3)), 8.0, 13),
    "a weak axis": (lambda: cells(lognormal((30, 30, 30), 3), (1, 0.1, 1)), 4.0, 14),
    "a plane": (lambda: cells(lognormal((150, 150), 5)), 4.0, 14),
}


@pytest.mark.parametrize("name", UNEVEN)
def test_uneven_grids_are_solved_and_updated(device, rng, name):
    build, shrinkage, most = UNEVEN[name]
    A = build()
    b = rng.standard_normal(A.shape[0])
    with Solver(device.matrix(A), method="cg", precond="amg") as solver:
        rows = [line.split()[1] for line in str(solver).splitlines() if line.split()[0] in "01"]
        assert A.shape[0] / int(rows[1].replace(",", "")) == pytest.approx(shrinkage, rel=0.05)
        for factor in (1, 3):
            solver.update(device.matrix(factor * A))
            result = solver.solve(device.array(b))
            assert true_residual(factor * A, device.host(result.x), b) <= 1e-8
            assert result.iterations <= most
