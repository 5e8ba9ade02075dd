"""From SciPy's arrays to a NumPy answer at each size: both devices, `auto`, and a direct solve."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse.linalg import spsolve

import gpusolve
from benchmarks.measure import check, wall_time
from benchmarks.problems import RTOL, build

SIZES = [1000, 2000, 4000, 10_000, 100_000, 1_000_000]
LARGEST_DIRECT = 10_000


def _second_run(run: Callable[[], Any], on_gpu: bool) -> float:
    run()
    return wall_time(run, on_gpu)[0]


def by_size(largest: int, on_gpu: bool) -> Iterator[dict[str, Any]]:
    devices = ["cpu", "cuda", "auto"] if on_gpu else ["cpu"]
    for name in ("poisson2d", "poisson3d", "mesh2d"):
        for size in (each for each in SIZES if each <= max(largest, SIZES[0])):
            problem = build(name, size)
            runs: dict[str, Callable[[], Any]] = {
                device: partial(gpusolve.solve, problem.A, problem.b, device=device)
                for device in devices
            }
            if size <= LARGEST_DIRECT:
                runs["spsolve"] = partial(spsolve, problem.A, problem.b)
            for who, run in runs.items():
                check(problem.residual(run()), RTOL, f"{who}'s solution of {name}")
            # In turns, so that a change in the machine's load meets all of them. A first run may
            # find the card idle or the caches cold, so each is timed on its second.
            rounds = range(15 if size <= LARGEST_DIRECT else 5)
            times = [[_second_run(run, on_gpu) for run in runs.values()] for _ in rounds]
            ms = dict(zip(runs, 1e3 * np.median(times, axis=0), strict=True))
            ours, direct = ms[devices[-1]], ms.get("spsolve")
            yield {
                "problem": name,
                "unknowns": f"{problem.b.size:,}",
                **{f"{device} ms": ms[device] for device in devices},
                "over the better device": ours / min(ms[device] for device in devices[:2]),
                "spsolve ms": direct,
                "speed-up": direct and direct / ours,
            }
