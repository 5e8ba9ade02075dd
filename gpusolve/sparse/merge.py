"""Patterns made from a labelling of the rows. A negative label leaves its row out.

Columns come in no particular order within a row, but in the same order on every run.
"""

from __future__ import annotations

from functools import singledispatch
from typing import NamedTuple

import numpy as np

from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.gpu import Gpu
from gpusolve.runtime.kernel import gpu_kernel, jit
from gpusolve.sparse.pattern import Entries, Pattern, entries_of
from gpusolve.sparse.scan import scan

size_tables = gpu_kernel(__file__, "size_tables")
insert_pairs = gpu_kernel(__file__, "insert_pairs")
emit_pattern = gpu_kernel(__file__, "emit_pattern")


class Contraction(NamedTuple):
    entries: Entries
    places: Array  # where each of the old entries goes, or -1
    short_rows: bool  # known to hold of the new rows, and of the labels' groups


@singledispatch
def group(device: Device, labels: Array, count: int, short_rows: bool = False) -> Pattern:
    """The pattern whose row `l` lists the items that have label `l`."""
    indptr, members = np.zeros(count + 2, np.int32), np.empty(labels.size, np.int32)
    _sort_by_label(labels, indptr, members)
    return Pattern(device, labels.size, indptr[:-1], members[: indptr[-1]])


@singledispatch
def contract(device: Device, entries: Entries, labels: Array, count: int) -> Contraction:
    """The graph between the labels, with no diagonal."""
    members = group(device, labels, count)
    indptr, indices = np.zeros(count + 1, np.int32), np.empty(entries.indices.size, np.int32)
    places, latest = np.full(indices.size, -1, np.int32), np.full(count, -1, np.int32)
    _merge_rows(entries, labels, members.indptr, members.indices, latest, indptr, indices, places)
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

    rows: Array
    columns: Array | None = None
    labels: Array | None = None

    @property
    def cuda_type(self) -> str:
        return "Pairs"


class _Tables:
    """The hash tables of merge.cu, filled with `pairs`."""

    def __init__(
        self, device: Gpu, pairs: Pairs, indptr: Array | None, labels: Array, count: int
    ) -> None:
        self._device, self._size, self._count = device, pairs.rows.size, count
        slots = self._size + self._size // 4 + labels.size
        if slots >= 2**31:
            raise ValueError(
                f"multigrid cannot index the tables for {self._size:,} entries; use precond='jacobi'"
            )
        # The summary is the number of distinct pairs, and whether any row may be long.
        self.summary, sizes, tables, occupied = device.scratch(
            (2, np.int32), (count, np.int32), (slots, np.int32), (slots // 32 + 1, np.uint32)
        )
        device.run(size_tables, labels.size, indptr, labels, sizes, self.summary[1:])
        filled = (device.struct(pairs), scan(device, sizes), tables, occupied)
        device.run(insert_pairs, self._size, *filled)
        self._lookup = (*filled, scan(device, occupied, self.summary))

    def emit(self, indices: Array, rows: Array | None, places: Array | None) -> Entries:
        size, count = self._size, self._count
        merged = Entries(self._device.empty(count + 1, np.int32), indices, rows)
        self._device.run(emit_pattern, max(size, count + 1), size, count, *self._lookup, *merged, places)
        return merged


@group.register
def _(device: Gpu, labels: Array, count: int, short_rows: bool = False) -> Pattern:
    """Leaves room for every item, which saves waiting for their number."""
    tables = _Tables(device, Pairs(labels), None, labels, count)
    merged = tables.emit(device.zeros(labels.size, np.int32), None, None)
    return Pattern(device, labels.size, merged.indptr, merged.indices, short_rows)


@contract.register
def _(device: Gpu, entries: Entries, labels: Array, count: int) -> Contraction:
    pairs = Pairs(entries.rows, entries.indices, labels)
    tables = _Tables(device, pairs, entries.indptr, labels, count)
    places = device.empty(entries.indices.size, np.int32)
    found, any_long = device.download(tables.summary).tolist()
    merged = tables.emit(device.empty(found, np.int32), device.empty(found, np.int32), places)
    return Contraction(merged, places, not any_long)
