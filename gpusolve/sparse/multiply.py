"""The public product: it checks its arguments and launches the kernel."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpusolve.runtime import select
from gpusolve.runtime.arrays import as_array, float_type, move
from gpusolve.runtime.device import Array
from gpusolve.sparse.ingest import home_of, read_matrix
from gpusolve.sparse.matrix import Matrix


def prepare(A: Any) -> Matrix:
    """A checked copy of `A` in its fastest lossless form, on `A`'s device, to pass to `spmv`."""
    device = home_of(A)
    with device.activate():
        return read_matrix(A, device).fastest()


def spmv(A: Any, x: Array) -> Array:
    """`A @ x` as `x`'s kind of array, computed where `A` lives.

    Every call checks `A`'s entries, which costs more than the product: to multiply many times,
    pass `prepare(A)`.
    """
    x = as_array(x)
    device = A.device if isinstance(A, Matrix) else home_of(A)
    with device.activate():
        matrix = A if isinstance(A, Matrix) else read_matrix(A, device, keep=False)
        if x.shape != matrix.shape[1:]:
            raise ValueError(f"x has shape {x.shape}, but A needs ({matrix.shape[1]},)")
        dtype = np.result_type(matrix.dtype, float_type(x.dtype, "x"))
        y = device.empty(matrix.shape[0], dtype)
        matrix.apply(move(x, device, dtype), y)
        return move(y, select.device_of(x))
