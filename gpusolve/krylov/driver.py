"""Runs a method: records one step, replays it, and looks at the stop flag as rarely as it can."""

import math
from collections.abc import Callable

from gpusolve.blas.level1.updates import clear
from gpusolve.krylov.method import Method
from gpusolve.krylov.monitor import HISTORY_LENGTH, Limits
from gpusolve.runtime import Action

LAUNCHES_PER_GRAPH = 40  # short steps are repeated, since starting a graph costs a few launches
STEADY_REPLAYS = 8  # for so long, the recent rate is trusted in full
MOST_LONG_STEPS = 20  # in a batch: a look at the flag costs less than one of them
UNKNOWNS_PER_BATCH, LAUNCHES_PER_BATCH = 200_000_000, 20_000  # these bound the wait for Ctrl-C

# From the norms so far, the count at which to look at them again; 0 halts the run.
Review = Callable[[list[float]], int]


class Driver:
    def __init__(self, method: Method) -> None:
        self.method, device = method, method.device
        self._step = device.record(method.step)
        self._queues = device.can_queue(self._step)
        bounds = UNKNOWNS_PER_BATCH // max(method.r.size, 1), LAUNCHES_PER_BATCH // len(self._step)
        longest = max(1, min(HISTORY_LENGTH, *bounds))
        repeats = LAUNCHES_PER_GRAPH // len(self._step) if self._queues else 1
        self._repeats = max(1, min(repeats, longest))
        longest = longest if repeats > 1 else min(longest, MOST_LONG_STEPS)
        self._most_replays = longest // self._repeats
        self._replay = device.replayer(self._step * self._repeats)

    def run(
        self,
        limits: Limits,
        after_step: Action | None = None,
        after_batch: Callable[[list[float]], None] | None = None,
        review: Review | None = None,
    ) -> tuple[str, list[float]]:
        """Reduces `method.r` until one of `limits` is met. Returns which, and the norms.

        `review` is called at exactly the counts that it asks for, however the steps are batched.
        """
        method = self.method
        history: list[float] = []
        method.device.run(clear, method.x.size, method.x)
        method.monitor.reset(limits)
        method.start()
        status, pause = "running", review(history) if review else math.inf
        while status == "running":
            done = len(history)
            if not self._queues:
                self._replay()
            elif after_step is not None:
                method.device.perform(*self._step)
            else:
                steps = _steps_worth_queueing(history, limits.target, self._repeats)
                steps = min(steps, limits.steps - done)
                self._queue(steps, pause - done)
            status = method.monitor.read(history)
            if after_step is not None and len(history) > done:
                after_step()
            if after_batch is not None and history:
                after_batch(history)
            if review and status == "running" and len(history) >= pause:
                pause = review(history)
                status = status if pause else "halted"
        return status, history

    def _queue(self, steps: int, most: float) -> None:
        """About `steps`, in whole replays if there is room for one."""
        if most < self._repeats:
            self.method.device.perform(*self._step * int(most))
            return
        replays = min(math.ceil(steps / self._repeats), self._most_replays, most / self._repeats)
        for _ in range(int(replays)):
            self._replay()


def _steps_worth_queueing(history: list[float], target: float, repeats: int) -> int:
    """Most of those that the recent rate predicts. Too many cost time, but change no result."""
    done = len(history)
    if done < 2:
        return 6 * repeats
    span = done // 2
    digits_per_step = math.log(history[-1 - span] / history[-1]) / span
    if digits_per_step <= 0:
        return done
    remaining = math.log(history[-1] / target) / digits_per_step
    # Over a long way, convergence tends to speed up.
    likely = max(math.ceil(0.7 * remaining), min(int(remaining), STEADY_REPLAYS * repeats))
    return max(1, min(likely, 4 * done))
