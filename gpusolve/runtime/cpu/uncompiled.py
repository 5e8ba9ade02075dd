"""The CPU for a small system: NumPy runs its primitives, since compiling them takes seconds.

A primitive that has no form for NumPy is compiled as usual.
"""

from collections.abc import Callable
from functools import cache, partial
from types import FunctionType, SimpleNamespace
from typing import Any

import numpy as np

from gpusolve.runtime.cpu.backend import CPU, Cpu
from gpusolve.runtime.cpu.lazy import StandIn
from gpusolve.runtime.device import Action, Array, Device
from gpusolve.runtime.kernel import Kernel
from gpusolve.runtime.reduction import Reduction

# `np.conj` would copy a real array, and the method does not.
_NUMPY = SimpleNamespace(**vars(np) | {"conj": lambda x: x.conjugate()})
_OVER_SLICES = {"range": lambda start, stop: [slice(start, stop)], "np": _NUMPY}


class Uncompiled(Cpu):
    @property
    def home(self) -> Device:
        return CPU

    def copy(self, source: Array, target: Array) -> None:
        np.copyto(target, source)

    @np.errstate(all="ignore")  # as in compiled code
    def perform(self, *actions: Action) -> None:
        super().perform(*actions)

    def replayer(self, actions: list[Action]) -> Action:
        return partial(self.perform, *actions)

    def _prepare(self, kernel: Kernel, n: int, arguments: tuple[Any, ...]) -> Action:
        reduction = arguments[-1] if isinstance(arguments[-1], Reduction) else None
        given = arguments[:-1] if reduction else arguments
        run: Any = kernel.in_numpy and kernel.in_numpy(n, *given)
        if kernel.elementwise:
            run = partial(_over_slices(kernel.twin), 0, n, *given)
        if run is None:
            return super()._prepare(kernel, n, arguments)
        return partial(_reduce, run, reduction) if reduction else run


def _reduce(run: Callable[[], Any], reduction: Reduction) -> None:
    terms = run()
    for k, each in enumerate(terms if isinstance(terms, tuple) else [terms]):
        is_array = isinstance(each, np.ndarray)
        reduction.totals[k] = reduction.combine.reduce(each, None, initial=0) if is_array else each


@cache
def _over_slices(function: Any) -> Callable[..., Any]:
    """The same code, whose loops take one turn, with a slice for their index."""
    used = {name: function.__globals__.get(name) for name in function.__code__.co_names}
    helpers = {name: _over_slices(f.function) for name, f in used.items() if isinstance(f, StandIn)}
    return FunctionType(function.__code__, function.__globals__ | helpers | _OVER_SLICES)


UNCOMPILED = Uncompiled()
