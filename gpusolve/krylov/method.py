"""What the driver needs of a Krylov method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from gpusolve.blas.level1.updates import multiply
from gpusolve.krylov.monitor import Monitor
from gpusolve.precond.jacobi import Scaling
from gpusolve.runtime import Array
from gpusolve.sparse.operator import Composed, Operator


@dataclass(frozen=True)
class Problem:
    A: Operator
    M: Operator  # the preconditioner
    dtype: np.dtype  # of the vectors: float64 or complex128
    sign: int = 0  # 1 or -1 if A is meant to be definite
    weights: Array | None = None  # of the rows, in the norm that is monitored
    restart: int = 30


class Method(ABC):
    """Solves A·x = r from x = 0, and may overwrite r.

    `start` and `step` only launch kernels: they never read a value back, so they can be recorded.
    """

    name: ClassVar[str]
    needs_hermitian: ClassVar[bool] = False
    needs_definite: ClassVar[bool] = False
    copies_m: ClassVar[bool] = False  # then it would not see new values of M
    cycle_length: int | None = None  # the most steps in one run

    def __init__(self, problem: Problem, width: int = 1) -> None:
        self.problem, self.width = problem, width
        self.A, self.M = problem.A, problem.M
        self.device, self.n = problem.A.device, problem.A.shape[0]
        self.monitor = Monitor(self.device)
        self.x, self.r = self.vector(), self.vector()

    def vector(self) -> Array:
        return self.device.zeros(self.n * self.width, self.problem.dtype)

    @abstractmethod
    def start(self) -> None: ...

    @abstractmethod
    def step(self) -> None:
        """One iteration, which ends with `monitor.record`."""

    def solution(self) -> Array:
        """The iterate after the last step that counted, in a new array."""
        return self.x.copy()


class GeneralMethod(Method):
    """One that needs no symmetry. Weights W on the rows then become part of the operators."""

    def __init__(self, problem: Problem) -> None:
        self._weights = weights = problem.weights
        if weights is not None:
            A = Composed(Scaling(problem.A.device, weights), problem.A)
            M = Composed(problem.M, Scaling(problem.A.device, 1 / weights))
            problem = replace(problem, A=A, M=M, weights=None)
        super().__init__(problem)

    def start(self) -> None:
        if self._weights is not None:
            self.device.run(multiply, self.n, self._weights, self.r, self.r)
