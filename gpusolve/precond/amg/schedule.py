"""How often each level visits the next, and with what weights.

The cycle must stay a fixed definite operator, so nothing adapts to the residual. Instead, going up
from the coarsest level, we track an interval that holds the eigenvalues of cycle × matrix. Its top
is a true bound. Its bottom is an estimate, which falls by each coarsening's loss; when it gets too
low, the level is visited twice, weighted as two Chebyshev steps (an AMLI cycle).
"""

from __future__ import annotations

import math

from gpusolve.precond.amg.cycle import Level, Visit

TUNE = {"one": (1.6,), "two": (1.15, 2.8), "lossy": 3.0, "th": 0.0, "top": 0.0, "tau": 0.45, "amin": 0.12, "shrink": 2.5, "fine": 0}


def schedule(levels: list[Level]) -> list[Visit]:
    visits, low, high = [Visit(TUNE["one"], ())], 1.0, 1.0
    for depth in reversed(range(len(levels) - 1)):
        level, coarse = levels[depth : depth + 2]
        loss = level.coarsening.loss
        weights: tuple[float, ...] = (1.0,)
        boost = loss ** (TUNE["th"] if depth else TUNE["top"])
        shrinks = (level.A.pattern.size + level.A.shape[0]) >= TUNE["shrink"] * (coarse.A.pattern.size + coarse.A.shape[0])
        twice = low < TUNE["tau"] * high and shrinks
        if TUNE.get("pattern"):
            twice = TUNE["pattern"][depth] == "W"
        if twice:
            bottom = min(max(low, TUNE["amin"] * high), 0.9 * high)
            centre, radius = (high + bottom) / 2, (high - bottom) / 2
            weights = tuple(1 / (centre + side * radius / math.sqrt(2)) for side in (-1, 1))
            low = 1 - (1 - weights[0] * low) * (1 - weights[1] * low)
            high = 1 + 1 / (2 * (centre / radius) ** 2 - 1)
            boost /= high
        two = loss > TUNE["lossy"] or depth < TUNE["fine"]
        visits.insert(0, Visit(TUNE["two"] if two else TUNE["one"], weights, boost))
        low, high = min(low * boost / loss, 1), max(high * boost, 1)
    return visits
