"""The block (BSR) form as a kernel argument, and its product on the CPU.

Each shape of block has its own compiled code, with its loops unrolled.
"""

from typing import Any, NamedTuple

import numpy as np

from gpusolve.runtime import WARP, Array, Device, Gpu, cpu_kernel, jit, kernel
from gpusolve.runtime.cuda.signature import constants, cuda_type, template
from gpusolve.sparse.pattern import Entries, Pattern, entries_of, groups_within, rows_within

LARGEST_BLOCK = 16  # rows or columns; a GPU thread holds a whole block
BLOCKS_A_LANE = 3  # fewer, and adding up a team's parts costs more than its loads


class Blocks(NamedTuple):
    """See blocks.cuh."""

    indptr: Array
    indices: Array
    values: Array  # of shape (height, width, size), however they lie
    size: int
    columns: int
    team_bits: int

    @property
    def cuda_type(self) -> str:
        in_rows = int(isinstance(self, BlocksInRows))
        return template("Blocks", cuda_type(self.values), *self.values.shape[:2], in_rows)

    @classmethod
    def of(cls, device: Gpu, graph: Pattern, values: Array, columns: int) -> Any:
        """As a kernel takes it."""
        bits = _team_bits(device, graph, columns)
        return device.struct(cls(graph.indptr, graph.indices, values, graph.size, columns, bits))

    @property
    def lanes(self) -> int:
        """The items of a kernel."""
        return int(self.indptr.size - 1) * self.columns << self.team_bits


class BlocksInRows(Blocks):
    """Its values are those of CSR. The CPU would gain only 5% from that."""


def _team_bits(device: Gpu, graph: Pattern, columns: int) -> int:
    """Small teams waste fewer lanes, but a small matrix needs large ones to fill the card."""
    rows, card = max(graph.shape[0], 1), device.card
    mean, to_fill = graph.size / rows, card.multiprocessors * card.threads / (rows * columns)
    lanes = max(mean / (BLOCKS_A_LANE * columns), min(mean, to_fill), 1)
    return int(np.ceil(np.log2(min(lanes, WARP))))


def unpacked(graph: Pattern, blocks: Array, index_type: np.dtype) -> tuple[Array, Array, Array]:
    """The three arrays of CSR."""
    device, (_, height, width) = graph.device, blocks.shape
    indptr = device.empty(graph.shape[0] * height + 1, index_type)
    starts = graph.indptr.astype(index_type)[:, None] * width
    within = device.xp.arange(height, dtype=index_type) * (starts[1:] - starts[:-1])
    indptr[:-1], indptr[-1] = (starts[:-1] * height + within).reshape(-1), blocks.size
    indices, values = (device.empty(blocks.size, each) for each in (index_type, blocks.dtype))
    entries = device.struct(graph.entries())
    device.run(unpack_blocks, blocks.size, height, width, entries, blocks, indices, values)
    return indptr, indices, values


def fixed_sizes(device: Device, *sizes: int) -> Any:
    """Sizes that a kernel knows as it is compiled: its twin gets tuples of these lengths."""
    if isinstance(device, Gpu):
        return constants("Sizes", *sizes)
    return tuple((0,) * size for size in sizes)


@jit
def place_in_rows(indptr: Array, size: int, i: int, k: int, r: int) -> int:
    """Where line r of block k, which is in row i, begins among CSR's values."""
    return (indptr[i] * (size - 1) + r * (indptr[i + 1] - indptr[i]) + k) * size


@kernel()
def lay_out(
    start: int, stop: int, sizes: Any, blocks: Array, sources: Array | None, out: Array
) -> None:
    """The CPU keeps each block together."""
    for k in range(start, stop):
        for r in range(len(sizes[0])):
            for c in range(len(sizes[1])):
                if sources is None:
                    out[k, r, c] = blocks[k, r, c]
                else:
                    out[k, r, c] = blocks[sources[k], c, r]


@kernel()
def unpack_blocks(
    start: int,
    stop: int,
    height: int,
    width: int,
    graph: Entries,
    blocks: Array,
    indices: Array,
    values: Array,
) -> None:
    share = groups_within(start, stop, height * width)
    for i in rows_within(graph.indptr, share.start, share.stop):
        place = np.int64(graph.indptr[i]) * height * width
        for r in range(height):
            for k in entries_of(graph.indptr, i):
                for c in range(width):
                    indices[place], values[place] = graph.indices[k] * width + c, blocks[k, r, c]
                    place += 1


@cpu_kernel
def block_rows(
    start: int,
    stop: int,
    sizes: Any,
    indptr: Array,
    indices: Array,
    values: Array,
    columns: int | None,
    x: Array,
    y: Array,
) -> None:
    """y = A·x. Its items are the blocks and one more, so that the last rows may be empty."""
    height, width, step = len(sizes[0]), np.uint64(len(sizes[1])), _or_one(columns)
    for i in rows_within(indptr, start, stop):
        for column in range(step):
            for r in range(0, height, 3):  # three sums at a time stay in registers
                first = second = third = y.dtype.type(0)
                for k in entries_of(indptr, i):
                    line = (k * np.uint64(height) + np.uint64(r)) * width
                    j = np.uint64(indices[k]) * width * step + column
                    first += _line_times(values, line, width, x, j, step)
                    if r + 1 < height:
                        second += _line_times(values, line + width, width, x, j, step)
                    if r + 2 < height:
                        third += _line_times(values, line + width + width, width, x, j, step)
                place = (i * np.uint64(height) + np.uint64(r)) * step + column
                y[place] = first
                if r + 1 < height:
                    y[place + step] = second
                if r + 2 < height:
                    y[place + step + step] = third


@jit
def _or_one(columns: int | None) -> np.uint64:
    if columns is None:
        return np.uint64(1)
    return np.uint64(columns)


@jit
def _line_times(values: Array, line: int, width: int, x: Array, j: int, step: int) -> complex:
    total = values[line] * x[j]
    for c in range(np.uint64(1), width):
        total += values[line + c] * x[j + c * step]
    return total
