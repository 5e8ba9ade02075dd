"""SciPy's iterative solvers, `spsolve`, `factorized`, `eigsh` and `lobpcg`, signatures and all.

`info == 0` means that the true residual passed. docs/scipy.md lists every difference. Every
other public name of `scipy.sparse.linalg` is SciPy's own.
"""

import math
import sys
import warnings
from collections.abc import Callable
from numbers import Real
from types import SimpleNamespace
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpusolve.analysis.system import MatrixSystem, check_square
from gpusolve.blas import nrm2
from gpusolve.eigen.drop_in import eigsh, lobpcg  # noqa: F401
from gpusolve.result import SUCCESSES, Result, explain, raise_or_warn
from gpusolve.runtime import CPU, Array, as_array, float_type, like, move, native, select
from gpusolve.runtime.forks import IMPORTING
from gpusolve.solver import Solver, arguments
from gpusolve.solver.arguments import Callback
from gpusolve.solver.front.fixed import FixedSolver
from gpusolve.solver.placement import device_for
from gpusolve.sparse.ingest import dense, is_sparse

_OURS = ("bicgstab", "cg", "eigsh", "factorized", "gmres", "lobpcg", "minres", "spsolve")

BREAKDOWN_INFO = -10
TIGHT_RTOL = {32: 1e-6, 64: 1e-12}  # by the bits of a real number


def __getattr__(name: str) -> Any:
    """SciPy's solvers are slow to import, so that waits until one is wanted."""
    if name == "__all__" or not name.startswith("_"):
        with IMPORTING:
            from scipy.sparse import linalg

        if name == "__all__":
            return sorted({*linalg.__all__, *_OURS})
        if name in linalg.__all__:
            return getattr(linalg, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__getattr__("__all__"))


def cg(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
    tol: float | None = None,
) -> tuple[Array, int]:
    """Conjugate gradients, for a Hermitian definite `A`. Returns `x` and `info`."""
    call = _Call("cg", A, b, x0, M, rtol, atol, tol)
    return call.finish(call.run(maxiter, callback))


def minres(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    shift: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
    show: bool = False,
    check: bool = False,
    tol: float | None = None,
) -> tuple[Array, int]:
    """MINRES on `A - shift * I`, for a Hermitian `A` and a definite `M`. Returns `x` and `info`."""
    if not isinstance(shift, Real) or not math.isfinite(shift):
        raise ValueError(f"shift is {shift!r}; pass a finite real number")
    call = _Call("minres", A, b, x0, M, rtol, 0.0, tol, shift=float(shift))
    if check:
        call.solver.check_symmetry()
    result = call.run(5 * call.n if maxiter is None else maxiter, callback)
    if show:
        print(result)
    return call.finish(result)


def bicgstab(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callback | None = None,
    tol: float | None = None,
) -> tuple[Array, int]:
    """BiCGSTAB, for any square `A`. Returns `x` and `info`, which is negative on a breakdown."""
    call = _Call("bicgstab", A, b, x0, M, rtol, atol, tol)
    result = call.run(maxiter, callback)
    return (result.x, BREAKDOWN_INFO) if result.status == "breakdown" else call.finish(result)


def gmres(
    A: Any,
    b: Any,
    x0: Any = None,
    *,
    rtol: float = 1e-5,
    atol: float = 0.0,
    restart: int | None = None,
    maxiter: int | None = None,
    M: Any = None,
    callback: Callable[[Any], object] | None = None,
    callback_type: str | None = None,
    tol: float | None = None,
) -> tuple[Array, int]:
    """Restarted GMRES, for any square `A`. Returns `x` and `info`.

    `maxiter` counts cycles of `restart` steps (20 by default). `callback_type` is "x", for the
    iterate after each cycle; "pr_norm", for `norm(M @ r) / norm(b)` after each step; or "legacy",
    which is "pr_norm" but makes `maxiter` count steps.
    """
    if callback_type not in (None, "x", "pr_norm", "legacy"):
        raise ValueError(f"callback_type is {callback_type!r}; use 'x', 'pr_norm' or 'legacy'")
    if callback is not None and callback_type is None:
        message = "gmres called without specifying `callback_type`, so maxiter counts inner steps"
        warnings.warn(f"{message}; pass 'pr_norm', 'x' or 'legacy'", DeprecationWarning, 2)
    restart = 20 if restart is None else arguments.count(restart, "restart", 1)
    call = _Call("gmres", A, b, x0, M, rtol, atol, tol, restart=restart)
    cycle = max(min(restart, call.n), 1)
    maxiter = 10 * call.n if maxiter is None else arguments.count(maxiter, "maxiter", 0)
    if callback is None:
        return call.finish(call.run(maxiter * cycle, None), cycle)
    if callback_type == "x":
        return call.cycle_by_cycle(cycle, maxiter, callback)

    def report(x: Array) -> None:
        callback(np.float64(float(nrm2(call.solver.preconditioned_residual(x))) / b_norm))

    b_norm, steps = float(nrm2(native(call.b))), cycle if callback_type == "pr_norm" else 1
    return call.finish(call.run(maxiter * steps, report), steps)


def spsolve(A: Any, b: Any, permc_spec: str | None = None, use_umfpack: bool = True) -> Any:
    """`x` for a vector or matrix `b`, by `factorized`. The last two arguments have no effect."""
    A, given, b = native(A), b, native(b)
    columns = dense(b)
    if columns.shape[1:] == (1,):
        columns = columns[:, 0]
    with Solver(A, device=device_for(A, columns, "auto", method="auto").name) as solver:
        x = _solve_tightly(solver, columns)
    if is_sparse(b) and x.ndim == 2:
        keeps_format = b.format in ("csr", "csc") or select.device_of(x) is not CPU
        return (type(b) if keeps_format else type(b.tocsc()))(sp.coo_array(move(x, CPU)))
    return like(x, given)


def factorized(A: Any) -> Callable[[Any], Array]:
    """Sets up once, and returns a function from `b` to `x`.

    It aims at a relative residual of 1e-12 and a componentwise backward error of 1e-10 (1e-6 and
    1e-5 in single precision), by iterating or by factoring. If it cannot even reach
    `gpusolve.solve`'s default tolerance, it warns or raises as that does.
    """
    if len(shape := np.shape(native(A))) == 2 and shape[0] != shape[1]:
        raise ValueError(f"A has shape {shape}, but we can only factor square matrices; try lsqr")
    solver = Solver(A)

    def solve(b: Any) -> Array:
        if len(given := np.shape(native(b))) > 2:  # in SciPy's words, which callers may match
            raise ValueError(f"b has shape {given}: object too deep for desired array")
        if given[:1] != shape[:1]:
            raise ValueError(f"b is of incompatible size: it has shape {given}, and A has {shape}")
        return _solve_tightly(solver, b)

    return solve


def _solve_tightly(solver: Solver, b: Any) -> Array:
    system = solver._open_chain().system
    dtype = np.result_type(system.dtype, float_type(as_array(native(b)).dtype, "b"))
    rtol, has_entries = TIGHT_RTOL[np.finfo(dtype).bits], isinstance(system, MatrixSystem)
    result = solver._solve(b, None, rtol, 0.0, None, None, componentwise=has_entries)
    if result.status == "inaccurate":
        warnings.warn(explain(result), RuntimeWarning, stacklevel=3)
    elif not result.converged and not solver.solve(b, x0=result.x, maxiter=0).converged:
        raise_or_warn(result, False, stacklevel=3)
    return result.x


class _Call:
    """What the four iterative solvers share."""

    def __init__(
        self,
        method: str,
        A: Any,
        b: Any,
        x0: Any,
        M: Any,
        rtol: Any,
        atol: Any,
        tol: Any,
        **options: Any,
    ) -> None:
        if tol is not None:
            warnings.warn("tol is now called rtol", DeprecationWarning, stacklevel=3)
            rtol = tol
        # SciPy takes infinity, which here is the largest number.
        self._rtol, self._atol = (sys.float_info.max if t == math.inf else t for t in (rtol, atol))
        A, vector = native(A), as_array(view := native(b))
        if len(shape := np.shape(A)) != 2:
            raise ValueError(f"A has shape {shape}, but {method} expected 2-D; solve one at a time")
        self.n = n = check_square(shape)
        if vector.shape not in ((n,), (n, 1)):
            raise ValueError(f"b has shape {vector.shape}, but A needs ({n},) or ({n}, 1)")
        # JAX takes back no view of its own arrays, since those are only for reading.
        self.b = vector.reshape(n) if view is b else like(vector.reshape(n).copy(), b)
        if M is None and hasattr(A, "psolve"):
            M = SimpleNamespace(shape=A.shape, matvec=A.psolve)
        self.solver = FixedSolver(method, A, vector.reshape(n), M, **options)
        if isinstance(x0, str):
            if x0 != "Mb":
                raise ValueError(f"x0 is {x0!r}; pass a vector, None or 'Mb'")
            x0 = self.solver.preconditioned_residual(None)
        self._x0 = x0

    def run(self, maxiter: int | None, callback: Callback | None) -> Result:
        limits: dict[str, Any] = {"rtol": self._rtol, "atol": self._atol, "maxiter": maxiter}
        return self.solver.solve(self.b, x0=self._x0, callback=callback, **limits)

    def cycle_by_cycle(self, steps: int, cycles: int, callback: Callback) -> tuple[Array, int]:
        result, done = self.run(0, None), 0
        while result.status not in SUCCESSES and done < cycles:
            result, done = self.run(steps, None), done + 1
            self._x0 = result.x
            callback(result.x)
        x, info = self.finish(result, stacklevel=4)
        return x, info and max(done, 1)

    def finish(self, result: Result, steps: int = 1, stacklevel: int = 3) -> tuple[Array, int]:
        """`info` counts in units of `steps`."""
        if result.status in SUCCESSES and not result.converged:
            warnings.warn(explain(result), RuntimeWarning, stacklevel=stacklevel)
        return result.x, 0 if result.converged else max(-(-result.iterations // steps), 1)
