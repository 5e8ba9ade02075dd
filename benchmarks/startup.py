"""A process's first solve, with empty caches and with full ones."""

from __future__ import annotations

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from benchmarks.measure import check, optional, wall_time
from benchmarks.problems import RTOL, Problem, build

SMALL = 2500
FIRST_SOLVE = """
import time, numpy, scipy.sparse, gpusolve, sys
A, b = scipy.sparse.load_npz(sys.argv[1]), numpy.load(sys.argv[2])
started = time.perf_counter()
x = gpusolve.solve(A, b)
print(time.perf_counter() - started, numpy.linalg.norm(b - A @ x) / numpy.linalg.norm(b))
"""


def first_solves(
    names: list[str], size: int, on_gpu: bool, with_peers: bool
) -> Iterator[dict[str, Any]]:
    for problem in [build("poisson2d", SMALL), *(build(name, size) for name in names)]:
        empty, full = _twice(problem, on_gpu)
        peer = _pyamg(problem) if with_peers and optional("pyamg") else None
        yield {
            "problem": problem.name,
            "unknowns": f"{problem.b.size:,}",
            "empty caches, s": empty,
            "a later process, s": full,
            "PyAMG, s": peer,
            "empty caches over PyAMG": peer and empty / peer,
        }


def _twice(problem: Problem, on_gpu: bool) -> Iterator[float]:
    with tempfile.TemporaryDirectory() as folder:
        sp.save_npz(A := Path(folder, "A.npz"), problem.A, compressed=False)
        np.save(b := Path(folder, "b.npy"), problem.b)
        caches = dict.fromkeys(("GPUSOLVE_CACHE_DIR", "NUMBA_CACHE_DIR", "CUPY_CACHE_DIR"), folder)
        settings = os.environ | caches | {"GPUSOLVE_DEVICE": "auto" if on_gpu else "cpu"}
        for _ in range(2):
            command = [sys.executable, "-c", FIRST_SOLVE, str(A), str(b)]
            done = subprocess.run(command, env=settings, capture_output=True, check=True)
            seconds, residual = map(float, done.stdout.split())
            check(residual, RTOL, f"the first solution of {problem.name}")
            yield seconds


def _pyamg(problem: Problem) -> float:
    set_up, A = optional("pyamg").ruge_stuben_solver, sp.csr_matrix(problem.A)
    return wall_time(lambda: set_up(A).solve(problem.b, tol=RTOL, accel="cg"), False)[0]
