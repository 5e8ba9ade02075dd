"""A system with its plan: builds preconditioners and drivers as needed, and solves one column."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from gpusolve.choice import METHODS, PRECONDITIONERS, Choice, misfit
from gpusolve.krylov.driver import Driver
from gpusolve.krylov.method import Problem
from gpusolve.krylov.refinement import SUCCESSES, Observers, Refinement
from gpusolve.precond.base import Preconditioner
from gpusolve.precond.diagonal import no_preconditioner
from gpusolve.precond.incomplete.elimination import PivotError
from gpusolve.runtime.arrays import wide
from gpusolve.runtime.device import Array, Device
from gpusolve.sparse.operator import CallerOperator, Operator
from gpusolve.sparse.projection import Deflated
from gpusolve.sparse.system import MatrixSystem, System
from gpusolve.stopwatch import Stopwatch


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
        self._last_driver: tuple[Any, Driver] | None = None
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

    def operators(self, choice: Choice, home: Device, dtype: np.dtype) -> tuple[Operator, Operator]:
        """A and a choice's preconditioner, for a b of `dtype` that came from `home`."""
        system, M = self.system, choice.precond
        if isinstance(M, str):
            M = no_preconditioner(system) if M == "none" else self._built[M]
        if not isinstance(M, Operator) or M.device is not system.device:
            M = CallerOperator(M, "precond", system.device, home, dtype)
        return system.operator(home, dtype), M

    @property
    def built(self) -> list[Preconditioner]:
        return list(self._built.values())

    def solve(
        self, b: Array, x0: Array | None, request: Request, observers: Observers
    ) -> tuple[Array, Outcome]:
        """Goes down the plan until a choice succeeds; each starts from the best x so far."""
        system, callback = self.system, observers.callback
        if numbering := system.numbering:
            b, x0 = numbering.inwards(b), None if x0 is None else numbering.inwards(x0)

        def outwards(x: Array) -> Array:
            return numbering.outwards(x) if numbering else x

        observers = observers._replace(callback=callback and (lambda x: callback(outwards(x))))
        A = system.operator(request.home, request.dtype)
        if len(self.plan) > 1 or system.nullspace:
            system.find_symmetry(A, request.dtype)
        column = Refinement(system, A, b, x0, request.dtype, request.tolerances)
        fitting = [choice for choice in self.plan if not misfit(choice, system)]
        last = (fitting or self.plan)[0]
        status = column.verdict() or misfit(last, system)
        for choice in fitting:
            if status in SUCCESSES or (status and column.iterations >= request.maxiter):
                break
            if status == "not_positive_definite" and METHODS[choice.method].needs_definite:
                continue
            last, status = choice, self._try(choice, column, request, observers)
        assert status is not None
        return outwards(column.x), Outcome(status, last, column.relative_residual, column.history)

    def _try(
        self, choice: Choice, column: Refinement, request: Request, observers: Observers
    ) -> str:
        key = (id(choice), column.weights is None, request.home, request.dtype)
        if self._last_driver is None or self._last_driver[0] != key:
            self._last_driver = None  # only one is kept, since each holds several vectors
            with request.stopwatch.timing("setup"):
                if failure := self._build(choice):
                    return failure
                problem = self._problem(choice, column.weights, request)
                self._last_driver = key, Driver(METHODS[choice.method](problem))
        limit = min(request.maxiter, column.iterations + (choice.budget or request.maxiter))
        status = column.improve(self._last_driver[1], limit, observers)
        if status not in SUCCESSES:
            column.discard_if_diverged()
        return status

    def _problem(self, choice: Choice, weights: Array, request: Request) -> Problem:
        system, (A, M) = self.system, self.operators(choice, request.home, request.dtype)
        if system.nullspace is not None and system.hermitian is not False:
            exact = not system.nullspace.given and system.dtype == wide(system.dtype)
            A = Deflated(A, system.nullspace.project, exact)
        sign = 0 if choice.trusted else system.sign or 0
        return Problem(A, M, wide(request.dtype), sign, weights, choice.restart, choice.patience)
