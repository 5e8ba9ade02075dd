"""Times gpusolve beside whichever of cuBLAS, cuSPARSE, CuPy, SciPy and PyAMG are installed."""

from __future__ import annotations

import argparse
import os
from collections.abc import Callable

import gpusolve
from benchmarks import (
    beside,
    chart,
    default,
    dense,
    floors,
    growth,
    kernels,
    methods,
    sizes,
    solves,
    startup,
    sweep,
)
from benchmarks.measure import optional, print_table
from benchmarks.problems import BUILDERS, USUAL, build, build_all

SUITES = [
    "blas",
    "dense",
    "sweep",
    "spmv",
    "default",
    "sizes",
    "jacobi",
    "ic",
    "methods",
    "columns",
    "growth",
    "beside",
    "startup",
]


def has_gpu() -> bool:
    try:
        gpusolve.Solver([[1.0]], device="cuda")
    except RuntimeError:
        return False
    return True


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=SUITES)
    parser.add_argument("--problems", nargs="+", choices=BUILDERS, help="default: the first 7")
    parser.add_argument("--size", type=float, default=1e6, help="unknowns (default: 1e6)")
    parser.add_argument("--device", choices=["cpu", "cuda"], help="default: a GPU if there is one")
    parser.add_argument("--no-peers", action="store_true", help="skip the peers' slow solves")
    parser.add_argument("--picture", help="where to save the plot of the sweep")
    parser.add_argument("--chart", help="where to save the chart of default solves beside peers")
    options = parser.parse_args()

    on_gpu = options.device == "cuda" if options.device else has_gpu()
    if on_gpu:
        machine = optional("cupy").cuda.runtime.getDeviceProperties(0)["name"].decode()
    else:
        machine = f"{os.cpu_count()} CPU cores"
    print(f"gpusolve {gpusolve.__version__} on {machine}")
    losses: list[str] = []
    run(options, on_gpu, machine, lambda *table: losses.extend(print_table(*table)))
    print("\nWhere a peer wins, with our speed over the peer's\n")
    print("\n".join(f"- {loss}" for loss in losses or ["Nowhere in these tables"]))


def run(options: argparse.Namespace, on_gpu: bool, machine: str, show: Callable[..., None]) -> None:
    size, with_peers = int(options.size), not options.no_peers
    if "blas" in options.suites:
        n = round(size / 1e6 * (2**27 if on_gpu else 2**25))
        show(f"Level 1, {n:,} float64 elements", kernels.level1(n, on_gpu))
    scale = (size / 1e6) ** 0.5  # of a matrix's side
    if "dense" in options.suites:
        side, height = 16 * round(256 * scale) or 16, 4 * size
        show(f"gemm, {side}³", dense.gemm(side, on_gpu))
        show("gemm in float32, other shapes", dense.other_shapes(side, on_gpu))
        show(f"gemv, {side}²", dense.gemv(side, on_gpu))
        show(f"Tall, skinny products, {height:,} × k float64", dense.tall(height, on_gpu))
    if "sweep" in options.suites:
        times = list(sweep.sweep([round(n * scale) or 1 for n in sweep.SIZES], on_gpu))
        show("Levels 1, 2 and 3 in float64, µs", times)
        if options.picture:
            sweep.plot(times, machine, options.picture)
    if "methods" in options.suites:
        rows = methods.steps(build("convection", size), on_gpu)
        show("An iteration on convection-diffusion, with no preconditioner", rows)
    if "growth" in options.suites:
        show(f"From {size:,} unknowns to ten times as many", growth.tenfold(size, on_gpu))
    if "sizes" in options.suites:
        show("From SciPy's arrays to a NumPy answer, by size", sizes.by_size(size, on_gpu))
    if "beside" in options.suites:
        show("Beside SciPy's direct solve", beside.table([max(size // k, 30) for k in (100, 5)]))
    if "startup" in options.suites:
        rows = startup.first_solves(options.problems or ["poisson2d"], size, on_gpu, with_peers)
        show("A process's first solve, after the imports", rows)
    if {"spmv", "default", "jacobi", "ic", "columns"}.isdisjoint(options.suites):
        return
    problems = build_all(options.problems or (USUAL if on_gpu else USUAL[:-1]), size)
    if "spmv" in options.suites:
        show("SpMV", (kernels.spmv(problem, on_gpu) for problem in problems))
    if "default" in options.suites:
        results = [default.measure(problem, on_gpu, with_peers) for problem in problems]
        peer = "hypre or AmgX (separate run)" if on_gpu else "PyAMG"
        show("Default solve to 1e-8", default.totals(results, peer))
        show("Its parts", default.parts(results))
        print(f"\nFloors are at {floors.bytes_per_second(on_gpu) / 1e9:,.0f} GB/s.")
        if options.chart:
            chart.draw({each.name: 1e3 * each.total for each in results}, machine, options.chart)
    if "jacobi" in options.suites:
        feasible = (problem for problem in problems if problem.name != "powerlaw")  # too slow
        rows = (solves.jacobi(problem, on_gpu, with_peers) for problem in feasible)
        show("CG with Jacobi to 1e-8", rows)
    smaller = [each for each in problems if each.A.shape[0] < 2 * size]
    if "ic" in options.suites:
        chosen = (each for each in smaller if each.name not in ("aniso2d", "powerlaw"))
        show("CG with IC to 1e-8", (solves.incomplete(p, on_gpu, with_peers) for p in chosen))
    if "columns" in options.suites:
        show("16 right-hand sides", (methods.columns(each, on_gpu) for each in smaller))


if __name__ == "__main__":
    main()
