"""Finds out whether a matrix is a stencil, and converts it to the diagonal form."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpusolve.runtime.device import Array
from gpusolve.runtime.kernel import jit, kernel
from gpusolve.runtime.reduction import Max
from gpusolve.sparse.diagonals import MOST_DIAGONALS, TABLE_ROWS, Diagonals
from gpusolve.sparse.pattern import Pattern, entries_of

MOST_CLASSES = 192  # as in stencil.cu
FEWEST_ROWS = 4096  # a smaller matrix does not repay the search
MOST_PADDING = 1.5  # beyond this, the zeros outweigh the indices that are saved


class Offsets(NamedTuple):
    used: int
    of: tuple[int, ...]

    @property
    def cuda_type(self) -> str:
        return "Offsets"


def as_diagonals(pattern: Pattern, values: Array, row_sums: Array | None) -> Diagonals | None:
    """The matrix as diagonals, with a table if few rows differ; None if CSR is better."""
    device, (n, columns) = pattern.device, pattern.shape
    if n != columns or n < FEWEST_ROWS or not 0 < pattern.size <= n * MOST_DIAGONALS:
        return None
    keys = device.zeros(MOST_DIAGONALS + 1, np.uint32)
    device.run(find_offsets, n, pattern.indptr, pattern.indices, keys)
    *found, too_many = device.download(keys).tolist()
    found = sorted(key - n for key in found if key)
    count = len(found)
    if too_many or count * n > MOST_PADDING * pattern.size:
        return None
    offsets = (*found, *[0] * (MOST_DIAGONALS - count))

    diagonals = device.zeros((count, n), values.dtype)
    layout = device.struct(Offsets(count, offsets))
    device.run(fill_diagonals, n, pattern.indptr, pattern.indices, values, layout, diagonals)

    hashes = device.zeros(TABLE_ROWS + 1, np.uint64)
    table, row_class = device.zeros((count, TABLE_ROWS), values.dtype), device.empty(n, np.uint8)
    differs = Max(device)
    device.run(classify_rows, n, count, diagonals, hashes, table, row_class)
    device.run(check_classes, n, count, diagonals, table, row_class, differs)
    if differs.read()[0]:
        return Diagonals(diagonals, None, row_sums, offsets)
    return Diagonals(table, row_class, row_sums, offsets)


@kernel(items_per_thread=4, serial=True)
def find_offsets(start: int, stop: int, indptr: Array, indices: Array, keys: Array) -> None:
    n, slot = np.int64(stop), 0
    for i in range(start, stop):
        for k in entries_of(indptr, i):
            key = indices[k] - np.int64(i) + n
            if keys[slot] != key:  # usually it is the one after the last
                slot = 0
                while slot < MOST_DIAGONALS and keys[slot] != 0 and keys[slot] != key:
                    slot += 1
                keys[slot] = key
                if slot == MOST_DIAGONALS:
                    return
            slot += 1


@kernel()
def fill_diagonals(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    offsets: Offsets,
    diagonals: Array,
) -> None:
    table = np.empty(offsets.used, np.int64)  # indexing a tuple is slow
    for diagonal in range(offsets.used):
        table[diagonal] = offsets.of[diagonal]
    for i in range(start, stop):
        for k in entries_of(indptr, i):
            diagonal = 0
            while table[diagonal] != indices[k] - np.int64(i):
                diagonal += 1
            diagonals[diagonal, i] += values[k]


@jit
def _same_row(diagonals: Array, i: int, table: Array, slot: int) -> bool:
    same = True
    for k in range(len(diagonals)):
        same &= diagonals[k, i] == table[k, slot]
    return same


@kernel(serial=True)
def classify_rows(
    start: int,
    stop: int,
    count: int,
    diagonals: Array,
    hashes: Array,
    table: Array,
    row_class: Array,
) -> None:
    row_class[:] = 0
    used = slot = np.uint64(0)
    for i in range(start, stop):
        if used == 0 or not _same_row(diagonals, i, table, slot):
            slot = np.uint64(0)
            while slot < used and not _same_row(diagonals, i, table, slot):
                slot += np.uint64(1)
            if slot == MOST_CLASSES:
                return
            if slot == used:
                used += np.uint64(1)
                for k in range(count):
                    table[k, slot] = diagonals[k, i]
        row_class[i] = slot


@kernel()
def check_classes(
    start: int, stop: int, count: int, diagonals: Array, table: Array, row_class: Array
) -> float:
    for i in range(start, stop):
        if not _same_row(diagonals, i, table, np.uint64(row_class[i])):
            return 1.0
    return 0.0
