"""The public level-1 functions: they check their arguments and launch the kernels."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpusolve.blas import inner, updates
from gpusolve.blas.norm import norm_on_device
from gpusolve.blas.vector import strided
from gpusolve.runtime import select
from gpusolve.runtime.arrays import as_array, float_type, wide
from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.reduction import Sum


def axpy(alpha: complex, x: Array, y: Array) -> Array:
    """Adds `alpha * x` to `y` in place, and returns `y`."""
    _check_output(y, "y")
    x = _vector(x, "x")
    device = _shared_device(x, y)
    if not np.can_cast(x.dtype, y.dtype, "same_kind"):
        raise ValueError(f"x is {x.dtype}, which y ({y.dtype}) cannot hold; make y complex")
    with device.activate():
        # Threads would otherwise read elements of x that others have already written as y.
        x = x.astype(y.dtype, copy=x is not y and device.xp.may_share_memory(x, y))
        device.run(updates.axpy, y.size, _scalar(alpha, y), strided(device, x), strided(device, y))
    return y


def scal(alpha: complex, x: Array) -> Array:
    """Multiplies `x` by `alpha` in place, and returns `x`."""
    _check_output(x, "x")
    device = select.device_of(x)
    with device.activate():
        device.run(updates.scal, x.size, _scalar(alpha, x), strided(device, x))
    return x


def dot(x: Array, y: Array) -> Any:
    """The sum of `conj(x) * y`: a NumPy scalar, or for CuPy vectors a 0-d CuPy array."""
    x, y = _vector(x, "x"), _vector(y, "y")
    device = _shared_device(x, y)
    dtype = np.result_type(float_type(x.dtype, "x"), float_type(y.dtype, "y"))
    with device.activate():
        x, y = x.astype(dtype, copy=False), y.astype(dtype, copy=False)
        total = Sum(device, 1, wide(dtype))
        device.run(inner.dot, x.size, strided(device, x), strided(device, y), total)
        return total.totals.astype(dtype, copy=False)[0]


def nrm2(x: Array) -> Any:
    """The 2-norm of `x`, without overflow or underflow, as the kind of scalar `dot` returns."""
    x = _vector(x, "x")
    device, dtype = select.device_of(x), float_type(x.dtype, "x")
    with device.activate():
        return norm_on_device(device, x.astype(dtype, copy=False), np.finfo(dtype).dtype)[0]


def _vector(data: Any, name: str) -> Array:
    array = as_array(data)
    float_type(array.dtype, name)
    if array.ndim != 1:
        raise ValueError(f"{name} has shape {array.shape}; pass a one-dimensional vector")
    return array


def _check_output(array: Any, name: str) -> None:
    if not hasattr(array, "strides") or _vector(array, name).dtype != float_type(array.dtype, name):
        raise ValueError(
            f"{name} is updated in place, so it must be a NumPy or CuPy array of float32, "
            "float64, complex64 or complex128"
        )
    repeats = array.size > 1 and array.strides[0] == 0
    if repeats or (isinstance(array, np.ndarray) and not array.flags.writeable):
        raise ValueError(f"{name} is read-only or broadcast, so it cannot be updated; pass a copy")


def _shared_device(x: Array, y: Array) -> Device:
    if x.size != y.size:
        raise ValueError(f"x has {x.size} elements and y has {y.size}; they must be equally long")
    device, other = select.device_of(x), select.device_of(y)
    if device is not other:
        raise ValueError(f"x is on {device.name} and y on {other.name}; move one of them")
    return device


def _scalar(alpha: Any, like: Array) -> Any:
    value = complex(alpha)
    if like.dtype.kind == "c":
        return like.dtype.type(value)
    if value.imag:
        raise ValueError(f"alpha is complex, which a {like.dtype} vector cannot hold")
    return like.dtype.type(value.real)
