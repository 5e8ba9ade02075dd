import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve import gallery
from gpusolve.precond.multigrid.pairwise.aggregation import Graph, merge, pair_up
from gpusolve.sparse import prepare
from tests.reference import grid, magnetic, relative_error, star


def two_passes(device, A, size):
    matrix = prepare(device.matrix(A))
    graph = Graph(matrix.pattern.indptr, matrix.pattern.indices, matrix.values, device.array(size))
    for _ in range(2):
        graph = pair_up(device.backend, graph, 1.0, True)
    return graph


@pytest.mark.parametrize(
    "A",
    [magnetic(30), gallery.power_law(1500), sp.block_diag([star(2000), grid(9)], "csr")],
    ids=["complex", "hubs", "star"],
)
def test_passes_give_the_galerkin_product(device, A):
    size = abs(A.diagonal())
    size[5::17] = 0
    graph = two_passes(device, A, size)
    labels, places = device.host(graph.labels), device.host(graph.places)
    assert np.array_equal(labels < 0, size == 0)
    kept = np.flatnonzero(size)
    P = sp.csr_array((np.ones(kept.size), (kept, labels[kept])), (len(size), graph.size.size))
    assert P.shape[1] < P.shape[0] / 2
    expected = (P.T @ A @ P).toarray()
    np.fill_diagonal(expected, 0)

    values, indices = device.host(graph.values), device.host(graph.indices)
    merged = sp.csr_array((values, indices, device.host(graph.indptr)), expected.shape)
    assert relative_error(merged.toarray(), expected) <= 1e-10
    assert values.size == np.count_nonzero(expected)
    assert relative_error(device.host(graph.size), P.T @ size) <= 1e-10
    assert np.array_equal(indices[places[places >= 0]], labels[A.indices[places >= 0]])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex128])
@pytest.mark.parametrize("longest", [5, 127, 128, 255, 256, 400])
def test_an_aggregate_of_any_size_is_merged(device, rng, dtype, longest):
    """On a GPU, these lie on both sides of the most entries that a warp holds."""
    n, leaders = 600, np.repeat(np.arange(0, 600, 3, dtype=np.int32), 3)
    leaders[1:3], leaders[[4, 11, 599]] = [1, 2], -1
    lengths = np.r_[longest, rng.integers(min(longest, 30), size=n - 1)]
    columns = np.concatenate([np.sort(rng.permutation(n)[:length]) for length in lengths])
    values = rng.integers(1, 99, columns.size) * (1 + 2j if dtype == np.complex128 else 1)
    A = sp.csr_array((values.astype(dtype), columns, np.r_[0, lengths.cumsum()]), (n, n))
    arrays = (A.indptr.astype(np.int32), A.indices.astype(np.int32), A.data, np.ones(n))
    graph = merge(device.backend, Graph(*map(device.array, arrays)), device.array(leaders.copy()))

    kept = np.flatnonzero(leaders >= 0)
    P = sp.csr_array(
        (np.ones(kept.size), (kept, np.unique(leaders[kept], return_inverse=True)[1])), (n, 202)
    )
    expected = (P.T @ A @ P).toarray() * (1 - np.eye(202))
    indptr, indices, sums = map(device.host, graph[:3])
    assert np.array_equal(sp.csr_array((sums, indices, indptr), (202, 202)).toarray(), expected)
    assert sums.size == np.count_nonzero(expected)
    places, again = device.host(graph.places), np.zeros_like(sums)
    np.add.at(again, places[places >= 0], A.data[places >= 0])
    assert np.array_equal(again, sums)


@pytest.mark.parametrize("m", [31, 32])
def test_a_grid_becomes_squares(device, m):
    graph = two_passes(device, grid(m), np.full(m * m, 4.0))
    labels = device.host(graph.labels)
    assert labels.max() + 1 == 256
    for coordinate in np.divmod(np.arange(m * m), m):
        assert max(np.ptp(coordinate[labels == label]) for label in range(256)) == 1
    assert graph.cut_share == pytest.approx(15 / 32, abs=0.02)
