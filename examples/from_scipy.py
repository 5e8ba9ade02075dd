"""Moves a program from SciPy to gpusolve by changing one import:

    from scipy.sparse.linalg import spsolve
    from gpusolve.linalg import spsolve

The program finds the electric potential around charges in a grounded box. It runs with each.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable

import numpy as np
import scipy.sparse as sp
import scipy.sparse.linalg
from matplotlib.figure import Figure

import gpusolve.linalg

CHARGES = {(0.35, 0.5): 1.0, (0.65, 0.6): -1.0, (0.6, 0.3): 0.5}


def potential(side: int, spsolve: Callable[..., np.ndarray]) -> np.ndarray:
    """Plain SciPy code."""
    line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(side, side))
    charge = np.zeros((side, side))
    for (x, y), amount in CHARGES.items():
        charge[int(y * side), int(x * side)] += amount
    return spsolve(sp.kronsum(line, line, format="csr"), charge.ravel()).reshape(side, side)


def draw(volts: np.ndarray, seconds: dict[str, float], path: str) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    figure.colorbar(left.contourf(volts, np.linspace(-0.4, 0.4, 21), cmap="RdBu_r", extend="both"))
    left.set(title="potential", aspect="equal", xticks=[], yticks=[])
    right.bar_label(right.bar(list(seconds), list(seconds.values())), fmt="%.3g s")
    right.set(title=f"assembling and solving for {volts.size:,} unknowns", ylabel="seconds")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=600, help="points along each edge")
    parser.add_argument("--picture", default="from_scipy.png")
    options = parser.parse_args()
    if options.side < 2:
        parser.error("--side must be 2 or more")

    potential(options.side, gpusolve.linalg.spsolve)  # compiles the kernels, or loads them
    answers, seconds = {}, {}
    for name, library in (("SciPy", scipy.sparse.linalg), ("gpusolve", gpusolve.linalg)):
        start = time.perf_counter()
        answers[name] = potential(options.side, library.spsolve)
        seconds[name] = time.perf_counter() - start
        print(f"{name}: {seconds[name]:.3g} s", flush=True)
    print(f"largest difference: {np.abs(answers['gpusolve'] - answers['SciPy']).max():.1e}")
    draw(answers["gpusolve"], seconds, options.picture)
    print(f"saved {options.picture}")


if __name__ == "__main__":
    main()
