"""Exclusive prefix sums."""

from __future__ import annotations

from functools import singledispatch

import numpy as np

from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.gpu import BLOCK, Gpu
from gpusolve.runtime.kernel import gpu_kernel

TILE = 8 * BLOCK  # as in scan.cu
MOST_SEGMENTS = 1024
ONE_LAUNCH = 32 * TILE  # up to here, a second launch would cost more than it saves

add_segments = gpu_kernel(__file__, "add_segments")
scan_segments = gpu_kernel(__file__, "scan_segments")


@singledispatch
def scan(device: Device, items: Array, total: Array | None = None) -> Array:
    """The sum of the int32 items before each, and then the total, which `total` also gets."""
    sums = np.zeros(items.size + 1, np.int32)
    np.cumsum(items, dtype=np.int32, out=sums[1:])
    if total is not None:
        total[0] = sums[-1]
    return sums


@scan.register
def _(device: Gpu, items: Array, total: Array | None = None) -> Array:
    """Also takes uint32 masks, whose set bits it counts."""
    size = items.size
    segment = TILE * (size // (TILE * MOST_SEGMENTS) + 1)
    blocks, totals = size // segment + 1, None
    if size > ONE_LAUNCH:
        totals = device.empty(blocks, np.int32)
        device.run(add_segments, blocks * BLOCK, size, segment, items, totals)
    sums = device.empty(size + 1, np.int32)
    device.run(scan_segments, blocks * BLOCK, size, segment, items, totals, sums, total)
    return sums


def total_of(device: Device, sums: Array) -> int:
    return int(device.download(sums[-1:])[0])
