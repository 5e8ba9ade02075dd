"""The diagonal form as a kernel argument, and its product on the CPU."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpusolve.runtime.device import Array
from gpusolve.runtime.kernel import jit
from gpusolve.runtime.signature import cuda_type

MOST_DIAGONALS = 32
TABLE_ROWS = 256
_RUN = 1024  # rows at a time, so that their sums stay in the L1 cache


class Diagonals(NamedTuple):
    """See diagonals.cuh."""

    values: Array
    row_class: Array | None
    row_sums: Array | None
    offsets: tuple[int, ...]  # padded to MOST_DIAGONALS

    @property
    def cuda_type(self) -> str:
        tabled, centred = int(self.row_class is not None), int(self.row_sums is not None)
        return f"Diagonals<{cuda_type(self.values)}, {len(self.values)}, {tabled}, {centred}>"


@jit
def diagonal_rows(
    start: int,
    stop: int,
    values: Array,
    row_class: Array | None,
    row_sums: Array | None,
    offsets: tuple[int, ...],
    x: Array,
    y: Array,
) -> None:
    """Adds one diagonal at a time over a run of like rows, in loops that vectorise."""
    first, stop = np.int64(start), np.int64(stop)
    while first < stop:
        last = min(first + _RUN, stop)
        if row_class is not None:
            last = _end_of_run(row_class, first, last)
        for i in range(np.uint64(first), np.uint64(last)):
            y[i] = y.dtype.type(0) if row_sums is None else row_sums[i] * x[i]
        for k in range(len(values)):
            offset = offsets[k]
            shift = np.uint64(offset)  # wraps, as does i + shift
            low, high = max(first, -offset), min(last, len(x) - offset)
            rows = range(np.uint64(low), np.uint64(max(low, high)))
            if row_class is None:
                for i in rows:
                    term = values[k, i] * _input(x, i, shift, row_sums)
                    if values[k, i] == 0:  # or an infinity would reach rows that do not use it
                        term = y.dtype.type(0)
                    y[i] += term
            else:
                value = values[k, row_class[first]]
                if value != 0:
                    for i in rows:
                        y[i] += value * _input(x, i, shift, row_sums)
        first = last


@jit
def _input(x: Array, i: int, shift: np.uint64, row_sums: Array | None) -> complex:
    return x[i + shift] if row_sums is None else x[i + shift] - x[i]


@jit
def _end_of_run(row_class: Array, first: int, limit: int) -> int:
    for i in range(np.uint64(first), np.uint64(limit)):
        if row_class[i] != row_class[np.uint64(first)]:
            return np.int64(i)
    return limit
