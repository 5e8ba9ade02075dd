"""Heat spreads from three spots on an insulated plate that conducts better where it is hot.

Each implicit step has new values on the same pattern, so `update` replaces a new set-up.
"""

from __future__ import annotations

import argparse

import numpy as np
import scipy.sparse as sp
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure

import gpusolve

DURATION = 0.3
SPOTS = [(0.3, 0.35, 0.09), (0.68, 0.62, 0.07), (0.35, 0.75, 0.05)]  # x, y and radius


def hot_spots(side: int) -> np.ndarray:
    x, y = np.meshgrid(*[(np.arange(side) + 0.5) / side] * 2)
    spots = [np.exp(-((np.hypot(x - a, y - b) / radius) ** 4)) for a, b, radius in SPOTS]
    return np.sum(spots, axis=0).ravel()


def differences(side: int) -> sp.csr_array:
    """One row for each pair of neighbouring cells."""
    line = sp.diags_array([-1.0, 1.0], offsets=[0, 1], shape=(side - 1, side))
    same = sp.eye_array(side)
    return sp.vstack([sp.kron(line, same, "csr"), sp.kron(same, line, "csr")], "csr")


def step_matrix(u: np.ndarray, D: sp.csr_array, step: float) -> sp.csr_array:
    """Backward Euler, with the conductivity of the step's start."""
    conductivity = 0.005 + (abs(D) @ u / 2) ** 2
    return sp.eye_array(u.size) + D.T @ sp.diags_array(step * u.size * conductivity) @ D


def simulate(side: int, steps: int, device: str) -> list[np.ndarray]:
    D, step, states = differences(side), DURATION / steps, [hot_spots(side)]
    with gpusolve.Solver(step_matrix(states[0], D, step), device=device) as solver:
        for k in range(1, steps + 1):
            result = solver.solve(states[-1], x0=states[-1])
            if not result.converged:
                raise gpusolve.ConvergenceError(result)
            print(f"step {k}: {result}", flush=True)
            states.append(result.x)
            solver.update(step_matrix(result.x, D, step))
    return states


def draw(states: list[np.ndarray], side: int, path: str) -> None:
    figure, steps = Figure(figsize=(12, 3.2), layout="constrained"), len(states) - 1
    scale = PowerNorm(0.5, vmin=0, vmax=1)
    for ax, k in zip(figure.subplots(1, 4), (0, steps // 10, steps // 3, steps), strict=True):
        image = ax.imshow(states[k].reshape(side, side), "inferno", norm=scale, origin="lower")
        ax.set(title=f"t = {DURATION * k / steps:.2f}", xticks=[], yticks=[])
    figure.colorbar(image, ax=figure.axes, label="temperature")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--side", type=int, default=400, help="cells along each edge")
    parser.add_argument("--steps", type=int, default=30)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--picture", default="heat.png")
    options = parser.parse_args()
    if options.side < 2 or options.steps < 1:
        parser.error("--side must be 2 or more, and --steps 1 or more")

    states = simulate(options.side, options.steps, options.device)
    print(f"share of the heat that is left: {states[-1].sum() / states[0].sum():.8f}")
    draw(states, options.side, options.picture)
    print(f"saved {options.picture}")


if __name__ == "__main__":
    main()
