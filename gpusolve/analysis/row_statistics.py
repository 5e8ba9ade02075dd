"""One pass over the rows that tells set-up what kind of matrix it has."""

from typing import Any, NamedTuple

import numpy as np

from gpusolve.analysis.rounding import DOUBLE, LONG_SUM, SINGLE, Rounding
from gpusolve.runtime import Array, Max, Sum, kernel, numpy_form, wide
from gpusolve.runtime.forks import cached_property
from gpusolve.runtime.reduction import Peers, reducing_over
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import entries_of, row_of_each_entry

PENALTY = 1e3  # a penalty row's diagonal outweighs its other entries by this much
NEAR_ZERO = 2e-5  # of a row's absolute sum: six digits cannot leave more of a sum of zero

# The places of `Facts`' flags, for the kernel.
POSITIVE, NEGATIVE, COMPLEX, ZERO, MISSING, FLOATING, PENALISED = range(7)
SURPLUS, DEFICIT, SMALL_SUM, FLAGS = range(7, 11)


class Facts(NamedTuple):
    """Maxima over the rows; the first ten are 0 or 1."""

    positive_diagonal: float
    negative_diagonal: float
    complex_diagonal: float
    zero_diagonal: float
    missing_diagonal: float  # zero, in a row that has other entries
    # A row that sums to zero and has no earlier neighbour. The first row of a singular component
    # is one, so without any the search for components can be skipped.
    floating_row: float
    penalty_row: float
    surplus: float  # a sum that counts as zero, but has the sign of the diagonal
    deficit: float  # or the other sign
    small_sum: float  # one that does not count as zero, but may under coarser rounding
    largest_diagonal: float
    largest_inverse: float  # of the diagonal
    coupling: float  # Σ|off-diagonal| / |diagonal|
    longest_row: float


class Rows(NamedTuple):
    diagonal: Array
    others_size: Array  # Σ|off-diagonal|
    sums: Array  # 0 if within rounding of it


class RowStatistics:
    def __init__(
        self,
        A: Matrix,
        rounding: Rounding | None = None,
        elsewhere: Array = None,
        peers: Peers | None = None,
    ) -> None:
        """`elsewhere` holds for each row the sum, absolute sum and number of any entries in the
        columns of `peers`."""
        self.matrix, self._device, self._elsewhere, self._peers = A, A.device, elsewhere, peers
        self._rounding = rounding or Rounding.of_type(A.dtype)
        self._rows: Rows | None
        with reducing_over(peers):
            self._rows, facts = self._measure()
        self.facts = Facts(*facts.read())

    def under(self, rounding: Rounding) -> "RowStatistics":
        return RowStatistics(self.matrix, rounding, self._elsewhere, self._peers)

    @property
    def rows(self) -> Rows:
        return self._rows or self._measure()[0]

    def forget_rows(self) -> None:
        """Frees three vectors that are seldom needed after set-up, and quick to make again."""
        if self.facts.penalty_row:
            _ = self.penalty_rows  # every solve asks for them
        self._rows = None

    def _measure(self) -> tuple[Rows, Max]:
        A, device, dtype = self.matrix, self._device, wide(self.matrix.dtype)
        rows = Rows(*(device.empty(A.shape[0], each) for each in (dtype, np.float64, dtype)))
        arrays = (A.pattern.indptr, A.pattern.indices, A.values)
        facts = Max(device, len(Facts._fields))
        bounds = (float(np.finfo(A.dtype).eps), *map(float, self._rounding))
        device.run(measure_rows, A.shape[0], *arrays, *bounds, self._elsewhere, *rows, facts)
        return rows, facts

    @property
    def sign(self) -> int:
        """1 or -1 if the diagonal is that of a definite or semi-definite matrix, or else 0."""
        facts = self.facts
        if facts.missing_diagonal or facts.complex_diagonal:
            return 0
        return int(not facts.negative_diagonal) or -int(not facts.positive_diagonal)

    @property
    def has_hubs(self) -> bool:
        """Rows far longer than the mean, which a mesh does not have."""
        rows, entries = self.matrix.extent
        return self.facts.longest_row >= max(20, 2.5 * entries / max(rows, 1))

    @property
    def diagonal_range(self) -> float:
        """The largest diagonal entry over the smallest that is not zero."""
        return self.facts.largest_diagonal * self.facts.largest_inverse

    def inverse_diagonal(self, scale: float = 1.0) -> Array:
        """`scale` over the diagonal; real if it can be, and finite even where that is zero."""
        diagonal, others_size, _ = self.rows
        inverse = self._device.empty(diagonal.size, diagonal.dtype)
        self._device.run(invert_diagonal, inverse.size, diagonal, others_size, scale, inverse)
        if self.facts.complex_diagonal:
            return inverse
        return self._device.xp.ascontiguousarray(inverse.real)

    def identity_inverses(self) -> Array:
        """1 / diagonal in the rows that have no other entry, and 0 in the rest."""
        diagonal, others_size, _ = self.rows
        return (others_size == 0) / diagonal

    @cached_property
    def penalty_rows(self) -> Array:
        diagonal, others_size, _ = self.rows
        marks = self._device.empty(diagonal.size, bool)
        self._device.run(mark_penalty_rows, marks.size, diagonal, others_size, marks)
        return marks

    def share_coupled_over(self, coupling: float) -> float:
        """Of the rows, those whose other entries outweigh the diagonal by more than this."""
        (diagonal, others_size, _), count = self.rows, Sum(self._device)
        self._device.run(count_coupled, diagonal.size, diagonal, others_size, coupling, count)
        return float(count.read()[0] / max(diagonal.size, 1))


@kernel()
def measure_rows(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    epsilon: float,
    entries: float,
    scattered: float,
    piled_up: float,
    decimals: float,
    elsewhere: Array | None,
    diagonal: Array,
    others_size: Array,
    row_sums: Array,
) -> tuple[float, ...]:
    positive = negative = is_complex = zero = missing = floating = penalised = False
    surplus = deficit = small_sum = False
    largest, smallest, coupling, longest = 0.0, np.inf, 0.0, 0.0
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
        if elsewhere is not None:
            others += elsewhere[i, 0]
            size, length = size + elsewhere[i, 1].real, length + elsewhere[i, 2].real
        d, total = abs(own), own + others
        gap, whole, root, excess = abs(total), d + size, np.sqrt(length), max(length - LONG_SUM, 0)
        share = entries + scattered * root + piled_up * excess
        balanced = gap <= share * whole + min(decimals * length, NEAR_ZERO * whole)
        diagonal[i], others_size[i], row_sums[i] = own, size, 0 if balanced else total
        if balanced and gap > DOUBLE * (2 + root + excess / 2) * whole:  # not our own rounding
            surplus |= (total.real > 0) == (own.real > 0)
            deficit |= (total.real > 0) != (own.real > 0)
        small_sum |= not balanced and gap <= (NEAR_ZERO + SINGLE * excess) * whole
        positive |= own.real > 0
        negative |= own.real < 0
        is_complex |= abs(own.imag) > 64 * epsilon * d
        zero |= d == 0
        missing |= d == 0 and size > 0
        floating |= balanced and earlier_size == 0
        penalised |= d > PENALTY * size
        largest, smallest = max(largest, d), min(smallest, d if d > 0 else np.inf)
        coupling, longest = max(coupling, size / d if d > 0 else 1.0), max(longest, length)
    kinds = 1.0 * positive, 1.0 * negative, 1.0 * is_complex, 1.0 * zero, 1.0 * missing
    sums = 1.0 * floating, 1.0 * penalised, 1.0 * surplus, 1.0 * deficit, 1.0 * small_sum
    return (*kinds, *sums, largest, 1 / smallest, coupling, longest)


@numpy_form(measure_rows)
def _(n: int, indptr: Array, indices: Array, values: Array, *rest: Any) -> tuple[Any, ...]:
    epsilon, entries, scattered, piled_up, decimals, _, own, size, row_sums = rest
    rows, length = row_of_each_entry(indptr), np.diff(indptr)
    is_own, others = indices == rows, np.zeros_like(own)
    links = np.where(is_own, 0, values)
    own[:] = 0
    own[rows[is_own]] = values[is_own]
    np.add.at(others, rows, links.astype(own.dtype, copy=False))
    size[:] = np.bincount(rows, abs(links), n)
    has_earlier = np.bincount(rows[(indices < rows) & (links != 0)], minlength=n) > 0
    d, total = abs(own), own + others
    gap, whole, root, excess = abs(total), d + size, length**0.5, np.maximum(length - LONG_SUM, 0)
    share = entries + scattered * root + piled_up * excess
    balanced = gap <= share * whole + np.minimum(decimals * length, NEAR_ZERO * whole)
    row_sums[:] = np.where(balanced, 0, total)
    is_rounded = balanced & (gap > DOUBLE * (2 + root + excess / 2) * whole)
    agrees, is_zero = (total.real > 0) == (own.real > 0), d == 0
    return (
        own.real > 0,
        own.real < 0,
        abs(own.imag) > 64 * epsilon * d,
        is_zero,
        is_zero & (size > 0),
        balanced & ~has_earlier,
        d > PENALTY * size,
        is_rounded & agrees,
        is_rounded & ~agrees,
        ~balanced & (gap <= (NEAR_ZERO + SINGLE * excess) * whole),
        d,
        1 / d[~is_zero],
        np.where(is_zero, 1, size / d),
        length,
    )


@kernel()
def invert_diagonal(
    start: int, stop: int, diagonal: Array, others_size: Array, scale: float, inverse: Array
) -> None:
    for i in range(start, stop):
        d = diagonal[i] if diagonal[i] != 0 else others_size[i] if others_size[i] > 0 else scale
        inverse[i] = scale / d


@numpy_form(invert_diagonal)
def _(n: int, diagonal: Array, others_size: Array, scale: float, inverse: Array) -> None:
    inverse[:] = scale / np.select([diagonal != 0, others_size > 0], [diagonal, others_size], scale)


@kernel(elementwise=True)
def mark_penalty_rows(
    start: int, stop: int, diagonal: Array, others_size: Array, marks: Array
) -> None:
    for i in range(start, stop):
        marks[i] = abs(diagonal[i]) / PENALTY > others_size[i]


@kernel(elementwise=True)
def count_coupled(
    start: int, stop: int, diagonal: Array, others_size: Array, coupling: float
) -> float:
    count = 0.0
    for i in range(start, stop):
        count += others_size[i] > coupling * abs(diagonal[i])
    return count
