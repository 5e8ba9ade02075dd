"""A system with its plan: builds preconditioners and drivers as needed, and corrects columns."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, cast

import numpy as np

from gpusolve.choice import METHODS, PRECONDITIONERS, Choice, misfit
from gpusolve.krylov.block_cg import BlockCg
from gpusolve.krylov.driver import Driver
from gpusolve.krylov.method import Method, Problem
from gpusolve.krylov.refinement import SUCCESSES, Observers, Refinement
from gpusolve.krylov.together import correct_together
from gpusolve.precond.base import Preconditioner
from gpusolve.precond.diagonal import no_preconditioner
from gpusolve.precond.incomplete.elimination import PivotError
from gpusolve.result import Result
from gpusolve.runtime.arrays import overwrite, wide
from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.gpu import Gpu
from gpusolve.sparse.operator import CallerOperator, Operator
from gpusolve.sparse.projection import Deflated
from gpusolve.sparse.system import MatrixSystem, System
from gpusolve.stopwatch import Stopwatch

FEWEST_TOGETHER = 4  # on the CPU, fewer columns are faster one by one


class Request(NamedTuple):
    """What all columns of one solve share."""

    home: Device  # of b
    dtype: np.dtype  # of x
    tolerances: tuple[float, float]  # rtol and atol
    maxiter: int
    stopwatch: Stopwatch


class Outcome(NamedTuple):
    status: str
    choice: Choice
    residual: float
    history: list[float]


class Engine:
    def __init__(self, system: System, plan: list[Choice], previous: Engine | None = None) -> None:
        """`previous` had the same pattern; its preconditioner may save work."""
        self.system, self.plan = system, plan
        self._built: dict[str, Preconditioner] = {}
        self._drivers: dict[bool, tuple[Any, Driver]] = {}
        first = plan[0]
        if not misfit(first, system):
            self._build(first, previous)
        if isinstance(system, MatrixSystem):
            system.survey.forget_rows()

    def _build(self, choice: Choice, previous: Engine | None = None) -> str | None:
        """Builds a named preconditioner once. If that fails and another can serve, a status."""
        name, system = choice.precond, self.system
        if not isinstance(name, str) or name == "none" or name in self._built:
            return None
        assert isinstance(system, MatrixSystem)
        old = previous and previous._built.get(name)
        try:
            self._built[name] = old.updated(system) if old else PRECONDITIONERS[name](system)
        except PivotError:
            if all(each.precond == name for each in self.plan):
                raise
            return "breakdown"
        return None

    def prepare(self, previous: Engine | None) -> None:
        """Gets the first choice ready for one column. This may spoil `previous`."""
        first, system = self.plan[0], self.system
        if not (self._is_all_ours and system.n) or misfit(first, system):
            return
        if isinstance(first.precond, str) and first.precond not in ("none", *self._built):
            return
        if previous is not None and isinstance(system.device, Gpu):
            self._keep_graph(previous)
        self._driver(first, None, system.device, system.dtype)

    def _keep_graph(self, previous: Engine) -> None:
        """A graph holds the addresses of arrays, so new values must move into the old ones."""
        name, kept = self.plan[0].precond, previous._drivers.get(False)
        if kept is None or name != "amg" or name not in previous._built:
            return
        system, old = cast(MatrixSystem, self.system), cast(MatrixSystem, previous.system)
        targets = old.contents() + previous._built[name].contents()
        sources = system.contents() + self._built[name].contents()
        is_same = kept[0] == self._key(self.plan[0], None, system.device, system.dtype, 1)
        if is_same and overwrite(system.device, targets, sources):
            system.use_arrays_of(old)
            self._built[name], self._drivers[False] = previous._built[name], kept

    def operators(self, choice: Choice, home: Device, dtype: np.dtype) -> tuple[Operator, Operator]:
        """A and a choice's preconditioner, for a b of `dtype` that came from `home`."""
        system, M = self.system, choice.precond
        if isinstance(M, str):
            M = no_preconditioner(system) if M == "none" else self._built[M]
        if not isinstance(M, Operator) or M.device is not system.device:
            M = CallerOperator(M, "precond", system.device, home, dtype)
        return system.operator(home, dtype), M

    def begin(self, b: Array, x0: Array | None, request: Request) -> Refinement:
        """A column, in the system's own numbering."""
        system = self.system
        A = system.operator(request.home, request.dtype)
        if len(self.plan) > 1 or system.nullspace:
            system.find_symmetry(A, request.dtype)
        return Refinement(system, A, b, x0, request.dtype, request.tolerances)

    def shares_passes(self, width: int) -> bool:
        """Whether that many columns should be solved together."""
        first = self.plan[0]
        if first.together is None or misfit(first, self.system):
            return False
        if first.method == "block_cg" or not self._is_all_ours:
            return first.method == "block_cg"
        system, on_gpu = cast(MatrixSystem, self.system), isinstance(self.system.device, Gpu)
        if system.matrix.storage == "stencil table":  # only launches are left to share
            return on_gpu and first.precond_name == "amg"
        return on_gpu or width >= FEWEST_TOGETHER

    @property
    def _is_all_ours(self) -> bool:
        """Whether the first choice runs without calling the caller's operators."""
        precond, device = self.plan[0].precond, self.system.device
        is_ours = isinstance(precond, str) or (
            isinstance(precond, Operator) and precond.device is device
        )
        return is_ours and isinstance(self.system, MatrixSystem)

    def share(
        self,
        columns: list[Refinement],
        width: int,
        request: Request,
        callback: Callable[[list[Array]], None] | None,
        progress: Callable[[int, float], None] | None,
    ) -> Choice | None:
        """Gives the columns one run together, and returns what it used; or leaves them alone."""
        choice = self.plan[0]
        is_plain = all(column.weights is None for column in columns)
        if not (is_plain and request.maxiter and any(column.can_improve for column in columns)):
            return None
        with request.stopwatch.timing("setup"):
            driver = self._driver(choice, None, request.home, request.dtype, width)
        limit = min(request.maxiter, choice.budget or request.maxiter)
        correct_together(columns, driver, limit, callback, progress)
        return choice._replace(method=choice.together or choice.method)

    def finish(
        self, column: Refinement, request: Request, observers: Observers, last: Choice | None
    ) -> Outcome:
        """Goes down the plan until a choice succeeds; each starts from the best x so far."""
        fitting = [choice for choice in self.plan if not misfit(choice, self.system)]
        last = last or (fitting or self.plan)[0]
        status = column.verdict() or misfit(last, self.system)
        for choice in fitting:
            if status in SUCCESSES or column.iterations >= request.maxiter:
                break
            if status == "not_positive_definite" and METHODS[choice.method].needs_definite:
                continue
            last, status = choice, self._try(choice, column, request, observers)
        return Outcome(status or "maxiter", last, column.relative_residual, column.history)

    def result(self, x: Array, outcomes: list[Outcome], request: Request) -> Result:
        def badness(outcome: Outcome) -> tuple[int, float]:
            return (*SUCCESSES, outcome.status).index(outcome.status), outcome.residual

        no_columns = Outcome("converged", self.plan[0], 0.0, [0.0])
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
            device=self.system.device.name,
            timings=request.stopwatch.times,
        )

    def __str__(self) -> str:
        system, (first, *fallbacks) = self.system, self.plan
        lines = [f"{system.device.name}: {system}"]
        if system.nullspace:
            lines.append(
                f"singular, with a null space of dimension {system.nullspace.project.dimension:,}"
            )
        lines.append(f"{first}: {first.reason}")
        if fallbacks:
            lines.append(f"if that fails, {'; then '.join(map(str, fallbacks))}")
        built = (
            [first.precond] if isinstance(first.precond, Preconditioner) else self._built.values()
        )
        return "\n  ".join("\n".join([*lines, *map(repr, built)]).splitlines())

    def _try(
        self, choice: Choice, column: Refinement, request: Request, observers: Observers
    ) -> str:
        with request.stopwatch.timing("setup"):
            if failure := self._build(choice):
                return failure
            driver = self._driver(choice, column.weights, request.home, request.dtype)
        limit = min(request.maxiter, column.iterations + (choice.budget or request.maxiter))
        status = column.improve(driver, limit, observers)
        if status not in SUCCESSES:
            column.discard_if_diverged(status)
        return status

    def _driver(
        self, choice: Choice, weights: Array, home: Device, dtype: np.dtype, width: int = 1
    ) -> Driver:
        """Only the last for one column and the last for a block are kept, as they hold vectors."""
        slot, key = width > 1, self._key(choice, weights, home, dtype, width)
        if slot not in self._drivers or self._drivers[slot][0] != key:
            self._drivers.pop(slot, None)
            problem = self._problem(choice, weights, home, dtype)
            self._drivers[slot] = key, Driver(self._method(choice, problem, width))
        return self._drivers[slot][1]

    def _key(
        self, choice: Choice, weights: Array, home: Device, dtype: np.dtype, width: int
    ) -> Any:
        """What a driver depends on. Only the caller's operators care where b came from."""
        vectors = wide(dtype) if self._is_all_ours else (home, dtype)
        return str(choice), choice.patience, weights is None, vectors, width

    def _method(self, choice: Choice, problem: Problem, width: int) -> Method:
        if width == 1:
            return METHODS[choice.method](problem)
        can_pair = width % 2 == 0 and problem.dtype.kind == "f" and self._is_all_ours
        in_pairs = can_pair and isinstance(self.system.device, Gpu)
        return BlockCg(problem, width, choice.together == "block_cg", in_pairs)

    def _problem(self, choice: Choice, weights: Array, home: Device, dtype: np.dtype) -> Problem:
        system, (A, M) = self.system, self.operators(choice, home, dtype)
        if system.nullspace is not None and system.hermitian is not False:
            exact = not system.nullspace.given and system.dtype == wide(system.dtype)
            A = Deflated(A, system.nullspace.project, exact)
        sign = 0 if choice.trusted else system.sign or 0
        return Problem(A, M, wide(dtype), sign, weights, choice.restart, choice.patience)
