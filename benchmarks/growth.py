"""How time and memory grow with the number of unknowns."""

from __future__ import annotations

import tracemalloc
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from statistics import median
from typing import Any

import numpy as np
import scipy.sparse as sp

import gpusolve
from benchmarks.measure import check, peak_device_bytes, to_device, to_host, wall_time
from benchmarks.problems import BUILDERS, RTOL, Problem


def _laplacian(first: np.ndarray, second: np.ndarray, weights: Any = 1.0) -> sp.csr_array:
    n, ends = max(first.max(), second.max()) + 1, (first.astype(np.int32), second.astype(np.int32))
    links = sp.csr_array((np.broadcast_to(weights, first.shape), ends), shape=(n, n))
    links = links + links.T
    return sp.csr_array(sp.diags_array(links.sum(axis=1)) - links)


def _mesh(n: int) -> sp.csr_array:
    """Squares cut along random diagonals, with random weights and a random numbering. Delaunay's
    triangles would take minutes to make."""
    random, side = np.random.default_rng(0), round(n**0.5)
    at = random.permutation(side * side).reshape(side, side)
    rises = random.random((side - 1, side - 1)) < 0.5
    cuts = np.where(rises, at[1:, :-1], at[:-1, :-1]), np.where(rises, at[:-1, 1:], at[1:, 1:])
    ends = zip((at[1:], at[:-1]), (at[:, 1:], at[:, :-1]), cuts, strict=True)
    first, second = (np.concatenate([part.ravel() for part in end]) for end in ends)
    return _laplacian(first, second, random.uniform(0.2, 1, first.size))


SHAPES: dict[str, Callable[[int], sp.csr_array]] = {
    "grid": BUILDERS["poisson2d"],
    "mesh": _mesh,
    "star": lambda n: _laplacian(np.zeros(n - 1, int), np.arange(1, n)),
    "path": lambda n: _laplacian(np.arange(n - 1), np.arange(1, n)),
}


def _build(name: str, n: int) -> Problem:
    """b is A times a random x: a random b is beyond double precision on a long path."""
    A = SHAPES[name](n)
    return Problem(name, A, A @ np.random.default_rng(0).standard_normal(A.shape[0]))


def _peak_host_bytes(work: Callable[[], Any]) -> int:
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _cost(problem: Problem, on_gpu: bool) -> tuple[float, int, int]:
    A, b = to_device(problem.A, on_gpu), to_device(problem.b, on_gpu)

    def run() -> gpusolve.Result:
        return gpusolve.Solver(A, device="cuda" if on_gpu else "cpu").solve(b)

    result = run()
    check(problem.residual(to_host(result.x)), RTOL, f"the solution of {problem.name}")
    seconds = median(wall_time(run, on_gpu)[0] for _ in range(5 if on_gpu else 3))
    return seconds, (peak_device_bytes if on_gpu else _peak_host_bytes)(run), result.iterations


def tenfold(size: int, on_gpu: bool) -> Iterator[dict[str, Any]]:
    with ThreadPoolExecutor() as pool:
        pairs = list(pool.map(lambda name: (_build(name, size), _build(name, 10 * size)), SHAPES))
    for pair in pairs:
        small, large = (_cost(problem, on_gpu) for problem in pair)
        yield {
            "shape": pair[0].name,
            "iterations": f"{small[2]} and {large[2]}",
            "small ms": 1e3 * small[0],
            "large ms": 1e3 * large[0],
            "time grows": large[0] / small[0],
            "peak memory grows": large[1] / small[1],
        }
