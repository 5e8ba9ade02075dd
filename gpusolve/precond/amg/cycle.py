"""The multigrid cycle: smooth, correct from the next level, smooth again."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpusolve.blas.vector import IN_FLIGHT
from gpusolve.precond.amg.coarsening import Coarsening
from gpusolve.precond.amg.dense import DenseInverse
from gpusolve.runtime.device import Action, Array
from gpusolve.runtime.kernel import kernel
from gpusolve.sparse.columns import interleaved
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.products import multiply_rows


class Level(NamedTuple):
    A: Matrix  # centred, and in the cycle's precision
    smoother: Array  # l1-Jacobi weights
    coarsening: Coarsening | None  # None on the last level,
    inverse: DenseInverse | None = None  # which is only smoothed if it has no inverse

    def for_columns(self, width: int) -> Level:
        A, smoother, coarsening, inverse = self
        if coarsening is not None:
            labels = interleaved(A.device, coarsening.labels, width)
            restriction = coarsening.restriction.for_columns(width)
            coarsening = coarsening._replace(labels=labels, restriction=restriction)
        smoother, inverse = smoother.repeat(width), inverse and inverse.for_columns(width)
        return Level(A.for_columns(width), smoother, coarsening, inverse)


class Visit(NamedTuple):
    sweeps: tuple[float, ...]  # the smoother's weights on the way down; reversed on the way up
    corrections: tuple[float, ...]  # the weight of each visit to the next level
    boost: float  # of their sum, which makes up for some of the coarsening's loss


class Cycle:
    """One application. It owns the work vectors, which all visits to a level share."""

    def __init__(self, levels: list[Level], visits: list[Visit], is_complex: bool) -> None:
        self._device, self._levels, self._visits = levels[0].A.device, levels, visits
        self._dtype = np.result_type(levels[0].A.dtype, np.complex64 if is_complex else np.float32)
        self._corrections: dict[int, list[Action]] = {}
        self._vectors: dict[tuple[int, str], Array] = {}

    def apply(self, r: Array, scale: float, z: Array) -> None:
        """z = scale · cycle(r)"""
        b = self._vector(0, "b")
        self._device.run(enter, r.size, r, *self._first_sweep(0), b, self._vector(0, "x"))
        self._visit(0, b, scale, None, z)

    def _visit(self, depth: int, b: Array, scale: float, base: Array | None, out: Array) -> None:
        """out = base + scale · (about A⁻¹·b). The level's x holds the first sweep."""
        level, (sweeps, _, boost) = self._levels[depth], self._visits[depth]
        if level.inverse is not None:
            level.inverse.apply(scale, b, out)
            return
        A, x, spare = level.A, self._vector(depth, "x"), self._vector(depth, "spare")
        for weight in sweeps[1:]:
            A.run(smooth, x, b, level.smoother, weight, 1.0, None, spare)
            x, spare = spare, x
        if level.coarsening is not None:
            A.residual(x, b, spare)
            correction = self._correction(depth, level.coarsening, spare)
            self._device.run(ascend, x.size, level.coarsening.labels, boost, correction, x)
        for weight in sweeps[:0:-1]:
            A.run(smooth, x, b, level.smoother, weight, 1.0, None, spare)
            x, spare = spare, x
        A.run(smooth, x, b, level.smoother, sweeps[0], scale, base, out)

    def _correction(self, depth: int, coarsening: Coarsening, r: Array) -> Array:
        """The next level's answer to the residual r, from one visit or two."""
        weights, depth = self._visits[depth].corrections, depth + 1
        b, x, y = (self._vector(depth, name) for name in ("b", "x", "first"))

        def visits() -> None:
            coarsening.restriction.run(descend, r, *self._first_sweep(depth), b, x)
            self._visit(depth, b, weights[0], None, y)
            if len(weights) == 2:
                rest = self._vector(depth, "rest")
                self._levels[depth].A.run(revisit, y, b, *self._first_sweep(depth), rest, x)
                self._visit(depth, rest, weights[1], y, b)

        if depth not in self._corrections:  # the launches are the same every time
            self._corrections[depth] = self._device.record(visits)
        for action in self._corrections[depth]:
            self._device.perform(action)
        return b if len(weights) == 2 else y

    def _first_sweep(self, depth: int) -> tuple[Array, float]:
        return self._levels[depth].smoother, self._visits[depth].sweeps[0]

    def _vector(self, depth: int, name: str) -> Array:
        if (depth, name) not in self._vectors:
            self._vectors[depth, name] = self._device.empty(
                self._levels[depth].A.shape[0], self._dtype
            )
        return self._vectors[depth, name]


@kernel(items_per_thread=IN_FLIGHT, overlaps=True)
def enter(
    start: int, stop: int, r: Array, smoother: Array, weight: float, b: Array, x: Array
) -> None:
    weight = smoother.dtype.type(weight)
    for i in range(start, stop):
        b[i] = r[i]
        x[i] = weight * smoother[i] * b[i]


@kernel(overlaps=True)
def descend(
    start: int,
    stop: int,
    restriction: Any,
    r: Array,
    smoother: Array,
    weight: float,
    b: Array,
    x: Array,
) -> None:
    multiply_rows(start, stop, restriction, r, b)
    weight = smoother.dtype.type(weight)
    for i in range(start, stop):
        x[i] = weight * smoother[i] * b[i]


@kernel(overlaps=True)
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
    weight = smoother.dtype.type(weight)
    for i in range(start, stop):
        rest[i] = b[i] - rest[i]
        x[i] = weight * smoother[i] * rest[i]


@kernel(overlaps=True)
def ascend(start: int, stop: int, labels: Array, boost: float, coarse: Array, x: Array) -> None:
    boost = x.dtype.type(boost).real
    for i in range(start, stop):
        if labels[i] >= 0:
            x[i] += boost * coarse[np.uint64(labels[i])]


@kernel(overlaps=True)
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
    weight, scale = smoother.dtype.type(weight), out.dtype.type(scale).real
    for i in range(start, stop):
        out[i] = scale * (x[i] + weight * smoother[i] * (b[i] - out[i]))
        if base is not None:
            out[i] += base[i]
