"""The form for a centred matrix with short rows, whose entries may be rounded to bfloat16."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpusolve.runtime import WARP, Array, gpu_kernel
from gpusolve.sparse.pattern import Pattern

RUN = 4  # entries of a row that one load fetches

pack_rows = gpu_kernel(__file__, "pack_rows")
unpack_rows = gpu_kernel(__file__, "unpack_rows")


class Jagged(NamedTuple):
    """See jagged.cuh."""

    indptr: Array | None
    spare: int
    lengths: Array
    pages: Array
    values: Array  # and their columns
    uppers: Array
    row_sums: Array

    @property
    def cuda_type(self) -> str:
        return f"Jagged<{1 if self.values.size <= RUN * self.lengths.size else 2}>"

    @classmethod
    def on(cls, pattern: Pattern, most_links: int, row_sums: Array) -> Jagged:
        """Room for a matrix whose rows have up to `most_links` entries off the diagonal."""
        empty, n, longest = pattern.device.empty, row_sums.size, -(-most_links // RUN) * RUN
        room = min(pattern.size + (RUN - 1) * n, longest * n)
        indptr, spare = (None, longest) if room == longest * n else (pattern.indptr, RUN - 1)
        by_row = empty(n, np.uint8), empty(n + WARP, np.uint16)
        return cls(indptr, spare, *by_row, empty(room, np.uint32), empty(room, np.uint16), row_sums)

    def fill(self, pattern: Pattern, values: Array, unit: float) -> None:
        device, arrays = pattern.device, (pattern.indptr, pattern.indices, values)
        device.run(pack_rows, self.lengths.size, *arrays, unit, device.struct(self))

    def unpacked(self, pattern: Pattern) -> Array:
        """The values in CSR's order."""
        device, arrays = pattern.device, (pattern.indptr, pattern.indices)
        values = device.zeros(pattern.size, np.float32)
        device.run(unpack_rows, self.lengths.size, *arrays, device.struct(self), values)
        return values
