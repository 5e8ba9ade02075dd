"""Finds the rows of a mesh's few nearly flat elements, which no aggregate should take in.

Such an element adds a huge term of rank one, with couplings of both signs. Smoothing cannot move
its nodes against each other, so each stays an unknown of its own down to the dense level.
"""

import numpy as np

from gpusolve.analysis.system import MatrixSystem
from gpusolve.precond.multigrid.parameters import MOST_SLIVERS, SLIVER_COUPLING, SLIVER_GRADES
from gpusolve.runtime import Array, Sum, kernel
from gpusolve.runtime.reduction import reducing_over
from gpusolve.sparse.pattern import entries_of


def slivers(system: MatrixSystem, dense_limit: int) -> Array | None:
    """Negative in the worst such rows; None if A cannot have any."""
    statistics, device, pattern = system.statistics, system.device, system.matrix.pattern
    is_real = system.hermitian_inside and system.dtype.kind == "f"
    if not is_real or statistics.facts.coupling < SLIVER_COUPLING:
        return None
    with reducing_over(system.peers):
        marks, counts = device.empty(system.n, np.float64), Sum(device, SLIVER_GRADES)
    rows = (pattern.indptr, pattern.indices, *statistics.rows)
    device.run(grade_rows, system.n, *rows, marks, counts)
    device.run(mark_worst, system.n, counts.totals, min(dense_limit // 2, MOST_SLIVERS), marks)
    return marks


@kernel()
def grade_rows(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    diagonal: Array,
    others_size: Array,
    row_sums: Array,
    grades: Array,
) -> tuple[int, ...]:
    a = b = c = d = e = f = 0
    for i in range(start, stop):
        positive = (others_size[i] + np.sign(diagonal[i]) * (row_sums[i] - diagonal[i])) / 2
        begin, end, grade = indptr[i], indptr[i + np.uint64(1)], 0.0
        if begin < end and positive > min(
            abs(diagonal[indices[begin]]), abs(diagonal[indices[end - 1]])
        ):
            logarithms = 0.0
            for k in entries_of(indptr, i):
                logarithms += np.log2(abs(diagonal[indices[k]]))
            grade = np.log2(positive) - logarithms / (end - begin)
        grades[i] = grade
        a, b, c = a + (grade > 1), b + (grade > 2), c + (grade > 3)
        d, e, f = d + (grade > 4), e + (grade > 5), f + (grade > 6)
    return a, b, c, d, e, f


@kernel()
def mark_worst(start: int, stop: int, counts: Array, most: int, grades: Array) -> None:
    least = np.inf
    for k in range(SLIVER_GRADES - 1, -1, -1):
        least = k + 1 if counts[k] <= most else least
    for i in range(start, stop):
        grades[i] = -1 if grades[i] > least else 1
