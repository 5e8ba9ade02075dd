"""A GPU's shortcut for a finest level that is a stencil table.

A row's class fixes its sum and its l1 diagonal too, so rows of the usual class read neither.
"""

from gpusolve.precond.multigrid.equation import Equation, Output
from gpusolve.precond.multigrid.level import Level
from gpusolve.precond.multigrid.smoothers import L1Jacobi
from gpusolve.runtime import Array, Gpu, gpu_kernel
from gpusolve.sparse.matrix import Matrix

ROWS_AT_ONCE = 2  # of a thread; with one, too few loads are in flight

sweep_table = gpu_kernel(__file__, "sweep_table", overlaps=True, items_per_thread=ROWS_AT_ONCE)


def by_class(level: Level, smoother: L1Jacobi) -> Level | None:
    """Only a finest level, which has no CSR values, has classes that tell diagonals apart."""
    if not (isinstance(level.A.device, Gpu) and level.A.is_tabled and level.A.values is None):
        return None
    A = UsualMatrix(level.A, smoother.inverse_l1)
    return Level(A, UsualJacobi(A, smoother.inverse_l1, smoother.weights), level.transfer)


class UsualMatrix(Matrix):
    def __init__(self, A: Matrix, inverse_l1: Array) -> None:
        super().__init__(A.pattern, A.form, None)
        self._inverse_l1 = inverse_l1

    def residual(self, x: Array, b: Array, r: Array) -> None:
        self.run(sweep_table, x, b, self._inverse_l1, 0.0, 1.0, r)


class UsualJacobi(L1Jacobi):
    """The finest level is visited once, so its outputs have no base."""

    def sweep(self, equation: Equation, weight: float, output: Output) -> None:
        vectors = equation.x, equation.b, self.inverse_l1
        self.A.run(sweep_table, *vectors, weight, output.scale, output.out)
