"""Components agree with SciPy's, whether or not the rows are numbered in order."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gpusolve.sparse.graph.components import components
from gpusolve.sparse.ingest import read_matrix
from tests.reference import grid


@pytest.mark.parametrize("grounded", [False, True])
@pytest.mark.parametrize("kind", ["in order", "shuffled", "cut by zeros"])
def test_a_grid(device, rng, kind, grounded):
    order = rng.permutation(900) if kind == "shuffled" else np.arange(900)
    A = sp.csr_array(grid(30)[order][:, order])
    if kind == "cut by zeros":
        A.data[(A.tocoo().coords[0] < 450) != (A.indices < 450)] = 0
    sums = 1.0 * (np.arange(900) == 899) * grounded
    matrix = read_matrix(device.matrix(A), device.backend)
    graph = matrix.pattern.entries(), matrix.values, True
    labels, total, _ = map(device.host, components(device.backend, *graph, device.array(sums)))
    count, parts = connected_components(A != 0)
    assert total.tolist() == [count - grounded, grounded]
    assert np.array_equal(labels, np.where(grounded & (parts == count - 1), -1, parts))
