"""The multigrid cycle: smooth, correct from the next level, smooth again."""

import numpy as np

from gpusolve.precond.multigrid.amli import Visits
from gpusolve.precond.multigrid.coarse_solver import CoarseSolver
from gpusolve.precond.multigrid.equation import Equation, Output
from gpusolve.precond.multigrid.level import Level
from gpusolve.runtime import Action, Array


class Cycle:
    """One application of the preconditioner. It owns each level's work vectors b and x."""

    def __init__(
        self, levels: list[Level], visits: list[Visits], coarsest: CoarseSolver, dtype: np.dtype
    ) -> None:
        self._levels, self._visits, self._coarsest = levels, visits, coarsest
        self._equations = [Equation(each.A, each.smoother.first_sweep, dtype) for each in levels]
        self._device, self.dtype = levels[0].A.device, dtype
        self._recorded: dict[int, tuple[list[Action], Array]] = {}

    def apply(self, r: Array, scale: float, z: Array) -> None:
        """z ≈ scale·A⁻¹·r"""
        self._equations[0].load(r)
        self._visit(0, Output(scale, None, z))

    def _visit(self, depth: int, output: Output) -> None:
        """Solves the level's A·x = b roughly."""
        level, fine = self._levels[depth], self._equations[depth]
        if level is self._levels[-1]:
            self._coarsest.solve(level, fine, output)
            return
        level.smoother.presmooth(fine)
        level.transfer.restrict_residual(fine, self._equations[depth + 1])
        correction = self._solve_coarse(depth)
        level.transfer.prolong_and_add(self._visits[depth].over_correction, correction, fine)
        level.smoother.postsmooth(fine, output)

    def _solve_coarse(self, depth: int) -> Array:
        """The next level's x: from one visit, or from AMLI's second on what the first has left."""
        coarse, weights = self._equations[depth + 1], self._visits[depth].weights

        def visits() -> None:
            self._visit(depth + 1, Output(weights[0], None, first))
            if len(weights) == 2:
                coarse.load_residual(first)
                self._visit(depth + 1, Output(weights[1], first, result))

        if depth not in self._recorded:  # the launches are the same every time
            first = coarse.vector()
            result = coarse.b if len(weights) == 2 else first  # b is free after the first visit
            self._recorded[depth] = self._device.record(visits), result
        launches, result = self._recorded[depth]
        self._device.perform(*launches)
        return result
