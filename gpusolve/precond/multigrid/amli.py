"""How often each level visits the next, and with what weights: a linear AMLI cycle.

Nothing adapts to the residual, so the cycle is a fixed linear operator. It is also definite for
any definite matrix: going up from the coarsest level, we carry a bound on the eigenvalues of
cycle × matrix, and weight a second visit so that it cannot overshoot that bound.

Axelsson and Vassilevski, Algebraic multilevel preconditioning methods I, Numer. Math. 56 (1989).
Over-correction: Braess, Towards algebraic multigrid for elliptic problems of second order,
Computing 55 (1995).
"""

from itertools import pairwise
from typing import NamedTuple

from gpusolve.precond.multigrid.level import Level
from gpusolve.precond.multigrid.parameters import (
    FEWEST_REVISITED,
    FEWEST_REVISITED_IF_POSITIVE,
    GRID_OVER_CORRECTION,
    GRID_REVISIT,
    LONE_SWEEP,
    REVISITED_SHARE,
    SHRINKAGE,
)
from gpusolve.precond.multigrid.settings import Settings


class Visits(NamedTuple):
    weights: tuple[float, ...]  # of each visit to the next level
    over_correction: float  # of their sum, which falls short since it is constant on aggregates


def schedule(levels: list[Level], settings: Settings) -> list[Visits]:
    """For each level but the last."""
    if not any(level.transfer.needs_amli for level in levels[:-1]):
        return _v_cycle(levels)
    tuned, limit, extents = settings.weights, settings.dense_limit, [A.extent for A, *_ in levels]
    times = FEWEST_REVISITED if settings.is_dominant else FEWEST_REVISITED_IF_POSITIVE
    fewest = min(times * limit, extents[0].rows / 25)
    visits, bound = list[Visits](), 1.0
    for depth, (fine, coarse) in reversed(list(enumerate(pairwise(extents)))):
        weights: tuple[float, ...] = (1.0,)
        if coarse.rows >= fewest and coarse.rows > limit and sum(fine) >= SHRINKAGE * sum(coarse):
            weights, bound = (tuned.revisit / bound,) * 2, 1.0
        factor = GRID_OVER_CORRECTION if settings.is_grid and depth == 0 else tuned.over_correction
        visits.insert(0, Visits(weights, factor if 2 * sum(coarse) <= sum(fine) else 1.0))
        bound = bound * visits[0].over_correction + LONE_SWEEP * levels[depth].transfer.is_additive
    return visits


def _v_cycle(levels: list[Level]) -> list[Visits]:
    """Around a sink or a ragged edge each level falls a little short; one revisit mends that."""
    visits, rows = [Visits((1.0,), 1.0)] * (len(levels) - 1), [A.extent.rows for A, *_ in levels]
    cheap = [depth for depth, count in enumerate(rows[1:-1]) if count * REVISITED_SHARE <= rows[0]]
    if cheap and levels[0].transfer.needs_revisit:
        visits[cheap[0]] = Visits((GRID_REVISIT,) * 2, 1.0)
    return visits
