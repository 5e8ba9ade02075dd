"""Tells a level of flat or long cells, and the direction in which it is stiff.

Sweeps smooth such a level's error only in that direction, so aggregates must follow it. Norms do
not show it, since the links across it are large too, but of the other sign. So a link counts by its
pull: minus the mean diagonal entry of its scaled block.
"""

import numpy as np

from gpusolve.precond.multigrid.nodal.parameters import LEAST_PULL, SCATTERED_PULL
from gpusolve.runtime import Array, Sum, kernel
from gpusolve.sparse.pattern import entries_of
from gpusolve.sparse.primitives.block_product import Bsr


def strengths_if_stretched(A: Bsr, least: float, may_scatter: bool) -> Array | None:
    """Each link's pull over the strongest at either end; None unless the stretch is above `least`.

    That is a mean node's strongest pull, plus twice all its pulls that have the other sign.
    """
    graph, device, nodes = A.pattern, A.pattern.device, A.pattern.shape[0]
    pulls, strongest = device.empty(graph.size, np.float32), device.empty(nodes, np.float32)
    arrays, sums = (graph.indptr, graph.indices, pulls, strongest), Sum(device, 2)
    device.run(find_pulls, nodes, A.blocks.shape[1], A.blocks, *arrays, sums)
    stretch, linked = sums.read()
    if not stretch > least * linked:
        return None
    # Irregular tetrahedra have a stretch too, but of no one direction, and mostly from one pull.
    if may_scatter and stretch / 3 < float(strongest.sum()) < SCATTERED_PULL * linked:
        return None
    device.run(compare_pulls, nodes, *arrays)
    return pulls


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
