"""A GPU's shortcut for CG: the cycle's last sweep takes the inner products with its result."""

from gpusolve.precond.multigrid.equation import Equation, Output
from gpusolve.precond.multigrid.fused.rounded import RoundedMatrix
from gpusolve.precond.multigrid.level import Level
from gpusolve.precond.multigrid.smoothers import L1Jacobi
from gpusolve.runtime import Array, Gpu, Sum, gpu_kernel
from gpusolve.sparse.matrix import Matrix

sweep_with_dots = gpu_kernel(__file__, "sweep_with_dots", overlaps=True)


def with_dots(levels: list[Level], unit: float, q: Array, dots: Sum) -> list[Level] | None:
    """Levels whose cycle does as `Operator.image_with_dots`; None unless the finest suits that."""
    finest, *coarse = levels
    A, smoother = finest.A, finest.smoother
    is_plain = type(A) in (Matrix, RoundedMatrix) and isinstance(A.device, Gpu)
    if coarse and is_plain and type(smoother) is L1Jacobi:
        return [finest._replace(smoother=JacobiWithDots(smoother, unit, q, dots)), *coarse]
    return None


class JacobiWithDots(L1Jacobi):
    """Its output must have no base, and a scale of 1."""

    def __init__(self, plain: L1Jacobi, unit: float, q: Array, dots: Sum) -> None:
        super().__init__(plain.A, plain.inverse_l1, plain.weights)
        self._dots = unit, q, dots

    def postsmooth(self, equation: Equation, output: Output) -> None:
        self._sweep_in_turn(equation, self.weights[:0:-1])
        vectors = equation.x, equation.b, self.inverse_l1
        self.A.run(sweep_with_dots, *vectors, self.weights[0], output.out, *self._dots)
