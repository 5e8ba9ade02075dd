"""How often each level visits the next, and with what weights."""

from __future__ import annotations

from gpusolve.precond.amg.cycle import Level, Visit

TUNE = {"one": (1.6,), "two": (1.15, 2.8), "lossy": 3.0, "bv": 1.3, "bw": 1.0, "c": 1.8, "tau": 0.4, "shrink": 2.5, "fine": 0, "pattern": None}


def schedule(levels: list[Level]) -> list[Visit]:
    visits, low, high = [Visit(TUNE["one"], ())], 1.0, 1.0
    for depth in reversed(range(len(levels) - 1)):
        level, coarse = levels[depth : depth + 2]
        loss = level.coarsening.loss
        weights: tuple[float, ...] = (1.0,)
        boost = TUNE["bv"] if coarse.coarsening else TUNE["bw"]
        shrinks = (level.A.pattern.size + level.A.shape[0]) >= TUNE["shrink"] * (coarse.A.pattern.size + coarse.A.shape[0])
        twice = low < TUNE["tau"] * high and shrinks
        if TUNE.get("pattern"):
            twice = TUNE["pattern"][depth] == "W"
        if twice:
            weights = (TUNE["c"] / high,) * 2
            low, high, boost = 1 - (1 - weights[0] * low) ** 2, 1, TUNE["bw"]
        two = loss > TUNE["lossy"] or depth < TUNE["fine"]
        visits.insert(0, Visit(TUNE["two"] if two else TUNE["one"], weights, boost))
        low, high = min(low * boost / loss, 1), max(high * boost, 1)
    return visits
