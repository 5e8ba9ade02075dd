"""Geometric coarsening over ranks, which gives the same levels as in one process."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from gpusolve.blas.level1.updates import clear, combine
from gpusolve.mpi.coupling import Coupling
from gpusolve.mpi.matrix import RankMatrix
from gpusolve.mpi.ranks import Ranks
from gpusolve.mpi.slab import Slab, slabs, slowest_axis
from gpusolve.precond.multigrid.equation import Equation
from gpusolve.precond.multigrid.grid.evenness import as_even
from gpusolve.precond.multigrid.grid.geometry import Grid
from gpusolve.precond.multigrid.grid.interpolation import Interpolation
from gpusolve.precond.multigrid.grid.stencil import Stencil
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.parameters import STRONGEST_EVEN
from gpusolve.precond.multigrid.settings import Settings
from gpusolve.runtime import Array
from gpusolve.sparse.formats.diagonals import MOST_DIAGONALS
from gpusolve.sparse.formats.stencil import FEWEST_ROWS, filled_diagonals, offsets_of
from gpusolve.sparse.matrix import Matrix


class RankStencil(NamedTuple):
    own: Stencil  # the rank's rows of the whole grid
    ranks: Ranks
    starts: np.ndarray

    @property
    def n(self) -> int:
        return self.own.grid.n

    @classmethod
    def of(cls, block: Laplacian, coupling: Coupling, sign: float, finest: Any) -> Self | None:
        """The matrix as a stencil, if it is an even one."""
        ranks, device, starts = coupling.ranks, coupling.ranks.device, coupling.starts
        rows, places, entries = coupling.entries()
        outer = coupling.halo[places] - coupling.first - rows
        found = offsets_of(block.pattern), np.unique(outer)[:MOST_DIAGONALS].tolist()
        inner, beyond = zip(*ranks.comm.allgather(found), strict=True)
        if None in inner or starts[-1] < FEWEST_ROWS:
            return None
        offsets = sorted(set().union(*inner, *beyond))
        grid = Grid.behind(offsets, int(starts[-1]))
        if grid is None:
            return None
        values = filled_diagonals(block.pattern, block.values, offsets).values
        where = device.upload(np.searchsorted(offsets, outer)), device.upload(rows)
        values[where] = device.upload(entries.astype(values.dtype))
        A = cls(
            Stencil(device, grid, (), sign, values, block.row_sums, finest=finest), ranks, starts
        )
        return A._if_even(slabs(ranks, starts, grid, grid)[0])

    def _if_even(self, slab: Slab) -> Self | None:
        first = self.starts[self.ranks.comm.rank] - slab.own.start
        goes_on = first > 0, first + slab.grid.n < self.n
        part, device = as_even(self.on(slab), goes_on), self.own.device
        found = self.ranks.comm.allgather(
            part and (part.strengths, part.free is not None, part.is_irregular)
        )
        if part is None or None in found:
            return None
        strengths, any_fixed, any_irregular = map(np.array, zip(*found, strict=True))
        if (strengths.max(axis=0) > STRONGEST_EVEN * strengths.min(axis=0)).any():
            return None
        free = device.xp.ones(slab.grid.n, np.uint8) if part.free is None else part.free
        free = free[slab.own] if any_fixed.any() else None
        is_irregular = bool(any_irregular.any())
        own = self.own._replace(strengths=tuple(strengths[0]), free=free, is_irregular=is_irregular)
        return self._replace(own=own)

    def on(self, slab: Slab) -> Stencil:
        """The slab's rows, whose links to other planes are cut, or else close its ring."""
        own, xp = self.own, self.own.device.xp
        values = xp.stack([slab.filled(diagonal) for diagonal in own.values])
        axis = own.grid[slowest_axis(own.grid)]
        first, last = slice(own.grid.n // axis.size), slice(-(own.grid.n // axis.size), None)
        if axis.periodic:
            values[-1, first] += values[1, first]
            values[0, last] += values[-2, last]
        values[axis.periodic, first] = values[-1 - axis.periodic, last] = 0
        free = None if own.free is None else slab.filled(own.free.astype(float)).astype(np.uint8)
        return own._replace(
            grid=slab.grid, values=values, row_sums=slab.filled(own.row_sums), free=free
        )

    def for_cycle(self, settings: Settings, old: None) -> tuple[Matrix, Array]:
        own, (block, inverse_l1) = self.own, self.own.for_cycle(settings)
        if own.finest is not None:
            return block, inverse_l1
        first, outer = self.starts[self.ranks.comm.rank], []
        for k, offset in enumerate(own.grid.offsets):
            rows = slice(0, -offset) if offset < 0 else slice(max(own.n - offset, 0), own.n)
            entries = own.device.download(own.values[k, rows])
            linked = rows.start + np.flatnonzero(entries)
            outer.append((linked, linked + first + offset, entries[entries != 0]))
            block.form.values[k, rows] = 0
        coupling = Coupling(self.ranks, self.starts, *map(np.concatenate, zip(*outer, strict=True)))
        return RankMatrix(block, coupling, settings.unit), inverse_l1

    def coarsened(self, largest_gathered: int) -> tuple[Interpolation, Any]:
        grid = self.own.coarser()
        fine, coarse = slabs(self.ranks, self.starts, self.own.grid, grid)
        part, device = self.on(fine), self.own.device
        is_gathered = grid.n <= largest_gathered
        transfer = RankInterpolation(
            device,
            fine.grid,
            coarse.grid,
            part.free,
            self.ranks,
            (fine, coarse),
            is_gathered,
            needs_revisit=self.own.needs_revisit,
        )
        product = transfer.galerkin(part)
        values, sums = product.values[:, coarse.own].copy(), product.row_sums[coarse.own]
        if is_gathered:
            parts = (self.ranks.comm.allgather(device.download(each)) for each in (values, sums))
            values, sums = (device.upload(np.concatenate(each, axis=-1)) for each in parts)
        A = Stencil(device, grid, part.strengths, part.sign, values, sums)
        return transfer, A if is_gathered else RankStencil(A, self.ranks, coarse.starts)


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

    def prolong_and_add(self, weight: float, correction: Array, fine: Equation) -> None:
        device, (slab, coarse_slab), x = self.device, self.slabs, fine.x
        part = (coarse_slab.taken if self.is_gathered else coarse_slab.filled)(correction)
        change = device.empty(slab.grid.n, x.dtype)
        device.run(clear, change.size, change)
        self._interpolate(part, change)
        device.run(combine, x.size, 1.0, change[slab.own], x, x)
