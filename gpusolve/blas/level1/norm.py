"""The 2-norm in one pass, without overflow or underflow, by Blue's method (ACM TOMS 4, 1978).

Large and small numbers are scaled before they are squared, and summed apart from the rest.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpusolve.blas.level1.vector import IN_FLIGHT, strided
from gpusolve.runtime import Array, Device, Sum, jit, kernel, numpy_form

LARGE, SMALL = 2.0**480, 2.0**-480  # between these, a square is normal and sums stay finite
SHRINK, GROW = 2.0**-600, 2.0**600  # powers of two, which scale exactly


@jit
def _scaled_squares(start: int, stop: int, x: Array) -> tuple[float, float, float]:
    small = medium = large = 0.0
    for i in range(start, stop):
        for part in (np.float64(x[i].real), np.float64(x[i].imag)):
            if abs(part) > LARGE:
                large += (part * SHRINK) ** 2
            elif abs(part) < SMALL:
                small += (part * GROW) ** 2
            else:
                medium += part * part
    return small, medium, large


@kernel(items_per_thread=IN_FLIGHT, reorder=True)
def sum_squares(start: int, stop: int, x: Array) -> tuple[float, float, float]:
    total = 0.0
    for i in range(start, stop):
        total += np.float64(x[i].real) ** 2 + np.float64(x[i].imag) ** 2
    if SMALL < total < LARGE:  # nothing overflowed, and what underflowed does not matter
        return 0.0, total, 0.0
    return _scaled_squares(start, stop, x)


@numpy_form(sum_squares)
def _(n: int, x: Array) -> tuple[Any, Any, Any]:
    parts = np.concatenate([x.real, x.imag]) if x.dtype.kind == "c" else x
    if SMALL < (total := np.square(parts, dtype=float).sum()) < LARGE:
        return 0.0, total, 0.0
    parts = abs(parts.astype(float))
    small, large = parts < SMALL, parts > LARGE
    return (parts[small] * GROW) ** 2, parts[~(small | large)] ** 2, (parts[large] * SHRINK) ** 2


def _root(small: float, medium: float, large: float) -> float:
    small, medium, large = math.sqrt(small) / GROW, math.sqrt(medium), math.sqrt(large) / SHRINK
    return medium if math.isnan(medium) else math.hypot(large, math.hypot(medium, small))


_compiled_root = jit(_root)


@kernel()
def root_of_squares(start: int, stop: int, sums: Array, norm: Array) -> None:
    norm[0] = _compiled_root(sums[0], sums[1], sums[2])


def _squares(device: Device, x: Array) -> Sum:
    sums = Sum(device, 3)
    device.run(sum_squares, x.size, strided(device, x), sums)
    return sums


def norm_on_device(device: Device, x: Array, dtype: DTypeLike) -> Array:
    """‖x‖ as a one-element array."""
    result = device.empty(1, dtype)
    device.run(root_of_squares, 1, _squares(device, x).totals, result)
    return result


def norm(device: Device, x: Array) -> float:
    """‖x‖ on the host."""
    return _root(*_squares(device, x).read())
