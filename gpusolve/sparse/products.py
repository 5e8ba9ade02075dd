"""Twins of the products. Each multiplies a block of rows, then finishes it from the cache."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gpusolve.runtime import Array, gpu_kernel, jit, jit_by_type, kernel, numpy_form
from gpusolve.sparse.formats.columns import Columns, csr_columns, diagonal_columns
from gpusolve.sparse.formats.csr import Csr, csr_rows
from gpusolve.sparse.formats.diagonals import diagonal_rows, tabled_rows

BLOCK_ROWS = np.uint64(2048)

sum_pieces = gpu_kernel(__file__, "sum_pieces")


class Computed(NamedTuple):
    """See products.cuh."""

    product: Array


@jit_by_type
def multiply_rows(start: int, stop: int, A: Any, x: Array, y: Array) -> Callable[..., None]:
    """Rows `start` to `stop` of y = A·x, whichever form `A` has."""

    def csr(start: int, stop: int, A: Any, x: Array, y: Array) -> None:
        csr_rows(start, stop, A.indptr, A.indices, A.values, A.row_sums, x, y)

    def diagonals(start: int, stop: int, A: Any, x: Array, y: Array) -> None:
        diagonal_rows(start, stop, A.values, A.row_sums, A.offsets, x, y)

    def tabled(start: int, stop: int, A: Any, x: Array, y: Array) -> None:
        tabled_rows(start, stop, A.values, A.row_class, A.row_sums, A.offsets, x, y)

    def csr_block(start: int, stop: int, A: Any, x: Array, y: Array) -> None:
        csr_columns(start, stop, A.form, A.form.values, A.form.row_sums, A.width, x, y)

    def diagonal_block(start: int, stop: int, A: Any, x: Array, y: Array) -> None:
        diagonal_columns(start, stop, A.form, A.form.row_class, A.form.row_sums, A.width, x, y)

    def computed(start: int, stop: int, A: Any, x: Array, y: Array) -> None:
        for i in range(start, stop):
            y[i] = A.product[i]

    if A.instance_class is Computed:
        return computed
    if A.instance_class is Columns:
        return csr_block if A.types[0].instance_class is Csr else diagonal_block
    if A.instance_class is Csr:
        return csr
    return diagonals if A.types[A.fields.index("row_class")].name == "none" else tabled


@jit
def block_starts(start: int, stop: int) -> range:
    return range(start, stop, BLOCK_ROWS)


@jit
def multiplied(first: int, stop: int, A: Any, x: Array, y: Array) -> range:
    """Works out y = A·x for the block that starts at `first`, and returns its rows."""
    last: Any = min(first + BLOCK_ROWS, stop)
    multiply_rows(first, last, A, x, y)
    return range(first, last)


@kernel(overlaps=True)
def product(start: int, stop: int, A: Any, x: Array, y: Array) -> None:
    multiply_rows(start, stop, A, x, y)


@kernel(reorder=True, overlaps=True)
def product_dot(start: int, stop: int, A: Any, x: Array, y: Array, w: Array) -> complex:
    total = 0.0
    for first in block_starts(start, stop):
        for i in multiplied(first, stop, A, x, y):
            total += np.conj(w[i]) * y[i]
    return total


@kernel(overlaps=True, loops=True)
def residual(start: int, stop: int, A: Any, x: Array, b: Array, r: Array) -> None:
    for first in block_starts(start, stop):
        for i in multiplied(first, stop, A, x, r):
            r[i] = b[i] - r[i]


Multiply = Callable[[Array], Array]


def _by_scipy(n: int, A: Any, x: Array, *others: Any) -> Multiply | None:
    """It shares A's arrays, and so follows an update."""
    A, width = (A.form, A.width) if isinstance(A, Columns) else (A, 1)
    if not isinstance(A, Csr) or A.row_sums is not None:
        return None
    values = np.ones(A.indices.size) if A.values is None else A.values
    matrix = sp.csr_array((values, A.indices, A.indptr), (n // width, x.size // width))
    return matrix.__matmul__ if width == 1 else lambda x: (matrix @ x.reshape(-1, width)).ravel()


@numpy_form(product, _by_scipy)
def _(n: int, multiply: Multiply, x: Array, y: Array) -> None:
    y[:] = multiply(x)


@numpy_form(product_dot, _by_scipy)
def _(n: int, multiply: Multiply, x: Array, y: Array, w: Array) -> Array:
    y[:] = multiply(x)
    return w.conj() * y


@numpy_form(residual, _by_scipy)
def _(n: int, multiply: Multiply, x: Array, b: Array, r: Array) -> None:
    r[:] = b - multiply(x)
