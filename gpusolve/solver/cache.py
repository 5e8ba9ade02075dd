"""Builds the preconditioners and drivers that a system's choices need, and keeps them."""

from __future__ import annotations

from typing import Any, cast

import numpy as np

from gpusolve.analysis.projection import Deflated
from gpusolve.analysis.system import MatrixSystem, System
from gpusolve.krylov.block_cg import BlockCg
from gpusolve.krylov.driver import Driver
from gpusolve.krylov.method import Method, Problem
from gpusolve.precond.base import PRECONDITIONERS, Preconditioner
from gpusolve.precond.jacobi import no_preconditioner
from gpusolve.runtime import Array, Device, Gpu, wide
from gpusolve.solver.choice import KRYLOV, Choice
from gpusolve.sparse.operator import CallerOperator, Operator


class Cache:
    """`home` and `dtype` are always those of the caller's b."""

    def __init__(self, system: System) -> None:
        self.system = system
        self.preconditioners: dict[str, Preconditioner] = {}
        # The last for one column and the last for a block. No more are kept: they hold vectors.
        self._drivers: dict[bool, tuple[Any, Driver]] = {}
        self._is_in_place = False  # whether a preconditioner has kept its arrays through an update

    def clear(self) -> None:
        self.preconditioners.clear()
        self._drivers.clear()

    def lacks(self, choice: Choice) -> bool:
        """Whether its preconditioner is still to be built."""
        name = choice.precond
        return isinstance(name, str) and name != "none" and name not in self.preconditioners

    def build(self, name: str, previous: Cache | None = None, is_update: bool = False) -> None:
        """`previous` had the same pattern. It lends its analysis, or in an update its arrays."""
        system = cast(MatrixSystem, self.system)
        M = previous.preconditioners.get(name) if previous else None
        if previous and M is not None and is_update and M.can_factor(system):
            try:
                self._is_in_place = M.factor(system)
            except BaseException as error:
                if not isinstance(error, ValueError):  # which changes nothing
                    del previous.preconditioners[name]
                    previous._drivers.clear()
                raise
        else:
            if previous:
                system.keep_values()  # a new preconditioner may hold on to them
            M = PRECONDITIONERS[name](system) if M is None else M.anew(system)
        self.preconditioners[name] = M

    def take_driver(self, choice: Choice, previous: Cache) -> None:
        """After an update, the recorded step still holds if no array has moved."""
        system, old = cast(MatrixSystem, self.system), cast(MatrixSystem, previous.system)
        key, kept = self._key(choice, system.device, system.dtype), previous._drivers.get(False)
        fits = self._is_in_place and kept and kept[0] == key and not kept[1].method.copies_m
        if kept and fits and system.move_into(old):
            self._drivers[False] = kept

    def is_all_ours(self, choice: Choice) -> bool:
        """Whether it runs without calling the caller's operators."""
        M, system = choice.precond, self.system
        is_ours = isinstance(M, str) or (isinstance(M, Operator) and M.device is system.device)
        return is_ours and isinstance(system, MatrixSystem)

    def operators(self, choice: Choice, home: Device, dtype: np.dtype) -> tuple[Operator, Operator]:
        """A and the preconditioner."""
        system, M = self.system, choice.precond
        if isinstance(M, str):
            M = no_preconditioner(system) if M == "none" else self.preconditioners[M]
        if not isinstance(M, Operator) or M.device is not system.device:
            M = CallerOperator(M, "precond", system.device, home, dtype)
        return system.operator(home, dtype), M

    def driver(
        self, choice: Choice, home: Device, dtype: np.dtype, weights: Array = None, width: int = 1
    ) -> Driver:
        slot, key = width > 1, self._key(choice, home, dtype, weights, width)
        if slot not in self._drivers or self._drivers[slot][0] != key:
            self._drivers.pop(slot, None)
            problem = self._problem(choice, home, dtype, weights)
            self._drivers[slot] = key, Driver(self._method(choice, problem, width))
        return self._drivers[slot][1]

    def _key(
        self, choice: Choice, home: Device, dtype: np.dtype, weights: Array = None, width: int = 1
    ) -> Any:
        """What a driver depends on. Only the caller's operators care where b came from."""
        vectors = wide(dtype) if self.is_all_ours(choice) else (home, dtype)
        M = choice.precond if isinstance(choice.precond, str) else id(choice.precond)
        return KRYLOV[choice.method], choice.restart, M, weights is None, vectors, width

    def _problem(self, choice: Choice, home: Device, dtype: np.dtype, weights: Array) -> Problem:
        system, (A, M) = self.system, self.operators(choice, home, dtype)
        if system.nullspace is not None and system.hermitian is not False:
            inexact = system.nullspace.given or system.nullspace.is_rounded
            exact = not inexact and system.dtype == wide(system.dtype)
            A = Deflated(A, system.nullspace.project, exact)
        sign = 0 if choice.trusted else system.sign or 0
        return Problem(A, M, wide(dtype), sign, weights, choice.restart)

    def _method(self, choice: Choice, problem: Problem, width: int) -> Method:
        if width == 1:
            return KRYLOV[choice.method](problem)
        can_pair = width % 2 == 0 and problem.dtype.kind == "f" and self.is_all_ours(choice)
        in_pairs = can_pair and isinstance(self.system.device, Gpu)
        return BlockCg(problem, width, choice.block_method == "block_cg", in_pairs)
