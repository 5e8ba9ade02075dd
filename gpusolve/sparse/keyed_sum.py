"""Sums of values by key, with the same bits on every run."""

from __future__ import annotations

from functools import singledispatch

import numpy as np

from gpusolve.runtime.arrays import wide
from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.gpu import Gpu
from gpusolve.runtime.kernel import gpu_kernel, jit

find_exponents = gpu_kernel(__file__, "find_exponents")
add_integers = gpu_kernel(__file__, "add_integers")
restore_units = gpu_kernel(__file__, "restore_units")


@singledispatch
def sum_by_key(device: Device, keys: Array, values: Array, count: int) -> Array:
    """For each key below `count`, the sum of its values in double; negative keys are skipped.

    A GPU rounds each value to 31 bits or more of its key's largest: enough for a preconditioner.
    """
    sums = np.zeros(count, wide(values.dtype))
    _add_in_order(keys, values, sums)
    return sums


@jit
def _add_in_order(keys: Array, values: Array, sums: Array) -> None:
    for k in range(len(keys)):
        if keys[k] >= 0:
            sums[np.uint64(keys[k])] += values[k]


@sum_by_key.register
def _(device: Gpu, keys: Array, values: Array, count: int) -> Array:
    parts, bits = 1 + (values.dtype.kind == "c"), 62 - keys.size.bit_length()
    exponents, sums = device.zeros(count, np.int32), device.zeros(count * parts, np.uint64)
    device.run(find_exponents, keys.size, keys, values, exponents)
    device.run(add_integers, keys.size, keys, values, exponents, bits, sums)
    device.run(restore_units, sums.size, parts, exponents, bits, sums)
    return sums.view(wide(values.dtype))
