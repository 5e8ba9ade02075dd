"""Threads that share the chunks of launches, and never return to Python in between.

The caller leads: it goes through a program of launches, and posts each on a board. Helpers watch
the board, since waking them for each launch would cost 30 µs. Each thread has its own share of the
chunks, which its cache may still hold from the last launch, and then takes what the others have
left. So nobody waits for a helper that is asleep.
"""

import ctypes
import os
import sys
import threading

import numpy as np

from gpusolve.runtime.cpu.compiler import Jitted
from gpusolve.runtime.cpu.entries import FAILURE
from gpusolve.runtime.cpu.native import add, call, call_plain, exchange, load, pause, read_clock
from gpusolve.runtime.device import Array

# A launch in a program. Each chunk leaves its result RESULT_BYTES after the one before.
ENTRY, ARGUMENTS, ITEMS, CHUNKS, RESULTS, RESULT_BYTES, LAUNCH_WORDS = range(7)
# The board begins with a launch. Words that different threads write lie on different cache lines.
LINE = 16
SHARES, IN_USE = LAUNCH_WORDS, LAUNCH_WORDS + 1  # IN_USE: the program's threads
DONE, FAILED = LINE, LINE + 1
YIELD, CLOCK = 2 * LINE, 2 * LINE + 1  # the addresses of two C functions
LEFT = 3 * LINE  # the chunks left in the leader's share; then a line for each helper

# Waits are in nanoseconds: from one processor to another, a spin's length varies tenfold and more.
IDLE_TIME = 1_500_000  # of spinning, after which a helper sleeps
# Between offers of the core to others. The leader's are rare: all wait while it is away.
HELPER_PATIENCE, LEADER_PATIENCE = 8_000, 300_000
SPINS_PER_LOOK = 32  # at the clock, so that a short wait does not pay for one
# Python's own clock, in a form that needs no GIL.
PERF_COUNTER = (
    "PyTime_PerfCounterRaw" if sys.version_info >= (3, 13) else "_PyTime_GetPerfCounterWithInfo"
)


class Team:
    def __init__(self, threads: int) -> None:
        self._board, self._lock = np.zeros(LEFT + threads * LINE, np.int64), threading.Lock()
        system = ctypes.CDLL("kernel32" if os.name == "nt" else None)
        give_way = system.SwitchToThread if os.name == "nt" else system.sched_yield
        for word, function in (YIELD, give_way), (CLOCK, ctypes.pythonapi[PERF_COUNTER]):
            self._board[word] = ctypes.cast(function, ctypes.c_void_p).value or 0
        self.threads, self._awake = threads, list[threading.Event]()

    def run(self, program: Array, most_chunks: int) -> None:
        """While another caller leads the team, this one works alone."""
        threads = min(self.threads, most_chunks)
        if threads == 1 or self._lock.locked():
            failed = _lead(self._board, program, 1)
        else:
            with self._lock:
                self._wake(threads - 1)
                failed = _lead(self._board, program, threads)
        if failed:
            raise RuntimeError(FAILURE)

    def _wake(self, helpers: int) -> None:
        for rank in range(len(self._awake) + 1, helpers + 1):
            _help(self._board, rank, 0)  # compiles it here, so that no helper does during a fork
            awake = threading.Event()
            threading.Thread(None, self._serve, "gpusolve", (rank, awake), daemon=True).start()
            self._awake.append(awake)
        for awake in self._awake[:helpers]:
            if not awake.is_set():
                awake.set()

    def _serve(self, rank: int, awake: threading.Event) -> None:
        while awake.wait():
            awake.clear()  # first, or a call that came while it waited for the GIL would be lost
            _help(self._board, rank, IDLE_TIME)


@Jitted
def _lead(board: Array, program: Array, threads: int) -> bool:
    """Returns whether a twin failed. With one thread, it leaves the board alone."""
    failed = False
    if threads > 1:
        exchange(board, IN_USE, threads)
    for first in range(0, len(program), LAUNCH_WORDS):
        launch = program[first:]
        if min(threads, launch[CHUNKS]) > 1:
            failed |= _share(board, launch, min(threads, launch[CHUNKS]))
        else:
            for chunk in range(launch[CHUNKS]):
                failed |= _run_chunk(launch, chunk)
    if threads > 1:
        exchange(board, IN_USE, 0)
    return failed


@Jitted
def _share(board: Array, launch: Array, shares: int) -> bool:
    chunks = launch[CHUNKS]
    for word in range(LAUNCH_WORDS):
        board[word] = launch[word]
    board[SHARES], board[DONE], board[FAILED] = shares, 0, 0
    for share in range(shares):
        size = chunks * (share + 1) // shares - chunks * share // shares
        exchange(board, LEFT + share * LINE, size)
    _take_chunks(board, 0)
    while not _spin_until(board, DONE, chunks, LEADER_PATIENCE):
        call_plain(board[YIELD])
    return bool(board[FAILED])


@Jitted
def _help(board: Array, rank: int, idle_time: int) -> None:
    """Returns once no program needs this helper, and it has been idle for a while."""
    idle = 0
    while idle < idle_time or rank < load(board, IN_USE):
        if _spin_until(board, LEFT + rank * LINE, 1, HELPER_PATIENCE):
            _take_chunks(board, rank)
            idle = 0
        else:
            call_plain(board[YIELD])
            idle += HELPER_PATIENCE


@Jitted
def _take_chunks(board: Array, rank: int) -> None:
    """The posted launch can only be read with a chunk in hand: else it may be replaced."""
    shares = load(board, SHARES)
    for turn in range(shares):
        share = (rank + turn) % shares
        counter = LEFT + share * LINE
        while load(board, counter) > 0:
            left = add(board, counter, -1)
            if left <= 0:
                break
            if _run_chunk(board, board[CHUNKS] * (share + 1) // board[SHARES] - left):
                exchange(board, FAILED, 1)
            add(board, DONE, 1)


@Jitted
def _run_chunk(launch: Array, chunk: int) -> bool:
    items, chunks = launch[ITEMS], launch[CHUNKS]
    start, stop = items * chunk // chunks, items * (chunk + 1) // chunks
    result = launch[RESULTS] + chunk * launch[RESULT_BYTES]
    return bool(call(launch[ENTRY], launch[ARGUMENTS], start, stop, result))


@Jitted
def _spin_until(board: Array, word: int, least: int, patience: int) -> bool:
    """Whether board[word] has reached `least` within `patience`."""
    spins = deadline = 0
    while load(board, word) < least:
        pause()
        spins += 1
        if spins % SPINS_PER_LOOK == 0:
            now = read_clock(board[CLOCK])
            deadline = deadline or now + patience
            if now >= deadline:
                return False
    return True
