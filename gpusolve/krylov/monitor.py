"""An iteration's state: its step count, recent residuals and stop flag, all on the device."""

from typing import NamedTuple

import numpy as np

from gpusolve.runtime import Array, Device, LateSum, jit, kernel

STATUS, STEPS, LIMIT, TARGET, WINDOW, BEST, BEST_STEP, HISTORY = range(8)
RUNNING, CONVERGED, MAXITER, STAGNATED, BREAKDOWN, NOT_POSITIVE_DEFINITE = range(6)
STATUS_NAMES = (
    "running",
    "converged",
    "maxiter",
    "stagnated",
    "breakdown",
    "not_positive_definite",
)
HISTORY_LENGTH = 256
PROGRESS, DIVERGENCE = 0.999, 1e12  # times the smallest residual so far
NEGLIGIBLE = 1e-15  # a share this small is only rounding


class Limits(NamedTuple):
    """When a run ends. solver/stopping.py sets them; the monitor only holds a run to them."""

    first: float  # the residual's norm at the start
    target: float
    steps: int
    window: int  # the most steps without progress


class Monitor:
    def __init__(self, device: Device) -> None:
        self._device = device
        self.state = device.zeros(HISTORY + HISTORY_LENGTH, np.float64)

    def reset(self, limits: Limits) -> None:
        first, target, steps, window = map(float, limits)
        self._device.run(reset, 1, steps, target, window, first, self.state)

    def record(self, sums: LateSum) -> None:
        """Ends a step. Collects two sums, of which the second is the squared residual."""
        self._device.run(record, 1, sums.totals, self.state)

    def read(self, history: list[float]) -> str:
        """The status. Appends to `history` the steps since it was last read."""
        state = self._device.download(self.state)
        steps = range(len(history), int(state[STEPS]))
        history += [float(state[HISTORY + step % HISTORY_LENGTH]) for step in steps]
        return STATUS_NAMES[int(state[STATUS])]


@jit
def weighted_square(r: complex, weights: Array | None, i: int) -> float:
    square = (np.conj(r) * r).real
    return square if weights is None else square * weights[i] ** 2


@kernel(elementwise=True)
def reset(
    start: int,
    stop: int,
    limit: float,
    target: float,
    window: float,
    first: float,
    monitor: Array,
) -> None:
    monitor[STATUS], monitor[STEPS], monitor[LIMIT], monitor[TARGET] = RUNNING, 0, limit, target
    monitor[WINDOW], monitor[BEST], monitor[BEST_STEP] = window, first, 0


@kernel(overlaps=True, elementwise=True)
def record(start: int, stop: int, sums: Array, monitor: Array) -> None:
    if monitor[STATUS] != RUNNING:
        return
    residual, steps = np.sqrt(sums[1]), monitor[STEPS] + 1
    monitor[HISTORY + int(monitor[STEPS]) % HISTORY_LENGTH], monitor[STEPS] = residual, steps
    if residual < PROGRESS * monitor[BEST]:
        monitor[BEST], monitor[BEST_STEP] = residual, steps
    if residual <= monitor[TARGET]:
        monitor[STATUS] = CONVERGED
    elif not np.isfinite(residual):
        monitor[STATUS] = BREAKDOWN
    elif steps >= monitor[LIMIT]:
        monitor[STATUS] = MAXITER
    elif steps - monitor[BEST_STEP] > monitor[WINDOW] or residual > DIVERGENCE * monitor[BEST]:
        monitor[STATUS] = STAGNATED
