"""Connected components of a matrix's graph."""

from __future__ import annotations

import numpy as np

from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.kernel import jit, kernel
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import Entries, entries_of, rows_within
from gpusolve.sparse.scan import scan, total_of


def label_components(
    A: Matrix, entries: Entries, symmetric: bool, row_sums: Array | None
) -> tuple[Array, int]:
    """Each row's component, and their count. With `row_sums`, one with any not 0 is labelled -1."""
    roots, chosen = find_roots(A.device, entries, A.values, symmetric, row_sums)
    return roots, number_by_leader(A.device, roots, chosen)


def find_roots(
    device: Device, entries: Entries, values: Array, symmetric: bool, row_sums: Array | None
) -> tuple[Array, Array]:
    """Each row's component's first row, and a 1 at those whose component's row sums are all 0."""
    n = entries.indptr.size - 1
    parent, roots, chosen = (device.empty(n, np.int32) for _ in range(3))
    device.run(start_apart, n, parent, chosen)
    device.run(unite, values.size, device.struct(entries), values, symmetric, parent)
    device.run(choose_roots, n, row_sums, parent, roots, chosen)
    return roots, chosen


def number_by_leader(device: Device, leaders: Array, chosen: Array) -> int:
    """Replaces each leader by its number among the `chosen` rows, or -1, and counts those."""
    before = scan(device, chosen)
    device.run(number_groups, leaders.size, before, leaders)
    return total_of(device, before)


@jit
def _find_root(parent: Array, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@kernel()
def start_apart(start: int, stop: int, parent: Array, chosen: Array) -> None:
    for i in range(start, stop):
        parent[i], chosen[i] = i, 1


@kernel(serial=True)
def unite(start: int, stop: int, A: Entries, values: Array, symmetric: bool, parent: Array) -> None:
    indptr, indices = A.indptr, A.indices
    for i in rows_within(indptr, start, stop):
        for k in entries_of(indptr, i):
            row, column = np.int64(i), np.int64(indices[k])
            if values[k] != 0 and not (symmetric and column > row):
                first, second = _find_root(parent, row), _find_root(parent, column)
                parent[max(first, second)] = min(first, second)


@kernel(serial=True)
def choose_roots(
    start: int, stop: int, row_sums: Array | None, parent: Array, roots: Array, chosen: Array
) -> None:
    for i in range(np.int64(start), np.int64(stop)):
        roots[i] = root = _find_root(parent, i)
        if root != i:
            chosen[i] = 0
        if row_sums is not None and row_sums[i] != 0:
            chosen[root] = 0


@kernel()
def number_groups(start: int, stop: int, before: Array, leaders: Array) -> None:
    for i in range(start, stop):
        leader = leaders[i]
        leaders[i] = before[leader] if before[leader + 1] > before[leader] else -1
