"""The coarse matrix under linear interpolation, lumped so that it keeps the fine one's stencil.

Along a link's own axis the product is Galerkin's. Across it, each fine link is shared out among the
coarse ones beside it, as a mass matrix is lumped. Every coarse link keeps its sign, so the coarse
matrix is definite or semi-definite like the fine one.
"""

from typing import Any

import numpy as np

from gpusolve.precond.multigrid.grid.geometry import TAPS, diagonal_to, point_of, step_to, tap
from gpusolve.runtime import Array, jit, jit_apart, kernel
from gpusolve.sparse.formats.diagonals import diagonal_entry


@jit
def link(values: Array, row_class: Array | None, diagonal: int, i: int) -> float:
    return 0.0 if diagonal < 0 else float(diagonal_entry(values, row_class, diagonal, i))


@jit
def is_free(free: Array | None, i: int) -> bool:
    return True if free is None else free[np.uint64(i)] != 0


@jit
def _free_link(A: Any, free: Array | None, axis: int, at: int, way: int, i: int) -> Any:
    """The link to a neighbour, or else what it adds to the row's ground."""
    grid, values, row_class = A
    a = link(values, row_class, diagonal_to(grid, grid[axis], at, way), i)
    stride = 1 if axis == 0 else grid.x.size * (1 if axis == 1 else grid.y.size)
    if a == 0 or is_free(free, i + stride * step_to(grid[axis], at, way)):
        return a, 0.0
    return 0.0, -a


@jit
def _taps(fine: Any, coarse: Any, point: int, k: int) -> tuple[int, float, float, float, int]:
    """A tap's point, weight, the squared slopes behind and ahead of it, and its side."""
    i, side, weight = tap(fine, coarse, point, k)
    behind = (weight - tap(fine, coarse, point, k - 1)[2]) ** 2 if weight and side <= 0 else 0.0
    ahead = (weight - tap(fine, coarse, point, k + 1)[2]) ** 2 if weight and side >= 0 else 0.0
    return i, weight, behind, ahead, side


@jit_apart
def _all_taps(fine: Any, coarse: Any, point: int) -> Any:
    first, second = _taps(fine, coarse, point, 0), _taps(fine, coarse, point, 1)
    return first, second, _taps(fine, coarse, point, 2), _taps(fine, coarse, point, 3)


@jit
def _shares(along: Any, across: float, back: float, forth: float, ground: float) -> Any:
    _, weight, behind, ahead, side = along
    mass = ground * weight * (1 - weight)
    return across * (back * behind + mass * (side < 0)), across * (
        forth * ahead + mass * (side > 0)
    )


@jit
def _store(grid: Any, axis: int, at: int, links: Any, sign: float, i: int, values: Array) -> None:
    for way in (-1, 1):
        k, a = diagonal_to(grid, grid[axis], at, way), links[(way + 1) // 2]
        if k >= 0 and sign * a < 0:
            values[k, i] = a


@kernel()
def coarse_stencil(
    start: int,
    stop: int,
    fine: Any,
    coarse: Any,
    values: Array,
    row_class: Array | None,
    row_sums: Array,
    free: Array | None,
    sign: float,
    coarse_values: Array,
    coarse_sums: Array,
) -> None:
    A = (fine, values, row_class)
    X, Y, Z = point_of(coarse, int(start))
    y_taps, z_taps = _all_taps(fine.y, coarse.y, Y), _all_taps(fine.z, coarse.z, Z)
    for row in range(int(start), int(stop)):
        if coarse.x.size == X:
            X, Y, Z = point_of(coarse, row)
            y_taps, z_taps = _all_taps(fine.y, coarse.y, Y), _all_taps(fine.z, coarse.z, Z)
        total = xb = xf = yb = yf = zb = zf = 0.0
        x_taps = _all_taps(fine.x, coarse.x, X)
        for kz in range(TAPS):
            z = z_taps[kz]
            for ky in range(TAPS if z[1] else 0):
                y = y_taps[ky]
                for kx in range(TAPS if y[1] else 0):
                    x = x_taps[kx]
                    i = (z[0] * fine.y.size + y[0]) * fine.x.size + x[0]
                    if not x[1] or not is_free(free, i):
                        continue
                    a, b = _free_link(A, free, 0, x[0], -1, i), _free_link(A, free, 0, x[0], 1, i)
                    c, d = _free_link(A, free, 1, y[0], -1, i), _free_link(A, free, 1, y[0], 1, i)
                    e, f = _free_link(A, free, 2, z[0], -1, i), _free_link(A, free, 2, z[0], 1, i)
                    ground = row_sums[i] + a[1] + b[1] + c[1] + d[1] + e[1] + f[1]
                    total += x[1] * y[1] * z[1] * ground
                    back, forth = _shares(x, y[1] * z[1], a[0], b[0], ground)
                    xb, xf = xb + back, xf + forth
                    back, forth = _shares(y, x[1] * z[1], c[0], d[0], ground)
                    yb, yf = yb + back, yf + forth
                    back, forth = _shares(z, x[1] * y[1], e[0], f[0], ground)
                    zb, zf = zb + back, zf + forth
        coarse_sums[row] = total
        for k in range(len(coarse_values)):
            coarse_values[k, row] = 0
        _store(coarse, 0, X, (xb, xf), sign, row, coarse_values)
        _store(coarse, 1, Y, (yb, yf), sign, row, coarse_values)
        _store(coarse, 2, Z, (zb, zf), sign, row, coarse_values)
        X += 1
