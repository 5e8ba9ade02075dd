"""Checks of what the caller passes."""

import math
from collections.abc import Callable
from numbers import Real
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from gpusolve.analysis.system import MatrixSystem, System
from gpusolve.precond.base import PRECONDITIONERS, Preconditioner
from gpusolve.runtime import Array, Device, as_array, float_type, like, native, select
from gpusolve.runtime.agreement import all_or_none, require_same
from gpusolve.solver.choice import METHODS
from gpusolve.sparse.ingest import dense
from gpusolve.sparse.operator import Operator, is_operator

Callback = Callable[[Array], object]


class Request(NamedTuple):
    """The checked arguments of one solve."""

    b: Array
    x0: Array | None
    home: Device  # of b
    dtype: np.dtype  # of x
    tolerances: tuple[float, float]  # rtol and atol
    maxiter: int
    callback: Callback | None
    has_maxiter: bool  # from the caller, who is then willing to wait that long
    componentwise: bool = False  # small entries of x must be as good as LU's


def checked(
    system: System, given: Any, x0: Any, rtol: Any, atol: Any, maxiter: Any, callback: Any
) -> Request:
    """Over several processes, all raise or none does, and all get the same settings."""
    comm, has_maxiter = system.comm, maxiter is not None
    with all_or_none(comm):
        b = _right_hand_side(given, system.n)
    dtype = np.result_type(system.dtype, *comm.allgather(float_type(b.dtype, "b")))
    with all_or_none(comm):
        if callback is not None and not callable(callback):
            raise ValueError(f"callback is {callback!r}; pass a function of x")
        x0, limits = _first_guess(x0, b, dtype), tolerances(rtol, atol, dtype)
        maxiter = 10 * system.size if maxiter is None else count(maxiter, "maxiter", 0)
    require_same(comm, columns=b.shape[1:], tolerances=limits, maxiter=maxiter)
    guesses, callbacks = zip(*comm.allgather((x0 is not None, callback is not None)), strict=True)
    if any(guesses) and x0 is None:
        x0 = np.zeros(b.shape, dtype)

    def report(x: Array) -> None:
        with all_or_none(comm):
            if callback is not None:
                callback(like(x, given))

    home = select.device_of(b)
    reporter = report if any(callbacks) else None
    return Request(b, x0, home, dtype, limits, maxiter, reporter, has_maxiter)


def check_names(method: Any, precond: Any) -> None:
    if not isinstance(method, str) or method not in ("auto", *METHODS):
        raise ValueError(f"method is {method!r}; use one of {('auto', *METHODS)}")
    names = ("auto", "none", *PRECONDITIONERS)
    is_object = is_operator(precond) or isinstance(precond, Operator) or _is_function(precond)
    if precond not in names if isinstance(precond, str) else not is_object:
        given = repr(precond) if isinstance(precond, str | None) else f"a {type(precond).__name__}"
        raise ValueError(f"precond is {given}; use one of {names}, a linear operator or a function")
    if method == "direct" and not (isinstance(precond, str) and precond in ("auto", "none")):
        raise ValueError("method='direct' takes no preconditioner; leave precond out")


def _is_function(precond: Any) -> bool:
    """Of a residual. Ours, such as `precond.amg`, are functions of A."""
    is_ours = str(getattr(precond, "__module__", "")).startswith("gpusolve.")
    return callable(precond) and not (is_ours or isinstance(precond, type) or is_operator(precond))


def as_operator(precond: Any, n: int) -> Any:
    return SimpleNamespace(shape=(n, n), matvec=precond) if _is_function(precond) else precond


def check_preconditioner(system: System, precond: Any) -> None:
    if not isinstance(precond, str):
        if tuple(precond.shape) != (system.n, system.n):
            raise ValueError(f"precond has shape {precond.shape}, but A has {system.n} rows")
        if isinstance(precond, Preconditioner) and precond.dtype.kind == "c" != system.dtype.kind:
            raise ValueError("precond was built from a complex matrix, but A is real; rebuild it")
    elif precond in PRECONDITIONERS and not isinstance(system, MatrixSystem):
        raise ValueError(f"precond={precond!r} needs A's entries; pass a matrix, not an operator")


def _right_hand_side(b: Any, n: int) -> Array:
    b = dense(native(b))
    float_type(b.dtype, "b")
    if b.ndim not in (1, 2) or len(b) != n:
        raise ValueError(f"b has shape {b.shape}, but A has {n} rows: pass ({n},) or ({n}, k)")
    return b


def _first_guess(x0: Any, b: Array, dtype: np.dtype) -> Array | None:
    if x0 is None:
        return None
    x0 = as_array(native(x0))
    if x0.shape != b.shape and not (x0.size == b.size == len(b) and x0.shape[:1] == b.shape[:1]):
        raise ValueError(f"x0 has shape {x0.shape}, but b has {b.shape}; they must agree")
    if float_type(x0.dtype, "x0").kind == "c" and dtype.kind != "c":
        raise ValueError("x0 is complex, but A and b are real; pass x0.real, or a complex b")
    return x0.reshape(b.shape)


def tolerances(rtol: Any, atol: Any, dtype: np.dtype) -> tuple[float, float]:
    if rtol is None:
        rtol = 1e-8 if np.finfo(dtype).bits == 64 else 1e-5
    for name, value in (("rtol", rtol), ("atol", atol)):
        if not isinstance(value, Real) or not 0 <= float(value) < math.inf:
            raise ValueError(f"{name} is {value!r}; pass a finite number that is 0 or more")
    return float(rtol), float(atol)


def iteration_limit(maxiter: Any) -> int | None:
    return None if maxiter is None else count(maxiter, "maxiter", 0)


def count(value: Any, name: str, least: int) -> int:
    if not isinstance(value, Real) or not least <= float(value) < math.inf or float(value) % 1:
        raise ValueError(f"{name} is {value!r}; pass a whole number that is {least} or more")
    return int(float(value))
