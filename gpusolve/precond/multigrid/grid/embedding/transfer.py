"""Interpolation to the rows, by way of their box."""

from dataclasses import dataclass, replace

from gpusolve.blas.level1.updates import clear
from gpusolve.precond.multigrid.equation import Equation
from gpusolve.precond.multigrid.grid.interpolation import Interpolation
from gpusolve.precond.multigrid.pairwise.aggregates import prolong
from gpusolve.precond.multigrid.transfer import Transfer
from gpusolve.runtime import Array
from gpusolve.sparse.formats.columns import interleaved


@dataclass(eq=False)
class ThroughBox(Interpolation):
    points: Array  # as in `Embedding`
    rows: Array

    def restrict(self, r: Array, coarse: Equation) -> None:
        box = self.device.empty(self.rows.size, r.dtype)
        self.device.run(clear, box.size, box)
        self.device.run(prolong, box.size, self.rows, 1.0, r, box)
        super().restrict(box, coarse)

    def prolong_and_add(self, weight: float, correction: Array, fine: Equation) -> None:
        box = self.device.empty(self.rows.size, correction.dtype)
        self.device.run(clear, box.size, box)
        self._interpolate(correction, box)
        self.device.run(prolong, fine.x.size, self.points, 1.0, box, fine.x)

    def for_columns(self, width: int) -> Transfer:
        points, rows = (interleaved(self.device, each, width) for each in (self.points, self.rows))
        return replace(self, width=width, points=points, rows=rows)
