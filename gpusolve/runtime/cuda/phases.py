"""The zeroed memory of a kernel with several phases: its barrier, and its work arrays."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from gpusolve.runtime.cuda.gpu import Gpu
from gpusolve.runtime.cuda.signature import Barrier, Struct, words


class Workspace(NamedTuple):
    barrier: Barrier  # for one launch
    arrays: Struct  # a CUDA struct of pointers
    memory: Any  # as int32; a kernel may report through the first array


def workspace(
    device: Gpu, cuda_type: str = "", *sizes: int, zeroed: int | None = None
) -> Workspace:
    """Room for arrays of `sizes` bytes, in one allocation and one fill: each costs a launch.

    Only the first `zeroed` arrays start as zeros, if that is given.
    """
    starts = [
        *accumulate(-(-size // 128) * 128 for size in (4 + 4 * device.reduction_blocks, *sizes))
    ]
    whole = device.empty(starts[-1] // 4, np.int32)
    device.clear(whole, starts[-1 if zeroed is None else zeroed])
    address = device.address(whole)
    barrier = Barrier("Barrier", words([address]), whole)
    arrays = Struct(cuda_type, words([address + start for start in starts[:-1]]), whole)
    return Workspace(
        barrier, arrays, device.part(whole, starts[0] // 4, whole.size - starts[0] // 4)
    )
