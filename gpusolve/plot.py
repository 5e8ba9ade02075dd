"""A picture of a solve's convergence."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from gpusolve.result import Result

MOST_MARKERS = 60


def require_matplotlib() -> None:
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise ImportError("plotting needs Matplotlib: pip install matplotlib") from error


def plot_history(result: Result, ax: Axes | None = None) -> Axes:
    """Draws the relative residual of each iteration on `ax`, or in a new pyplot figure."""
    require_matplotlib()
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.subplots(layout="constrained")[1]
    history = np.asarray(result.history)
    marker = "." if len(history) <= MOST_MARKERS else ""
    label = f"{result.method} with {result.precond} on {result.device}"
    # A logarithmic axis cannot show zero, so an exact solution is drawn below the rest.
    floor = np.min(history[history > 0] / 10, initial=np.finfo(float).eps)
    ax.semilogy(np.where(history == 0, floor, history), marker=marker, label=label)
    title = f"{result.status} after {result.iterations:,} iterations"
    ax.set(xlabel="iteration", ylabel="relative residual")
    ax.set_title(title if len(ax.lines) == 1 else "")  # it would describe only one of several
    ax.locator_params(axis="x", integer=True)
    ax.grid(True, alpha=0.3)
    ax.legend()
    return ax
