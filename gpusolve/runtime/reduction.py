"""Where a kernel leaves its sums and maxima. Every reduction goes through one of these."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import DTypeLike

from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.kernel import kernel


class Reduction:
    """`count` results on the device. A kernel takes it last; its twin returns a chunk's part."""

    combine: ClassVar[np.ufunc]

    def __init__(self, device: Device, count: int = 1, dtype: DTypeLike = np.float64) -> None:
        self._device = device
        # The layout is that of reduction.cuh. Kernels take it as a pointer to the totals.
        self.totals: Array = device.zeros(count + 1 + count * device.reduction_blocks, dtype)[
            :count
        ]
        self.dtype = (type(self), self.totals.dtype, count)  # picks the kernel's instance

    def read(self) -> list[Any]:
        """Waits for the results and returns them as Python numbers."""
        return list(self._device.download(self.totals).tolist())


class Sum(Reduction):
    combine = np.add


class Max(Reduction):
    """Maxima of values that are not negative."""

    combine = np.maximum


class LateSum(Sum):
    """A sum whose totals are only there after `collect`, or after a kernel that does the same."""

    def collect(self) -> None:
        """For a single sum."""
        self._device.run(collect_sum, 1, self.totals)


@kernel(overlaps=True)
def collect_sum(start: int, stop: int, totals: Array) -> None:
    """The CPU has already added up its chunks."""
