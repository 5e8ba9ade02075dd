"""What needs Numba, made at first use: a small solve, or one on a GPU, is spared its import."""

from collections.abc import Callable
from functools import cache
from types import SimpleNamespace
from typing import Any

from gpusolve.runtime.forks import IMPORTING, cached_property
from gpusolve.runtime.kernel import Kernel
from gpusolve.runtime.threads import thread_count, until_recounted


@cache
def _load() -> SimpleNamespace:
    with IMPORTING:
        from gpusolve.runtime.cpu.compiler import Jitted
        from gpusolve.runtime.cpu.launcher import Launcher
        from gpusolve.runtime.cpu.native import compare_and_swap as swap
        from gpusolve.runtime.cpu.team import Team

    return SimpleNamespace(Jitted=Jitted, Launcher=Launcher, Team=Team, swap=swap)


class StandIn:
    """Takes the place of a compiled function, in Python and in twins."""

    def __init__(self, function: Callable[..., Any], **options: bool) -> None:
        self.function, self._options = function, options

    @cached_property
    def _jitted(self) -> Any:
        return _load().Jitted(self.function, **self._options)

    @property
    def _numba_type_(self) -> Any:
        return self._jitted._numba_type_

    def __call__(self, *arguments: Any) -> Any:
        return self._jitted(*arguments)


def jit(function: Callable[..., Any]) -> Any:
    """Compiles for the CPU at first call. To Python it can only return numbers."""
    return StandIn(function)


def jit_apart(function: Callable[..., Any]) -> Any:
    """A `jit` that is compiled once, and not into each caller: for much code and few calls."""
    return StandIn(function, apart=True)


def jit_by_type(choose: Callable[..., Callable[..., Any]]) -> Any:
    """A function for twins only. From the types of its arguments, `choose` returns its body."""
    return StandIn(choose, by_type=True)


@jit_by_type
def compare_and_swap(items: Any, index: Any, old: Any, new: Any) -> Callable[..., Any]:
    """That of native.py, for twins."""
    swap = _load().swap
    return lambda items, index, old, new: swap(items, index, old, new)


@cache
def launcher_of(kernel: Kernel) -> Any:
    return _load().Launcher(kernel.twin, kernel.reorder)


@until_recounted
def team() -> Any:
    return _load().Team(thread_count())
