"""Jacobi: divide by the diagonal."""

import sys
from typing import Any

import numpy as np

from gpusolve.analysis.source import Source
from gpusolve.analysis.system import MatrixSystem, System
from gpusolve.blas.level1.updates import combine, multiply
from gpusolve.precond.base import Preconditioner, stored
from gpusolve.runtime import Array, Device
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.operator import Operator
from gpusolve.sparse.pattern import Pattern


def jacobi(A: Any, *, device: str = "auto") -> Preconditioner:
    """The inverse of `A`'s diagonal. A zero there counts as the size of the rest of its row."""
    return Jacobi.of(A, device)


class Scaling(Operator):
    """A diagonal matrix. If `uniform`, a method may treat it as the identity."""

    def __init__(self, device: Device, factors: Array, uniform: bool = False) -> None:
        self.device, self.shape = device, (factors.size, factors.size)
        self.factors, self.uniform = factors, uniform

    def apply(self, r: Array, z: Array) -> None:
        self.device.run(multiply, r.size, self.factors, r, z)

    def for_columns(self, width: int) -> Operator:
        return Scaling(self.device, self.factors.repeat(width))


class Jacobi(Scaling, Preconditioner):
    name = "jacobi"
    factors: Array = None

    def __init__(self, system: MatrixSystem) -> None:
        Preconditioner.__init__(self, system)

    def factor(self, system: MatrixSystem) -> bool:
        rows, old = system.statistics, self.factors
        uniform = bool(system.sign) and rows.diagonal_range <= 1 + 1e-15 and _is_moderate(system)
        inverse = rows.inverse_diagonal()
        fits = old is not None and (old.dtype, self.uniform) == (inverse.dtype, uniform)
        self.factors, self.uniform = stored(self.device, inverse, old if fits else None), uniform
        return fits

    def _to_keep(self, A: Matrix) -> None:
        return None

    def _made_from(self) -> Source:
        """The diagonal alone gives the same factors."""
        counts = self.device.xp.arange((n := self.shape[0]) + 1, dtype=np.int32)
        pattern = Pattern(self.device, n, counts, counts[:n])
        return self._source._replace(A=Matrix.csr(pattern, (1 / self.factors).astype(self.dtype)))


class Identity(Operator):
    def __init__(self, device: Device, n: int) -> None:
        self.device, self.shape = device, (n, n)

    def apply(self, r: Array, z: Array) -> None:
        self.device.run(combine, r.size, 1.0, r, None, z)

    def for_columns(self, width: int) -> Operator:
        return Identity(self.device, self.shape[0] * width)


def no_preconditioner(system: System) -> Operator:
    """The identity; or in extreme units a multiple of it, which keeps squares from overflowing."""
    if not isinstance(system, MatrixSystem) or _is_moderate(system):
        return Identity(system.device, system.n)
    unit = 1 / max(system.statistics.facts.largest_diagonal, sys.float_info.min)
    return Scaling(system.device, system.device.xp.full(system.n, unit))


def _is_moderate(system: MatrixSystem) -> bool:
    return 1e-60 < (system.statistics.facts.largest_diagonal or 1) < 1e60


def as_scaling(M: Operator) -> tuple[bool, Array | None]:
    """Whether a method can apply `M` inside its own kernels, and the real factors to use.

    They are None for a multiple of the identity, which changes no iterate and costs no traffic.
    """
    if isinstance(M, Identity) or (isinstance(M, Scaling) and M.uniform):
        return True, None
    if isinstance(M, Scaling) and M.factors.dtype.kind == "f":
        return True, M.factors
    return False, None


def made_definite(M: Operator) -> Operator:
    """Jacobi for an indefinite matrix loses its signs. Anything else stays as it is."""
    return Scaling(M.device, abs(M.factors)) if isinstance(M, Scaling) else M
