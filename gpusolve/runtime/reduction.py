"""Where a kernel leaves its sums and maxima. Every reduction goes through one of these."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ClassVar, Protocol

import numpy as np
from numpy.typing import DTypeLike

from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.kernel import gpu_kernel, kernel

condense_sums = gpu_kernel(__file__, "condense_sums")


class Peers(Protocol):
    """Other processes, each of which holds its own part of every vector."""

    def combine(self, array: Array, operation: np.ufunc) -> None: ...


_peers: ContextVar[Peers | None] = ContextVar("peers", default=None)


@contextmanager
def reducing_over(peers: Peers | None) -> Iterator[None]:
    """Reductions that are made inside this take in the parts of `peers` too, whenever they run."""
    token = _peers.set(peers)
    try:
        yield
    finally:
        _peers.reset(token)


class Reduction:
    """`count` results on the device. A kernel takes it last; its twin returns a chunk's part."""

    combine: ClassVar[np.ufunc]

    def __init__(self, device: Device, count: int = 1, dtype: DTypeLike = np.float64) -> None:
        self._device, self.peers = device, _peers.get()
        # The layout is that of reduction.cuh. Kernels take it as a pointer to the totals.
        self._memory = device.zeros(count + 1 + count * device.reduction_blocks, dtype)
        self.totals: Array = device.part(self._memory, 0, count)
        self.dtype = (type(self), self.totals.dtype, count)  # picks the kernel's instance

    def share(self, peers: Peers) -> None:
        """Follows each kernel that ends with this reduction."""
        peers.combine(self.totals, self.combine)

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

    def share(self, peers: Peers) -> None:
        count, device = self.totals.size, self._device
        if device.reduction_blocks:  # what is collected later must be the shared sums
            device.run(condense_sums, 1, count, self.totals)
            peers.combine(self._memory[count + 1 : 2 * count + 1], np.add)
        else:
            super().share(peers)

    def collect(self) -> None:
        """For a single sum."""
        self._device.run(collect_sum, 1, self.totals)


@kernel(overlaps=True, elementwise=True)
def collect_sum(start: int, stop: int, totals: Array) -> None:
    """The CPU has already added up its chunks."""
