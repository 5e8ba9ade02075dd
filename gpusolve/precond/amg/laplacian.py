"""A level's matrix during set-up: its off-diagonal entries and its row sums.

The diagonal is never stored apart. Rounding it would lose a weak link or a null vector, whereas
in this form the Galerkin product only adds numbers of one sign.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpusolve.runtime.device import Array
from gpusolve.runtime.kernel import kernel
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import Pattern, entries_of
from gpusolve.sparse.survey import Survey

DOMINANT = 4.0  # as in laplacian.cu


class Laplacian(NamedTuple):
    pattern: Pattern
    values: Array  # any on the diagonal are ignored
    row_sums: Array

    @classmethod
    def scaled(cls, A: Matrix, left: Array, right: Array) -> tuple[Laplacian, Survey]:
        """diag(left)·A·diag(right), and its survey."""
        pattern, values = A.pattern, A.device.empty(A.pattern.size, left.dtype)
        arrays = (pattern.indptr, pattern.indices, A.values)
        A.device.run(scale_both_sides, left.size, *arrays, left, right, values)
        survey = Survey(Matrix.csr(pattern, values), epsilon=4 * float(np.finfo(A.dtype).eps))
        return cls(pattern, values, survey.rows.sums), survey

    @property
    def n(self) -> int:
        return self.pattern.shape[0]

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.pattern.indptr, self.pattern.indices, self.values, self.row_sums

    def weigh(self, unit: float, real: np.dtype, elsewhere: Array = None) -> tuple[Array, Array]:
        """Each row's size for matching, and its l1-Jacobi weight for the matrix times `unit`.

        `elsewhere` is as in `Survey`.
        """
        device = self.pattern.device
        size, smoother = device.empty(self.n, np.float64), device.empty(self.n, real)
        device.run(weigh_rows, self.n, *self.arrays, elsewhere, unit, size, smoother)
        return size, smoother

    def kept_row_sums(self, labels: Array) -> Array:
        """Row sums over the columns whose label is not negative."""
        kept = self.pattern.device.empty(self.n, self.row_sums.dtype)
        self.pattern.device.run(sum_kept, self.n, *self.arrays, labels, kept)
        return kept


@kernel()
def weigh_rows(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    row_sums: Array,
    elsewhere: Array | None,
    unit: float,
    size: Array,
    smoother: Array,
) -> None:
    for i in range(start, stop):
        links, links_size = row_sums.dtype.type(0), 0.0
        for k in entries_of(indptr, i):
            if np.uint64(indices[k]) != i:
                links += values[k]
                links_size += abs(values[k])
        if elsewhere is not None:
            links, links_size = links + elsewhere[i, 0], links_size + elsewhere[i, 1].real
        diagonal = abs(row_sums[i] - links)
        size[i] = 0 if diagonal >= DOMINANT * links_size else max(diagonal, links_size)
        l1 = (diagonal + links_size) * abs(unit)
        smoother[i] = 1 / l1 if l1 > 0 else 1


@kernel()
def sum_kept(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    row_sums: Array,
    labels: Array,
    kept: Array,
) -> None:
    for i in range(start, stop):
        kept[i] = row_sums[i]
        for k in entries_of(indptr, i):
            if labels[np.uint64(indices[k])] < 0:
                kept[i] -= values[k]


@kernel()
def scale_both_sides(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    left: Array,
    right: Array,
    scaled: Array,
) -> None:
    for i in range(start, stop):
        for k in entries_of(indptr, i):
            scaled[k] = left[i] * right[indices[k]] * values[k]
