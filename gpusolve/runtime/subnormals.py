"""Undoes a caller's flushing of subnormal numbers to zero, which XLA turns on around callbacks.

The tests of a residual count on them, and threads that start meanwhile would inherit the mode.
"""

import ctypes
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_LIBM = ctypes.CDLL("ucrtbase" if os.name == "nt" else None)
ENVIRONMENT_BYTES = 256  # more than any platform's fenv_t


def _environment() -> Any:
    _LIBM.fegetenv(environment := ctypes.create_string_buffer(ENVIRONMENT_BYTES))
    return environment


_AT_IMPORT = _environment()


@contextmanager
def keeping_subnormals() -> Iterator[None]:
    callers = _environment()
    _LIBM.fesetenv(_AT_IMPORT)
    try:
        yield
    finally:
        _LIBM.fesetenv(callers)
