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
    chain = solver._open_chain()
    system: Any = chain.system
    stored = _bytes(system.matrix.form)
    step = stored + CG_PASSES * problem.b.nbytes
    multigrid: Any = chain.cache.preconditioners.get("amg")
    hierarchy, visits = multigrid and multigrid.hierarchy, 1
    for depth, (A, smoother, transfer) in enumerate(hierarchy.levels if hierarchy else ()):
        if transfer and transfer.is_additive:  # it has no products, and the next level one row
            break
        inverse = None if transfer else getattr(hierarchy.coarsest, "entries", None)
        form = A.form or (A.pattern.indptr, A.pattern.indices, A.values)  # of blocks
        matrix = _bytes(form if inverse is None else [inverse])
        products = 2 * len(smoother.weights) if inverse is None else 1
        stored += matrix
        step += visits * products * (matrix + 3 * smoother.inverse_l1.nbytes)  # x, b and the result
        visits *= len(hierarchy.visits[depth].weights) if transfer else 0
    speed = bytes_per_second(on_gpu)
    return (problem.csr_bytes + stored) / speed, iterations * step / speed


def _bytes(arrays: Any) -> int:
    return sum(getattr(each, "nbytes", 0) for each in arrays)
