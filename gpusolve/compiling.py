"""Says why a first run is slow. It imports nothing of ours, so that any layer may call it."""

from __future__ import annotations

import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event

NOTICE = "gpusolve: compiling kernels for this first run; later runs load them from disk"

_announcers: list[event.Listener] = []
_unsaid = threading.Semaphore()  # taken once and never given back


class _Announcer(event.Listener):
    """Numba reports a compilation only when its cache has missed."""

    def on_start(self, compilation: event.Event) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("gpusolve."):
            note_compiling()

    def on_end(self, compilation: event.Event) -> None:
        pass


@contextmanager
def announce_compiling() -> Iterator[None]:
    """Inside this, compiling a kernel prints one line on stderr, once in a process."""
    announcer = _Announcer()
    _announcers.append(announcer)
    try:
        with event.install_listener("numba:compile", announcer):
            yield
    finally:
        _announcers.remove(announcer)


def note_compiling() -> None:
    """Call this before compiling a kernel that was not in the cache."""
    if _announcers and _unsaid.acquire(blocking=False):
        print(NOTICE, file=sys.stderr, flush=True)
