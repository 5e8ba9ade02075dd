"""What the Krylov methods need of a matrix, and the caller's own operators in that shape."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from gpusolve.blas.level1.inner import dot
from gpusolve.blas.level1.updates import combine, copy
from gpusolve.blas.level1.vector import strided
from gpusolve.runtime import Array, Device, Sum, as_array, move


class Operator(ABC):
    """A linear map on a device. Outputs never share memory with inputs."""

    device: Device
    shape: tuple[int, int]

    @abstractmethod
    def apply(self, x: Array, y: Array) -> None:
        """y = A·x"""

    def image(self, x: Array) -> tuple[Array, float]:
        """A·x as a new vector times a number. What is worked out in single precision stays so."""
        self.apply(x, y := self.device.zeros(x.size, x.dtype))
        return y, 1.0

    def image_with_dots(self, x: Array, q: Array, dots: Sum) -> tuple[Array, float] | None:
        """`image`, y, along with the real parts of xᴴy and −qᴴy; None unless that saves a pass."""
        return None

    def apply_dot(self, x: Array, y: Array, w: Array, result: Sum) -> None:
        """y = A·x, and result = wᴴy"""
        self.apply(x, y)
        self.device.run(dot, y.size, strided(self.device, w), strided(self.device, y), result)

    def residual(self, x: Array, b: Array, r: Array) -> None:
        """r = b − A·x"""
        self.apply(x, r)
        self.device.run(combine, r.size, -1.0, r, b, r)

    def for_columns(self, width: int) -> Operator:
        """The same map on `width` interleaved columns: on a flattened n × width array."""
        return _ColumnByColumn(self, width)


class InPairs(Operator):
    """A real operator on `width` real columns, which it takes two at a time as complex ones."""

    def __init__(self, A: Operator, width: int) -> None:
        self.device, self.shape = A.device, (A.shape[0] * width, A.shape[1] * width)
        self._A = A if width == 2 else A.for_columns(width // 2)

    def apply(self, x: Array, y: Array) -> None:
        self._A.apply(x.view(np.complex128), y.view(np.complex128))


class _ColumnByColumn(Operator):
    def __init__(self, A: Operator, width: int) -> None:
        self.device, self.shape = A.device, (A.shape[0] * width, A.shape[1] * width)
        self._A, self._width = A, width

    def apply(self, x: Array, y: Array) -> None:
        device, width = self.device, self._width
        column, image = device.empty((2, x.size // width), x.dtype)
        for c in range(width):
            device.run(copy, column.size, strided(device, x[c::width]), strided(device, column))
            self._A.apply(column, image)
            device.run(copy, column.size, strided(device, image), strided(device, y[c::width]))


class Composed(Operator):
    """outer·inner"""

    def __init__(self, outer: Operator, inner: Operator) -> None:
        self.device, self.shape = outer.device, outer.shape
        self._outer, self._inner = outer, inner

    def apply(self, x: Array, y: Array) -> None:
        between = self.device.empty(x.size, x.dtype)
        self._inner.apply(x, between)
        self._outer.apply(between, y)


def is_operator(A: Any) -> bool:
    return hasattr(A, "matvec") and hasattr(A, "shape")


class CallerOperator(Operator):
    """An object with `matvec`. It is given vectors of `dtype` on `home`, like the caller's b."""

    def __init__(
        self, operator: Any, name: str, device: Device, home: Device, dtype: np.dtype
    ) -> None:
        self.device, self.shape = device, operator.shape
        self._operator, self._name, self._home, self._dtype = operator, name, home, dtype

    def apply(self, x: Array, y: Array) -> None:
        self.device.perform(lambda: self._call(x, y))

    def _call(self, x: Array, y: Array) -> None:
        result = as_array(self._operator.matvec(move(x, self._home, self._dtype, copy=True)))
        if result.size != y.size:
            raise ValueError(f"{self._name}.matvec returned shape {result.shape}, not ({y.size},)")
        if result.dtype.kind == "c" and y.dtype.kind != "c":
            raise ValueError(
                f"{self._name}.matvec returned complex values; give it a complex dtype"
            )
        y[...] = move(result.reshape(-1), self.device, y.dtype)
