"""Finds out whether a matrix is a stencil, and converts it to the diagonal form."""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from gpusolve.runtime import Array, Device, Gpu, cpu_kernel, gpu_kernel, jit, kernel
from gpusolve.sparse.formats.diagonals import MOST_DIAGONALS, TABLE_ROWS, Diagonals, padded
from gpusolve.sparse.pattern import Pattern, entries_of, find_entry

MOST_CLASSES = 192  # a fuller table would take long to search
ROWS_AT_ONCE = 64  # in the twins
FEWEST_ROWS = 4096  # a smaller matrix does not repay the search
MOST_PADDING = 1.5  # beyond this, the zeros outweigh the indices that are saved
MOST_IN_TABLE = 2  # where they cost no memory; periodic ends add nearly as many diagonals again

classify_rows = gpu_kernel(__file__, "classify_rows", loops=True)


class Table(NamedTuple):
    """See stencil.cu."""

    values: Array
    row_class: Array
    diagonals: int
    offsets: tuple[int, ...]


def as_diagonals(pattern: Pattern, values: Array, row_sums: Array | None) -> Diagonals | None:
    """The matrix as diagonals, with a table if few rows differ; None if CSR is better."""
    if pattern.offsets is None:
        pattern.offsets = _worth_storing(pattern)
    device, n, count = pattern.device, pattern.shape[0], len(pattern.offsets)
    if count == 0:
        return None
    rows, row_class = device.zeros((count, TABLE_ROWS), values.dtype), device.empty(n, np.uint8)
    table = Table(rows, row_class, count, padded(pattern.offsets))
    if _classify(device, (pattern.indptr, pattern.indices, values), table):
        return Diagonals(rows, row_class, row_sums, table.offsets)
    if count * n > MOST_PADDING * pattern.size:
        return None
    return filled_diagonals(pattern, values, pattern.offsets)._replace(row_sums=row_sums)


def filled_diagonals(pattern: Pattern, values: Array, offsets: list[int]) -> Diagonals:
    """The offsets must include all of the pattern's."""
    device, n = pattern.device, pattern.shape[0]
    form = Diagonals(device.empty((len(offsets), n), values.dtype), None, None, padded(offsets))
    device.run(fill_diagonals, n, pattern.indptr, pattern.indices, values, device.struct(form))
    return form


@singledispatch
def _classify(device: Device, csr: tuple[Array, Array, Array], table: Table) -> bool:
    """Fills the table with the distinct rows, and says whether they all fitted."""
    device.run(_mark_changes, table.row_class.size, *csr, table.row_class)
    offsets, row = np.array(table.offsets), np.empty_like(table.values[:, 0])
    return bool(_look_up_changes(*csr, offsets, row, table.values, table.row_class))


@_classify.register
def _(device: Gpu, csr: tuple[Array, Array, Array], table: Table) -> bool:
    slots = device.zeros(TABLE_ROWS + 1, np.uint64)
    device.run(classify_rows, table.row_class.size, *csr, device.struct(table), slots)
    return bool(device.download(slots)[TABLE_ROWS] <= MOST_CLASSES)


def _worth_storing(pattern: Pattern) -> list[int]:
    n, columns = pattern.shape
    if n != columns or n < FEWEST_ROWS or not 0 < pattern.size <= n * MOST_DIAGONALS:
        return []
    offsets = offsets_of(pattern) or []
    return offsets if len(offsets) * n <= MOST_IN_TABLE * pattern.size else []


def offsets_of(pattern: Pattern) -> list[int] | None:
    """The diagonals that hold a square pattern's entries, unless there are too many."""
    device, n = pattern.device, pattern.shape[0]
    keys = device.zeros(MOST_DIAGONALS + 1, np.uint32)
    device.run(find_offsets, n, pattern.indptr, pattern.indices, keys)
    *found, too_many = device.download(keys).tolist()
    return None if too_many else sorted(key - n for key in found if key)


@kernel(items_per_thread=4, serial=True)
def find_offsets(start: int, stop: int, indptr: Array, indices: Array, keys: Array) -> None:
    """A run of rows that each repeat the one before, a column further on, adds nothing."""
    n, i = np.int64(stop), np.int64(start)
    while i < n:
        for k in entries_of(indptr, np.uint64(i)):
            key, slot = indices[k] - i + n, 0
            while slot < MOST_DIAGONALS and keys[slot] != 0 and keys[slot] != key:
                slot += 1
            keys[slot] = key
            if slot == MOST_DIAGONALS:
                return
        length, end = indptr[i + 1] - indptr[i], i + 1
        while end < min(n, i + ROWS_AT_ONCE) and indptr[end + 1] - indptr[end] == length:
            end += 1
        before, after = indices[indptr[i] :], indices[indptr[i + 1] : indptr[end]]
        differs = False
        for k in range(len(after)):
            differs |= after[k] != before[k] + 1
        i = i + 1 if differs else end


@jit
def _entry(indptr: Array, indices: Array, values: Array, i: int, diagonal: int, offset: int) -> Any:
    k = indptr[np.uint64(i)] + diagonal  # where it is if the row is full and sorted
    if k >= indptr[np.uint64(i + 1)] or indices[np.uint64(k)] != i + offset:
        k = find_entry(indptr, indices, i, i + offset, False)
    return values[np.uint64(k)] if k >= 0 else values.dtype.type(0)


@kernel()
def fill_diagonals(
    start: int, stop: int, indptr: Array, indices: Array, values: Array, form: Diagonals
) -> None:
    for first in range(np.int64(start), np.int64(stop), ROWS_AT_ONCE):
        last = min(first + ROWS_AT_ONCE, int(np.int64(stop)))
        for diagonal in range(len(form.values)):
            offset, entries = form.offsets[diagonal], form.values[diagonal]
            for i in range(first, last):
                entries[np.uint64(i)] = _entry(indptr, indices, values, i, diagonal, offset)


@jit
def _same_row(row: Array, table: Array, slot: int) -> bool:
    same = True
    for k in range(len(row)):
        same &= row[k] == table[k, slot]
    return same


@cpu_kernel
def _mark_changes(
    start: int, stop: int, indptr: Array, indices: Array, values: Array, changed: Array
) -> None:
    before = np.uint64(0)  # the length of the row before
    for i in range(start, stop):
        length = np.uint64(indptr[i + np.uint64(1)] - indptr[i])
        differs, before = i == start or length != before, length
        if not differs:
            for k in entries_of(indptr, i):
                differs |= indices[k] != indices[k - length] + 1
                differs |= values[k] != values[k - length]
        changed[i] = differs


@jit
def _look_up_changes(
    indptr: Array,
    indices: Array,
    values: Array,
    offsets: Array,
    row: Array,
    table: Array,
    row_class: Array,
) -> bool:
    """Replaces the marks in `row_class` by classes."""
    used = slot = earlier = 0
    for i in range(len(row_class)):
        if row_class[i]:
            slot, earlier = earlier, slot  # at a wall, classes take turns
            for diagonal in range(len(row)):
                row[diagonal] = _entry(indptr, indices, values, i, diagonal, offsets[diagonal])
        if row_class[i] and not (used and _same_row(row, table, slot)):
            slot = 0
            while slot < used and not _same_row(row, table, slot):
                slot += 1
            if slot == MOST_CLASSES:
                return False
            for k in range(len(row)):
                table[k, slot] = row[k]
            used = max(used, slot + 1)
        row_class[i] = slot
    return True
