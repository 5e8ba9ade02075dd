"""Groups items by label, in no particular order within a group, but the same on every run."""

from functools import singledispatch

import numpy as np

from gpusolve.runtime import Array, Device, Gpu, Uncompiled, gpu_kernel, task_kernel, workspace
from gpusolve.sparse.pattern import Pattern
from gpusolve.sparse.primitives.key_ranges import key_ranges

group_items = gpu_kernel(__file__, "group_items")


@singledispatch
def group(device: Device, labels: Array, count: int, short_rows: bool = False) -> Pattern:
    """The pattern whose row `l` lists the items with label `l`. A negative label is in no row."""
    indptr, members = np.empty(count + 1, np.int32), np.empty(labels.size, np.int32)
    indptr[0], ranges = 0, key_ranges(labels, count)
    device.run(_sort_by_label, len(ranges), ranges, labels, indptr[1:], members)
    return Pattern(device, labels.size, indptr, members[: indptr[-1]])


@task_kernel
def _sort_by_label(
    part: int, stop: int, ranges: Array, labels: Array, ends: Array, members: Array
) -> None:
    """`ends` holds first the groups' sizes, and then where each one's next member goes."""
    low, high, first, last, before = ranges[part]
    for label in range(np.uint64(low), np.uint64(high)):
        ends[label] = 0
    for i in range(np.uint64(first), np.uint64(last)):
        before += 0 <= labels[i] < low
        if low <= labels[i] < high:
            ends[np.uint64(labels[i])] += 1
    for label in range(np.uint64(low), np.uint64(high)):
        ends[label], before = before, before + ends[label]
    for i in range(np.uint64(first), np.uint64(last)):
        if low <= labels[i] < high:
            row = np.uint64(labels[i])
            members[np.uint64(ends[row])] = i
            ends[row] += 1


@group.register
def _(device: Uncompiled, labels: Array, count: int, short_rows: bool = False) -> Pattern:
    order = np.argsort(labels, kind="stable").astype(np.int32)
    starts = np.searchsorted(labels[order], np.arange(count + 1)).astype(np.int32)
    return Pattern(device, labels.size, starts - starts[0], order[starts[0] :])


@group.register
def _(device: Gpu, labels: Array, count: int, short_rows: bool = False) -> Pattern:
    """Leaves room for every item, which saves waiting for their number."""
    n = labels.size
    indptr, members = device.empty(count + 1, np.int32), device.empty(n, np.int32)
    tables = workspace(device, "Tables", *table_sizes(max(n, count), n), zeroed=2)
    device.run(group_items, n, count, labels, indptr, members, tables.arrays, tables.barrier)
    return Pattern(device, n, indptr, members, short_rows)


def table_sizes(items: int, pairs: int) -> tuple[int, ...]:
    """The bytes of each array of grouping.cuh's `Tables`."""
    slots = pairs + pairs // 4 + items
    if slots >= 2**31:
        raise ValueError(
            f"{pairs:,} entries are too many for multigrid or ILU; use precond='jacobi'"
        )
    per_row, per_word = 4 * (items + 1), 4 * (slots // 32 + 2)
    return 4, per_row, per_row, 4 * slots + 128, per_word, per_word
