"""Whether a matrix equals its conjugate transpose, to rounding."""

from __future__ import annotations

import numpy as np

from gpusolve.runtime.device import Array
from gpusolve.runtime.kernel import kernel
from gpusolve.runtime.reduction import Max
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import Entries, entries_of, lower_bound, rows_within
from gpusolve.sparse.survey import Survey


def is_hermitian(A: Matrix, survey: Survey, is_sorted: bool) -> bool:
    if survey.facts.complex_diagonal:
        return False
    device, asymmetry = A.device, Max(A.device)
    arrays = (A.values, is_sorted, *survey.rows[:2])
    entries = device.struct(A.pattern.entries())
    device.run(largest_asymmetry, A.pattern.size, entries, *arrays, asymmetry)
    # Assembly in double precision often leaves more than a few roundings; CG does not notice.
    return bool(asymmetry.read()[0] <= max(1e-11, 16 * np.finfo(A.dtype).eps))


@kernel()
def largest_asymmetry(
    start: int,
    stop: int,
    A: Entries,
    values: Array,
    is_sorted: bool,
    diagonal: Array,
    others_size: Array,
) -> float:
    indptr, indices, largest = A.indptr, A.indices, 0.0
    for i in rows_within(indptr, start, stop):
        row = np.int64(i)
        for k in entries_of(indptr, i):
            j = np.uint64(indices[k])
            if j == i:
                continue
            begin, end = np.int64(indptr[j]), np.int64(indptr[j + np.uint64(1)])
            place = (
                lower_bound(indices, begin, end, row) if is_sorted and end - begin > 16 else begin
            )
            while place < end and indices[np.uint64(place)] != row:
                place = end if is_sorted and indices[np.uint64(place)] > row else place + 1
            found = place < end
            gap = abs(values[k] - (np.conj(values[np.uint64(place)]) if found else 0.0))
            if gap > 0:
                size = min(abs(diagonal[i]) + others_size[i], abs(diagonal[j]) + others_size[j])
                largest = max(largest, gap / size)
    return largest
