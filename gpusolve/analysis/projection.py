"""Orthogonal projections that remove a null space from a vector."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod

import numpy as np

from gpusolve.blas.dense.tall import gram, mix
from gpusolve.blas.level1.updates import combine
from gpusolve.runtime import Array, Device, Sum, kernel, numpy_form
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.operator import Operator
from gpusolve.sparse.primitives.grouping import group


class Projection(ABC):
    device: Device
    dimension: int  # of what it removes

    @abstractmethod
    def in_place(self, x: Array) -> None:
        """Removes x's part in the null space."""

    @abstractmethod
    def for_columns(self, width: int) -> Projection:
        """As `Operator.for_columns`."""

    @abstractmethod
    def write_basis(self, rows: Array) -> None:
        """Fills up to `dimension` rows with orthogonal vectors that it removes."""

    def __call__(self, x: Array) -> Array:
        y = self.device.empty(x.size, x.dtype)
        self.device.run(combine, x.size, 1.0, x, None, y)
        self.in_place(y)
        return y


class AlongVectors(Projection):
    """Removes a few orthonormal vectors. `None` stands for the constant one."""

    def __init__(self, device: Device, vectors: list[Array | None]) -> None:
        self.device, self.dimension = device, len(vectors)
        self._vectors = vectors

    def in_place(self, x: Array) -> None:
        amount = Sum(self.device, 1, x.dtype)
        for v in self._vectors:
            self.device.run(overlap, x.size, v, x, amount)
            scale = 1 / x.size if v is None else 1.0
            self.device.run(remove_along, x.size, v, scale, amount.totals, x)

    def for_columns(self, width: int) -> Projection:
        return _ColumnsAlongVectors(self.device, self._vectors, width)

    def write_basis(self, rows: Array) -> None:
        for row, v in zip(rows, self._vectors, strict=False):
            row[...] = 1 if v is None else v


class _ColumnsAlongVectors(AlongVectors):
    def __init__(self, device: Device, vectors: list[Array | None], width: int) -> None:
        super().__init__(device, vectors)
        self._width = width

    def in_place(self, x: Array) -> None:
        device, X = self.device, x.reshape(-1, self._width)
        amounts = device.empty((1, self._width), x.dtype)
        for v in self._vectors:
            v = device.xp.full(len(X), len(X) ** -0.5) if v is None else v
            v = v.astype(x.dtype, copy=False)[:, None]
            gram(device, v, X, amounts)
            mix(device, -1.0, v, amounts, 1.0, X)


class WithinComponents(Projection):
    """Removes, in each labelled component, its piece of one vector: of ones, if that is None."""

    _width = 1

    def __init__(self, device: Device, labels: Array, count: int, vector: Array | None) -> None:
        self.device, self._labels, self._vector = device, labels, vector
        members, self._sizes = group(device, labels, count), device.empty(count, np.float64)
        squares = device.xp.ones(labels.size) if vector is None else abs(vector) ** 2
        self._gather = Matrix.csr(members, None)
        self._gather.apply(squares, self._sizes)
        self._complete(self._sizes)
        self.dimension = count
        if vector is not None:
            self._gather = Matrix.csr(members, vector[members.indices].conj())
            self.dimension = int(device.xp.count_nonzero(self._sizes))

    def in_place(self, x: Array) -> None:
        amounts = self.device.empty(self._gather.shape[0], x.dtype)
        self._gather.apply(x, amounts)
        self._complete(amounts)
        pieces = (self._width, self._labels, self._vector, self._sizes)
        self.device.run(remove_pieces, x.size, *pieces, amounts, x)

    def _complete(self, sums: Array) -> None:
        """Adds what components have outside these rows: here, nothing."""

    def for_columns(self, width: int) -> Projection:
        wider = copy.copy(self)
        wider._gather, wider._width = self._gather.for_columns(width), width
        return wider

    def write_basis(self, rows: Array) -> None:
        xp, vector = self.device.xp, 1.0 if self._vector is None else self._vector
        for row, label in zip(rows, self.device.download(self._sizes).nonzero()[0], strict=False):
            row[...] = xp.where(self._labels == label, vector / self._sizes[label], 0)


class InTurn(Projection):
    """Removes what each of several projections does. Their null vectors are orthogonal."""

    def __init__(self, parts: list[Projection]) -> None:
        self.device, self._parts = parts[0].device, parts
        self.dimension = sum(part.dimension for part in parts)

    def in_place(self, x: Array) -> None:
        for part in self._parts:
            part.in_place(x)

    def for_columns(self, width: int) -> Projection:
        return InTurn([part.for_columns(width) for part in self._parts])

    def write_basis(self, rows: Array) -> None:
        for part in self._parts:
            part.write_basis(rows)
            rows = rows[part.dimension :]


class Deflated(Operator):
    """A singular operator, kept from leaking rounding errors into its null space.

    No iteration could reduce that part of a residual, and CG would diverge on reaching it.
    """

    def __init__(self, A: Operator, project: Projection, exact: bool) -> None:
        self.device, self.shape = A.device, A.shape
        self._A, self._project, self._exact = A, project, exact

    def apply(self, x: Array, y: Array) -> None:
        self._A.apply(x if self._exact else self._project(x), y)
        self._project.in_place(y)

    def for_columns(self, width: int) -> Operator:
        return Deflated(self._A.for_columns(width), self._project.for_columns(width), self._exact)


@kernel(items_per_thread=4, reorder=True, overlaps=True, elementwise=True)
def overlap(start: int, stop: int, v: Array | None, x: Array) -> complex:
    total = 0.0
    for i in range(start, stop):
        total += x[i] if v is None else np.conj(v[i]) * x[i]
    return total


@kernel(items_per_thread=2, overlaps=True, elementwise=True)
def remove_along(
    start: int, stop: int, v: Array | None, scale: float, overlap: Array, x: Array
) -> None:
    amount = scale * overlap[0]
    for i in range(start, stop):
        x[i] -= amount if v is None else v[i] * amount


@kernel(overlaps=True)
def remove_pieces(
    start: int,
    stop: int,
    width: int,
    labels: Array,
    v: Array | None,
    sizes: Array,
    overlaps: Array,
    x: Array,
) -> None:
    for item in range(np.int64(start), np.int64(stop)):
        i, column = (item, 0) if width == 1 else divmod(item, width)
        if labels[i] >= 0 and sizes[labels[i]] > 0:
            amount = overlaps[labels[i] * width + column] / sizes[labels[i]]
            x[item] -= amount if v is None else v[i] * amount


@numpy_form(remove_pieces)
def _(
    n: int, width: int, labels: Array, v: Array | None, sizes: Array, overlaps: Array, x: Array
) -> None:
    amounts = np.zeros((len(sizes) + 1, width), x.dtype)  # the last is for the label -1
    np.divide(overlaps.reshape(-1, width), sizes[:, None], amounts[:-1], where=sizes[:, None] > 0)
    x -= (amounts[labels] if v is None else v[:, None] * amounts[labels]).ravel()
