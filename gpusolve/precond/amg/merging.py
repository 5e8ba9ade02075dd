"""The twin of a pass's second half: adds up the rows and columns of each aggregate.

Threads take equal parts of the aggregates. A part cannot know where its entries will start, so it
writes to a room of its own, and is then moved into place.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpusolve.runtime.arrays import wide
from gpusolve.runtime.cpu import CPU, SMALLEST_CHUNK
from gpusolve.runtime.device import Array
from gpusolve.runtime.kernel import jit
from gpusolve.runtime.threads import pool, thread_count
from gpusolve.sparse.merge import group
from gpusolve.sparse.pattern import entries_of

MOST_PARTS = 8  # each needs a number for every aggregate


class Merged(NamedTuple):
    indptr: Array
    indices: Array
    values: Array
    size: Array
    cut_shares: Array  # of each aggregate, the sum over its members
    places: Array  # where each old entry has gone, or -1


def merge(graph: tuple[Array, Array, Array, Array], labels: Array, count: int) -> Merged:
    """`graph` is indptr, indices, values and size. The result does not depend on the threads."""
    stored, dtype, members = graph[2].size, wide(graph[2].dtype), group(CPU, labels, count)
    parts = max(min(thread_count(), MOST_PARTS, count // SMALLEST_CHUNK), 1)
    rows = [count * k // parts for k in range(parts + 1)]
    aggregates = (labels, members.indptr, members.indices)
    indptr, places = np.zeros(count + 1, np.int32), np.empty(stored, np.int32)
    if members.size < labels.size:
        places.fill(-1)
    size, cut_shares = np.empty(count), np.empty(count)

    def fill(k: int) -> tuple[Array, Array]:
        room = _room(rows[k], rows[k + 1], graph[0], *aggregates[1:])
        own = np.empty(room, np.int32), np.empty(room, dtype)
        results = (np.full(count, -1, np.int32), indptr, *own, size, cut_shares, places)
        used = _merge_rows(rows[k], rows[k + 1], *graph, *aggregates, *results)
        return own[0][:used], own[1][:used]

    pieces = pool().map(fill, parts)
    starts = np.cumsum([0, *(columns.size for columns, _ in pieces)]).tolist()
    indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], dtype)

    def move(k: int) -> None:
        indices[starts[k] : starts[k + 1]], values[starts[k] : starts[k + 1]] = pieces[k]
        indptr[rows[k] + 1 : rows[k + 1] + 1] += starts[k]
        first, last = (labels.size * each // parts for each in (k, k + 1))
        _shift_places(first, last, graph[0], labels, np.array(rows), np.array(starts), places)

    pool().map(move, parts)
    return Merged(indptr, indices, values, size, cut_shares, places)


@jit
def _room(first: int, last: int, indptr: Array, starts: Array, members: Array) -> int:
    total = 0
    for i in members[starts[first] : starts[last]]:
        total += indptr[i + 1] - indptr[i]
    return total


@jit
def _merge_rows(
    first: int,
    last: int,
    old_indptr: Array,
    old_indices: Array,
    old_values: Array,
    old_size: Array,
    labels: Array,
    starts: Array,
    members: Array,
    latest: Array,
    indptr: Array,
    indices: Array,
    values: Array,
    size: Array,
    cut_shares: Array,
    places: Array,
) -> int:
    """Returns the number of entries. `latest` is each column's place in the last row with it."""
    used = 0
    for row in range(first, last):
        begin, total_size, shares = used, 0.0, 0.0
        for member in entries_of(starts, np.uint64(row)):
            i, cut = np.uint64(members[member]), 0.0
            for k in entries_of(old_indptr, i):
                column, place = labels[np.uint64(old_indices[k])], -1
                if column >= 0 and column != row:
                    place, values[np.uint64(used)] = latest[np.uint64(column)], 0
                    is_new = place < begin  # no branch: it could not be predicted
                    latest[np.uint64(column)] = place = used if is_new else place
                    indices[np.uint64(place)] = column
                    values[np.uint64(place)] += old_values[k]
                    used += is_new
                    cut += abs(old_values[k])
                places[k] = place
            total_size, shares = total_size + old_size[i], shares + cut / old_size[i]
        indptr[row + 1], size[row], cut_shares[row] = used, total_size, shares
    return used


@jit
def _shift_places(
    first: int, last: int, indptr: Array, labels: Array, rows: Array, starts: Array, places: Array
) -> None:
    for i in range(np.uint64(first), np.uint64(last)):
        part = 0
        while labels[i] >= rows[part + 1]:
            part += 1
        if part:
            for k in entries_of(indptr, i):
                places[k] += starts[part] * (places[k] >= 0)
