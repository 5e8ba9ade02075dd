"""Says why a first run is slow."""

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

NOTICE = (
    "gpusolve: compiling kernels for this first run; later runs load them from disk "
    "('gpusolve warm' compiles the usual ones ahead)"
)
PATIENCE = 1.0  # seconds of compiling in a process

_seconds: list[float] = []
_unsaid = threading.Lock()  # taken once and never given back


@contextmanager
def compiling() -> Iterator[None]:
    """Compile inside this. Once that has taken a while, it prints one line on stderr."""
    started = perf_counter()
    yield
    _seconds.append(perf_counter() - started)
    if sum(_seconds) >= PATIENCE and sys.stderr and _unsaid.acquire(blocking=False):
        print(NOTICE, file=sys.stderr, flush=True)


def never_say_so() -> None:
    """For a process whose job is to compile."""
    _unsaid.acquire(blocking=False)
