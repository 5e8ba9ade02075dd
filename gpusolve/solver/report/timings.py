"""Wall-clock time, split into transfer, set-up and solve."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from numpy.typing import DTypeLike

from gpusolve.runtime import Array, Device, move, select


class Stopwatch:
    def __init__(self, times: dict[str, float] | None = None) -> None:
        self.times = dict(times or {"transfer": 0.0, "setup": 0.0, "solve": 0.0})

    @contextmanager
    def timing(self, phase: str) -> Iterator[None]:
        """Adds the time inside to `phase`, less what inner phases claim."""
        started, claimed = perf_counter(), sum(self.times.values())
        yield
        self.times[phase] += perf_counter() - started - (sum(self.times.values()) - claimed)

    def move(self, array: Array, device: Device, dtype: DTypeLike | None = None) -> Array:
        """Moves an array, and counts the time as transfer if it changes device."""
        if select.device_of(array) is device.home:
            return move(array, device, dtype)
        with self.timing("transfer"):
            return move(array, device, dtype)
