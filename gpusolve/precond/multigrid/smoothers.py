"""Smoothers: they remove the part of the error that the next level cannot represent."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from gpusolve.blas.level1.updates import combine
from gpusolve.precond.multigrid.equation import Equation, Output
from gpusolve.runtime import Array, kernel
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.products import block_starts, multiplied


class Smoother(ABC):
    """`postsmooth` must be the adjoint of `first_sweep` and `presmooth`, to keep CG usable."""

    # Of x = weight·diagonal·b, where `presmooth` finds x. A weight of 0 starts it from zero.
    first_sweep: tuple[Array, float]

    def factor(self) -> None:  # noqa: B027  (one that keeps nothing of its own has nothing to do)
        """Follows its matrix, whose values have changed in place."""

    @abstractmethod
    def presmooth(self, equation: Equation) -> None: ...

    @abstractmethod
    def postsmooth(self, equation: Equation, output: Output) -> None: ...

    @abstractmethod
    def for_columns(self, width: int) -> Smoother:
        """As `Operator.for_columns`."""


class L1Jacobi(Smoother):
    """Jacobi with each row's absolute sum as its diagonal, which converges for any definite A.

    Baker, Falgout, Kolev and Yang, Multigrid smoothers for ultraparallel computing, SIAM J. Sci.
    Comput. 33 (2011).
    """

    def __init__(self, A: Matrix, inverse_l1: Array, weights: tuple[float, ...]) -> None:
        """There is a sweep for each of `weights` on the way down, and in reverse on the way up."""
        self.A, self.inverse_l1, self.weights = A, inverse_l1, weights
        self.first_sweep = inverse_l1, weights[0]

    def presmooth(self, equation: Equation) -> None:
        self._sweep_in_turn(equation, self.weights[1:])

    def postsmooth(self, equation: Equation, output: Output) -> None:
        self._sweep_in_turn(equation, self.weights[:0:-1])
        self.sweep(equation, self.weights[0], output)

    def sweep(self, equation: Equation, weight: float, output: Output) -> None:
        """Puts out x + weight·(b − A·x) / l1."""
        self.A.run(sweep, equation.x, equation.b, self.inverse_l1, weight, *output)

    def _sweep_in_turn(self, equation: Equation, weights: tuple[float, ...]) -> None:
        for weight in weights:
            self.sweep(equation, weight, Output(1.0, None, equation.spare))
            equation.x = equation.spare

    def for_columns(self, width: int) -> Smoother:
        return L1Jacobi(self.A.for_columns(width), self.inverse_l1.repeat(width), self.weights)


class FirstSweepAlone(Smoother):
    """For a level with an additive transfer, which then needs no product at all."""

    def __init__(self, inverse_l1: Array, weight: float) -> None:
        self.first_sweep = inverse_l1, weight

    def presmooth(self, equation: Equation) -> None:
        pass

    def postsmooth(self, equation: Equation, output: Output) -> None:
        (scale, base, out), x = output, equation.x
        equation.A.device.run(combine, x.size, scale, x, base, out)

    def for_columns(self, width: int) -> Smoother:
        inverse_l1, weight = self.first_sweep
        return FirstSweepAlone(inverse_l1.repeat(width), weight)


@kernel(overlaps=True, loops=True)
def sweep(
    start: int,
    stop: int,
    A: Any,
    x: Array,
    b: Array,
    diagonal: Array,
    weight: float,
    scale: float,
    base: Array | None,
    out: Array,
) -> None:
    weight, scale = diagonal.dtype.type(weight), out.dtype.type(scale).real
    for first in block_starts(start, stop):
        for i in multiplied(first, stop, A, x, out):
            out[i] = scale * (x[i] + weight * diagonal[i] * (b[i] - out[i]))
            if base is not None:
                out[i] += base[i]
