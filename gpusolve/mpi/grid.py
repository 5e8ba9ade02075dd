"""Geometric coarsening over ranks, which gives the same levels as in one process."""

from typing import Any, NamedTuple, Self

import numpy as np

from gpusolve.mpi.coupling import Coupling
from gpusolve.mpi.interpolation import RankInterpolation, RankThroughBox
from gpusolve.mpi.matrix import RankMatrix
from gpusolve.mpi.ranks import Ranks
from gpusolve.mpi.slab import Slab, slabs, slowest_axis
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
from gpusolve.sparse.pattern import Pattern


def grid_of(block: Pattern, coupling: Coupling) -> Grid | None:
    """The grid whose diagonals are those of the whole matrix, if there is one."""
    rows, places, _ = coupling.entries()
    outer, n = coupling.halo[places] - coupling.first - rows, int(coupling.starts[-1])
    found = offsets_of(block), np.unique(outer)[:MOST_DIAGONALS].tolist()
    inner, beyond = zip(*coupling.ranks.comm.allgather(found), strict=True)
    if None in inner or n < FEWEST_ROWS:
        return None
    return Grid.behind(sorted(set().union(*inner, *beyond)), n)


class RankStencil(NamedTuple):
    own: Stencil  # the rank's rows of the whole grid
    ranks: Ranks
    starts: np.ndarray

    @property
    def grid(self) -> Grid:
        return self.own.grid

    @property
    def n(self) -> int:
        return self.grid.n

    @classmethod
    def of(cls, block: Laplacian, coupling: Coupling, grid: Grid, sign: float, finest: Any) -> Self:
        ranks, device, starts = coupling.ranks, coupling.ranks.device, coupling.starts
        rows, places, entries = coupling.entries()
        outer, offsets = coupling.halo[places] - coupling.first - rows, grid.offsets
        values = filled_diagonals(block.pattern, block.values, offsets).values
        where = device.upload(np.searchsorted(offsets, outer)), device.upload(rows)
        values[where] = device.upload(entries.astype(values.dtype))
        own = Stencil(device, grid, (), sign, values, block.row_sums, finest=finest)
        return cls(own, ranks, starts)

    def if_even(self) -> Self | None:
        slab = slabs(self.ranks, self.starts, self.grid, self.grid)[0]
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
        own = self.own
        block, inverse_l1 = own._replace(long_links=None).for_cycle(settings)
        if own.finest is not None:
            return block, inverse_l1
        first, outer = self.starts[self.ranks.comm.rank], []
        for k, offset in enumerate(own.grid.offsets):
            rows = slice(0, -offset) if offset < 0 else slice(max(own.n - offset, 0), own.n)
            entries = own.device.download(own.values[k, rows])
            linked = rows.start + np.flatnonzero(entries)
            outer.append((linked, linked + first + offset, entries[entries != 0]))
            block.form.values[k, rows] = 0
        if own.long_links:  # through the coupling, even if both ends are ours
            ends, weights = own.long_links.on(own.grid)
            ours = (first <= ends) & (ends < first + own.n)
            linked, entries = ends[ours] - first, np.stack([weights, weights])[ours]
            outer.append((linked, ends[::-1][ours], entries))
            places, added = map(own.device.upload, (linked, -2 * settings.unit * entries))
            inverse_l1[places] = 1 / (1 / inverse_l1[places] + added)
        coupling = Coupling(self.ranks, self.starts, *map(np.concatenate, zip(*outer, strict=True)))
        return RankMatrix(block, coupling, settings.unit), inverse_l1

    def coarsened(self, largest_gathered: int) -> tuple[Interpolation, Any]:
        grid = self.own.coarser()
        fine, coarse = slabs(self.ranks, self.starts, self.grid, grid)
        part, device = self.on(fine), self.own.device
        is_gathered = grid.n <= largest_gathered
        kind: Any = RankThroughBox if part.embedding else RankInterpolation
        grids, box = (device, fine.grid, coarse.grid, part.free), (part.embedding or ())[1:]
        shares = self.ranks, (fine, coarse), is_gathered
        transfer = kind(*grids, *shares, *box, needs_revisit=self.own.needs_revisit)
        product = transfer.galerkin(part)
        values, sums = product.values[:, coarse.own].copy(), product.row_sums[coarse.own]
        if is_gathered:
            parts = (self.ranks.comm.allgather(device.download(each)) for each in (values, sums))
            values, sums = (device.upload(np.concatenate(each, axis=-1)) for each in parts)
        A = product._replace(grid=grid, values=values, row_sums=sums)
        return transfer, A if is_gathered else RankStencil(A, self.ranks, coarse.starts)
