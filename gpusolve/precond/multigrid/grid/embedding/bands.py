"""What a grid's pattern comes down to: runs of rows along its lines, and bands between them.

In a run, each row is linked to the one before. A band is a series of links, side by side, from one
run to an earlier one.
"""

from typing import NamedTuple

import numpy as np

from gpusolve.precond.multigrid.parameters import ROWS_PER_BAND
from gpusolve.runtime import Array, jit, kernel
from gpusolve.sparse.pattern import Pattern, entries_of, find_entry


class Bands(NamedTuple):
    """Each band's first link, on the host. They go by row, and within a row the nearest first."""

    starts: np.ndarray  # of the runs
    rows: np.ndarray
    columns: np.ndarray
    entries: np.ndarray
    is_wide: np.ndarray  # it has more than one link


def bands_of(pattern: Pattern) -> Bands | None:
    """None if there are too many. The pattern is symmetric, and sorted, with a full diagonal."""
    device, n = pattern.device, pattern.shape[0]
    found = device.zeros(4 * (room := n // ROWS_PER_BAND), np.int32)
    device.run(list_bands, n, pattern.indptr, pattern.indices, room, found)
    if (count := device.download(found[:1]).item()) >= room:
        return None
    listed = device.download(found[4 : 4 + 4 * count]).reshape(-1, 4).T.astype(np.int64)
    rows, columns, entries, is_wide = listed.take(np.argsort(listed[0] * n - listed[1]), axis=1)
    links = rows != columns
    return Bands(rows[~links], rows[links], columns[links], entries[links], is_wide[links] != 0)


@jit
def _is_linked(indptr: Array, indices: Array, i: int, j: int) -> bool:
    return i < len(indptr) - 1 and find_entry(indptr, indices, i, j, True) >= 0


@jit
def _repeats(indptr: Array, indices: Array, i: int, j: int) -> bool:
    return _is_linked(indptr, indices, i, i - 1) and _is_linked(indptr, indices, j, j - 1)


@kernel(serial=True)
def list_bands(
    start: int, stop: int, indptr: Array, indices: Array, room: int, found: Array
) -> None:
    for i in range(np.int64(start), np.int64(stop)):
        for k in entries_of(indptr, np.uint64(i)):
            j, is_wide = np.int64(indices[k]), False
            if j < i - 1:
                if _repeats(indptr, indices, i, j) and _is_linked(indptr, indices, i - 1, j - 1):
                    continue
                is_wide = _repeats(indptr, indices, i + 1, j + 1)
                is_wide = is_wide and _is_linked(indptr, indices, i + 1, j + 1)
            elif j == i - 1:
                break
            found[0] += 1
            if found[0] >= room:
                return
            place = 4 * np.int64(found[0])
            found[place], found[place + 1] = i, min(i, j)
            found[place + 2], found[place + 3] = k, is_wide
            if j >= i:
                break
