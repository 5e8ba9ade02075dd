"""Renumbers a badly ordered mesh, so that neighbouring rows read neighbouring parts of x.

A product with scattered columns is bound by cache misses, not by bandwidth. The CPU's order is that
of Cuthill and McKee (ACM National Conference, 1969), without their sorting by degree.
"""

from functools import singledispatch
from typing import NamedTuple

import numpy as np

from gpusolve.runtime import Array, Device, Gpu, Sum, cpu_kernel, gpu_kernel, kernel, workspace
from gpusolve.sparse.formats.csr import Csr
from gpusolve.sparse.graph.breadth_first import breadth_first
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import Pattern, entries_of
from gpusolve.sparse.primitives.grouping import group

FEWEST_ROWS = 150_000  # a shorter x stays in the cache in any order
CLUSTER = 128  # rows, on average
GROWTH_ROUNDS = 31  # at most
NEAR = 128  # columns this close count as in the cache together

grow_clusters = gpu_kernel(__file__, "grow_clusters")
permute_matrix = gpu_kernel(__file__, "permute_matrix")


class Numbering(NamedTuple):
    order: Array  # our row i is the caller's row order[i]
    place: Array  # the inverse


def better_order(A: Matrix) -> Array | None:
    """The rows, neighbours together; None if their own order is good enough or hubs defeat any."""
    device, n, pattern = A.device, A.shape[0], A.pattern
    if n < FEWEST_ROWS or not isinstance(A.form, Csr) or not pattern.short_rows:
        return None
    scattered = Sum(device)
    device.run(count_scattered, n, pattern.indptr, pattern.indices, scattered)
    if scattered.read()[0] < n / 2:
        return None
    return _local_order(device, pattern)


def renumbered(A: Matrix, order: Array) -> tuple[Matrix, Numbering]:
    """A[order][:, order]. Entries keep their order within a row, so rows are no longer sorted."""
    device, old, n = A.device, A.pattern, A.shape[0]
    place, indptr = device.empty(n, np.int32), device.empty(n + 1, np.int32)
    indices, values = device.empty(old.size, np.int32), device.empty(old.size, A.dtype)
    source, target = (old.indptr, old.indices, A.values), (indptr, indices, values)
    if isinstance(device, Gpu):
        device.run(permute_matrix, n, order, *source, place, *target, workspace(device).barrier)
    else:
        device.run(_place_rows, n, order, old.indptr, place, indptr)
        indptr[0] = 0
        np.cumsum(indptr, dtype=np.int32, out=indptr)
        device.run(_copy_rows, n, *source, place, *target)
    pattern = Pattern(device, n, indptr, indices, old.short_rows)
    pattern.offsets = []  # this order makes no stencil
    pattern.was_canonical = old.was_canonical
    return Matrix.csr(pattern, values), Numbering(order, place)


@singledispatch
def _local_order(device: Device, pattern: Pattern) -> Array:
    """One breadth-first sweep, whose front stays in a core's cache."""
    return breadth_first(pattern)


@_local_order.register
def _(device: Gpu, pattern: Pattern) -> Array:
    """Small clusters, which all grow at once."""
    labels, graph = device.empty(pattern.shape[0], np.int32), (pattern.indptr, pattern.indices)
    barrier, _, grown = workspace(device, "", 4 * (GROWTH_ROUNDS + 1))
    device.run(grow_clusters, labels.size, *graph, labels, grown, barrier)
    return group(device, labels, -(-labels.size // CLUSTER)).indices


@cpu_kernel
def _place_rows(
    start: int, stop: int, order: Array, indptr: Array, place: Array, lengths: Array
) -> None:
    for row in range(start, stop):
        place[np.uint64(order[row])] = row
    for row in range(start, stop):  # in one loop, these reads would wait for those writes
        i = np.uint64(order[row])
        lengths[row + np.uint64(1)] = indptr[i + np.uint64(1)] - indptr[i]


@cpu_kernel
def _copy_rows(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    place: Array,
    new_indptr: Array,
    new_indices: Array,
    new_values: Array,
) -> None:
    """In the old order, since a core waits for scattered reads but not for scattered writes."""
    for i in range(start, stop):
        shift = np.uint64(new_indptr[np.uint64(place[i])] - indptr[i])
        for k in entries_of(indptr, i):
            new_indices[k + shift], new_values[k + shift] = place[np.uint64(indices[k])], values[k]


@kernel()
def count_scattered(start: int, stop: int, indptr: Array, indices: Array) -> float:
    count = 0.0
    for i in range(max(np.int64(start), 1), np.int64(stop)):
        before, begin, end = indptr[i - 1], indptr[i], indptr[i + 1]
        if before < begin < end:
            first, last = indices[before] - indices[begin], indices[begin - 1] - indices[end - 1]
            count += min(abs(first), abs(last)) > NEAR
    return count


@kernel()
def gather(start: int, stop: int, order: Array, x: Array, out: Array) -> None:
    for i in range(start, stop):
        out[i] = x[order[i]]
