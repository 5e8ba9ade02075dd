"""A coarse stencil against its definition, with the interpolation as a matrix."""

from functools import reduce

import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve.precond.multigrid.grid.galerkin import coarsen_stencil
from gpusolve.precond.multigrid.grid.geometry import Axis, Grid


def hats(fine, coarse):
    """Linear interpolation along an axis whose points are evenly spaced."""
    places = np.arange(coarse.size) * coarse.spacing
    if not fine.periodic:
        places[-1] = fine.size - 1
    period = fine.size if fine.periodic else None
    points = np.arange(fine.size)
    return np.array([np.interp(points, places, e, period=period) for e in np.eye(coarse.size)]).T


@pytest.mark.parametrize("varies", ["nothing", "one link", "one sum", "fixed rows", "all"])
@pytest.mark.parametrize(
    ("sizes", "periodic", "kept"),
    [
        ((280, 7, 5), 0, None),
        ((31, 12, 9), 0, None),
        ((20, 13, 10), 1, None),
        ((14, 16, 7), 0, 0),
        ((24, 8, 8), 1, 2),
    ],
)
def test_links_and_sums(device, rng, sizes, periodic, kept, varies):
    fine = Grid.of([Axis(size, periodic) for size in sizes])
    coarse = Grid.of([axis if k == kept else axis.coarser() for k, axis in enumerate(fine)])
    P, n = [hats(*pair) for pair in zip(fine, coarse, strict=True)], fine.n
    links, sums = np.ones((3, n)) * [[1], [2], [3]], np.full(n, 0.01)
    links[1, n // 2 + 5] += varies == "one link"
    sums[n // 2 + 5] += 0.01 * (varies == "one sum")
    if varies == "all":
        links, sums = links * rng.uniform(1, 2, (3, n)), sums * rng.random(n)
    free = np.ones(n, np.uint8)
    if varies == "fixed rows":
        free[rng.choice(n, 12)] = 0
    grounds = sums.copy()

    def product(factors):
        return reduce(sp.kron, [sp.csr_array(each) for each in factors[::-1]]).tocsr()

    A, expected, between_free = 0, 0, []
    for k, axis in enumerate(fine):
        own = np.eye(axis.size)
        slope = (np.roll(own, 1, axis=1) - own) * (periodic or 1 - own[:, -1:])
        D = product([slope if j == k else np.eye(size) for j, size in enumerate(sizes)])
        A, is_cut = A + D.T @ sp.diags_array(links[k]) @ D, abs(D) @ (1 - free) > 0
        between_free.append(D.T @ sp.diags_array(links[k] * ~is_cut) @ D)
        grounds = (grounds + abs(D.T) @ (links[k] * is_cut)) * free
    for k, along in enumerate(between_free):
        # Galerkin's product along the axis; across it, links are shared out but not multiplied.
        inner = product([P[k] if j == k else np.eye(size) for j, size in enumerate(sizes)])
        across = product([np.eye(coarse[k].size) if j == k else P[j] for j in range(3)])
        semi = inner.T @ (along + sp.diags_array(grounds)) @ inner
        size = coarse[k].size
        for way in (-1, 1):
            shift = np.roll(np.eye(size), way, axis=1) if periodic else np.eye(size, k=way)
            from_, to = (
                product([shift if j == k else np.eye(grid[j].size) for j in range(3)])
                for grid in (fine, coarse)
            )
            expected = expected + sp.diags_array(across.T @ (semi * from_).sum(axis=1)) @ to

    def diagonals(M, grid):
        return np.array([np.pad(M.diagonal(k), (max(-k, 0), max(k, 0))) for k in grid.offsets])

    values, totals = map(device.array, (np.ones((coarse.diagonals, coarse.n)), np.ones(coarse.n)))
    marks = None if free.all() else device.array(free)
    given = device.array(diagonals(A, fine)), None, device.array(sums), marks, 1.0
    grids = map(device.backend.struct, (fine, coarse))
    coarsen_stencil(device.backend, coarse.n, *grids, *given, values, totals)
    if marks is not None:  # a link that the fixed rows' ground turns positive is dropped
        expected = expected.minimum(0)
    assert np.allclose(device.host(values), diagonals(expected, coarse), 1e-6, 0)
    assert np.allclose(device.host(totals), product(P).T @ grounds, 1e-6, 0)
