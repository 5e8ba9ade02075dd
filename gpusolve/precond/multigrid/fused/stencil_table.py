"""The CPU's shortcut for a finest level that is a stencil table. It is bound by memory there.

A row's class fixes its sum and its l1 diagonal too. So a sweep, or a residual, is one
product with a changed table plus a multiple of b, which reads 13 bytes a row instead of 21.
"""

from typing import Any

import numpy as np

from gpusolve.precond.multigrid.equation import Equation, Output
from gpusolve.precond.multigrid.level import Level
from gpusolve.precond.multigrid.smoothers import L1Jacobi
from gpusolve.runtime import CPU, Array, cpu_kernel, jit
from gpusolve.sparse.formats.diagonals import TABLE_ROWS, ClassTerms, tabled_rows
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.products import BLOCK_ROWS, block_starts


def tabled(level: Level, smoother: L1Jacobi) -> Level | None:
    """Only a finest level, which has no CSR values, has classes that tell diagonals apart."""
    if not (level.A.device is CPU and level.A.is_tabled and level.A.values is None):
        return None
    A = TabledMatrix(level.A)
    return Level(A, TabledJacobi(A, smoother.inverse_l1, smoother.weights), level.transfer)


class Table:
    """Stands for kept·x + step·(b − A·x), with a step for each class of rows."""

    def __init__(self, form: Any, real: np.dtype) -> None:
        self._form, self._entries = form, np.empty_like(form.values)
        self._of_x, self._of_b = np.empty(TABLE_ROWS, form.values.dtype), np.empty(TABLE_ROWS, real)

    def fill(self, kept: float, step: Array, sums: Array) -> None:
        self._entries[:] = -step * self._form.values
        self._of_x[:], self._of_b[:] = kept - step * sums, step

    def run(self, x: Array, b: Array, scale: float, out: Array) -> None:
        form, terms = self._form, ClassTerms(self._of_x, self._of_b, b)
        CPU.run(_sweep, x.size, self._entries, form.row_class, terms, form.offsets, x, scale, out)


class TabledMatrix(Matrix):
    def __init__(self, A: Matrix) -> None:
        super().__init__(A.pattern, A.form, A.values)
        self.table = Table(A.argument, np.finfo(A.dtype).dtype)

    def residual(self, x: Array, b: Array, r: Array) -> None:
        self.table.run(x, b, 1.0, r)


class TabledJacobi(L1Jacobi):
    """The finest level is visited once, so its outputs have no base."""

    A: Any

    def __init__(self, A: TabledMatrix, inverse_l1: Array, weights: tuple[float, ...]) -> None:
        super().__init__(A, inverse_l1, weights)
        self._tables = {weight: Table(A.argument, inverse_l1.dtype) for weight in weights}
        self.factor()

    def factor(self) -> None:
        examples = np.zeros(TABLE_ROWS, np.int64)
        _find_examples(self.A.form.row_class, examples)
        sums, inverse_l1 = self.A.form.row_sums[examples], self.inverse_l1[examples]
        self.A.table.fill(0.0, np.ones_like(inverse_l1), sums)
        for weight, table in self._tables.items():
            table.fill(1.0, weight * inverse_l1, sums)

    def sweep(self, equation: Equation, weight: float, output: Output) -> None:
        self._tables[weight].run(equation.x, equation.b, output.scale, output.out)


@jit
def _find_examples(row_class: Array, examples: Array) -> None:
    """A row of each class."""
    for i in range(len(row_class)):
        examples[row_class[i]] = i


@cpu_kernel
def _sweep(
    start: int,
    stop: int,
    table: Array,
    row_class: Array,
    terms: ClassTerms,
    offsets: tuple[int, ...],
    x: Array,
    scale: float,
    out: Array,
) -> None:
    for first in block_starts(start, stop):
        last = min(first + BLOCK_ROWS, stop)
        tabled_rows(first, last, table, row_class, terms, offsets, x, out)
        if scale != 1:  # it may not fit the table's precision
            for i in range(first, last):
                out[i] *= scale
