"""Twins of the vector updates."""

from gpusolve.blas.level1.vector import IN_FLIGHT
from gpusolve.runtime import Array, kernel


@kernel(items_per_thread=IN_FLIGHT)
def axpy(start: int, stop: int, alpha: complex, x: Array, y: Array) -> None:
    for i in range(start, stop):
        y[i] += alpha * x[i]


@kernel(items_per_thread=IN_FLIGHT)
def scal(start: int, stop: int, alpha: complex, x: Array) -> None:
    for i in range(start, stop):
        x[i] *= alpha


@kernel()
def copy(start: int, stop: int, x: Array, y: Array) -> None:
    for i in range(start, stop):
        y[i] = x[i]


@kernel(items_per_thread=2, elementwise=True)
def combine(start: int, stop: int, alpha: float, x: Array, y: Array | None, out: Array) -> None:
    for i in range(start, stop):
        out[i] = alpha * x[i] if y is None else alpha * x[i] + y[i]


@kernel(items_per_thread=2, elementwise=True)
def multiply(start: int, stop: int, factors: Array, x: Array, out: Array) -> None:
    for i in range(start, stop):
        out[i] = factors[i] * x[i]


@kernel(items_per_thread=4, elementwise=True)
def clear(start: int, stop: int, x: Array) -> None:
    for i in range(start, stop):
        x[i] = 0
