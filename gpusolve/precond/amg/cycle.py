"""The multigrid cycle: smooth, correct from the next level, smooth again."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpusolve.precond.amg.coarsening import Coarsening
from gpusolve.precond.amg.dense import DenseInverse
from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.kernel import kernel
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.products import multiply_rows


class Level(NamedTuple):
    A: Matrix  # centred, and in the cycle's precision
    smoother: Array  # l1-Jacobi weights
    coarsening: Coarsening | None  # None on the last level,
    inverse: DenseInverse | None = None  # which is only smoothed if it has no inverse


class Visit(NamedTuple):
    sweeps: tuple[float, ...]  # the smoother's weights on the way down; reversed on the way up
    corrections: tuple[float, ...]  # the weight of each visit to the next level
    boost: float = 1.0  # of their sum, which makes up for some of the coarsening's loss


class Cycle:
    def __init__(self, device: Device, levels: list[Level], visits: list[Visit]) -> None:
        self._device, self.levels, self.visits = device, levels, visits

    def apply(self, r: Array, scale: float, z: Array) -> None:
        """z = scale · cycle(r)"""
        top = self.levels[0]
        dtype = np.result_type(top.A.dtype, np.complex64 if r.dtype.kind == "c" else np.float32)
        b, x = self._device.empty(r.size, dtype), self._device.empty(r.size, dtype)
        self._device.run(enter, r.size, r, *self._first_sweep(0), b, x)
        self._visit(0, b, x, scale, None, z)

    def _visit(self, depth: int, b: Array, x: Array, scale: float, base: Array, out: Array) -> None:
        """out = base + scale · (about A⁻¹·b). `x` holds the first sweep, and is overwritten."""
        level, sweeps = self.levels[depth], self.visits[depth].sweeps
        if level.inverse is not None:
            level.inverse.apply(scale, b, out)
            return
        A, spare, real = level.A, self._device.empty(b.size, b.dtype), level.smoother.dtype.type
        for weight in sweeps[1:]:
            A.run(smooth, x, b, level.smoother, real(weight), 1.0, None, spare)
            x, spare = spare, x
        if level.coarsening is not None:
            A.residual(x, b, spare)
            correction = self._correction(depth, level.coarsening, spare)
            boost = real(self.visits[depth].boost)
            self._device.run(ascend, x.size, level.coarsening.labels, boost, correction, x)
        for weight in sweeps[:0:-1]:
            A.run(smooth, x, b, level.smoother, real(weight), 1.0, None, spare)
            x, spare = spare, x
        A.run(smooth, x, b, level.smoother, real(sweeps[0]), scale, base, out)

    def _correction(self, depth: int, coarsening: Coarsening, r: Array) -> Array:
        """The next level's answer to the residual r, from one visit or two."""
        n, start = coarsening.pattern.shape[0], self._first_sweep(depth + 1)
        first, *later = self.visits[depth].corrections
        b, x, y = (self._device.empty(n, r.dtype) for _ in range(3))
        coarsening.restriction.run(descend, r, *start, b, x)
        self._visit(depth + 1, b, x, first, None, y)
        for weight in later:
            rest, total = self._device.empty(n, r.dtype), self._device.empty(n, r.dtype)
            self.levels[depth + 1].A.run(revisit, y, b, *start, rest, x)
            self._visit(depth + 1, rest, x, weight, y, total)
            y = total
        return y

    def _first_sweep(self, depth: int) -> tuple[Array, Any]:
        smoother = self.levels[depth].smoother
        return smoother, smoother.dtype.type(self.visits[depth].sweeps[0])


@kernel(items_per_thread=2)
def enter(
    start: int, stop: int, r: Array, smoother: Array, weight: float, b: Array, x: Array
) -> None:
    for i in range(start, stop):
        b[i] = r[i]
        x[i] = weight * smoother[i] * b[i]


@kernel()
def descend(
    start: int, stop: int, restriction: Any, r: Array, smoother: Array, weight: float, b: Array, x: Array
) -> None:
    multiply_rows(start, stop, restriction, r, b)
    for i in range(start, stop):
        x[i] = weight * smoother[i] * b[i]


@kernel()
def revisit(
    start: int,
    stop: int,
    A: Any,
    y: Array,
    b: Array,
    smoother: Array,
    weight: float,
    rest: Array,
    x: Array,
) -> None:
    multiply_rows(start, stop, A, y, rest)
    for i in range(start, stop):
        rest[i] = b[i] - rest[i]
        x[i] = weight * smoother[i] * rest[i]


@kernel()
def ascend(start: int, stop: int, labels: Array, boost: float, coarse: Array, x: Array) -> None:
    for i in range(start, stop):
        if labels[i] >= 0:
            x[i] += boost * coarse[np.uint64(labels[i])]


@kernel()
def smooth(
    start: int,
    stop: int,
    A: Any,
    x: Array,
    b: Array,
    smoother: Array,
    weight: float,
    scale: float,
    base: Array | None,
    out: Array,
) -> None:
    multiply_rows(start, stop, A, x, out)
    for i in range(start, stop):
        out[i] = scale * (x[i] + weight * smoother[i] * (b[i] - out[i]))
        if base is not None:
            out[i] += base[i]
