"""Patterns made from a labelling of the rows. A negative label leaves its row out.

Columns come in no particular order within a row, but in the same order on every run.
"""

from __future__ import annotations

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np

from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.gpu import Gpu
from gpusolve.runtime.kernel import gpu_kernel, jit
from gpusolve.runtime.phases import Workspace, workspace
from gpusolve.sparse.pattern import Entries, Labels, Pattern, entries_of

fill_tables = gpu_kernel(__file__, "fill_tables")
emit_pattern = gpu_kernel(__file__, "emit_pattern")


class Contraction(NamedTuple):
    entries: Entries
    places: Array  # where each of the old entries goes, or -1
    short_rows: bool  # known to hold of the new rows, and of the labels' groups


@singledispatch
def group(device: Device, labels: Labels, count: int, short_rows: bool = False) -> Pattern:
    """The pattern whose row `l` lists the items that have label `l`."""
    indptr, members = np.zeros(count + 2, np.int32), np.empty(labels.of.size, np.int32)
    _sort_by_label(labels.of, indptr, members)
    return Pattern(device, labels.of.size, indptr[:-1], members[: indptr[-1]])


@singledispatch
def contract(device: Device, entries: Entries, labels: Labels) -> Contraction:
    """The graph between the labels, with no diagonal."""
    count = int(labels.total[0])
    members = group(device, labels, count)
    indptr, indices = np.zeros(count + 1, np.int32), np.empty(entries.indices.size, np.int32)
    places, latest = np.full(indices.size, -1, np.int32), np.full(count, -1, np.int32)
    groups = (labels.of, members.indptr, members.indices)
    _merge_rows(entries, *groups, latest, indptr, indices, places)
    indices.resize(indptr[-1], refcheck=False)
    return Contraction(Entries(indptr, indices, None), places, short_rows=False)


@jit
def _sort_by_label(labels: Array, indptr: Array, members: Array) -> None:
    for label in labels:
        if label >= 0:
            indptr[label + 2] += 1
    for label in range(2, len(indptr)):
        indptr[label] += indptr[label - 1]
    for i, label in enumerate(labels):
        if label >= 0:
            members[indptr[label + 1]] = i
            indptr[label + 1] += 1


@jit
def _merge_rows(
    fine: Entries,
    labels: Array,
    starts: Array,
    members: Array,
    latest: Array,
    indptr: Array,
    indices: Array,
    places: Array,
) -> None:
    """`latest` holds the place of each column in the last row that had it."""
    fine_indptr, fine_indices, size = fine.indptr, fine.indices, 0
    for row in range(len(indptr) - 1):
        begin = size
        for member in entries_of(starts, np.uint64(row)):
            for k in entries_of(fine_indptr, np.uint64(members[member])):
                column = labels[np.uint64(fine_indices[k])]
                if column >= 0 and column != row:
                    if latest[np.uint64(column)] < begin:
                        latest[np.uint64(column)], indices[np.uint64(size)] = size, column
                        size += 1
                    places[k] = latest[np.uint64(column)]
        indptr[row + 1] = size


class Pairs(NamedTuple):
    """See merge.cu."""

    items: int
    size: int
    labels: Array
    total: Array
    indptr: Array | None = None
    indices: Array | None = None
    rows: Array | None = None

    @property
    def cuda_type(self) -> str:
        return "Pairs"


@group.register
def _(device: Gpu, labels: Labels, count: int, short_rows: bool = False) -> Pattern:
    """Leaves room for every item, which saves waiting for their number."""
    n = labels.of.size
    pairs, tables = _fill_tables(device, Pairs(n, n, *labels))
    indptr, members = device.empty(count + 1, np.int32), device.empty(n, np.int32)
    device.run(emit_pattern, max(n, count + 1), pairs, tables.arrays, indptr, members, None, None)
    return Pattern(device, n, indptr, members, short_rows)


@contract.register
def _(device: Gpu, entries: Entries, labels: Labels) -> Contraction:
    size = entries.indices.size
    pairs, tables = _fill_tables(device, Pairs(labels.of.size, size, *labels, *entries))
    places = device.empty(size, np.int32)
    count, found, any_long = device.download(tables.head[:3]).tolist()
    merged = Entries(*(device.empty(length, np.int32) for length in (count + 1, found, found)))
    device.run(emit_pattern, max(size, count + 1), pairs, tables.arrays, *merged, places)
    return Contraction(merged, places, not any_long)


def _fill_tables(device: Gpu, pairs: Pairs) -> tuple[Any, Workspace]:
    slots = pairs.size + pairs.size // 4 + pairs.items
    if slots >= 2**31:
        raise ValueError(f"{pairs.size:,} entries are too many for multigrid; use precond='jacobi'")
    per_row, per_word = 4 * (pairs.items + 1), 4 * (slots // 32 + 2)
    tables = workspace(device, "Tables", 12, per_row, per_row, 4 * slots, per_word, per_word)
    packed = device.struct(pairs)
    device.run(fill_tables, max(pairs.size, pairs.items), packed, tables.arrays, tables.barrier)
    return packed, tables
