"""Holds SciPy's OpenBLAS to one thread for a short factorisation.

That is hundreds of small calls, and in each the threads spin until all have had a turn. Where the
cores are busy, as in a pool of workers, milliseconds become seconds.
"""

import ctypes
import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from scipy.linalg import cython_lapack

from gpusolve.runtime.forks import AWAITED, IMPORTING


def _function(name: str) -> Any:
    """A library's handle also finds the names of those that it links. Another BLAS is let be."""
    library = ctypes.CDLL(cython_lapack.__file__)
    return getattr(library, f"scipy_{name}", None) or getattr(library, name, lambda *count: 1)


get_threads, set_threads = (_function(f"openblas_{verb}_num_threads") for verb in ("get", "set"))
_found: list[int] = []  # the count, which is the whole process's, as each holder found it
_lock = threading.RLock()


@contextmanager
def one_thread() -> Iterator[None]:
    with _lock:
        _found.append(get_threads())
        set_threads(1)
    try:
        yield
    finally:
        _let_go()


def _let_go() -> None:
    """Whichever holder leaves last restores what the first found."""
    with _lock:
        set_threads(_found.pop())


def _let_all_go() -> None:
    while _found:
        _let_go()


with IMPORTING:
    AWAITED.append(_lock)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_let_all_go)  # the holders' threads stay behind
