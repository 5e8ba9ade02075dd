"""A rank's share of a grid: whole planes across its slowest axis, around the rank's own rows."""

import numpy as np

from gpusolve.blas.level1.updates import combine
from gpusolve.mpi.coupling import Coupling
from gpusolve.mpi.exchange import Exchange
from gpusolve.mpi.ranks import Ranks
from gpusolve.precond.multigrid.grid.geometry import Grid
from gpusolve.runtime import Array


class Slab:
    """Its planes form a grid of their own, so that one process's kernels work on it."""

    def __init__(self, ranks: Ranks, starts: np.ndarray, grid: Grid, planes: np.ndarray) -> None:
        """`planes` are its planes' numbers in the whole grid, whose rows `starts` shares out."""
        self.grid, self.starts, self._device = grid, starts, ranks.device
        plane = grid.n // planes.size
        rows = (planes[:, None] * plane + np.arange(plane)).ravel()
        self.own = slice(*np.searchsorted(rows, starts[ranks.comm.rank :][:2]).tolist())
        halo, self._planes = np.delete(rows, self.own), planes
        self._coupling = Coupling(ranks, starts, np.zeros_like(halo), halo, np.ones(halo.size))

    def taken(self, whole: Array) -> Array:
        """The slab's part of a vector that every rank holds."""
        part, plane = self._device.empty(self.grid.n, whole.dtype), self.grid.n // self._planes.size
        used = 0
        for run in np.split(self._planes, 1 + np.flatnonzero(np.diff(self._planes) > 1)):
            self._copy(whole[run[0] * plane : (run[-1] + 1) * plane], part[used:])
            used += run.size * plane
        return part

    def filled(self, x: Array) -> Array:
        """The slab's part of a vector, of which each rank passes its own rows."""
        whole, exchange = (
            self._device.empty(self.grid.n, x.dtype),
            Exchange(self._coupling, x.dtype),
        )
        with exchange.of(x):
            self._copy(x, whole[self.own])
        self._copy(exchange.halo[: self.own.start], whole[: self.own.start])
        self._copy(exchange.halo[self.own.start :], whole[self.own.stop :])
        return whole

    def _copy(self, source: Array, target: Array) -> None:
        self._device.run(combine, source.size, 1.0, source, None, target)


def slowest_axis(grid: Grid) -> int:
    return max(k for k, axis in enumerate(grid) if axis.size > 1)


def slabs(ranks: Ranks, starts: np.ndarray, fine: Grid, coarse: Grid) -> tuple[Slab, Slab]:
    """Slabs in which a rank's own rows on both grids find all that they take from."""
    k = slowest_axis(fine)
    size, planes, step = fine[k].size, coarse[k].size, 1 if fine[k].size == coarse[k].size else 2
    plane, coarse_plane = fine.n // size, coarse.n // planes
    # A coarse plane belongs to the owner of the first point of the fine one that it lies on.
    owned = np.where(starts < fine.n, np.minimum(-(-starts // (step * plane)), planes), planes)
    begin, end = owned[ranks.comm.rank : ranks.comm.rank + 2].tolist()
    if fine[k].periodic:  # the slab is a ring too; a false seam only touches the halo
        chosen = np.unique(np.arange(begin - 1, max(end, begin + 1) + 1) % planes)
    else:
        low = max(min(begin - 1, planes - 2), 0)
        chosen = np.arange(low, min(max(end, low + 1), planes - 1) + 1)
    is_at_end = chosen[-1] == planes - 1
    beneath = np.flatnonzero(np.isin(np.minimum(np.arange(size) // step, planes - 1), chosen))
    if not (is_at_end or fine[k].periodic):
        beneath = beneath[beneath <= step * chosen[-1]]
    coarse_axis = coarse[k]._replace(size=chosen.size)
    if not is_at_end:  # all its intervals are alike
        coarse_axis = coarse_axis._replace(gap=coarse_axis.spacing)
    fine = fine.with_axis(k, fine[k]._replace(size=beneath.size))
    return (
        Slab(ranks, starts, fine, beneath),
        Slab(ranks, owned * coarse_plane, coarse.with_axis(k, coarse_axis), chosen),
    )
