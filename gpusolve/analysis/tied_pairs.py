"""Pairs of rows that are tied to each other far more strongly than to the rest.

Moving both together costs next to nothing, so each gives Jacobi a small eigenvalue.
"""

import numpy as np

from gpusolve.analysis.row_statistics import RowStatistics
from gpusolve.runtime import Array, Sum, kernel
from gpusolve.sparse.pattern import entries_of

LOOSEST = 0.005  # the most that such an eigenvalue is; CG takes 190 steps if they spread to it
LONGEST_TIED = 32  # entries of a row; a longer one is seldom tied, and would hold up its thread


def tied_pairs(statistics: RowStatistics) -> int:
    """Of a symmetric matrix. The later row needs another link, or the two may just be singular."""
    A, count = statistics.matrix, Sum(statistics.matrix.device)
    arrays = (A.pattern.indptr, A.pattern.indices, A.values, statistics.rows.diagonal)
    A.device.run(count_tied, A.shape[0], *arrays, count)
    return int(count.read()[0])


@kernel()
def count_tied(
    start: int, stop: int, indptr: Array, indices: Array, values: Array, diagonal: Array
) -> float:
    count = 0.0
    for i in range(start, stop):
        row, own = entries_of(indptr, i), abs(diagonal[i])
        if 2 < len(row) <= LONGEST_TIED:
            for k in row:
                j, link = np.uint64(indices[k]), abs(values[k]) * (2 / (1 - LOOSEST))
                count += j < i and link > own and link > own + abs(diagonal[j])
    return count
