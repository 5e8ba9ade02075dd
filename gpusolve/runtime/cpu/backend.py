"""The CPU back end: runs each primitive's twin over fixed chunks, on several threads."""

from __future__ import annotations

from itertools import groupby
from typing import Any

import numpy as np

from gpusolve.runtime.cpu.lazy import launcher_of, team
from gpusolve.runtime.device import Action, Array, Device
from gpusolve.runtime.kernel import Kernel, cpu_kernel
from gpusolve.runtime.reduction import Max, Reduction

SMALLEST_CHUNK, MOST_SMALL_CHUNKS = 4096, 32  # less work than that does not repay sharing it
CACHED_CHUNK = 131_072  # a twin's second pass over a chunk this long still finds it in the cache
FEWEST_SHARED_BYTES = 2**20  # of a copy
LONGEST_TUPLE = 16  # in a struct


def chunk_count(kernel: Kernel, n: int) -> int:
    """It depends on the length alone, so that no result depends on the number of threads."""
    if kernel.large_items:
        return n
    count = max(min(n // SMALLEST_CHUNK, MOST_SMALL_CHUNKS), n // CACHED_CHUNK)
    return 1 if kernel.serial else max(count - count % 2, 1)


class Program:
    """Launches that the team runs one after another. It holds the arrays that they point to."""

    __slots__ = ("_held", "_most_chunks", "_words")

    def __init__(self, words: Array, most_chunks: int, held: Any) -> None:
        self._words, self._most_chunks, self._held = words, most_chunks, held

    @classmethod
    def of(cls, kernel: Kernel, n: int, arguments: tuple[Any, ...]) -> tuple[Program, Array]:
        """One launch, and where it leaves what each chunk returns."""
        chunks = chunk_count(kernel, n)
        words, results = launcher_of(kernel)(n, chunks, arguments)
        return cls(words, chunks, (arguments, results)), results

    @classmethod
    def joined(cls, parts: list[Any]) -> Program:
        words = np.concatenate([part._words for part in parts])
        return cls(words, max(part._most_chunks for part in parts), parts)

    def __call__(self) -> None:
        team().run(self._words, self._most_chunks)


class Cpu(Device):
    name = "cpu"
    xp = np
    reduction_blocks = 0

    def upload(self, array: np.ndarray) -> Array:
        return np.array(array, order="C")

    def download(self, array: Array) -> np.ndarray:
        return array

    def copy(self, source: Array, target: Array) -> None:
        if source.nbytes < FEWEST_SHARED_BYTES:
            np.copyto(target, source)
        else:
            as_bytes = [array.reshape(-1).view(np.uint8) for array in (source, target)]
            self.run(_copy, source.nbytes, *as_bytes)

    def struct(self, fields: Any) -> Any:
        """A long tuple becomes an array: Numba indexes a tuple with a branch for each item."""
        is_long = [type(each) is tuple and len(each) > LONGEST_TUPLE for each in fields]
        if not any(is_long):
            return fields
        return fields._make(np.array(each) if is_long[k] else each for k, each in enumerate(fields))

    def replayer(self, actions: list[Action]) -> Action:
        merged: list[Action] = []
        for is_program, run in groupby(actions, lambda action: isinstance(action, Program)):
            parts = list(run)
            merged += [Program.joined(parts)] if is_program else parts
        return super().replayer(merged)

    def _prepare(self, kernel: Kernel, n: int, arguments: tuple[Any, ...]) -> Action:
        if not isinstance(reduction := arguments[-1], Reduction):
            return Program.of(kernel, n, arguments)[0]
        launch, parts = Program.of(kernel, n, arguments[:-1])
        combine = _take_largest if isinstance(reduction, Max) else _add_up
        return Program.joined([launch, Program.of(combine, 1, (parts, reduction.totals))[0]])


@cpu_kernel
def _copy(start: int, stop: int, source: Array, target: Array) -> None:
    for i in range(start, stop):
        target[i] = source[i]


@cpu_kernel
def _add_up(start: int, stop: int, parts: Array, totals: Array) -> None:
    for k in range(len(totals)):
        totals[k] = parts[0, k]
        for chunk in range(1, len(parts)):
            totals[k] += parts[chunk, k]


@cpu_kernel
def _take_largest(start: int, stop: int, parts: Array, totals: Array) -> None:
    for k in range(len(totals)):
        totals[k] = parts[0, k]
        for chunk in range(1, len(parts)):
            totals[k] = np.maximum(totals[k], parts[chunk, k])  # which keeps a NaN


CPU = Cpu()
