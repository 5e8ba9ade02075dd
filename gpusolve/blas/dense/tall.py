"""The two products that block methods need, for matrices of many rows and 1 to 32 columns.

All arrays of a call have one type. Both products can be recorded, and give the same bits every run.
"""

from functools import cache, singledispatch

import numpy as np

from gpusolve.blas.dense.matrix import PACK_BYTES, ceil_div, matrix, pack_size, power_of_two
from gpusolve.blas.dense.slices import in_slices
from gpusolve.runtime import BLOCK, Array, Device, Gpu, Uncompiled, cpu_kernel, gpu_kernel
from gpusolve.runtime.cuda.signature import Struct, constants

WIDEST = 32
GRAM_TILE_BYTES = 8192  # of x, and as many of y
GRAM_BLOCKS = 2  # on each multiprocessor
SLICE = 4096  # rows that the CPU takes at a time

tall_gram = gpu_kernel(__file__, "tall_gram")
tall_mix = gpu_kernel(__file__, "tall_mix")


@singledispatch
def gram(device: Device, x: Array, y: Array, out: Array) -> None:
    """out = xᴴ·y"""
    slices = device.empty((ceil_div(len(x), SLICE), *out.shape), out.dtype)
    device.run(_gram_slices, len(x), x, y, slices)
    device.run(_add_slices, len(out), slices, out)


@gram.register
def _(device: Gpu, x: Array, y: Array, out: Array) -> None:
    scaled_gram(device, 1, x, y, 0, out, conjugate=True)


@gram.register
def _(device: Uncompiled, x: Array, y: Array, out: Array) -> None:
    device.perform(lambda: np.copyto(out, np.einsum("ri,rj->ij", x.conj(), y)))  # on one thread


@singledispatch
def mix(device: Device, alpha: complex, x: Array, c: Array, beta: complex, y: Array) -> None:
    """y = alpha·x·c + beta·y. With beta = 0, y is not read. y may be x itself."""
    scratch = device.empty((ceil_div(len(x), SLICE), 2 * WIDEST), y.dtype)  # a cache line apart
    device.run(_mix_slices, len(x), 1.0 * alpha, x, c, 1.0 * beta, y, scratch)


@mix.register
def _(device: Gpu, alpha: complex, x: Array, c: Array, beta: complex, y: Array) -> None:
    rows, shape = _mix_shape(power_of_two(max(c.shape)), pack_size(device, x, y), x.itemsize)
    x_, c_, y_ = matrix(device, x), matrix(device, c), matrix(device, y)
    device.run(tall_mix, ceil_div(len(x), rows) * BLOCK, shape, alpha, x_, c_, beta, y_)


def scaled_gram(
    device: Gpu, alpha: complex, x: Array, y: Array, beta: complex, out: Array, *, conjugate: bool
) -> None:
    """out = alpha·xᵀ·y + beta·out, or the same with xᴴ."""
    width, conjugate = power_of_two(max(out.shape)), conjugate and x.dtype.kind == "c"
    rows, shape = _gram_shape(width, pack_size(device, x, y), x.itemsize, conjugate)
    blocks = min(ceil_div(len(x), rows) or 1, GRAM_BLOCKS * device.card.multiprocessors)

    def launch(to: Struct) -> None:
        device.run(tall_gram, blocks * BLOCK, shape, matrix(device, x), matrix(device, y), to)

    in_slices(device, blocks, out.dtype, launch, alpha, beta, out)


@cache
def _gram_shape(width: int, pack: int, itemsize: int, conjugate: bool) -> tuple[int, Struct]:
    """The rows of a tile, and `Tall` in tall.cu."""
    rows = GRAM_TILE_BYTES // (width * itemsize)
    # A thread's patch is 4 × 4. The widest rows need the reuse of 4 × 8 to keep up with memory,
    # and complex128 has registers for 2 × 2 only.
    down = max(width // (2 if itemsize == 16 else 4), 1)
    across = down if itemsize == 16 else min(down, 4)
    return rows, constants("Tall", width, pack, rows, down, across, int(conjugate))


@cache
def _mix_shape(width: int, pack: int, itemsize: int) -> tuple[int, Struct]:
    across = max(width * itemsize // PACK_BYTES, 1)  # so that a warp writes without gaps
    down = BLOCK // across
    rows = down * (8 if width == WIDEST and itemsize == 8 else 4)  # wide rows must repay loading c
    return rows, constants("Tall", width, pack, rows, down, across, 0)


# A thread takes the slices that begin in its chunk. Four terms at a time save loads and stores.
@cpu_kernel
def _gram_slices(start: int, stop: int, x: Array, y: Array, slices: Array) -> None:
    for number in range(-(-np.int64(start) // SLICE), -(-np.int64(stop) // SLICE)):
        total, first = slices[number], number * SLICE
        last = min(first + SLICE, len(x))
        total[:] = 0
        for r in range(first, last - 3, 4):
            y0, y1, y2, y3 = y[r], y[r + 1], y[r + 2], y[r + 3]
            for i in range(x.shape[1]):
                x0, x1 = np.conj(x[r, i]), np.conj(x[r + 1, i])
                x2, x3 = np.conj(x[r + 2, i]), np.conj(x[r + 3, i])
                for j in range(y.shape[1]):
                    total[i, j] += x0 * y0[j] + x1 * y1[j] + x2 * y2[j] + x3 * y3[j]
        for r in range(last - last % 4, last):
            for i in range(x.shape[1]):
                for j in range(y.shape[1]):
                    total[i, j] += np.conj(x[r, i]) * y[r, j]


@cpu_kernel
def _add_slices(start: int, stop: int, slices: Array, out: Array) -> None:
    for i in range(start, stop):
        for j in range(out.shape[1]):
            out[i, j] = slices[:, i, j].sum()


@cpu_kernel
def _mix_slices(
    start: int, stop: int, alpha: float, x: Array, c: Array, beta: float, y: Array, scratch: Array
) -> None:
    terms, columns = c.shape
    for number in range(-(-np.int64(start) // SLICE), -(-np.int64(stop) // SLICE)):
        total = scratch[number]
        for r in range(number * SLICE, min((number + 1) * SLICE, len(x))):
            for j in range(columns):
                total[j] = 0
            for i in range(0, terms - 3, 4):
                x0, x1, x2, x3 = x[r, i], x[r, i + 1], x[r, i + 2], x[r, i + 3]
                c0, c1, c2, c3 = c[i], c[i + 1], c[i + 2], c[i + 3]
                for j in range(columns):
                    total[j] += x0 * c0[j] + x1 * c1[j] + x2 * c2[j] + x3 * c3[j]
            for i in range(terms - terms % 4, terms):
                for j in range(columns):
                    total[j] += x[r, i] * c[i, j]
            for j in range(columns):
                y[r, j] = alpha * total[j] + beta * y[r, j] if beta else alpha * total[j]
