"""A level's matrix during set-up: its off-diagonal entries and its row sums.

The diagonal is never stored apart. Rounding it would lose a weak link or a null vector, whereas
in this form the Galerkin product only adds numbers of one sign.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpusolve.analysis.rounding import Rounding
from gpusolve.analysis.row_statistics import RowStatistics
from gpusolve.precond.multigrid.parameters import (
    DOMINANT,
    DOMINANT_OVER_POSITIVE,
    FEWEST_FOR_DIAGONALS,
)
from gpusolve.precond.multigrid.settings import Settings
from gpusolve.runtime import CPU, Array, jit, kernel
from gpusolve.sparse.formats.diagonals import Diagonals, diagonal_entry
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import Pattern, entries_of

# A coarse level of a graph has few rows but long ones, which a GPU's lanes share.
by_rows = kernel(items_per_thread=1 / 16, loops=True)


class Laplacian(NamedTuple):
    pattern: Pattern
    values: Array  # any on the diagonal are ignored
    row_sums: Array
    stencil: Diagonals | None = None  # the same values, if they are already known as diagonals
    elsewhere: Array = None  # as in `RowStatistics`
    marks: Array = None  # negative in the rows that must not be merged with others

    @classmethod
    def scaled(cls, A: Matrix, left: Array, right: Array) -> tuple[Laplacian, RowStatistics]:
        """diag(left)·A·diag(right), and its row statistics."""
        pattern, values = A.pattern, A.device.empty(A.pattern.size, left.dtype)
        arrays = (pattern.indptr, pattern.indices, A.values)
        A.device.run(scale_both_sides, left.size, *arrays, left, right, values)
        statistics = RowStatistics(Matrix.csr(pattern, values), Rounding.of_type(A.dtype, 4))
        return cls(pattern, values, statistics.rows.sums), statistics

    @property
    def n(self) -> int:
        return self.pattern.shape[0]

    @property
    def arrays(self) -> tuple[Array, Array, Array, Array]:
        return self.pattern.indptr, self.pattern.indices, self.values, self.row_sums

    def sizes(self) -> Array:
        """Each row's size for matching."""
        size = self.pattern.device.empty(self.n, np.float64)
        self.pattern.device.run(size_rows, self.n, *self.arrays, self.elsewhere, self.marks, size)
        return size

    def for_cycle(
        self, settings: Settings, old: tuple[Matrix, Array] | None = None
    ) -> tuple[Matrix, Array]:
        """The matrix in the cycle's unit and precision, and the inverse of its l1 diagonal.

        They go into `old`, unless the matrix now needs another form.
        """
        A, inverse_l1 = old or self._allocate(settings.real)
        row_class = None if self.stencil is None else A.form.row_class
        values = A.values if self.stencil is None else A.form.values
        self.cast(settings.unit, A.form.row_sums, inverse_l1, values, row_class)
        is_worth_a_look = self.pattern.device is CPU or self.n >= FEWEST_FOR_DIAGONALS
        if self.stencil is None and settings.is_stencil and is_worth_a_look:
            fastest = Matrix.csr(self.pattern, A.values, A.form.row_sums).fastest()
            A = A if old and fastest.move_into(A) else fastest
        return A, inverse_l1

    def cast(
        self,
        unit: float,
        sums: Array,
        inverse_l1: Array,
        values: Array = None,
        row_class: Array = None,
    ) -> None:
        """Fills these arrays from the matrix times `unit`."""
        run, rest = self.pattern.device.run, (self.elsewhere, unit, values, sums, inverse_l1)
        if self.stencil is None:
            run(cast_rows, self.n, *self.arrays, *rest)
            return
        stencil, count = self.stencil, len(self.stencil.values)
        centre = (*stencil.offsets, 0).index(0)  # past the last, if there is no main diagonal
        given = (count, centre, stencil.values, stencil.row_class, self.row_sums)
        run(cast_diagonals, self.n, *given, *rest, row_class)

    def _allocate(self, real: np.dtype) -> tuple[Matrix, Array]:
        pattern, stencil, empty = self.pattern, self.stencil, self.pattern.device.empty
        dtype = np.result_type(real, np.complex64) if self.values.dtype.kind == "c" else real
        row_sums, inverse_l1 = empty(self.n, dtype), empty(self.n, real)
        if stencil is None:
            return Matrix.csr(pattern, empty(pattern.size, dtype), row_sums), inverse_l1
        row_class = None if stencil.row_class is None else empty(self.n, np.uint8)
        form = Diagonals(empty(stencil.values.shape, dtype), row_class, row_sums, stencil.offsets)
        return Matrix(pattern, form, None), inverse_l1

    def kept_row_sums(self, labels: Array) -> Array:
        """Row sums over the columns whose label is not negative."""
        kept = self.pattern.device.empty(self.n, self.row_sums.dtype)
        self.pattern.device.run(sum_kept, self.n, *self.arrays, labels, kept)
        return kept


@jit
def _weigh(
    i: int, indptr: Array, indices: Array, values: Array, row_sums: Array, elsewhere: Array | None
) -> tuple[float, float, float]:
    """The row's |diagonal|, its Σ|off-diagonal|, and the part of that with the diagonal's sign."""
    links, links_size = row_sums.dtype.type(0), 0.0
    for k in entries_of(indptr, i):
        if np.uint64(indices[k]) != i:
            links += values[k]
            links_size += abs(values[k])
    if elsewhere is not None:
        links, links_size = links + elsewhere[i, 0], links_size + elsewhere[i, 1].real
    diagonal = row_sums[i] - links
    alike = (links_size + (-1 if diagonal.real < 0 else 1) * links.real) / 2
    return abs(diagonal), links_size, alike


@by_rows
def size_rows(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    row_sums: Array,
    elsewhere: Array | None,
    marks: Array | None,
    size: Array,
) -> None:
    for i in range(start, stop):
        diagonal, links, alike = _weigh(i, indptr, indices, values, row_sums, elsewhere)
        least = DOMINANT * (links - alike) + DOMINANT_OVER_POSITIVE * alike
        size[i] = 0 if diagonal >= least else max(diagonal, links)
        if marks is not None:
            size[i] *= np.sign(marks[i])


@by_rows
def cast_rows(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    row_sums: Array,
    elsewhere: Array | None,
    unit: float,
    cast_values: Array | None,
    cast_sums: Array,
    inverse_l1: Array,
) -> None:
    for i in range(start, stop):
        diagonal, links, _ = _weigh(i, indptr, indices, values, row_sums, elsewhere)
        l1 = (diagonal + links) * abs(unit)
        cast_sums[i], inverse_l1[i] = unit * row_sums[i], 1 / l1 if l1 > 0 else 1
    if cast_values is not None:
        for k in range(np.uint64(indptr[start]), np.uint64(indptr[stop])):
            cast_values[k] = unit * values[k]


@kernel()
def cast_diagonals(
    start: int,
    stop: int,
    count: int,
    centre: int,
    values: Array,
    row_class: Array | None,
    row_sums: Array,
    elsewhere: Array | None,
    unit: float,
    cast_values: Array | None,
    cast_sums: Array,
    inverse_l1: Array,
    cast_class: Array | None,
) -> None:
    for i in range(start, stop):
        links, links_size = row_sums.dtype.type(0), 0.0
        for k in range(count):
            link = diagonal_entry(values, row_class, k, i) * (k != centre)
            links, links_size = links + link, links_size + abs(link)
        if elsewhere is not None:
            links, links_size = links + elsewhere[i, 0], links_size + elsewhere[i, 1].real
        l1 = (abs(row_sums[i] - links) + links_size) * abs(unit)
        cast_sums[i], inverse_l1[i] = unit * row_sums[i], 1 / l1 if l1 > 0 else 1
        if cast_class is not None and row_class is not None:
            cast_class[i] = row_class[i]
    if cast_values is not None:
        last: Any = min(stop, np.uint64(values.shape[1]))
        for k in range(count):
            for i in range(start, last):
                cast_values[k, i] = unit * values[k, i]


@by_rows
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
