"""Numba's disk cache, opened at first use, and never a reason to fail."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from typing import Any

from numba.core.caching import FunctionCache, NullCache


class TwinCache(NullCache):
    """Numba's own raises on a damaged file, one from an older release, or a full disk."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    @cached_property
    def _files(self) -> Any:
        try:
            return FunctionCache(self._function)
        except RuntimeError:  # no cache folder can be written
            return NullCache()

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return self._files.load_overload(signature, context)
        except Exception:
            with suppress(OSError):
                self._files.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            self._files.save_overload(signature, compiled)
