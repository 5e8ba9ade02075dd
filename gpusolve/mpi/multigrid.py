"""Multigrid over ranks. Aggregates stay within a rank; small levels are gathered on all."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gpusolve.mpi.coupling import Coupling
from gpusolve.mpi.matrix import GatheredMatrix, RankMatrix
from gpusolve.mpi.system import RankSystem
from gpusolve.precond.amg.coarsening import STALLED, Coarsening, aggregate
from gpusolve.precond.amg.dense import largest_dense
from gpusolve.precond.amg.laplacian import Laplacian
from gpusolve.precond.amg.multigrid import Multigrid
from gpusolve.runtime.device import Array
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import Pattern

LARGEST_GATHERED = 10_000  # rows; below this, messages cost more than every rank doing it all


class RankLaplacian(NamedTuple):
    block: Laplacian  # its row sums are those of the whole rows
    coupling: Coupling


class RankMultigrid(Multigrid):
    def __init__(self, system: RankSystem) -> None:
        self._ranks, self._coupling = system.coupling.ranks, system.coupling
        super().__init__(system)

    def _dense_limit(self) -> int:
        return min(self._ranks.comm.allgather(largest_dense(self.device)))

    def _finest(self, block: Laplacian) -> Any:
        return RankLaplacian(block, self._coupling)

    def _level(self, A: Any, reuse: Sequence[Coarsening]) -> Any:
        if not isinstance(A, RankLaplacian):
            return super()._level(A, reuse)
        (block, coupling), ranks, device = A, self._ranks, self.device
        elsewhere = device.upload(coupling.row_totals(block.row_sums.dtype))
        size, smoother = block.weigh(self._unit, self._real, elsewhere)
        del elsewhere
        share = self._small * block.n // max(int(coupling.starts[-1]), 1)
        graph = aggregate(
            block, size, math.copysign(1, self._unit), True, share, coupling.first > 0
        )
        starts = ranks.starts(graph.size.size)
        if not 0 < starts[-1] <= max(STALLED * coupling.starts[-1], self._small):
            return (smoother, None, None), None
        coarsening = Coarsening.of(device, graph)
        coarse = self._galerkin(A, coarsening, graph.values, starts)
        if starts[-1] > max(LARGEST_GATHERED, self._small):
            return (smoother, coarsening, None), coarse
        labels, first = coarsening.labels, np.int32(coarse.coupling.first)
        coarsening = coarsening._replace(
            labels=device.xp.where(labels < 0, labels, labels + first),
            restriction=GatheredMatrix(coarsening.restriction, ranks, starts),
        )
        return (smoother, coarsening, None), self._gathered(coarse)

    def _galerkin(
        self, fine: RankLaplacian, coarsening: Coarsening, values: Array, starts: np.ndarray
    ) -> RankLaplacian:
        """Pᵀ·A·P, with its entries between ranks."""
        (block, coupling), device = fine, self.device
        labels = device.download(coarsening.labels)
        numbers = np.where(labels < 0, -1, labels + starts[self._ranks.comm.rank])
        rows, places, entries = coupling.entries()
        columns, entries = coupling.halo_of(numbers)[places], entries.astype(block.row_sums.dtype)
        if (is_lost := columns < 0).any():
            lost = np.zeros(block.n, entries.dtype)
            np.add.at(lost, rows[is_lost], entries[is_lost])
            block = block._replace(row_sums=block.row_sums - device.upload(lost))
        kept = (labels[rows] >= 0) & ~is_lost
        outer = Coupling(self._ranks, starts, labels[rows[kept]], columns[kept], entries[kept])
        return RankLaplacian(coarsening.galerkin(block, values), outer)

    def _gathered(self, A: RankLaplacian) -> Laplacian:
        (block, coupling), device, n = A, self.device, int(A.coupling.starts[-1])
        indptr, indices, values, row_sums = map(device.download, block.arrays)
        own = sp.csr_array((values, indices + coupling.first, indptr), (block.n, n))
        rows, places, entries = coupling.entries()
        outer = sp.csr_array((entries, (rows, coupling.halo[places])), own.shape)
        parts, sums = zip(*self._ranks.comm.allgather((own + outer, row_sums)), strict=True)
        whole = sp.vstack(parts, format="csr")
        indptr, indices = (device.upload(a.astype(np.int32)) for a in (whole.indptr, whole.indices))
        pattern = Pattern(device, n, indptr, indices)
        return Laplacian(pattern, device.upload(whole.data), device.upload(np.concatenate(sums)))

    def _cycle_matrix(self, A: Any, form: Any = None) -> Matrix:
        if not isinstance(A, RankLaplacian):
            return super()._cycle_matrix(A, form)
        return RankMatrix(super()._cycle_matrix(A.block, form), A.coupling, self._unit)
