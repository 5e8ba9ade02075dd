"""Between two levels: the coarsener that chooses the next one, and the transfer that it makes."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

from gpusolve.precond.multigrid.equation import Equation
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.runtime import Array
from gpusolve.sparse.matrix import Matrix


class Transfer(ABC):
    """The prolongation P and the restriction R = Pᴴ. New values on the same pattern keep it."""

    R: Matrix
    needs_amli = False  # P is too rough for a V-cycle
    needs_revisit = False  # it is so only near a few places
    is_additive = False  # it restricts b itself, and its correction adds to the first sweep's

    @property
    def sweeps(self) -> tuple[float, ...] | None:
        """The smoother's weights, if it is known which errors P leaves."""
        return None

    def suits(self, A: Any) -> bool:
        """Whether it can be kept for this matrix, which has new values."""
        return True

    def restrict_residual(self, fine: Equation, coarse: Equation) -> None:
        """coarse b = R·(b − A·x)"""
        fine.A.residual(fine.x, fine.b, fine.spare)
        self.restrict(fine.spare, coarse)

    def restrict(self, r: Array, coarse: Equation) -> None:
        coarse.load_product(self.R, r)

    @abstractmethod
    def prolong_and_add(self, weight: float, correction: Array, fine: Equation) -> None:
        """x += weight·P·correction"""

    @abstractmethod
    def galerkin(self, fine: Any) -> Any:
        """R·A·P, in the form that its coarsener works on."""

    @abstractmethod
    def for_columns(self, width: int) -> Transfer:
        """As `Operator.for_columns`."""


class Coarsener(ABC):
    """Its matrices may be of any class with `for_cycle`, but only a `Laplacian` is inverted."""

    def finest(self, A: Laplacian) -> Any:
        """A, in the form that this coarsener works on."""
        return A

    @abstractmethod
    def coarsen(self, A: Any, depth: int) -> list[tuple[Transfer, Any]]:
        """The transfer and matrix of the next level, or of several; none if coarsening stalls."""

    def corrected(self, coarse: Any, fine: Any, depth: int) -> Any:
        """The matrix to use for the Galerkin product `coarse` of the level at `depth`."""
        return coarse
