"""Jacobi: divide by the diagonal."""

from __future__ import annotations

from typing import Any

from gpusolve.blas.updates import combine, multiply
from gpusolve.precond.base import Preconditioner
from gpusolve.runtime.device import Array, Device
from gpusolve.sparse.operator import Operator
from gpusolve.sparse.system import MatrixSystem


def jacobi(A: Any, *, device: str = "auto") -> Preconditioner:
    """The inverse of `A`'s diagonal. A zero there counts as the size of the rest of its row."""
    return Jacobi.of(A, device)


class Jacobi(Preconditioner):
    name = "jacobi"

    def __init__(self, system: MatrixSystem) -> None:
        super().__init__(system)
        self.factors = system.survey.inverse_diagonal()
        self.uniform = bool(system.sign) and system.survey.diagonal_range <= 1 + 1e-15

    def apply(self, r: Array, z: Array) -> None:
        self.device.run(multiply, r.size, self.factors, r, z)


class Identity(Operator):
    """No preconditioner."""

    def __init__(self, device: Device, n: int) -> None:
        self.device, self.shape = device, (n, n)

    def apply(self, r: Array, z: Array) -> None:
        self.device.run(combine, r.size, 1.0, r, None, z)


def as_scaling(M: Operator) -> tuple[bool, Array | None]:
    """Whether a method can apply `M` inside its own kernels, and the real factors to use.

    They are None for a multiple of the identity, which changes no iterate and costs no traffic.
    """
    if isinstance(M, Identity) or (isinstance(M, Jacobi) and M.uniform):
        return True, None
    if isinstance(M, Jacobi) and M.factors.dtype.kind == "f":
        return True, M.factors
    return False, None
