"""Finds the fastest tiling of the general product on the card at hand."""

from __future__ import annotations

import math
import sys
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from numbers import Real
from pathlib import Path
from statistics import median
from time import perf_counter
from typing import NamedTuple

import numpy as np

from gpusolve.blas import winners
from gpusolve.blas.compute import ComputeType, arithmetic_of, compute_type, short_name, usual_dtype
from gpusolve.blas.defaults import SHAPES, default_tiling
from gpusolve.blas.general import multiply
from gpusolve.blas.space import candidates
from gpusolve.blas.tiling import Tiling
from gpusolve.runtime import select
from gpusolve.runtime.device import Action, Array
from gpusolve.runtime.gpu import Gpu
from gpusolve.runtime.threads import thread_count

CHECK_SHAPE = (301, 270, 1001)  # several tiles, ragged edges, and more steps than stages
SHORTEST_TIMING = 2e-3  # seconds; the clock's own cost is then under 1%
FINALISTS, FINAL_ROUNDS = 3, 7
NOISE = 0.02  # a smaller gain does not displace the default


class Outcome(NamedTuple):
    compute: ComputeType
    shape: str
    timed: int  # tilings, of
    candidates: int  # that survived pruning
    default_tflops: float
    tflops: float
    tiling: Tiling


@dataclass(frozen=True)
class Tuning:
    """What `tune` found. It prints as a table."""

    card: str
    seconds: float
    outcomes: tuple[Outcome, ...]
    path: Path | None  # None if the winners could not be saved

    def __str__(self) -> str:
        rows = [("Type", "Shapes", "Timed", "Default TFLOP/s", "Tuned", "Tiling")]
        rows += [
            (
                short_name(each.compute),
                each.shape,
                f"{each.timed} of {each.candidates}",
                f"{each.default_tflops:.1f}",
                f"{each.tflops:.1f}",
                str(each.tiling),
            )
            for each in self.outcomes
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        where = f"Saved in {self.path}" if self.path else "Not saved"
        return "\n".join([f"Tuned gemm on the {self.card} in {self.seconds:.0f} s", *table, where])


def tune(
    budget: float = 120.0,
    *,
    compute: ComputeType | int | str | Iterable[ComputeType | int | str] = ("32F", "64F"),
    shapes: str | Iterable[str] = ("large", "medium", "small", "narrow"),
    progress: bool = True,
) -> Tuning:
    """Times tilings of `gemm` on the current GPU for about `budget` seconds, and keeps the best.

    Each compute type is tuned for each class of shapes. The winners go to the cache folder, where
    later processes find them. `progress` shows a bar if standard error is a terminal.
    """
    if not isinstance(budget, Real) or not 0 < budget < math.inf:
        raise ValueError(f"budget is {budget!r}; pass a number of seconds above 0")
    one_type = isinstance(compute, str) or not isinstance(compute, Iterable)
    types = [compute_type(each) for each in ([compute] if one_type else compute)]
    classes = [shapes] if isinstance(shapes, str) else list(shapes)
    if not types or not classes or not all(each in SHAPES for each in classes):
        raise ValueError(
            f"cannot tune compute={compute!r} for shapes={shapes!r}; name at least one compute "
            f"type, and shapes among {', '.join(SHAPES)}"
        )
    try:
        device = select.gpu()
    except select.NoGpuError as error:
        reason = str(error).removesuffix("; or pass device='cpu'")
        raise select.NoGpuError(f"only a GPU needs tuning, and {reason}") from None
    assert isinstance(device, Gpu)

    started, outcomes, saved = perf_counter(), [], True
    jobs = [(each, shape) for each in types for shape in classes]
    with device.activate(), _progress_bar(progress, len(jobs)) as show:
        for number, job in enumerate(jobs):
            now = perf_counter()
            deadline = now + (started + budget - now) / (len(jobs) - number)
            trial = _Trial(device, *job)
            outcome = trial.search(deadline, partial(show, number, job))
            saved &= winners.keep(device.card, trial.arithmetic, outcome.shape, outcome.tiling)
            outcomes.append(outcome)
    path = winners.path_of(device.card) if saved else None
    return Tuning(device.card.model, perf_counter() - started, tuple(outcomes), path)


class _Trial:
    """The search for one compute type and one class of shapes."""

    def __init__(self, device: Gpu, compute: ComputeType, shape: str) -> None:
        self.device, self.compute, self.shape = device, compute, shape
        dtype, rng = usual_dtype(compute), np.random.default_rng(0)
        self.arithmetic = arithmetic_of(compute, dtype).on(device.card.architecture)

        # Small whole numbers multiply exactly in every format, so the check allows no error.
        rows, columns, depth = CHECK_SHAPE
        a, b = (rng.integers(-1, 2, size) for size in [(rows, depth), (depth, columns)])
        self.small = device.upload(a.astype(dtype)), device.upload(b.astype(dtype))
        self.expected = a.astype(float) @ b

        # Random digits draw more power than zeros, which can lower the card's clock.
        rows, columns, depth = SHAPES[shape]
        digits = rng.uniform(-1, 1, 10_007) * (127 if dtype.kind == "i" else 1)
        a, b = (np.resize(digits.astype(dtype), size) for size in [(rows, depth), (depth, columns)])
        c = device.empty((rows, columns), self.arithmetic.sum)
        self.operands = device.upload(a), device.upload(b), c

    def search(self, deadline: float, show: Callable[[float], None]) -> Outcome:
        card, started = self.device.card, perf_counter()
        default = default_tiling(card, self.arithmetic, self.shape)
        with warnings.catch_warnings(action="ignore"):  # a damaged file is about to be replaced
            reigning = winners.best_tiling(card, self.arithmetic, self.shape)
        first = dict.fromkeys([default, reigning])
        tilings = list(
            first | dict.fromkeys(candidates(card, self.arithmetic, *SHAPES[self.shape][:2]))
        )

        seconds: dict[Tiling, float] = {}
        with closing(self._compiled(tilings)) as compiled:
            for number, tiling in enumerate(compiled, 1):
                if self._is_right(tiling):
                    clock = self._clock(tiling)
                    seconds[tiling] = min(clock(), clock())
                elif tiling == default:
                    raise RuntimeError(f"gemm's default tiling is wrong on the {card.model}")
                else:
                    warnings.warn(f"skipped {tiling}: wrong answer", RuntimeWarning, stacklevel=3)
                now = perf_counter()
                if now > deadline and number >= len(first):
                    break
                show(max(number / len(tilings), (now - started) / max(deadline - started, 1e-9)))

        # The least of many noisy times flatters its owner. So the best few run again, in turns.
        finalists = {default, *sorted(seconds, key=seconds.__getitem__)[:FINALISTS]}
        clocks = {tiling: self._clock(tiling) for tiling in finalists}
        rounds = [{each: clock() for each, clock in clocks.items()} for _ in range(FINAL_ROUNDS)]
        final = {each: median(times[each] for times in rounds) for each in finalists}
        best = min(final, key=lambda each: final[each] * (1 - NOISE if each == default else 1))
        work = 2e-12 * math.prod(SHAPES[self.shape])
        speeds = work / final[default], work / final[best]
        return Outcome(self.compute, self.shape, len(seconds), len(tilings), *speeds, best)

    def _compiled(self, tilings: list[Tiling]) -> Generator[Tiling, None, None]:
        """Each tiling once its kernel is ready. Other threads compile the next ones meanwhile."""
        c = self.device.empty(self.expected.shape, self.arithmetic.sum)

        def prepare(tiling: Tiling) -> Tiling:
            with self.device.activate():
                self._record(tiling, *self.small, c)
            return tiling

        ahead = thread_count()
        with ThreadPoolExecutor(ahead) as pool:
            pending: deque[Future[Tiling]] = deque()
            for tiling in tilings:
                pending.append(pool.submit(prepare, tiling))
                if len(pending) == ahead:
                    yield pending.popleft().result()
            yield from (each.result() for each in pending)

    def _record(self, tiling: Tiling, a: Array, b: Array, c: Array) -> list[Action]:
        device = self.device
        return device.record(lambda: multiply(device, self.arithmetic, tiling, 1, a, b, 0, c))

    def _is_right(self, tiling: Tiling) -> bool:
        c = self.device.upload((self.expected + 1).astype(self.arithmetic.sum))
        multiply(self.device, self.arithmetic, tiling, 1, *self.small, 0, c)
        return np.array_equal(self.device.download(c), self.expected)

    def _clock(self, tiling: Tiling) -> Callable[[], float]:
        """A function that measures one product's seconds. A graph keeps Python out of them."""
        launches = self._record(tiling, *self.operands)

        def seconds(replay: Action) -> float:
            self.device.synchronize()
            started = perf_counter()
            replay()
            self.device.synchronize()
            return perf_counter() - started

        once = self.device.replayer(launches)
        repeats = math.ceil(SHORTEST_TIMING / min(seconds(once), seconds(once)))
        replay = self.device.replayer(launches * repeats)
        return lambda: seconds(replay) / repeats


@contextmanager
def _progress_bar(
    wanted: bool, jobs: int
) -> Iterator[Callable[[int, tuple[ComputeType, str], float], None]]:
    if not wanted or not sys.stderr.isatty():
        yield lambda *_: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task("Tuning", total=jobs)

        def show(number: int, job: tuple[ComputeType, str], share: float) -> None:
            label = f"Tuning {short_name(job[0])} for {job[1]} shapes"
            bar.update(task, description=label, completed=number + min(share, 1))

        yield show
