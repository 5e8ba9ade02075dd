"""Solves -Δu = 1 in the unit cube over MPI ranks. No rank ever holds more than its own rows.

mpiexec -n 2 python -m mpi4py examples/poisson_mpi.py
"""

from __future__ import annotations

import argparse

import numpy as np
import scipy.sparse as sp
from mpi4py import MPI

import gpusolve.mpi

CENTRE = 0.056213  # of the exact solution


def poisson_rows(side: int, first: int, last: int) -> sp.csr_array:
    """Rows `first` to `last` of the 7-point Laplacian, with global column numbers."""
    rows = np.arange(first, last, dtype=np.int32 if 7 * side**3 < 2**31 else np.int64)
    offsets = np.array([-(side**2), -side, -1, 0, 1, side, side**2], rows.dtype)
    inside = np.ones((rows.size, 7), bool)
    for k, stride in enumerate(offsets[:3:-1]):
        position = rows // stride % side
        inside[:, k], inside[:, 6 - k] = position > 0, position < side - 1
    values = np.broadcast_to(np.where(offsets == 0, 6.0, -1.0), inside.shape)[inside]
    indptr = np.append(0, inside.sum(axis=1).cumsum()).astype(rows.dtype)
    return sp.csr_array((values, np.add.outer(rows, offsets)[inside], indptr), (rows.size, side**3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=100, help="inner points along each axis")
    parser.add_argument("--device", default="auto", help="auto, cpu or cuda")
    options, comm = parser.parse_args(), MPI.COMM_WORLD

    side = options.side
    first, last = (side**3 * rank // comm.size for rank in (comm.rank, comm.rank + 1))
    b = np.full(last - first, 1 / (side + 1) ** 2)
    with gpusolve.mpi.Solver(poisson_rows(side, first, last), device=options.device) as solver:
        result = solver.solve(b)
        peak = comm.allreduce(result.x.max(initial=0), MPI.MAX)
        if comm.rank == 0:
            print(solver, result, f"peak: {peak:.6f} (exact: {CENTRE})", sep="\n")
    raise SystemExit(not result.converged)


if __name__ == "__main__":
    main()
