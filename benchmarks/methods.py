"""An iteration of each general method, and many right-hand sides at once."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np

import gpusolve
from benchmarks.measure import check, optional, to_device, to_host, wall_time
from benchmarks.problems import RTOL, Problem

SHORT, LONG = 60, 360  # whole cycles of GMRES


def _warm_time(work: Callable[[], Any], on_gpu: bool) -> tuple[float, Any]:
    result = work()
    return median(wall_time(work, on_gpu)[0] for _ in range(5 if on_gpu else 1)), result


def _slope(solve: Callable[..., Any], on_gpu: bool, unit: int = 1) -> float:
    """Seconds an iteration. `maxiter` counts `unit` iterations."""
    short, long = (_warm_time(partial(solve, maxiter=n // unit), on_gpu)[0] for n in (SHORT, LONG))
    return (long - short) / (LONG - SHORT)


def steps(problem: Problem, on_gpu: bool) -> Iterator[dict[str, Any]]:
    A, b = to_device(problem.A, on_gpu), to_device(problem.b, on_gpu)
    peers = optional("cupyx.scipy.sparse.linalg" if on_gpu else "scipy.sparse.linalg")
    device = "cuda" if on_gpu else "cpu"
    for method, restart in (("bicgstab", 1), ("gmres", 20), ("gmres", 30)):
        solver = gpusolve.Solver(A, method=method, precond="none", device=device, restart=restart)
        check(abs(solver.solve(b, maxiter=LONG).iterations - LONG), 0, f"{method}'s count")
        ours, theirs = _slope(partial(solver.solve, b), on_gpu), None
        if peer := getattr(peers, method, None):
            options = {"restart": restart} if method == "gmres" else {}
            theirs = _slope(
                partial(peer, A, b, rtol=RTOL, **options), on_gpu, 1 if on_gpu else restart
            )
        yield {
            "method": f"gmres({restart})" if method == "gmres" else method,
            "gpusolve µs": 1e6 * ours,
            f"{'CuPy' if on_gpu else 'SciPy'} µs": theirs and 1e6 * theirs,
            "share": theirs and ours / theirs,
        }


def columns(problem: Problem, on_gpu: bool, width: int = 16) -> dict[str, Any]:
    """Solves alone, without set-up. Shuffling b keeps it in the range of a connected graph."""
    random = np.random.default_rng(1)
    B = np.column_stack([random.permutation(problem.b) for _ in range(width)])
    A, block, vectors = (to_device(each, on_gpu) for each in (problem.A, B, B.T.copy()))
    row: dict[str, Any] = {"problem": problem.name}
    for method in ("block_cg", "cg", "auto"):
        solver = gpusolve.Solver(A, method=method, device="cuda" if on_gpu else "cpu")
        seconds, result = _warm_time(partial(solver.solve, block), on_gpu)
        errors = np.linalg.norm(B - problem.A @ to_host(result.x), axis=0)
        check(float(errors.max() / np.linalg.norm(problem.b)), RTOL, f"{method} on {problem.name}")
        row |= {f"{method} ms": 1e3 * seconds, f"{method} iterations": result.iterations}
    apart = _warm_time(lambda: [solver.solve(b) for b in vectors], on_gpu)[0]
    return row | {"one by one ms": 1e3 * apart, "auto's share": seconds / apart}
