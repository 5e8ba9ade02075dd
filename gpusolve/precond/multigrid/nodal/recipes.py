"""Which aggregates and sweeps suit a problem."""

import math

from gpusolve.precond.multigrid.nodal import parameters
from gpusolve.precond.multigrid.nodal.parameters import Recipe
from gpusolve.precond.multigrid.nodal.spectrum import Spectrum
from gpusolve.sparse.pattern import Pattern


def recipe_for(graph: Pattern, size: int, count: int, diagonal_range: float) -> Recipe:
    """For nodes of `size` unknowns, with `count` vectors."""
    if size >= 3 and count < 2 * size and graph.size <= parameters.THIN * graph.shape[0]:
        return parameters.SHELL
    is_even = diagonal_range <= parameters.WIDEST_EVEN_PLANE
    plane = parameters.EVEN_PLANE if is_even else parameters.UNEVEN_PLANE
    # Pairs with a solid's vectors may be pieces of a shell's nodes, which need more sweeps.
    pairs = plane if count < parameters.MOTIONS else parameters.SCALAR
    return {1: parameters.SCALAR, 2: pairs}.get(size, parameters.SOLID)


def locking_of(spectrum: Spectrum, idle: float) -> float:
    """Of the finest level, of whose slots a share `idle` is empty."""
    return (spectrum.left_by(chebyshev(parameters.TRIAL_SWEEPS)) - idle) / (1 - idle)


def against_locking(recipe: Recipe, locking: float, is_stretched: bool) -> Recipe:
    """With the sweeps that the finest level needs."""
    is_plane = recipe in (parameters.EVEN_PLANE, parameters.UNEVEN_PLANE)
    if is_plane and (is_stretched or locking > recipe.usual_locking):
        recipe = parameters.PLANE
    if is_stretched:
        more = recipe._replace(finest_sweeps=chebyshev(parameters.STRETCHED_SWEEPS))
        return more if locking > parameters.STRETCHED_LOCKING else recipe
    if locking > parameters.LOCKING:
        sweeps = chebyshev(parameters.MOST_SWEEPS)
        return recipe._replace(reach=2, prolongator_sweeps=parameters.TWO_SWEEPS, sweeps=sweeps)
    if locking > recipe.usual_locking:
        return recipe._replace(sweeps=chebyshev(parameters.MORE_SWEEPS))
    return recipe


def chebyshev(degree: int) -> tuple[float, ...]:
    """Weights of the fourth kind. In Leja's order, no run of them amplifies rounding much."""
    angles = [math.pi * k / (2 * degree + 1) for k in range(degree, 0, -1)]
    roots = [parameters.HEADROOM * math.sin(angle) ** 2 for angle in angles]
    for k in range(1, degree):
        distances = {root: math.prod(abs(root - each) for each in roots[:k]) for root in roots[k:]}
        roots[k:] = sorted(distances, key=distances.__getitem__, reverse=True)
    return tuple(1 / root for root in roots)
