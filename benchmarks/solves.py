"""CG with Jacobi and with IC. Every timed run starts from the matrix and keeps nothing."""

from __future__ import annotations

from statistics import median
from typing import Any, NamedTuple

import gpusolve
from benchmarks import peers
from benchmarks.measure import check, peak_device_bytes, to_device, to_host, wall_time
from benchmarks.problems import RTOL, Problem


class Timing(NamedTuple):
    result: gpusolve.Result
    total: float
    setup: float
    solve: float
    peak_bytes: int | None


def _time(problem: Problem, on_gpu: bool, repeats: int = 15, **options: Any) -> Timing:
    A, b = to_device(problem.A, on_gpu), to_device(problem.b, on_gpu)
    device = "cuda" if on_gpu else "cpu"

    def run() -> gpusolve.Result:
        with gpusolve.Solver(A, device=device, **options) as solver:
            return solver.solve(b, rtol=RTOL)

    run()
    runs = [wall_time(run, on_gpu) for _ in range(repeats if on_gpu else -(-repeats // 3))]
    for _, result in runs:
        check(problem.residual(to_host(result.x)), RTOL, f"the solution of {problem.name}")
    total = median(seconds for seconds, _ in runs)
    setup, solve = (median(r.timings[phase] for _, r in runs) for phase in ("setup", "solve"))
    peak = peak_device_bytes(run) if on_gpu else None
    return Timing(result, total, setup, solve, peak)


def jacobi(problem: Problem, on_gpu: bool, with_peers: bool) -> dict[str, Any]:
    ours, name = _time(problem, on_gpu, precond="jacobi"), "CuPy" if on_gpu else "SciPy"
    peer = peers.jacobi_cg(problem, on_gpu) if with_peers else None
    solver = gpusolve.Solver(
        to_device(problem.A, on_gpu), precond="jacobi", device=ours.result.device
    )
    b, count = to_device(problem.b, on_gpu), ours.result.iterations
    short, long = (
        median(solver.solve(b, maxiter=limit).timings["solve"] for _ in range(5 if on_gpu else 1))
        for limit in (count // 8, count - 1)
    )
    allowance = 2 * problem.csr_bytes + 10 * problem.b.nbytes
    return {
        "problem": problem.name,
        "iterations": ours.result.iterations,
        "µs an iteration": 1e6 * (long - short) / (count - 1 - count // 8),
        "solve / iterations, µs": 1e6 * ours.solve / count,
        "total ms": 1e3 * ours.total,
        "peak memory / (2 CSR + 10 vectors)": ours.peak_bytes and ours.peak_bytes / allowance,
        **_beside(name, peer, ours),
    }


def incomplete(problem: Problem, on_gpu: bool, with_peers: bool) -> dict[str, Any]:
    ours, plain = (_time(problem, on_gpu, 5, precond=name) for name in ("ic", "jacobi"))
    return {
        "problem": problem.name,
        "iterations": ours.result.iterations,
        "share of Jacobi's": ours.result.iterations / plain.result.iterations,
        "set-up ms": 1e3 * ours.setup,
        "total ms": 1e3 * ours.total,
        "Jacobi ms": 1e3 * plain.total,
        **_beside("CuPy ILU", peers.ilu_cg(problem) if with_peers and on_gpu else None, ours),
    }


def _beside(name: str, peer: peers.Run | None, ours: Timing) -> dict[str, Any]:
    return {
        f"{name} iterations": peer and peer.iterations,
        f"{name} ms": peer and 1e3 * peer.seconds,
        f"{name} residual": peer and peer.residual,
        "speed-up": peer and peer.seconds / ours.total,
    }
