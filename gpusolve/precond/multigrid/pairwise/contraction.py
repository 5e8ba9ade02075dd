"""Graph contraction on the CPU, a pass's second half: adds up each aggregate's rows and columns.

Threads take equal parts of the aggregates. A part cannot know where its entries will start, so it
writes to a room of its own, and is then moved into place.
"""

from typing import NamedTuple

import numpy as np

from gpusolve.runtime import Array, cpu_kernel, task_kernel, wide
from gpusolve.runtime.cpu.backend import CPU, SMALLEST_CHUNK
from gpusolve.runtime.cpu.lazy import team
from gpusolve.sparse.pattern import entries_of
from gpusolve.sparse.primitives.grouping import group

MOST_PARTS = 16  # each needs a number for every aggregate


class Merged(NamedTuple):
    indptr: Array
    indices: Array
    values: Array
    size: Array
    cut_shares: Array  # of each aggregate, the sum over its members
    places: Array  # where each old entry has gone, or -1


def contract(graph: tuple[Array, Array, Array, Array], labels: Array, count: int) -> Merged:
    """`graph` is indptr, indices, values and size. The result does not depend on the threads."""
    stored, dtype, members = graph[2].size, wide(graph[2].dtype), group(CPU, labels, count)
    parts = max(min(team().threads, MOST_PARTS, count // SMALLEST_CHUNK), 1)
    rows, aggregates = np.arange(parts + 1) * count // parts, (members.indptr, members.indices)
    rooms, starts = np.zeros((2, parts + 1), np.int64)
    CPU.run(_measure_rooms, parts, rows, graph[0], *aggregates, rooms)
    rooms = rooms.cumsum()

    indptr, places = np.empty(count + 1, np.int32), np.empty(stored, np.int32)
    indptr[0] = 0
    if members.size < labels.size:
        places.fill(-1)
    size, cut_shares, latest = np.empty(count), np.empty(count), np.empty((parts, count), np.int32)
    spread = np.empty(rooms[-1], np.int32), np.empty(rooms[-1], dtype)
    results = (latest, indptr, *spread, size, cut_shares, places)
    CPU.run(_merge_parts, parts, rows, rooms, *graph, labels, *aggregates, *results)

    np.cumsum(indptr[rows[1:]], out=starts[1:])
    indices, values = np.empty(starts[-1], np.int32), np.empty(starts[-1], dtype)
    CPU.run(_move_parts, parts, rows, rooms, starts, *spread, indptr, indices, values)
    if parts > 1:
        CPU.run(_shift_places, labels.size, graph[0], labels, rows, starts, places)
    return Merged(indptr, indices, values, size, cut_shares, places)


@task_kernel
def _measure_rooms(
    part: int, stop: int, rows: Array, indptr: Array, starts: Array, members: Array, rooms: Array
) -> None:
    total = 0
    for i in members[starts[rows[part]] : starts[rows[part + 1]]]:
        total += indptr[np.uint64(i + 1)] - indptr[np.uint64(i)]
    rooms[part + 1] = total


@task_kernel
def _merge_parts(
    part: int,
    stop: int,
    rows: Array,
    rooms: Array,
    old_indptr: Array,
    old_indices: Array,
    old_values: Array,
    old_size: Array,
    labels: Array,
    starts: Array,
    members: Array,
    latest_by_part: Array,
    indptr: Array,
    indices: Array,
    values: Array,
    size: Array,
    cut_shares: Array,
    places: Array,
) -> None:
    """Places count from the part's room. `latest` is each column's in the last row with it."""
    indices, values, latest = indices[rooms[part] :], values[rooms[part] :], latest_by_part[part]
    latest[:], used = -1, 0
    for row in range(rows[part], rows[part + 1]):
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
            total_size, shares = total_size + old_size[i], shares + cut / abs(old_size[i])
        indptr[row + 1], size[row], cut_shares[row] = used, total_size, shares


@task_kernel
def _move_parts(
    part: int,
    stop: int,
    rows: Array,
    rooms: Array,
    starts: Array,
    spread_indices: Array,
    spread_values: Array,
    indptr: Array,
    indices: Array,
    values: Array,
) -> None:
    room, start = np.uint64(rooms[part]), np.uint64(starts[part])
    for k in range(np.uint64(starts[part + 1]) - start):
        indices[start + k], values[start + k] = spread_indices[room + k], spread_values[room + k]
    for row in range(np.uint64(rows[part] + 1), np.uint64(rows[part + 1] + 1)):
        indptr[row] += starts[part]


@cpu_kernel
def _shift_places(
    start: int, stop: int, indptr: Array, labels: Array, rows: Array, starts: Array, places: Array
) -> None:
    for i in range(start, stop):
        part = 0
        while labels[i] >= rows[part + 1]:
            part += 1
        if part:
            for k in entries_of(indptr, i):
                places[k] += starts[part] * (places[k] >= 0)
