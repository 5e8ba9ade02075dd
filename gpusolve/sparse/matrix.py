"""A sparse matrix on a device."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpusolve.runtime import WARP, Array, Gpu, Kernel, Sum
from gpusolve.sparse import products
from gpusolve.sparse.formats.blocks import BlocksInRows
from gpusolve.sparse.formats.columns import Columns
from gpusolve.sparse.formats.csr import Csr
from gpusolve.sparse.formats.diagonals import Diagonals
from gpusolve.sparse.formats.packed.mirrored import Mirrored, can_mirror
from gpusolve.sparse.formats.stencil import as_diagonals
from gpusolve.sparse.operator import Operator
from gpusolve.sparse.pattern import PIECE, Pattern
from gpusolve.sparse.products import sum_pieces


class Extent(NamedTuple):
    """The size of a whole matrix, of which a process may hold only some rows."""

    rows: int
    entries: int


class Matrix(Operator):
    """A pattern with values, and the form in which products read them."""

    def __init__(
        self, pattern: Pattern, form: Csr | Diagonals, values: Array | None, width: int = 1
    ) -> None:
        """With a `width`, it multiplies that many interleaved columns."""
        self.device = pattern.device
        self.shape = (pattern.shape[0] * width, pattern.shape[1] * width)
        self._width, self.extent = width, Extent(pattern.shape[0], pattern.size)
        self.pattern = pattern
        self.form: Any = form
        self.values: Array = values  # in the pattern's order
        self.dtype = np.dtype(np.float32) if form.values is None else form.values.dtype
        self._pieces = pattern.pieces if isinstance(form, Csr) else None
        self._argument: Any = None
        self._mirrored: Any = None

    @classmethod
    def csr(cls, pattern: Pattern, values: Array | None, row_sums: Array | None = None) -> Matrix:
        """`values` of None means ones. With `row_sums`, products are centred: see csr.cuh."""
        return cls(pattern, Csr(pattern.indptr, pattern.indices, values, row_sums), values)

    def fastest(self) -> Matrix:
        """The same matrix in the lossless form that moves the fewest bytes."""
        form = as_diagonals(self.pattern, self.values, self.form.row_sums)
        return self if form is None else Matrix(self.pattern, form, self.values)

    def for_columns(self, width: int) -> Matrix:
        return Matrix(self.pattern, self.form, self.values, width)

    def mirror(self) -> None:
        """Tells it that it is Hermitian to the last bit or so. Residuals still read every entry."""
        is_stored = self.is_stencil and not self.is_tabled and can_mirror(self.form)
        if is_stored and isinstance(self.device, Gpu):
            self._mirrored = self.device.struct(Mirrored.of(self.form))

    def move_values(self, room: Array) -> None:
        """Copies the values into `room`, and reads them there from now on."""
        try:
            self.device.copy(self.values, room)
        finally:  # Ctrl-C arrives once the copy is done
            self.values, self._argument = room, None
            self.form = self.form if self.is_stencil else self.form._replace(values=room)

    def move_into(self, old: Matrix) -> bool:
        """If `old` has the same form, fills that and uses it from now on, as launches hold it.

        The two must already share their `values`.
        """

        def kind(A: Matrix) -> tuple[Any, ...]:
            return A.is_stencil, A.is_tabled, A.dtype, A._mirrored is None

        if kind(self) != kind(old):
            return False
        for source, target in zip(self.form, old.form, strict=True):
            if source is not target and not isinstance(source, tuple):
                self.device.copy(source, target)
        self.form, self._argument, self._mirrored = old.form, old._argument, old._mirrored
        return True

    @property
    def is_stencil(self) -> bool:
        return isinstance(self.form, Diagonals)

    @property
    def is_tabled(self) -> bool:
        return self.is_stencil and self.form.row_class is not None

    @property
    def blocks(self) -> Pattern | None:
        """The pattern of the full square blocks that plain CSR's values make, if that is known."""
        is_plain = isinstance(self.form, Csr) and self.form.row_sums is None and self._width == 1
        return self.pattern.blocks if is_plain and self.values is not None else None

    @property
    def argument(self) -> Any:
        """The form as a kernel takes it."""
        self._argument = self._argument or self._as_argument(self.form)
        return self._argument

    def _as_argument(self, form: Csr | Diagonals) -> Any:
        rows, width = self.pattern.shape[0], self._width
        return self.device.struct(form if width == 1 else Columns(form, rows, width))

    @property
    def storage(self) -> str:
        if self.blocks:
            return "CSR in {0} x {0} blocks".format(self.shape[0] // self.blocks.shape[0])
        return "stencil table" if self.is_tabled else "diagonals" if self.is_stencil else "CSR"

    def __repr__(self) -> str:
        size = f"{self.shape[0]:,} x {self.shape[1]:,}, {self.pattern.size:,} entries"
        return f"{size}, {self.dtype}, stored as {self.storage}"

    def run(self, kernel: Kernel, x: Array, *arguments: Any) -> None:
        """Runs a kernel that begins with `(n, A, x)` and is built on the product A·x."""
        device, pieces = self.device, self._pieces
        if (graph := self.blocks) and isinstance(device, Gpu):
            size = self.shape[0] // graph.shape[0]
            A = BlocksInRows.of(device, graph, self.values.reshape(size, size, -1), 1)
            device.run(kernel, A.fields.lanes, A, x, *arguments)
            return
        if pieces is None or not isinstance(self.form, Csr) or not isinstance(device, Gpu):
            device.run(kernel, self.shape[0], self.argument, x, *arguments)
            return
        sums = device.empty((self.pattern.size // PIECE + 1) * self._width, x.dtype)
        A = self._as_argument(self.form._replace(piece_sums=sums))
        device.run(sum_pieces, len(pieces) * WARP, A, x, pieces)
        device.run_overlapping(kernel, self.shape[0], A, x, *arguments)

    def apply(self, x: Array, y: Array) -> None:
        self.run(products.product, x, y)

    def apply_dot(self, x: Array, y: Array, w: Array, result: Sum) -> None:
        if self._mirrored is None:
            self.run(products.product_dot, x, y, w, result)
        else:
            self.device.run(products.product_dot, x.size, self._mirrored, x, y, w, result)

    def residual(self, x: Array, b: Array, r: Array) -> None:
        self.run(products.residual, x, b, r)
