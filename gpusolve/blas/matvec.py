"""A matrix times a vector on a GPU."""

from __future__ import annotations

from gpusolve.blas.matrix import ceil_div, matrix, pack_size, power_of_two
from gpusolve.blas.slices import in_slices
from gpusolve.runtime.device import Array
from gpusolve.runtime.gpu import BLOCK, WARP, Gpu
from gpusolve.runtime.kernel import gpu_kernel
from gpusolve.runtime.signature import Struct, template, words

IN_FLIGHT = 4
BLOCKS = 4  # on each multiprocessor, to keep memory busy
STRIP = 32
FEWEST_TERMS = 16  # for each thread of a slice

dot_rows = gpu_kernel(__file__, "dot_rows")
add_rows = gpu_kernel(__file__, "add_rows")


def matvec(
    device: Gpu, alpha: complex, a: Array, x: Array, beta: complex, y: Array, conjugate: bool
) -> None:
    """y = alpha·a·x + beta·y. No size may be 0, and y may not overlap a or x."""
    x = device.xp.ascontiguousarray(x)
    if len(a) == 1 or (len(x) > 1 and abs(a.strides[1]) <= abs(a.strides[0])):
        kernel, pack = dot_rows, pack_size(device, a, x[None])
        team = min(power_of_two(len(x) // (pack * IN_FLIGHT)), WARP)
        blocks, terms = ceil_div(len(y), BLOCK // team), len(x) // (team * pack)
    else:
        a = a.T
        kernel, pack = add_rows, pack_size(device, a)
        team = min(
            power_of_two(len(y) // pack), max(STRIP, BLOCK // power_of_two(len(x) // IN_FLIGHT))
        )
        blocks, terms = ceil_div(len(y), team * pack), len(x) // (BLOCK // team)
    slices = min(BLOCKS * device.card.multiprocessors // blocks, terms // FEWEST_TERMS) or 1
    name = template("Matvec", pack, int(conjugate and a.dtype.kind == "c"), IN_FLIGHT)
    shape = Struct(name, words([team, slices]), None)

    def launch(to: Struct) -> None:
        device.run(kernel, slices * blocks * BLOCK, shape, matrix(device, a), x, to)

    in_slices(device, slices, y.dtype, launch, alpha, beta, y[None])
