"""The time that memory traffic alone would take, at the speed of a large copy on the device."""

from __future__ import annotations

from functools import cache
from typing import Any

import numpy as np

import gpusolve
from benchmarks.measure import kernel_time, optional
from benchmarks.problems import Problem
from gpusolve.runtime import select

CG_PASSES = 10  # over a vector: it reads z, p twice, q, r and x, and writes p, q, r and x


@cache
def bytes_per_second(on_gpu: bool) -> float:
    source, target = (optional("cupy") if on_gpu else np).ones((2, 2**26 if on_gpu else 2**24))
    copy = select.device_of(source).copy
    return 2 * source.nbytes / kernel_time(lambda: copy(source, target), on_gpu)


def seconds(
    solver: gpusolve.Solver, problem: Problem, iterations: int, on_gpu: bool
) -> tuple[float, float]:
    """For set-up, which reads A and writes what a solve reads; and for the solve."""
    engine = solver._open_engine()
    system: Any = engine.system
    stored = _bytes(system.matrix.form)
    step = stored + CG_PASSES * problem.b.nbytes
    multigrid: Any = engine.workshop.preconditioners.get("amg")
    visits = 1
    for level, visit in zip(multigrid.levels, multigrid.visits, strict=True) if multigrid else ():
        matrix = _bytes([level.inverse.entries] if level.inverse else level.A.form)
        products = 1 if level.inverse else 2 * len(visit.sweeps)
        stored += matrix
        step += visits * products * (matrix + 3 * level.smoother.nbytes)  # x, b and the result
        visits *= len(visit.corrections)
    speed = bytes_per_second(on_gpu)
    return (problem.csr_bytes + stored) / speed, iterations * step / speed


def _bytes(arrays: Any) -> int:
    return sum(getattr(each, "nbytes", 0) for each in arrays)
