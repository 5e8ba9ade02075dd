"""The CSR form as a kernel argument, and its product on the CPU."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpusolve.runtime.device import Array
from gpusolve.runtime.kernel import jit
from gpusolve.runtime.signature import cuda_type


class Csr(NamedTuple):
    """See csr.cuh."""

    indptr: Array
    indices: Array
    values: Array | None
    row_sums: Array | None
    piece_sums: Array | None = None

    @property
    def cuda_type(self) -> str:
        value = "float" if self.values is None else cuda_type(self.values)
        return f"Csr<{value}, {cuda_type(self.indices)}, {int(self.row_sums is not None)}>"


@jit
def csr_rows(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array | None,
    row_sums: Array | None,
    x: Array,
    y: Array,
) -> None:
    for i in range(start, stop):
        total = y.dtype.type(0) if row_sums is None else row_sums[i] * x[i]
        for k in range(np.uint64(indptr[i]), np.uint64(indptr[i + np.uint64(1)])):
            term = x[np.uint64(indices[k])]
            if row_sums is not None:
                term -= x[i]
            total += term if values is None else values[k] * term
        y[i] = total
