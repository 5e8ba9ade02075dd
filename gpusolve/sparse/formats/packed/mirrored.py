"""The form for a Hermitian stencil that reads only half of its diagonals."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpusolve.runtime import Array, Device, gpu_kernel
from gpusolve.runtime.cuda.signature import cuda_type
from gpusolve.sparse.formats.diagonals import Diagonals

round_to_bfloat = gpu_kernel(__file__, "round_to_bfloat", items_per_thread=4)


class Mirrored(NamedTuple):
    """See mirrored.cuh."""

    values: Array
    row_sums: Array | None
    offsets: tuple[int, ...]  # above the main diagonal

    @property
    def cuda_type(self) -> str:
        centred = int(self.row_sums is not None)
        return f"Mirrored<{cuda_type(self.values)}, {len(self.offsets)}, {centred}>"

    @classmethod
    def of(cls, form: Diagonals) -> Mirrored:
        """It shares the values of `form`."""
        count = len(form.values)
        return cls(form.values[count // 2 :], None, form.offsets[count // 2 + 1 : count])

    def in_bfloat(self, device: Device, row_sums: Array) -> Mirrored:
        """Room for a centred copy, which `fill` rounds the values into."""
        values = device.empty((len(self.offsets), row_sums.size), np.uint16)
        return Mirrored(values, row_sums, self.offsets)

    def fill(self, device: Device, form: Diagonals, unit: float) -> None:
        above = form.values[-len(self.offsets) :]
        device.run(round_to_bfloat, above.size, above, unit, self.values)


def can_mirror(form: Diagonals) -> bool:
    """Whether each diagonal has an opposite one, and there are the main one and others."""
    offsets = form.offsets[: len(form.values)]
    opposite = tuple(-offset for offset in reversed(offsets))
    return offsets == opposite and len(offsets) % 2 == 1 < len(offsets)
