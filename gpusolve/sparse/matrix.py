"""A sparse matrix on a device."""

from __future__ import annotations

from typing import Any

import numpy as np

from gpusolve.runtime.device import Array
from gpusolve.runtime.gpu import WARP
from gpusolve.runtime.kernel import Kernel
from gpusolve.runtime.reduction import Sum
from gpusolve.sparse import products
from gpusolve.sparse.csr import Csr
from gpusolve.sparse.diagonals import Diagonals
from gpusolve.sparse.operator import Operator
from gpusolve.sparse.pattern import PIECE, Pattern, sum_pieces
from gpusolve.sparse.stencil import as_diagonals


class Matrix(Operator):
    """A pattern with values, and the form in which products read them."""

    def __init__(self, pattern: Pattern, form: Csr | Diagonals, values: Array | None) -> None:
        self.device, self.shape = pattern.device, pattern.shape
        self.pattern, self.form = pattern, form
        self.values: Array = values  # in the pattern's order
        self.dtype = np.dtype(np.float32) if form.values is None else form.values.dtype
        self._pieces = pattern.pieces if isinstance(form, Csr) else None
        self._argument = self.device.struct(form)

    @classmethod
    def csr(cls, pattern: Pattern, values: Array | None, row_sums: Array | None = None) -> Matrix:
        """`values` of None means ones. With `row_sums`, products are centred: see csr.cuh."""
        return cls(pattern, Csr(pattern.indptr, pattern.indices, values, row_sums), values)

    def fastest(self) -> Matrix:
        """The same matrix in the lossless form that moves the fewest bytes."""
        form = as_diagonals(self.pattern, self.values, self.form.row_sums)
        return self if form is None else Matrix(self.pattern, form, self.values)

    def with_hub_cache(self) -> Matrix:
        """The same matrix, faster on a GPU if it has hubs, for another copy of its indices."""
        indices = self.pattern.indices_via_hubs()
        if indices is None or not isinstance(self.form, Csr):
            return self
        return Matrix(self.pattern, self.form._replace(indices=indices), self.values)

    @property
    def storage(self) -> str:
        if isinstance(self.form, Csr):
            return "CSR"
        return "diagonals" if self.form.row_class is None else "stencil table"

    def __repr__(self) -> str:
        size = f"{self.shape[0]:,} x {self.shape[1]:,}, {self.pattern.size:,} entries"
        return f"{size}, {self.dtype}, stored as {self.storage}"

    def run(self, kernel: Kernel, x: Array, *arguments: Any) -> None:
        """Runs a kernel that begins with `(n, A, x)` and is built on the product A·x."""
        argument = self._argument
        if self._pieces is not None and isinstance(self.form, Csr):
            sums = self.device.empty(self.pattern.size // PIECE + 1, x.dtype)
            pieces, indices = self._pieces, self.pattern.indices
            hubs = None if self.form.indices is indices else self.device.empty(len(pieces), x.dtype)
            argument = self.device.struct(self.form._replace(piece_sums=sums, hubs=hubs))
            self.device.run(sum_pieces, len(pieces) * WARP, argument, x, indices, pieces)
        self.device.run(kernel, self.shape[0], argument, x, *arguments)

    def apply(self, x: Array, y: Array) -> None:
        self.run(products.product, x, y)

    def apply_dot(self, x: Array, y: Array, w: Array, result: Sum) -> None:
        self.run(products.product_dot, x, y, w, result)

    def residual(self, x: Array, b: Array, r: Array) -> None:
        self.run(products.residual, x, b, r)
