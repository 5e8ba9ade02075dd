"""Solves -Δu = f on the unit square or cube, with u = 0 on the walls, and draws the result.

The exact solution is known, so the error of the discretisation can be measured.
"""

from __future__ import annotations

import argparse
import math

import numpy as np
from matplotlib.figure import Figure

import gpusolve


def manufactured(side: int, dimension: int) -> tuple[np.ndarray, np.ndarray]:
    """u, a product of one wave along each axis, and f = -Δu, at the inner grid points."""
    waves, bends = [], []
    for axis, t in enumerate(np.ix_(*[np.arange(1, side + 1) / (side + 1)] * dimension)):
        k = (3, 2, 1)[axis] * np.pi
        waves.append(np.exp(t) * np.sin(k * t))
        bends.append(np.exp(t) * ((k**2 - 1) * np.sin(k * t) - 2 * k * np.cos(k * t)))
    terms = (math.prod([*waves[:k], bend, *waves[k + 1 :]]) for k, bend in enumerate(bends))
    return np.asarray(math.prod(waves)), np.asarray(sum(terms))


def draw(u: np.ndarray, result: gpusolve.Result, path: str) -> None:
    figure = Figure(figsize=(10, 4), layout="constrained")
    left, right = figure.subplots(1, 2)
    plane = u if u.ndim == 2 else u[:, :, len(u) // 2]
    limit = np.abs(plane).max()
    image = left.imshow(
        plane.T, "RdBu_r", vmin=-limit, vmax=limit, origin="lower", extent=(0, 1, 0, 1)
    )
    figure.colorbar(image)
    left.set(title="solution" if u.ndim == 2 else "solution, middle slice", xlabel="x", ylabel="y")
    right.semilogy(result.history, marker=".")
    title = f"{result.method} with {result.precond} on {result.device}"
    right.set(title=title, xlabel="iteration", ylabel="relative residual")
    right.grid(alpha=0.3)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dimension", type=int, choices=(2, 3), default=2)
    parser.add_argument("--unknowns", type=float, default=1e6, help="default: a million")
    parser.add_argument("--precond", default="auto")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--picture", default="poisson.png")
    options = parser.parse_args()
    if not 1 <= options.unknowns < math.inf:
        parser.error("--unknowns must be 1 or more")

    side = round(options.unknowns ** (1 / options.dimension))
    exact, f = manufactured(side, options.dimension)
    A, b = gpusolve.gallery.poisson(*exact.shape), f.ravel() / (side + 1) ** 2

    print(
        f"Solving for {b.size:,} unknowns twice; the first time also compiles kernels.", flush=True
    )
    for label in ("first ", "second"):
        solver = gpusolve.Solver(A, precond=options.precond, device=options.device)
        result = solver.solve(b)
        print(label, result)
    print(solver)
    if not result.converged:
        raise gpusolve.ConvergenceError(result)

    u = result.x.reshape(exact.shape)
    print(f"discretisation error (largest): {np.abs(u - exact).max():.2e}")
    draw(u, result, options.picture)
    print(f"saved {options.picture}")


if __name__ == "__main__":
    main()
