"""A real matrix of small dense blocks, for products."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np

from gpusolve.runtime import Array, Gpu, Kernel
from gpusolve.sparse.formats.blocks import Blocks, block_rows, fixed_sizes, lay_out
from gpusolve.sparse.matrix import Extent, Matrix
from gpusolve.sparse.pattern import Pattern
from gpusolve.sparse.products import Computed


class BlockMatrix(Matrix):
    """Its pattern counts blocks. It has no values until it is filled."""

    def __init__(self, pattern: Pattern, height: int, width: int, dtype: np.dtype) -> None:
        self.device, self.pattern, self.dtype = pattern.device, pattern, np.dtype(dtype)
        self.block, self._width, self.form = (height, width), 1, None
        self.shape = (pattern.shape[0] * height, pattern.shape[1] * width)
        self.extent = Extent(self.shape[0], pattern.size * height * width)
        in_planes = isinstance(self.device, Gpu)
        shape = (height, width, pattern.size) if in_planes else (pattern.size, height, width)
        self.values = self.device.empty(shape, dtype)
        self._argument: Any = None
        self._mirrored = None
        self._sizes = fixed_sizes(self.device, height, width)

    def fill(self, blocks: Array, sources: Array | None = None) -> None:
        """Takes `blocks`, or the transposes of `blocks[sources]`."""
        self.device.run(lay_out, self.pattern.size, self._sizes, blocks, sources, self.values)

    def for_columns(self, width: int) -> BlockMatrix:
        wider = copy.copy(self)
        wider.shape, wider._width = (self.shape[0] * width, self.shape[1] * width), width
        wider._argument = None
        return wider

    @property
    def storage(self) -> str:
        return "{} x {} blocks".format(*self.block)

    def run(self, kernel: Kernel, x: Array, *arguments: Any) -> None:
        device, pattern, width = self.device, self.pattern, self._width
        if isinstance(device, Gpu):
            A = self._argument = self._argument or Blocks.of(device, pattern, self.values, width)
            device.run(kernel, A.fields.lanes, A, x, *arguments)
            return
        # Apart from the product, the kernel is then compiled once for all shapes of block.
        y, columns = device.empty(self.shape[0], x.dtype), width if width > 1 else None
        graph, values = (pattern.indptr, pattern.indices), self.values.reshape(-1)
        device.run(block_rows, pattern.size + 1, self._sizes, *graph, values, columns, x, y)
        device.run(kernel, y.size, Computed(y), x, *arguments)
