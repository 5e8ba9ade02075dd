"""`solve` and `Solver`: what users call."""

from __future__ import annotations

import threading
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from gpusolve import arguments
from gpusolve.choice import check_names, plan
from gpusolve.engine import Engine, Outcome, Request
from gpusolve.krylov.refinement import SUCCESSES
from gpusolve.precond.base import Preconditioner
from gpusolve.result import ConvergenceError, Result, explain
from gpusolve.runtime import select
from gpusolve.runtime.arrays import float_type, move, wide
from gpusolve.runtime.cpu import CPU
from gpusolve.runtime.device import Array, Device
from gpusolve.sparse.ingest import entry_count, home_of, read_matrix
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.operator import is_operator
from gpusolve.sparse.renumber import better_order, renumbered
from gpusolve.sparse.system import MatrixSystem, OperatorSystem, System, check_square
from gpusolve.sparse.validate import same_pattern
from gpusolve.stopwatch import Stopwatch

Callback = Callable[[Array], object]


def solve(
    A: Any,
    b: Any,
    *,
    method: str = "auto",
    precond: Any = "auto",
    device: str = "auto",
    nullspace: Any = None,
    x0: Any = None,
    rtol: float | None = None,
    atol: float = 0.0,
    maxiter: int | None = None,
    callback: Callback | None = None,
) -> Array:
    """Solves `A @ x = b`, and returns `x` as `b`'s kind of array.

    The keywords are those of `Solver` and `Solver.solve`. Raises `ConvergenceError` if the true
    residual does not reach the tolerance, and warns where it cannot: at the limit of the
    precision, or for a singular `A` and a `b` outside its range.

    >>> solve([[2, -1], [-1, 2]], [1, 1]).round(6)
    array([1., 1.])
    """
    if device == "auto" and _home(A, precond) is CPU and select.device_of(b) is not CPU:
        device = select.choose_device(device, select.device_of(b), 0).name
    with Solver(A, method=method, precond=precond, device=device, nullspace=nullspace) as solver:
        result = solver.solve(b, x0=x0, rtol=rtol, atol=atol, maxiter=maxiter, callback=callback)
    if result.status not in SUCCESSES:
        raise ConvergenceError(result)
    if not result.converged and (result.status != "least_squares" or nullspace is None):
        warnings.warn(explain(result), RuntimeWarning, stacklevel=2)
    return result.x


class Solver:
    """Sets up once for `A`, then solves for any number of right-hand sides.

    A: a SciPy or CuPy sparse matrix, a dense array, or a linear operator. Its entries are copied.
    method: "auto" or "cg".
    precond: "auto", "none", "jacobi", "amg", an object from `gpusolve.precond`, or any operator.
    device: "auto", "cpu", "cuda" or "cuda:N".
    nullspace: "constant", or null vectors as columns. A Laplacian's are found without it.
    """

    def __init__(
        self,
        A: Any,
        *,
        method: str = "auto",
        precond: Any = "auto",
        device: str = "auto",
        nullspace: Any = None,
    ) -> None:
        check_names(method, precond)
        self._method, self._precond, self._nullspace = method, precond, nullspace
        self._lock = threading.RLock()  # solves share their work vectors
        self._engine: Engine | None = None
        stays_on_host = is_operator(A) or isinstance(precond, Preconditioner)
        entries = 0 if stays_on_host else entry_count(A)
        self._device = select.choose_device(device, _home(A, precond), entries)
        self._set_up(A)

    def update(self, A: Any) -> None:
        """Takes new values on the same pattern, and reuses what depends on the pattern alone."""
        with self._lock:
            self._open_engine()
            self._set_up(A)

    def solve(
        self,
        b: Any,
        *,
        x0: Any = None,
        rtol: float | None = None,
        atol: float = 0.0,
        maxiter: int | None = None,
        callback: Callback | None = None,
    ) -> Result:
        """Iterates until `norm(b - A @ x) <= max(rtol * norm(b), atol)`. Never raises for failing.

        b: shape (n,) or (n, k); each column is judged alone.
        rtol: 1e-8 in double precision and 1e-5 in single, by default.
        maxiter: 10·n by default; stagnation stops a solve sooner.
        callback: called with the current x after each iteration.
        """
        with self._lock, self._device.activate():
            engine = self._open_engine()
            b = arguments.right_hand_side(b, engine.system.n)
            dtype = np.result_type(engine.system.dtype, float_type(b.dtype, "b"))
            if callback is not None and not callable(callback):
                raise ValueError(f"callback is {callback!r}; pass a function of x")
            request = Request(
                home=select.device_of(b),
                dtype=dtype,
                tolerances=arguments.tolerances(rtol, atol, dtype),
                maxiter=10 * len(b) if maxiter is None else arguments.count(maxiter, "maxiter", 0),
                stopwatch=Stopwatch(self._setup_times),
            )
            with request.stopwatch.timing("solve"):
                x0 = arguments.first_guess(x0, b, dtype)
                x, outcomes = self._solve_columns(engine, b, x0, request, callback)
            return self._result(x, outcomes, request)

    def close(self) -> None:
        """Frees the solver's memory."""
        with self._lock:
            self._engine = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        if (engine := self._engine) is None:
            return "Solver (closed)"
        first, *fallbacks = engine.plan
        lines = [f"Solver on {self._device.name}: {engine.system}"]
        if nullspace := engine.system.nullspace:
            lines.append(
                f"singular, with a null space of dimension {nullspace.project.dimension:,}"
            )
        lines.append(f"{first.method} with {first.precond_name}: {first.reason}")
        lines += [f"if that fails, {later.method} with {later.precond_name}" for later in fallbacks]
        built = [self._precond] if isinstance(self._precond, Preconditioner) else engine.built
        return "\n  ".join("\n".join([*lines, *map(repr, built)]).splitlines())

    def _open_engine(self) -> Engine:
        if self._engine is None:
            raise ValueError("this Solver is closed; make a new one")
        return self._engine

    def _set_up(self, A: Any) -> None:
        """Nothing changes unless it succeeds."""
        stopwatch = Stopwatch()
        with self._device.activate(), stopwatch.timing("setup"):
            system = self._system(A, stopwatch)
            engine = Engine(system, plan(system, self._method, self._precond), self._engine)
            self._device.synchronize()
        self._engine, self._setup_times = engine, stopwatch.times

    def _system(self, A: Any, stopwatch: Stopwatch) -> System:
        if self._engine is not None:
            return self._updated_system(self._engine.system, A, stopwatch)
        if is_operator(A):
            return OperatorSystem(A, self._device, _home(A, None), self._nullspace)
        matrix, numbering = read_matrix(A, self._device, transfer=stopwatch.move).fastest(), None
        check_square(matrix.shape)
        # The caller's own preconditioner expects the caller's order.
        if isinstance(self._precond, str) and (order := better_order(matrix)) is not None:
            matrix, numbering = renumbered(matrix, order)
        return MatrixSystem(matrix, self._nullspace, numbering)

    def _updated_system(self, old: System, A: Any, stopwatch: Stopwatch) -> System:
        if is_operator(A) or not isinstance(old, MatrixSystem):
            raise ValueError("update works on matrices, not linear operators; make a new Solver")
        matrix = read_matrix(A, self._device, transfer=stopwatch.move)
        if old.numbering and matrix.shape == old.matrix.shape:
            matrix = renumbered(matrix, old.numbering.order)[0]
        if not same_pattern(matrix.pattern, old.matrix.pattern):
            raise ValueError(
                f"update needs the same pattern: the solver's matrix is {old.matrix}, and the "
                f"new one, {matrix}, has entries elsewhere. Keep entries that have become "
                "zero as stored zeros, or make a new Solver"
            )
        matrix = Matrix.csr(old.matrix.pattern, matrix.values).fastest()
        return MatrixSystem(matrix, self._nullspace, old.numbering)

    def _solve_columns(
        self, engine: Engine, b: Array, x0: Array, request: Request, callback: Callback | None
    ) -> tuple[Array, list[Outcome]]:
        device, stopwatch, dtype = self._device, request.stopwatch, request.dtype

        def as_rows(array: Array) -> Array:
            return stopwatch.move(array[None] if b.ndim == 1 else array.T, device, wide(dtype))

        rows, guesses = as_rows(b), None if x0 is None else as_rows(x0)
        solutions: list[Array] = []

        def assemble(done: list[Array]) -> Array:
            if b.ndim == 1:
                return done[0]
            x = device.zeros(b.shape, dtype)
            for k, column in enumerate(done):
                x[:, k] = column
            return x

        def report(x: Array) -> None:
            if callback is not None:
                callback(move(assemble([*solutions, x]), request.home))

        outcomes = []
        for k in range(len(rows)):
            guess = None if guesses is None else guesses[k]
            x, outcome = engine.solve(rows[k], guess, request, None if callback is None else report)
            solutions.append(x)
            outcomes.append(outcome)
        x = stopwatch.move(assemble(solutions), request.home)
        device.synchronize()
        return x, outcomes

    def _result(self, x: Array, outcomes: list[Outcome], request: Request) -> Result:
        def badness(outcome: Outcome) -> tuple[int, float]:
            return (*SUCCESSES, outcome.status).index(outcome.status), outcome.residual

        no_columns = Outcome("converged", self._open_engine().plan[0], 0.0, [0.0])
        worst = max(outcomes, key=badness, default=no_columns)
        return Result(
            x=x,
            status=worst.status,
            iterations=len(worst.history) - 1,
            residual=worst.residual,
            residuals=np.array([each.residual for each in outcomes]),
            history=np.array(worst.history),
            method=worst.choice.method,
            precond=worst.choice.precond_name,
            device=self._device.name,
            timings=request.stopwatch.times,
        )


def _home(A: Any, precond: Any) -> Device:
    """Where the caller's data already lives."""
    if is_operator(A):  # it has no arrays to look at, but CuPy's take CuPy vectors
        from_cupy = any(kind.__module__.startswith("cupyx.") for kind in type(A).__mro__)
        home = select.gpu() if from_cupy else CPU
    else:
        home = home_of(A)
    return precond.device if home is CPU and isinstance(precond, Preconditioner) else home
