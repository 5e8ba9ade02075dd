"""Tells a level on which smoothing leaves only the constant, as a social network's soon is.

Further levels would have few rows, but hardly fewer entries.
"""

import math
from dataclasses import dataclass

from gpusolve.blas.level1.norm import norm
from gpusolve.precond.multigrid.equation import Equation
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.pairwise.aggregates import Aggregates
from gpusolve.precond.multigrid.parameters import CROWDED, LEAST_GAP
from gpusolve.precond.multigrid.settings import Settings
from gpusolve.precond.multigrid.smoothers import sweep
from gpusolve.runtime import noise
from gpusolve.sparse.matrix import Matrix


@dataclass(eq=False)
class AddedConstant(Aggregates):
    """On a well-connected coarse level, products would cost more than they gain."""

    is_additive = True

    def restrict_residual(self, fine: Equation, coarse: Equation) -> None:
        self.restrict(fine.b, coarse)

    def for_columns(self, width: int) -> Aggregates:
        return AddedConstant(**vars(super().for_columns(width)))


def is_well_connected(fine: Laplacian, settings: Settings) -> bool:
    """Chebyshev's sweeps must leave less of a random load than one slow eigenvector holds."""
    device, n = fine.pattern.device, fine.n
    is_double = fine.values.dtype == fine.row_sums.dtype
    if fine.pattern.size < CROWDED * n or not (settings.is_hermitian and is_double):
        return False
    A, size = Matrix.csr(fine.pattern, fine.values, fine.row_sums), abs(fine.sizes())
    if not size.all():  # the smoother's own rows would ground the rest
        return False
    inverse_l1, root, goal = math.copysign(0.5, settings.unit) / size, size**0.5, 0.3 / math.sqrt(n)
    b = (noise(device, n) * root).astype(A.dtype, copy=False)
    b -= b.sum() / size.sum() * size
    x, spare = device.zeros(n, b.dtype), device.empty(n, b.dtype)
    steps = math.ceil(math.acosh(2 / goal) / math.acosh((1 + LEAST_GAP) / (1 - LEAST_GAP)))
    for k in range(steps):
        zero = (1 + LEAST_GAP + (1 - LEAST_GAP) * math.cos(math.pi * (k + 0.5) / steps)) / 2
        A.run(sweep, x, b, inverse_l1, 1 / zero, 1.0, None, spare)
        x, spare = spare, x
    A.residual(x, b, spare)
    return norm(device, spare / root) <= goal * norm(device, b / root)
