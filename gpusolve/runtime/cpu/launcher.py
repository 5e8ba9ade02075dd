"""Turns a call of a twin into words that any thread can act on without Python."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from gpusolve.runtime.cpu.compiler import by_types, twin
from gpusolve.runtime.cpu.native import ROOM_WORDS
from gpusolve.runtime.cpu.team import LAUNCH_WORDS
from gpusolve.runtime.device import Array


class Launcher:
    def __init__(self, function: Callable[..., Any], reorder: bool) -> None:
        self._instance = by_types(partial(twin, function, reorder))

    def __call__(self, n: int, chunks: int, arguments: tuple[Any, ...]) -> tuple[Array, Array]:
        """A launch as team.py lays it out, and a row for what each chunk returns, if anything."""
        entry, pack, count, dtype = self._instance(arguments)
        memory = np.empty(LAUNCH_WORDS + ROOM_WORDS, np.int64)
        room = memory.ctypes.data + 8 * LAUNCH_WORDS
        pack(arguments, room)
        results = None if dtype is None else np.empty((chunks, count), dtype)
        place = (0, 0) if results is None else (results.ctypes.data, results.strides[0])
        words = memory[:LAUNCH_WORDS]
        words[:] = entry, room, n, chunks, *place
        return words, results
