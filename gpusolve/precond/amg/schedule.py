"""How often each level smooths and visits the next, and with what weights.

Nothing adapts to the residual, so the cycle is a fixed linear operator. It is also definite for
any definite matrix: going up from the coarsest level, we carry a bound on the eigenvalues of
cycle × matrix, and weight a second visit so that it cannot overshoot that bound (an AMLI cycle).
"""

from __future__ import annotations

from itertools import pairwise

from gpusolve.precond.amg.cycle import Level, Visit

# l1-Jacobi puts the eigenvalues t in (0, 1], where each product of (1 − weight·t) is within ±1.
ONE_SWEEP, TWO_SWEEPS = (1.6,), (1.15, 2.8)
REVISIT = 1.9  # the weight of each of two visits, times the bound; it must stay below 2
BOOST = 1.25  # a correction that is constant on aggregates falls short, so it is scaled up
FEWEST_REVISITED = 10  # times the dense level's limit; smaller levels are all launch time
SHRINKAGE = 2.5  # a level is only visited twice if it has this much less work than the one above
# Convection makes the eigenvalues complex, and the weights above would then amplify some errors.
CAUTIOUS = (1.5, 1.5), 1.25


def schedule(levels: list[Level], largest_dense: int, is_symmetric: bool) -> list[Visit]:
    two_sweeps, revisit = (TWO_SWEEPS, REVISIT) if is_symmetric else CAUTIOUS
    visits, bound = [Visit(ONE_SWEEP, (), 1.0)], 1.0
    for fine, coarse in reversed(list(pairwise(levels))):
        corrections: tuple[float, ...] = (1.0,)
        is_large = coarse.A.shape[0] >= min(
            FEWEST_REVISITED * largest_dense, levels[0].A.shape[0] / 25
        )
        if is_large and not coarse.inverse and _work(fine) >= SHRINKAGE * _work(coarse):
            corrections, bound = (revisit / bound,) * 2, 1.0
        sweeps = two_sweeps if fine is levels[0] else ONE_SWEEP
        boost = BOOST if 2 * coarse.A.shape[0] <= fine.A.shape[0] else 1.0
        visits.insert(0, Visit(sweeps, corrections, boost))
        bound *= boost
    return visits


def _work(level: Level) -> int:
    return level.A.pattern.size + level.A.shape[0]
