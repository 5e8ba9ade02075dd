"""The CPU's searches give the one right answer on any number of threads."""

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.sparse.csgraph import breadth_first_order, connected_components

from gpusolve.runtime import CPU
from gpusolve.sparse.graph.breadth_first import breadth_first
from gpusolve.sparse.graph.components import components
from gpusolve.sparse.pattern import LONG_ROW, Pattern
from tests.reference import grid, laplacian, line


def pattern_of(A):
    return Pattern(CPU, A.shape[1], A.indptr.astype(np.int32), A.indices.astype(np.int32))


def test_breadth_first_order(thread_count, rng):
    """Wide fronts, narrow ones, the longest rows allowed, and empty ones."""
    expander = laplacian(20_000, *rng.integers(20_000, size=(2, 200_000)))
    full = np.ones((LONG_ROW - 1, LONG_ROW - 1))
    A = sp.block_diag([grid(200), line(3000), expander, full, sp.csr_array((5, 5))], "csr")
    order = np.append(rng.permutation(A.shape[0] - 1), A.shape[0] - 1)
    A = sp.csr_array(A[order][:, order])
    firsts = np.unique(connected_components(A)[1], return_index=True)[1]
    expected = [breadth_first_order(A, first, return_predecessors=False) for first in firsts]
    assert np.array_equal(breadth_first(pattern_of(A)), np.concatenate(expected))


@pytest.mark.parametrize("symmetric", [True, False])
@pytest.mark.parametrize("links", [60_000, 300_000])
def test_components_without_ground(thread_count, rng, symmetric, links):
    n = 100_000
    A = sp.csr_array((np.ones(links), rng.integers(n, size=(2, links))), shape=(n, n))
    A = A + A.T if symmetric else A
    A.data[A.tocoo().coords[0] % 9 + A.indices % 9 == 0] = 0  # stored, but no links
    sums = 1.0 * (rng.random(n) < 0.1)
    count, parts = connected_components(A != 0, directed=False)
    is_kept = np.bincount(parts, sums) == 0
    first_rows = np.unique(parts, return_index=True)[1]
    labels, total, firsts = components(CPU, pattern_of(A).entries(), A.data, symmetric, sums)
    assert 0 < total[0] == is_kept.sum() < count
    assert np.array_equal(labels, np.where(is_kept, is_kept.cumsum() - 1, -1)[parts])
    assert np.array_equal(firsts, np.isin(np.arange(n), first_rows[is_kept]))
