"""The caller's arrays: their number type, and moving them between devices."""

from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpusolve.runtime import select
from gpusolve.runtime.cpu import CPU
from gpusolve.runtime.device import Array, Device


def float_type(dtype: DTypeLike, name: str) -> np.dtype:
    """The one of the four floating types that holds `dtype`; integers become float64."""
    dtype = np.dtype(dtype)
    if dtype.kind in "biu":
        return np.dtype(np.float64)
    if dtype.kind not in "fc" or dtype.itemsize > (8 if dtype.kind == "f" else 16):
        raise ValueError(
            f"{name} has dtype {dtype}; convert it to float32, float64, complex64 or complex128"
        )
    return np.result_type(dtype, np.float32)


def wide(*dtypes: DTypeLike) -> np.dtype:
    """The double-precision type that holds all of `dtypes`."""
    return np.result_type(np.float64, *dtypes)


def as_array(data: Any) -> Array:
    """A CuPy array as it is, anything else as a NumPy array."""
    return np.asarray(data) if select.device_of(data) is CPU else data


def move(
    array: Array, device: Device, dtype: DTypeLike | None = None, *, copy: bool = False
) -> Array:
    """`array` on `device`, contiguous and of `dtype`. Without `copy` it may be `array` itself."""
    home = select.device_of(array)
    dtype = array.dtype if dtype is None else dtype
    if home is device.home and copy and array.dtype == dtype and array.flags.c_contiguous:
        device.copy(array, duplicate := device.empty(array.shape, dtype))
        return duplicate
    if home is device.home:
        return array.astype(dtype, order="C", copy=copy)
    with home.activate():
        host = home.download(array).astype(dtype, order="C", copy=False)
    if device is CPU:
        return host
    with device.activate():
        return device.upload(host)


def noise(device: Device, n: int) -> Array:
    """Numbers between −1 and 1 that look random, and are the same on every run."""
    return device.xp.cos(device.xp.arange(n, dtype=np.float64) ** 2)
