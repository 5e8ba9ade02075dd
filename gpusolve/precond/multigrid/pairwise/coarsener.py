"""Pairwise aggregation: match the rows, then the pairs, until a level is worth having.

Notay, An aggregation-based algebraic multigrid method, Electron. Trans. Numer. Anal. 37 (2010).
"""

import math
from typing import Any

import numpy as np

from gpusolve.analysis.system import MatrixSystem
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.pairwise.aggregates import Aggregates
from gpusolve.precond.multigrid.pairwise.aggregation import Graph, pair_up
from gpusolve.precond.multigrid.pairwise.anisotropy import suits_weaker_chains, with_weaker_chains
from gpusolve.precond.multigrid.pairwise.connected import AddedConstant, is_well_connected
from gpusolve.precond.multigrid.parameters import NEARLY_DENSE, STALLED, THIRD_PASS_ABOVE
from gpusolve.precond.multigrid.settings import Settings
from gpusolve.precond.multigrid.transfer import Coarsener, Transfer


class PairwiseCoarsener(Coarsener):
    def __init__(self, system: MatrixSystem, settings: Settings) -> None:
        self.sign, self.symmetric = math.copysign(1, settings.unit), bool(system.hermitian)
        self.small_enough = settings.dense_limit
        self._settings = settings
        self._weakens = settings.is_grid and not settings.is_scaled and suits_weaker_chains(system)

    def coarsen(self, A: Laplacian, depth: int) -> list[tuple[Transfer, Any]]:
        if not is_well_connected(A, self._settings):
            return self._by_pairs(A, depth)
        transfer = (AddedConstant if depth else Aggregates).of_all(A.pattern)
        return [(transfer, transfer.galerkin(A, A.row_sums[:0]))]

    def _by_pairs(self, A: Laplacian, depth: int) -> list[tuple[Transfer, Any]]:
        return self.steps(A, self.aggregate(A, self.small_enough, depth))

    def steps(self, A: Laplacian, graph: Graph) -> list[tuple[Transfer, Any]]:
        """To the level that A's rows were merged into, if that is worth having."""
        if not self.is_gain(A.n, graph.size.size):
            return []
        transfer = Aggregates.of(A.pattern.device, graph)
        return [(transfer, transfer.galerkin(A, graph.values)._replace(marks=graph.size))]

    def aggregate(
        self, A: Laplacian, small_enough: int, depth: int, is_slice: bool = False
    ) -> Graph:
        """A matrix that `is_slice` of a larger one may begin in the middle of a grid's line."""
        device, graph = A.pattern.device, Graph(*A.arrays[:3], A.sizes())
        if A.n == 0:
            nothing = device.empty(0, np.int32)
            return graph._replace(values=A.row_sums, labels=nothing, places=nothing)
        for passes in (1, 2, 3):
            origin = _corner(graph) if is_slice else 0
            graph = pair_up(device, graph, self.sign, self.symmetric, origin)
            is_enough = passes == 2 and graph.cut_share < THIRD_PASS_ABOVE
            is_nearly_dense = depth > 0 and graph.size.size <= NEARLY_DENSE * small_enough
            if (is_enough and not is_nearly_dense) or graph.size.size <= small_enough:
                break
        return graph

    def is_gain(self, rows: int, aggregates: int) -> bool:
        return 0 < aggregates <= max(STALLED * rows, self.small_enough)

    def weakens(self, depth: int) -> bool:
        """On deeper levels it would void the bounds from which AMLI gets its weights."""
        return self._weakens and depth == 0

    def corrected(self, coarse: Laplacian, fine: Any, depth: int) -> Laplacian:
        if not self.weakens(depth):
            return coarse
        return with_weaker_chains(coarse, coarse.sizes(), self.sign, fine.n / coarse.n)


def _corner(graph: Graph) -> int:
    """On a grid, a row that begins a plane: it and the row before have the fewest neighbours."""
    first = graph.size.size // 3
    window = graph.indptr[first : 2 * first + 1]
    return first + 1 + int((window[2:] - window[:-2]).argmin()) if first > 1 else 0
