"""Sums of values by key, with the same bits on every run."""

from functools import singledispatch

import numpy as np

from gpusolve.runtime import Array, Device, Gpu, gpu_kernel, task_kernel, wide, workspace
from gpusolve.sparse.primitives.key_ranges import key_ranges

add_by_key = gpu_kernel(__file__, "add_by_key")


@singledispatch
def sum_by_key(device: Device, keys: Array, values: Array, count: int) -> Array:
    """For each key below `count`, the sum of its values in double; negative keys are skipped.

    A GPU rounds each value to 31 bits or more of its key's largest: enough for a preconditioner.
    That is the pre-rounding of Demmel and Nguyen's reproducible sums (ARITH 2013).
    """
    sums, ranges = np.empty(count, wide(values.dtype)), key_ranges(keys, count)
    device.run(_add_in_order, len(ranges), ranges, keys, values, sums)
    return sums


@task_kernel
def _add_in_order(
    part: int, stop: int, ranges: Array, keys: Array, values: Array, sums: Array
) -> None:
    low, high, first, last, _ = ranges[part]
    for key in range(np.uint64(low), np.uint64(high)):
        sums[key] = 0
    for k in range(np.uint64(first), np.uint64(last)):
        if low <= keys[k] < high:
            sums[np.uint64(keys[k])] += values[k]


@sum_by_key.register
def _(device: Gpu, keys: Array, values: Array, count: int) -> Array:
    size, sums = keys.size, device.empty(count, wide(values.dtype))
    work = device.empty(count, np.int32), workspace(device).barrier
    device.run(add_by_key, max(size, count), size, count, keys, values, sums, *work)
    return sums
