"""Times 3-D Poisson over MPI ranks: mpiexec -n 8 python -m mpi4py -m benchmarks.ranks"""

from __future__ import annotations

import argparse
import resource
from time import perf_counter

import numpy as np
from mpi4py import MPI

import gpusolve.mpi
from benchmarks.measure import check, print_table
from benchmarks.problems import RTOL
from examples.poisson_mpi import poisson_rows


def run(side: int, device: str) -> dict[str, object]:
    comm, n = MPI.COMM_WORLD, side**3
    starts = n * np.arange(comm.size + 1) // comm.size
    A = poisson_rows(side, *starts[comm.rank : comm.rank + 2])
    b = np.random.default_rng(comm.rank).standard_normal(A.shape[0])
    comm.Barrier()
    started = perf_counter()
    with gpusolve.mpi.Solver(A, device=device) as solver:
        result = solver.solve(b, rtol=RTOL)
    seconds = comm.allreduce(perf_counter() - started, MPI.MAX)
    peak = comm.allreduce(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, MPI.MAX)
    x = np.empty(n)  # only for this check, once memory has been measured
    comm.Allgatherv(result.x, [x, np.diff(starts).tolist()])
    squares = comm.allreduce(np.array([((b - A @ x) ** 2).sum(), (b**2).sum()]))
    check(float(squares[0] / squares[1]) ** 0.5, RTOL, "the solution")
    return {
        "ranks": comm.size,
        "device": result.device,
        "iterations": result.iterations,
        "set-up s": result.timings["setup"],
        "solve s": result.timings["solve"],
        "total s": seconds,
        "a rank's peak, MB": peak // 1024,
    }


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=256)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    run(min(options.side, 96), options.device)  # loads the kernels
    row = run(options.side, options.device)
    if MPI.COMM_WORLD.rank == 0:
        print_table(f"Poisson, {options.side}³", [row])
