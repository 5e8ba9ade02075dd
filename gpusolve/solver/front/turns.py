"""Calls on one solver take turns, since they share its work vectors."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Turns:
    def __init__(self) -> None:
        # By process: a forked child would wait for ever on a lock that one of its parent's held.
        self._locks: dict[int, threading.Lock] = {}
        self._holder: tuple[int, int] | None = None

    @contextmanager
    def take(self) -> Iterator[None]:
        caller = os.getpid(), threading.get_ident()
        if self._holder == caller:
            raise RuntimeError(
                "this Solver is in the middle of a solve, so its own callback or operator cannot "
                "use it; make a second Solver for that"
            )
        with self._locks.setdefault(caller[0], threading.Lock()):
            try:
                self._holder = caller
                yield
            finally:
                self._holder = None
