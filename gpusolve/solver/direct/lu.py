"""One system's factorisation: its price when that is wanted, and its factors when they are."""

from __future__ import annotations

import math
import os
from types import SimpleNamespace
from typing import Any

import numpy as np

from gpusolve.analysis.system import MatrixSystem
from gpusolve.runtime import CPU, UNCOMPILED, Array, move, wide
from gpusolve.runtime.forks import IMPORTING
from gpusolve.solver.direct import price
from gpusolve.solver.direct.background import Kept
from gpusolve.solver.direct.matching import row_of_each_column
from gpusolve.solver.direct.ordering import minimum_degree


def _load() -> SimpleNamespace:
    """SciPy's solvers are slow to import, and most solves need none."""
    with IMPORTING:
        from gpusolve.solver.direct.factors import Factors, SingularError
        from gpusolve.solver.direct.host import matched, prepared
        from gpusolve.solver.direct.small import small_price

    return SimpleNamespace(
        Factors=Factors,
        SingularError=SingularError,
        matched=matched,
        prepared=prepared,
        small_price=small_price,
    )


class Lu:
    def __init__(self, system: MatrixSystem) -> None:
        self._system, self._limit, pattern = system, price.memory_limit(), system.matrix.pattern
        itemsize = wide(system.dtype).itemsize
        self.price = price.at_a_glance(system.n, pattern.size, pattern.offsets, itemsize)
        if self.price.kind is None and system.device.home is not CPU:
            self.price = self.price._replace(work=max(self.price.work, price.LEAST_FROM_GPU))
        if self.price.kind is None and system.device is UNCOMPILED:
            self.price = self.price._replace(work=min(self.price.work, price.MOST_IF_SMALL))
        self.is_singular = False  # to working precision, besides the null space that is known
        self._factors: Any = None
        self._scaled: Any = None  # kept from pricing, if it is small
        self._process: int | None = None  # that tried to factor; a fork loses SuperLU's thread

    @property
    def fits(self) -> bool:
        return self.price.memory <= self._limit

    @property
    def has_factors(self) -> bool:
        return self._factors is not None

    @property
    def shortfall(self) -> str:
        need = self.price.memory / 1e9
        amount = f"{'about' if self.price.kind else 'over'} {need:.3g} GB"
        if need == math.inf:
            return "A's LU factors would be too large for SuperLU"
        return (
            f"A's LU factors would take {amount}, and {price.MEMORY_VARIABLE} allows "
            f"{self._limit / 1e9:.3g}"
        )

    def find_price(self) -> None:
        """Replaces a guess by a count, which takes about a fifth of the time of factoring."""
        if self.price.kind is None and self.fits:
            self._price(scaled := _load().prepared(self._system))
            self._scaled = scaled if self._system.device is UNCOMPILED else None

    def _price(self, scaled: Any) -> None:
        system, tools = self._system, _load()

        def count() -> price.Price | None:
            if band := price.as_band(scaled.matrix):
                return band
            if system.device is UNCOMPILED:
                return tools.small_price(scaled, bool(system.hermitian and system.sign))
            if (A := tools.matched(scaled.matrix, row_of_each_column)) is None:
                return None
            return price.by_elimination(A, scaled.pivots_on_diagonal, minimum_degree)

        found = count() if system.device is UNCOMPILED else Kept(count).value
        if found is None:  # SuperLU may crash on it
            self.is_singular, self._process = True, os.getpid()
            found = price.Price("singular", 0, 0, 0)
        self.price = found

    def factor(self) -> bool:
        """Whether there are factors: A may be singular, or they may not fit."""
        self.find_price()
        if self._process != os.getpid() and self.fits and self.price.kind != "singular":
            self._factors = self._factored(self._scaled or _load().prepared(self._system))
            on_diagonal = self.price.kind in ("symmetric", "cholesky")
            if on_diagonal and not (self._factors and self._factors.is_stable):
                self._factor_with_pivoting()
            self.is_singular = self._factors.is_singular if self._factors else self.fits
            self._process = os.getpid()
        return self.has_factors

    def borrow(self, other: Lu) -> None:
        """From `other`, whose matrix is this one's adjoint. Grounded factors would not serve."""
        is_regular = not (other.is_singular or other._system.nullspace or self._system.nullspace)
        if other.has_factors and is_regular:
            self._factors, self._process = other._factors.adjoint(), other._process
            self.price = other.price._replace(work=0)

    def _factor_with_pivoting(self) -> None:
        self._factors = None
        self._price(scaled := _load().prepared(self._system, may_trust_diagonal=False))
        self._factors = self._factored(scaled) if self.fits else None

    def _factored(self, scaled: Any) -> Any:
        try:
            return _load().Factors(scaled, self.price)
        except _load().SingularError:
            return None

    def solve(self, r: Array) -> Array:
        """A⁻¹·r in a new array, by way of the host."""
        with np.errstate(all="ignore"):  # the verdict sees an overflow
            return move(self._factors.solve(np.asarray(move(r, CPU))), self._system.device)
