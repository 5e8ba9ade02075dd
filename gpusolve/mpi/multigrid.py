"""Multigrid over ranks. Aggregates stay within a rank; small levels are gathered on all."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gpusolve.mpi.coupling import Coupling
from gpusolve.mpi.embedding import share_of_box
from gpusolve.mpi.grid import RankStencil, grid_of
from gpusolve.mpi.matrix import GatheredMatrix, RankMatrix
from gpusolve.mpi.system import RankSystem
from gpusolve.precond.multigrid.grid import GridCoarsener
from gpusolve.precond.multigrid.grid.boxes import in_boxes
from gpusolve.precond.multigrid.grid.geometry import Grid
from gpusolve.precond.multigrid.hierarchy import Parts
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.pairwise.aggregates import Aggregates
from gpusolve.precond.multigrid.pairwise.aggregation import Graph
from gpusolve.precond.multigrid.pairwise.anisotropy import with_weaker_chains
from gpusolve.precond.multigrid.preconditioner import Multigrid
from gpusolve.precond.multigrid.settings import Settings
from gpusolve.precond.multigrid.transfer import Transfer
from gpusolve.runtime import CPU, Array
from gpusolve.runtime.forks import cached_property
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import Pattern

LARGEST_GATHERED = 10_000  # rows; below this, messages cost more than every rank doing it all


class RankLaplacian(NamedTuple):
    block: Laplacian  # its row sums are those of the whole rows
    coupling: Coupling

    @property
    def n(self) -> int:
        return int(self.coupling.starts[-1])

    def whole_rows(self) -> Laplacian:
        """The block, told what its rows hold in other ranks' columns."""
        totals = self.coupling.row_totals(self.block.row_sums.dtype)
        return self.block._replace(elsewhere=self.block.pattern.device.upload(totals))

    def for_cycle(self, settings: Settings, old: None) -> tuple[Matrix, Array]:
        block, inverse_l1 = self.whole_rows().for_cycle(settings)
        return RankMatrix(block, self.coupling, settings.unit), inverse_l1


class RankCoarsener(GridCoarsener):
    def __init__(self, system: RankSystem, settings: Settings) -> None:
        super().__init__(system, settings)
        self._coupling, self._ranks = system.coupling, system.coupling.ranks
        self._device, self._pattern = system.device, system.matrix.pattern

    def finest(self, A: Laplacian) -> Any:
        return super().finest(RankLaplacian(A, self._coupling))

    def as_stencil(self, A: RankLaplacian) -> RankStencil | None:
        grid = self.grid_of(A)
        return grid and RankStencil.of(*A, grid, self.sign, A)

    def grid_of(self, A: RankLaplacian) -> Grid | None:
        return self._grid

    @cached_property
    def _grid(self) -> Grid | None:
        """Of the finest level. Finding it takes all ranks, so it is done once."""
        return grid_of(self._pattern, self._coupling)

    def embedded(self, A: RankLaplacian) -> RankStencil | None:
        share = share_of_box(*A, self.sign)
        return share and RankStencil(share[0]._replace(finest=A), self._ranks, share[1])

    def if_even(self, A: RankStencil) -> RankStencil | None:
        return A.if_even()

    def coarsen(self, A: Any, depth: int) -> list[tuple[Transfer, Any]]:
        if isinstance(A, RankStencil):
            return [A.coarsened(max(LARGEST_GATHERED, self.small_enough))]
        if not isinstance(A, RankLaplacian):
            return super().coarsen(A, depth)
        ranks, device = self._ranks, self._device
        share = self.small_enough * A.block.n // max(A.n, 1)
        rows, first, grid = A.whole_rows(), A.coupling.first, self.uneven_grid(A, depth)
        boxes = grid and in_boxes(rows, grid, self.sign, first)
        graph = boxes or self.aggregate(rows, share, depth, first > 0)
        starts = ranks.starts(graph.size.size)
        if not self.is_gain(A.n, starts[-1]):
            return []
        transfer = Aggregates.of(device, graph)
        coarse = self._galerkin(A, transfer, graph, starts)
        if starts[-1] > max(LARGEST_GATHERED, self.small_enough):
            return [(transfer, coarse)]
        labels, first = transfer.labels, np.int32(coarse.coupling.first)
        labels = device.xp.where(labels < 0, labels, labels + first)
        transfer = replace(transfer, labels=labels, R=GatheredMatrix(transfer.R, ranks, starts))
        return [(transfer, self._gathered(coarse))]

    def corrected(self, coarse: Any, fine: Any, depth: int) -> Any:
        if isinstance(coarse, RankStencil):
            return coarse
        if not (isinstance(coarse, RankLaplacian) and self.weakens(depth)):
            return super().corrected(coarse, fine, depth)
        (block, coupling), rule = coarse, (self.sign, fine.n / coarse.n)
        size = coarse.whole_rows().sizes()
        # The links to other ranks, as a matrix whose columns follow its rows.
        outer, on_host = coupling.matrix, self._device.download(size)
        sizes = np.concatenate([on_host[coupling.boundary], coupling.halo_of(on_host)])
        links = Pattern(CPU, sizes.size, outer.indptr, outer.indices + outer.shape[0])
        outer.data = with_weaker_chains(Laplacian(links, outer.data, None), sizes, *rule).values
        return RankLaplacian(with_weaker_chains(block, size, *rule), coupling)

    def _galerkin(
        self, fine: RankLaplacian, transfer: Aggregates, graph: Graph, starts: np.ndarray
    ) -> RankLaplacian:
        """Pᵀ·A·P, with its entries between ranks."""
        (block, coupling), device = fine, self._device
        labels = device.download(transfer.labels)
        numbers = np.where(labels < 0, -1, labels + starts[self._ranks.comm.rank])
        rows, places, entries = coupling.entries()
        columns, entries = coupling.halo_of(numbers)[places], entries.astype(block.row_sums.dtype)
        if (is_lost := columns < 0).any():
            lost = np.zeros(block.n, entries.dtype)
            np.add.at(lost, rows[is_lost], entries[is_lost])
            block = block._replace(row_sums=block.row_sums - device.upload(lost))
        kept = (labels[rows] >= 0) & ~is_lost
        outer = Coupling(self._ranks, starts, labels[rows[kept]], columns[kept], entries[kept])
        return RankLaplacian(
            transfer.galerkin(block, graph.values)._replace(marks=graph.size), outer
        )

    def _gathered(self, A: RankLaplacian) -> Laplacian:
        (block, coupling), device, n = A, self._device, A.n
        indptr, indices, values, row_sums = map(device.download, block.arrays)
        own = sp.csr_array((values, indices + coupling.first, indptr), (block.n, n))
        rows, places, entries = coupling.entries()
        outer = sp.csr_array((entries, (rows, coupling.halo[places])), own.shape)
        ours = own + outer, row_sums, device.download(block.marks)
        parts, *vectors = zip(*self._ranks.comm.allgather(ours), strict=True)
        row_sums, marks = (device.upload(np.concatenate(each)) for each in vectors)
        whole = sp.vstack(parts, format="csr")
        indptr, indices = (device.upload(a.astype(np.int32)) for a in (whole.indptr, whole.indices))
        pattern = Pattern(device, n, indptr, indices)
        return Laplacian(pattern, device.upload(whole.data), row_sums, marks=marks)


class RankMultigrid(Multigrid):
    parts = Parts(RankCoarsener)
