"""Linear interpolation between grids whose rows are shared out over ranks."""

from dataclasses import dataclass

from gpusolve.blas.level1.updates import clear, combine
from gpusolve.mpi.ranks import Ranks
from gpusolve.mpi.slab import Slab
from gpusolve.precond.multigrid.equation import Equation
from gpusolve.precond.multigrid.grid.embedding.transfer import ThroughBox
from gpusolve.precond.multigrid.grid.interpolation import Interpolation
from gpusolve.runtime import Array


@dataclass(eq=False)
class RankInterpolation(Interpolation):
    ranks: Ranks
    slabs: tuple[Slab, Slab]
    is_gathered: bool  # every rank holds the whole coarse level

    def restrict(self, r: Array, coarse: Equation) -> None:
        device, (fine_slab, slab) = self.device, self.slabs
        b, unused = device.zeros((2, slab.grid.n), r.dtype)
        self._restrict(fine_slab.filled(r), device.zeros(b.size, r.dtype), 0.0, b, unused)
        if not self.is_gathered:
            coarse.load(b[slab.own])
            return
        whole = coarse.vector()
        own, first = b[slab.own], slab.starts[self.ranks.comm.rank]
        device.run(combine, own.size, 1.0, own, None, whole[first : first + own.size])
        self.ranks.complete(whole, slab.starts)
        coarse.load(whole)

    def _interpolate(self, correction: Array, x: Array) -> None:
        device, (slab, coarse_slab) = self.device, self.slabs
        part = (coarse_slab.taken if self.is_gathered else coarse_slab.filled)(correction)
        change = device.empty(slab.grid.n, x.dtype)
        device.run(clear, change.size, change)
        super()._interpolate(part, change)
        device.run(combine, x.size, 1.0, change[slab.own], x, x)


@dataclass(eq=False)
class RankThroughBox(ThroughBox, RankInterpolation):
    """`points` and `rows` are of the rank's share of the box."""
