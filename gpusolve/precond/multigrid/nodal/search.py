"""Near-null vectors from the matrix alone.

The translations follow from the components. What a cycle that knows only those fails to remove from
a random displacement is mostly bending and twisting, which on one aggregate look like rotations.
Where the components are not known, smoothed random vectors stand in for them in that cycle.

Brezina, Falgout, MacLachlan, Manteuffel, McCormick and Ruge, Adaptive smoothed aggregation (αSA)
multigrid, SIAM Review 47 (2005).
"""

import numpy as np

from gpusolve.analysis.system import MatrixSystem
from gpusolve.blas.level1.norm import norm
from gpusolve.precond.multigrid.nodal import parameters
from gpusolve.precond.multigrid.nodal.hierarchy import NodalHierarchy
from gpusolve.precond.multigrid.nodal.outline import Outline
from gpusolve.precond.multigrid.nodal.relaxation import relaxed, sift
from gpusolve.runtime import Array, noise
from gpusolve.sparse.formats.blocks import LARGEST_BLOCK


def search(system: MatrixSystem, outline: Outline, real: type) -> NodalHierarchy:
    """Gives the outline its vectors, and returns the levels that they make."""
    xp, nodes, count = system.device.xp, outline.nodes, outline.count

    def with_vectors(vectors: Array, largest: float | None = None) -> NodalHierarchy:
        nonlocal real
        outline.take_vectors(vectors)
        hierarchy = NodalHierarchy(outline, real).factored(system, largest)
        real = hierarchy.real.type  # more vectors only find softer motions
        return hierarchy

    if is_blind := nodes.components is None:
        first, kept, rotations = relaxed(system, count), 1, count // 2
        first[:, 0] = 1  # the one translation that any numbering shows
    else:
        first = (nodes.components[:, None] == xp.arange(nodes.size)).astype(float)
        kept, rotations = nodes.size, count - nodes.size
    hierarchy = with_vectors(first)
    del first
    if not rotations:
        return hierarchy
    locked, largest = hierarchy.smallest_eigenvalue, hierarchy.largest[0]
    from_load = locked > parameters.LEAST_FOR_LOAD
    found, rate = _slowest_errors(hierarchy, count - kept, outline.recipe.sieve, from_load)
    if rate > parameters.UNSIFTED and not is_blind:
        if real is not np.float64:  # rounding an inclusion's shift would drown all else
            del hierarchy
            real = np.float64
            hierarchy = with_vectors(outline.vectors, largest)
        found, _ = _slowest_errors(hierarchy, count - kept, parameters.FINE_SIEVE, from_load)
    del hierarchy
    hierarchy = with_vectors(xp.hstack([outline.vectors[:, :kept], found]), largest)
    # A slender body bends so much more than it twists that its twist is still to be found.
    # Without exact translations, only the errors that remain can show that.
    share = parameters.SLENDER_IF_LONG if outline.has_long_cells else parameters.SLENDER
    may_be_slender = is_blind or hierarchy.smallest_eigenvalue < share * locked
    if may_be_slender and rotations > 1 and count + rotations <= LARGEST_BLOCK:
        found, rate = _slowest_errors(hierarchy, rotations, parameters.SECOND_SIEVE, False)
        if not is_blind or rate < parameters.STUBBORN:
            del hierarchy
            hierarchy = with_vectors(xp.hstack([outline.vectors, found]), largest)
    return hierarchy


def _slowest_errors(
    hierarchy: NodalHierarchy, count: int, sieve: parameters.Sieve, from_load: bool
) -> tuple[Array, float]:
    """From random displacements, or from those under random loads, whose waves are longer.

    Also returns the size of the last cycle's correction, relative to theirs.
    """
    device, wide = hierarchy.device, hierarchy.for_columns(count)
    A = wide.levels[0].A
    b, error = noise(device, A.shape[0]).astype(A.dtype), device.empty(A.shape[0], A.dtype)
    cycle = device.replayer(device.record(lambda: wide.cycle(b, error)))

    def correct() -> Array:
        cycle()
        return error

    sift(A, x := (correct() if from_load else b).copy(), b, correct, sieve)
    found = device.empty(hierarchy.outline.nodes.slots.size * count, np.float64)
    wide.finest.leave(x, found)
    rate = norm(device, error) / (norm(device, x) or 1)
    return (found / (norm(device, found) or 1)).reshape(-1, count), rate
