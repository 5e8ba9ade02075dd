"""Tells a level of flat or long cells, and the direction in which it is stiff.

Sweeps smooth such a level's error only in that direction, so aggregates must follow it. Norms do
not show it, since the links across it are large too, but of the other sign. So a link counts by its
pull: minus the mean diagonal entry of its scaled block.
"""

import numpy as np

from gpusolve.precond.multigrid.nodal import parameters
from gpusolve.precond.multigrid.nodal.parameters import LEAST_PULL
from gpusolve.runtime import Array, Sum, kernel
from gpusolve.sparse.pattern import entries_of
from gpusolve.sparse.primitives.block_product import Bsr


class Pulls:
    """Its `stretch` is a mean node's strongest pull, plus twice all its pulls of the other sign."""

    def __init__(self, A: Bsr) -> None:
        graph, device, nodes = A.pattern, A.pattern.device, A.pattern.shape[0]
        self.graph, sums = graph, Sum(device, 2)
        self._pulls = device.empty(graph.size, np.float32)
        self._strongest = device.empty(nodes, np.float32)
        self._arrays = (graph.indptr, graph.indices, self._pulls, self._strongest)
        device.run(find_pulls, nodes, A.blocks.shape[1], A.blocks, *self._arrays, sums)
        stretch, linked = sums.read()
        self._linked = linked or 1
        self.stretch = stretch / self._linked

    def show_stretched_cells(self, locking: float, most_blocks: float, in_space: bool) -> bool:
        """On the finest level, whose longest row has `most_blocks`."""
        strongest = float(self._strongest.sum()) / self._linked
        if not self.stretch > parameters.STRETCHED:
            is_regular = in_space and most_blocks <= parameters.REGULAR_TETRAHEDRA
            return is_regular and strongest > parameters.LONG_PULL
        if strongest > parameters.SCATTERED_PULL:
            return True
        # Irregular tetrahedra have a stretch too, but of no one direction and mostly from one pull.
        if in_space and self.stretch < 3 * strongest:
            return False
        # So have even quadratic cells. If it does not account for their locking, they are rubber.
        is_linear = most_blocks <= 3 ** (3 if in_space else 2)
        return is_linear or locking < parameters.LOCKING_PER_STRETCH * self.stretch

    def strengths(self) -> Array:
        """Each link's pull over the strongest at either end. They overwrite the pulls."""
        self.graph.device.run(compare_pulls, self.graph.shape[0], *self._arrays)
        return self._pulls


@kernel()
def find_pulls(
    start: int,
    stop: int,
    size: int,
    blocks: Array,
    indptr: Array,
    indices: Array,
    pulls: Array,
    strongest: Array,
) -> tuple[float, float]:
    stretch = linked = 0.0
    for i in range(start, stop):
        strongest[i] = 0
        for k in entries_of(indptr, i):
            trace = 0.0
            for r in range(size if np.uint64(indices[k]) != i else 0):
                trace += blocks[k, r, r]
            pulls[k] = -trace / size
            strongest[i], stretch = max(strongest[i], pulls[k]), stretch - 2 * min(pulls[k], 0)
        stretch, linked = stretch + strongest[i], linked + (strongest[i] > 0)
    return stretch, linked


@kernel()
def compare_pulls(
    start: int, stop: int, indptr: Array, indices: Array, pulls: Array, strongest: Array
) -> None:
    for i in range(start, stop):
        for k in entries_of(indptr, i):
            if pulls[k]:
                most = max(strongest[i], strongest[np.uint64(indices[k])])
                pulls[k] = max(pulls[k] / most, LEAST_PULL) if most else LEAST_PULL
