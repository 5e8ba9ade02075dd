"""Decides whether a matrix is singular, for one process and for ranks.

A component is singular if rounding an exact Laplacian, at the digits that the entries carry, could
give its row sums. A sum of the other sign than the diagonal proves rounding, since no ground gives
one. Sums of the diagonal's sign prove nothing, since equal weights round alike.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpusolve.analysis.nullspace import NullSpace
from gpusolve.analysis.rounding import DOUBLE, SINGLE, Rounding
from gpusolve.analysis.row_statistics import NEAR_ZERO, RowStatistics
from gpusolve.runtime import Array

SAMPLE = 48  # rows, and entries, whose digits are counted
EVEN_ROWS = 4  # within this range of the diagonal, any row's error is within every row's bound
MAY_BE_SINGULAR = (
    "A's row sums are so small that rounding its entries could explain them, but a weak ground "
    "could too, and A is taken as it stands. If it is a singular Laplacian, pass "
    "nullspace='constant', or x may have any mean. If it is not, nullspace='none' ends this warning"
)
MAY_BE_GROUNDED = (
    "A's row sums are so small that it is taken for a singular Laplacian, but a weak ground could "
    "explain them too. If it is not singular, pass nullspace='none', or A in double precision. If "
    "it is, nullspace='constant' ends this warning"
)

Search = Callable[[Array], NullSpace | None]  # of the components on which these row sums are zero


class Verdict(NamedTuple):
    statistics: RowStatistics  # in which the sums that only rounding made are zero
    nullspace: NullSpace | None
    doubt: str | None = None

    @property
    def dimension(self) -> int:
        return self.nullspace.project.dimension if self.nullspace else 0


def decide(statistics: RowStatistics, search: Search, comm: Any, said: str | None) -> Verdict:
    """The caller may have `said` that the null space is "constant", or "none"."""

    def under(rounding: Rounding | None) -> Verdict:
        rows = statistics if rounding is None else statistics.under(rounding)
        return Verdict(rows, search(rows.rows.sums) if rows.facts.floating_row else None)

    if said == "none":
        return Verdict(statistics.under(Rounding.of_type(np.float64)), None)
    usual, facts = under(None), statistics.facts
    if facts.small_sum:
        coarse = Rounding(NEAR_ZERO, 0, SINGLE) if said else _rounding_of(statistics, comm)
        if coarse and (wider := under(coarse)).dimension > usual.dimension:
            if not (said or wider.statistics.facts.deficit or coarse.is_at_last_digit):
                return usual._replace(doubt=MAY_BE_SINGULAR)
            return wider._replace(nullspace=wider.nullspace and wider.nullspace.rounded())
    is_single = np.finfo(statistics.matrix.dtype).bits == 32
    if usual.nullspace and is_single and facts.surplus and not (facts.deficit or said):
        # The usual bound is generous. Sums that are exact leave only the entries' own rounding.
        is_exact = all(comm.allgather(_adds_exactly(statistics)))
        least = Rounding(SINGLE / 2) if is_exact else Rounding(SINGLE / 2, SINGLE / 4)
        if (narrower := under(least)).dimension < usual.dimension:
            return narrower if is_exact else usual._replace(doubt=MAY_BE_GROUNDED)
    return usual


def _rounding_of(statistics: RowStatistics, comm: Any) -> Rounding | None:
    A, sign = statistics.matrix, statistics.sign or 1

    def sample(values: Array) -> list[float]:
        count = min(SAMPLE, values.size)
        part = A.device.download(A.device.part(values, (values.size - count) // 2, count))
        return [x for theirs in comm.allgather(part.real.tolist()) for x in theirs]

    links = [x for x in sample(A.values) if sign * x < 0]
    written = Rounding.of_digits(sample(statistics.rows.diagonal), links, A.dtype)
    return written or _cancellation(statistics)


def _cancellation(statistics: RowStatistics) -> Rounding | None:
    """Where heavy edges were subtracted from a graph's Laplacian, light rows keep their errors."""
    facts = statistics.facts
    if facts.coupling > 1 + 4 * NEAR_ZERO or statistics.diagonal_range < EVEN_ROWS:
        return None
    return Rounding.of_type(np.float64)._replace(decimals=DOUBLE * facts.largest_diagonal)


def _adds_exactly(statistics: RowStatistics) -> bool:
    """Whether each link is a whole multiple of the last place of its row's diagonal."""
    A, xp = statistics.matrix, statistics.matrix.device.xp
    rows = A.pattern.rows()
    exponents = xp.frexp(abs(statistics.rows.diagonal))[1]  # a GPU's powers and logarithms round
    last_place = xp.ldexp(xp.full(exponents.size, SINGLE / 2), exponents)
    return not bool((A.values.real % last_place[rows]).any())
