"""One pass over the rows that tells set-up what kind of matrix it has."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from gpusolve.runtime.arrays import wide
from gpusolve.runtime.device import Array
from gpusolve.runtime.kernel import kernel
from gpusolve.runtime.reduction import Max
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import entries_of

PENALTY = 1e3  # a penalty row's diagonal outweighs its other entries by this much


class Facts(NamedTuple):
    """Maxima over the rows; the first six are 0 or 1."""

    positive_diagonal: float
    negative_diagonal: float
    complex_diagonal: float
    missing_diagonal: float  # in a row that has other entries
    # A row that sums to zero and has no earlier neighbour. The first row of a singular component
    # is one, so without any the search for components can be skipped.
    floating_row: float
    penalty_row: float
    largest_diagonal: float
    largest_inverse: float  # of the diagonal
    coupling: float  # Σ|off-diagonal| / |diagonal|
    longest_row: float


class Survey:
    """Each row's diagonal, its sum (0 if within rounding of it) and its off-diagonal size."""

    def __init__(self, A: Matrix, epsilon: float | None = None) -> None:
        """`epsilon` is the rounding in the entries, if it is not that of their type."""
        self._device = device = A.device
        n, dtype, pattern = A.shape[0], wide(A.dtype), A.pattern
        self.diagonal, self.row_sums = device.empty(n, dtype), device.empty(n, dtype)
        self.others_size = device.empty(n, np.float64)
        epsilon, facts = epsilon or float(np.finfo(A.dtype).eps), Max(device, len(Facts._fields))
        arrays = (self.diagonal, self.others_size, self.row_sums)
        device.run(
            survey_rows, n, pattern.indptr, pattern.indices, A.values, epsilon, PENALTY, *arrays, facts
        )
        self.facts = Facts(*facts.read())

    @property
    def sign(self) -> int:
        """1 or -1 if the diagonal is that of a definite or semi-definite matrix, or else 0."""
        facts = self.facts
        if facts.missing_diagonal or facts.complex_diagonal:
            return 0
        return int(not facts.negative_diagonal) or -int(not facts.positive_diagonal)

    @property
    def diagonal_range(self) -> float:
        """The largest diagonal entry over the smallest that is not zero."""
        return self.facts.largest_diagonal * self.facts.largest_inverse

    def inverse_diagonal(self, scale: float = 1.0) -> Array:
        """`scale` over the diagonal; real if it can be, and finite even where that is zero."""
        inverse = self._device.empty(self.diagonal.size, self.diagonal.dtype)
        self._device.run(
            invert_diagonal, inverse.size, self.diagonal, self.others_size, scale, inverse
        )
        if self.facts.complex_diagonal:
            return inverse
        return self._device.xp.ascontiguousarray(inverse.real)

    def on_penalty_rows(self, x: Array) -> Array:
        part = self._device.empty(x.size, x.dtype)
        self._device.run(penalty_part, x.size, self.diagonal, self.others_size, PENALTY, x, part)
        return part


@kernel()
def survey_rows(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    epsilon: float,
    penalty: float,
    diagonal: Array,
    others_size: Array,
    row_sums: Array,
) -> Array:
    facts = np.zeros(10)
    for i in range(start, stop):
        own = others = diagonal.dtype.type(0)
        size = earlier_size = length = 0.0
        for k in entries_of(indptr, i):
            a, j = values[k], np.uint64(indices[k])
            length += 1
            if j == i:
                own += a
            else:
                others += a
                size += abs(a)
                earlier_size += abs(a) if j < i else 0.0
        d = abs(own)
        balanced = abs(own + others) <= epsilon * (2 + np.sqrt(length)) * (d + size)
        diagonal[i], others_size[i], row_sums[i] = own, size, 0 if balanced else own + others
        facts[0] = max(facts[0], own.real > 0)
        facts[1] = max(facts[1], own.real < 0)
        facts[2] = max(facts[2], abs(own.imag) > 64 * epsilon * d)
        facts[3] = max(facts[3], d == 0 and size > 0)
        facts[4] = max(facts[4], balanced and earlier_size == 0)
        facts[5] = max(facts[5], d > penalty * size)
        facts[6] = max(facts[6], d)
        facts[7] = max(facts[7], 1 / d if d > 0 else 0.0)
        facts[8] = max(facts[8], size / d if d > 0 else 1.0)
        facts[9] = max(facts[9], length)
    return facts


@kernel()
def penalty_part(
    start: int, stop: int, diagonal: Array, others_size: Array, penalty: float, x: Array, part: Array
) -> None:
    for i in range(start, stop):
        part[i] = x[i] if abs(diagonal[i]) > penalty * others_size[i] else 0


@kernel()
def invert_diagonal(
    start: int, stop: int, diagonal: Array, others_size: Array, scale: float, inverse: Array
) -> None:
    for i in range(start, stop):
        d = diagonal[i] if diagonal[i] != 0 else others_size[i] if others_size[i] > 0 else scale
        inverse[i] = scale / d
