"""A system with its plan: builds preconditioners and drivers as needed, and solves one column."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpusolve.choice import METHODS, PRECONDITIONERS, Choice, misfit
from gpusolve.krylov.driver import Driver
from gpusolve.krylov.method import Problem
from gpusolve.krylov.refinement import SUCCESSES, Refinement
from gpusolve.precond.base import Preconditioner
from gpusolve.precond.diagonal import Identity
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
        if previous is not None and isinstance(system, MatrixSystem):
            reusable = isinstance(first.precond, str) and previous._built.get(first.precond)
            if reusable:
                self._built[first.precond] = reusable.updated(system)
        if not misfit(first.method, system):
            self.preconditioner(first)
        if isinstance(system, MatrixSystem):
            system.survey.forget_rows()

    def preconditioner(self, choice: Choice) -> Any:
        """One of ours, or the caller's operator."""
        precond, system = choice.precond, self.system
        if not isinstance(precond, str):
            return precond
        if precond == "none" or not isinstance(system, MatrixSystem):
            return Identity(system.device, system.n)
        if precond not in self._built:
            self._built[precond] = PRECONDITIONERS[precond](system)
        return self._built[precond]

    @property
    def built(self) -> list[Preconditioner]:
        return list(self._built.values())

    def solve(
        self, b: Array, x0: Array | None, request: Request, callback: Callable[[Array], None] | None
    ) -> tuple[Array, Outcome]:
        """Goes down the plan until a choice succeeds; each starts from the best x so far."""
        system = self.system
        if numbering := system.numbering:
            b, x0 = numbering.inwards(b), None if x0 is None else numbering.inwards(x0)

        def outwards(x: Array) -> Array:
            return numbering.outwards(x) if numbering else x

        report = callback and (lambda x: callback(outwards(x)))
        A = system.operator(request.home, request.dtype)
        column = Refinement(system, A, b, x0, request.dtype, request.tolerances)
        for choice in self.plan:
            status = column.verdict() or misfit(choice.method, system)
            if status is None:
                driver = self._driver(choice, A, column.weights, request)
                limit = min(request.maxiter, column.iterations + (choice.budget or request.maxiter))
                status = column.improve(driver, limit, report)
            if status in SUCCESSES:
                break
            column.discard_if_diverged()
            if status == "maxiter" and column.iterations >= request.maxiter:
                break
        assert status is not None
        outcome = Outcome(status, choice, column.relative_residual, column.history)
        return outwards(column.x), outcome

    def _driver(self, choice: Choice, A: Operator, weights: Array, request: Request) -> Driver:
        """Only the last one is kept, since each holds several vectors."""
        key = (id(choice), weights is None, request.home, request.dtype)
        if self._last_driver is None or self._last_driver[0] != key:
            self._last_driver = None
            with request.stopwatch.timing("setup"):
                problem = self._problem(choice, A, weights, request)
                self._last_driver = key, Driver(METHODS[choice.method](problem))
        return self._last_driver[1]

    def _problem(self, choice: Choice, A: Operator, weights: Array, request: Request) -> Problem:
        system, M = self.system, self.preconditioner(choice)
        if not isinstance(M, Operator) or M.device is not system.device:
            M = CallerOperator(M, "precond", system.device, request.home, request.dtype)
        if system.nullspace is not None and system.hermitian is not False:
            exact = not system.nullspace.given and system.dtype == wide(system.dtype)
            A = Deflated(A, system.nullspace.project, exact)
        return Problem(A, M, wide(request.dtype), system.sign or 0, weights)
