"""Checks of the arguments that the public BLAS functions share."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpusolve.runtime import select
from gpusolve.runtime.arrays import as_array, float_type
from gpusolve.runtime.device import Array, Device


def operand(data: Any, name: str, ndim: int) -> Array:
    array = as_array(data)
    if hasattr(data, "tocsr"):
        raise ValueError(f"{name} is sparse; pass {name}.toarray(), or use gpusolve.sparse.spmv")
    float_type(array.dtype, name)
    if array.ndim != ndim:
        wanted = "two-dimensional matrix" if ndim == 2 else "one-dimensional vector"
        raise ValueError(f"{name} has shape {array.shape}; pass a {wanted}")
    return array


def check_writable(array: Any, name: str) -> None:
    if as_array(array) is not array and not isinstance(array, np.ndarray):
        raise ValueError(f"{name} is updated in place, so it must be a NumPy or CuPy array")
    repeats = any(
        size > 1 and not step for size, step in zip(array.shape, array.strides, strict=True)
    )
    if (repeats and array.size) or (isinstance(array, np.ndarray) and not array.flags.writeable):
        raise ValueError(f"{name} is read-only or broadcast, so it cannot be updated; pass a copy")


def shared_device(**arrays: Array | None) -> Device:
    devices = {name: select.device_of(each) for name, each in arrays.items() if each is not None}
    device, *others = set(devices.values())
    if others:
        places = ", ".join(f"{name} is on {each.name}" for name, each in devices.items())
        raise ValueError(f"{places}; move them to one device")
    return device


def scalar(given: Any, name: str, result: np.dtype) -> complex:
    """`given` as a number that a result of that type can be multiplied by."""
    try:
        value = complex(given)
    except (TypeError, ValueError):
        raise ValueError(f"{name} is {given!r}; pass a number") from None
    if result.kind == "c":
        return value
    if value.imag:
        raise ValueError(f"{name} is complex, but the result is {result}; make an operand complex")
    if result.kind == "f":
        return value.real
    if not (value.real.is_integer() and -(2**31) <= value.real < 2**31):
        raise ValueError(
            f"{name} is {given!r}, but an int8 product takes whole numbers that fit int32; "
            "convert the operands to a floating type"
        )
    return int(value.real)
