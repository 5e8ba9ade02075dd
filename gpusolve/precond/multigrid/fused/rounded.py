"""A GPU's shortcut for a large finest level, which is bound by memory: links in bfloat16.

Only the sweeps, and the residual between them, read this matrix, and the cycle stays definite for
any symmetric one in that place. Row sums are not rounded, so a constant feels no change.
"""

from typing import Any

import numpy as np

from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.parameters import FEWEST_ROUNDED
from gpusolve.precond.multigrid.settings import Settings
from gpusolve.runtime import Array, Gpu
from gpusolve.sparse.formats.packed.jagged import Jagged
from gpusolve.sparse.formats.packed.mirrored import Mirrored, can_mirror
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import LONG_ROW, Pattern


class RoundedMatrix(Matrix):
    def __init__(self, pattern: Pattern, form: Any, width: int = 1) -> None:
        super().__init__(pattern, form, None, width)
        self.dtype, self._as_csr = np.dtype(np.float32), list[Matrix]()

    @property
    def storage(self) -> str:
        return f"{'jagged ' * isinstance(self.form, Jagged)}diagonals of bfloat16"

    def fill(self, fine: Laplacian, unit: float) -> None:
        self._as_csr.clear()
        if isinstance(self.form, Jagged):
            self.form.fill(self.pattern, fine.values, unit)
        else:
            self.form.fill(self.device, fine.stencil, unit)

    def for_columns(self, width: int) -> Matrix:
        pattern, form = self.pattern, self.form
        if not isinstance(form, Jagged):
            return RoundedMatrix(pattern, form, width)
        self._as_csr = self._as_csr or [Matrix.csr(pattern, form.unpacked(pattern), form.row_sums)]
        return self._as_csr[0].for_columns(width)


def rounded(
    finest: Any, settings: Settings, old: tuple[Matrix, Array] | None
) -> tuple[Matrix, Array] | None:
    """As `Laplacian.for_cycle`; None unless the level has such a form."""
    fine = getattr(finest, "finest", finest)
    if not isinstance(fine, Laplacian) or not _suits(fine, settings):
        return None
    A, inverse_l1 = old or _allocate(fine, settings)
    assert isinstance(A, RoundedMatrix)  # the settings that decide it have not changed
    fine.cast(settings.unit, A.form.row_sums, inverse_l1)
    A.fill(fine, settings.unit)
    return A, inverse_l1


def _suits(A: Laplacian, settings: Settings) -> bool:
    is_large = isinstance(A.pattern.device, Gpu) and A.pattern.size >= FEWEST_ROUNDED
    is_single = settings.real == np.float32 and A.values.dtype.kind == "f"
    if not (is_large and is_single and settings.is_hermitian) or settings.is_tabled:
        return False
    return settings.most_links < LONG_ROW - 1 if A.stencil is None else can_mirror(A.stencil)


def _allocate(A: Laplacian, settings: Settings) -> tuple[Matrix, Array]:
    device = A.pattern.device
    row_sums, inverse_l1 = device.empty(A.n, np.float32), device.empty(A.n, np.float32)
    if A.stencil is None:
        return RoundedMatrix(
            A.pattern, Jagged.on(A.pattern, settings.most_links, row_sums)
        ), inverse_l1
    return RoundedMatrix(A.pattern, Mirrored.of(A.stencil).in_bfloat(device, row_sums)), inverse_l1
