"""The coarse matrix under linear interpolation, lumped so that it keeps the fine one's stencil.

Along a link's own axis the product is Galerkin's. Across it, each fine link is shared out among the
coarse ones beside it, as a mass matrix is lumped. Every coarse link keeps its sign, so the coarse
matrix is definite or semi-definite like the fine one.
"""

from functools import singledispatch
from typing import Any

import numpy as np

from gpusolve.precond.multigrid.grid.geometry import TAPS, diagonal_to, point_of, step_to, tap
from gpusolve.runtime import Array, Device, Gpu, cpu_kernel, gpu_kernel, jit, jit_apart
from gpusolve.sparse.formats.diagonals import diagonal_entry

KINDS = 4  # of coarse points along an axis: all but the first and the last two have the same taps
LONGEST_RUN = 64  # of coarse points, so that a ragged edge or a sink does not spoil its whole line
# A tap, and its link in one direction. The CPU lists them by axis, kind, tap and direction.
SIDE = np.dtype(
    [
        ("offset", np.int64),  # of its row from the coarse point's own
        ("step", np.int64),  # from there to the neighbour's; 0 if there is none
        ("diagonal", np.int64),
        ("coarse_diagonal", np.int64),
        ("weight", np.float64),
        ("of_link", np.float64),  # what the coarse link takes of it, for each unit of weight
        ("of_ground", np.float64),  # and of the row's ground
    ]
)

coarse_stencil = gpu_kernel(__file__, "coarse_stencil")


@singledispatch
def coarsen_stencil(device: Device, n: int, fine: Any, coarse: Any, *arrays: Any) -> None:
    """The other arguments are those of `coarse_stencil`."""
    sides = np.zeros(3 * KINDS * TAPS * 2, SIDE)
    device.run(_list_sides, sides.size, fine, coarse, sides)
    device.run(_sum_rows, n, fine, coarse, sides, *arrays)


@coarsen_stencil.register
def _(device: Gpu, n: int, *arguments: Any) -> None:
    device.run(coarse_stencil, n, *arguments)


@jit
def link(values: Array, row_class: Array | None, diagonal: int, i: int) -> float:
    return 0.0 if diagonal < 0 else float(diagonal_entry(values, row_class, diagonal, i))


@jit
def is_free(free: Array | None, i: int) -> bool:
    return True if free is None else free[np.uint64(i)] != 0


@jit
def _spread(fine: Any, coarse: Any) -> int:
    """Fine points to a coarse one."""
    return 2 if coarse.size < fine.size else 1


@jit
def _first_tap(grid: Any, axis: int, point: int) -> int:
    """Its place in the table."""
    kind = max(point + KINDS - grid[axis].size, 1) if point else 0
    return (axis * KINDS + kind) * TAPS


@jit
def _pair(sides: Array, place: int) -> Any:
    return sides[np.uint64(2 * place)], sides[np.uint64(2 * place + 1)]


@cpu_kernel
def _list_sides(start: int, stop: int, fine: Any, coarse: Any, sides: Array) -> None:
    for item in range(np.int64(start), np.int64(stop)):
        axis, kind, k = item // (2 * TAPS * KINDS), item // (2 * TAPS) % KINDS, item // 2 % TAPS
        own, wider, way, side = fine[axis], coarse[axis], item % 2 * 2 - 1, sides[item]
        point = kind if kind < 2 else wider.size + kind - KINDS
        stride = 1 if axis == 0 else fine.x.size * (1 if axis == 1 else fine.y.size)
        at, place, weight = tap(own, wider, point, k)
        side.offset, side.weight = stride * (at - _spread(own, wider) * point), weight
        side.diagonal = diagonal_to(fine, own, at, way)
        side.coarse_diagonal = diagonal_to(coarse, wider, point, way)
        side.step = stride * step_to(own, at, way) * (side.diagonal >= 0)
        if weight and way * place >= 0:
            slope = weight - tap(own, wider, point, k + way)[2]
            side.of_link, side.of_ground = slope * slope / weight, (1 - weight) * (place != 0)


@jit
def _links(A: Any, free: Array | None, sides: Any, i: int) -> tuple[float, float, float]:
    """A row's two links along an axis, and what those to rows that are not free add to ground."""
    back, forth = link(A[0], A[1], sides[0].diagonal, i), link(A[0], A[1], sides[1].diagonal, i)
    kept_back = back if is_free(free, i + sides[0].step) else 0.0
    kept_forth = forth if is_free(free, i + sides[1].step) else 0.0
    return kept_back, kept_forth, 0.0 if free is None else (kept_back - back) + (kept_forth - forth)


@jit
def _added(sums: Any, sides: Any, links: Any, ground: float, weight: float) -> Any:
    back = sides[0].of_link * links[0] + sides[0].of_ground * ground
    forth = sides[1].of_link * links[1] + sides[1].of_ground * ground
    return sums[0] + weight * back, sums[1] + weight * forth


@jit
def _store(sides: Any, links: Any, sign: float, row: int, values: Array) -> None:
    for end in range(2):
        if sides[end].coarse_diagonal >= 0 and sign * links[end] < 0:
            values[np.uint64(sides[end].coarse_diagonal), row] = links[end]


@jit_apart
def _is_constant(vector: Array, first: int, count: int) -> bool:
    changes = 0
    for i in range(np.uint64(first), np.uint64(first + count)):
        changes += vector[i] != vector[np.uint64(first)]
    return changes == 0


@jit
def _are_alike(values: Array, row_class: Array | None, sums: Array, first: int, count: int) -> bool:
    if row_class is None:
        for k in range(len(values)):
            if not _is_constant(values[k], first, count):
                return False
        return _is_constant(sums, first, count)
    return _is_constant(row_class, first, count) and _is_constant(sums, first, count)


@jit
def _are_as_free(free: Array | None, y: Any, z: Any, first: int, count: int) -> bool:
    """Whether these rows are all free or all fixed, and so are those on each line beside them."""
    if free is not None:
        for step in (0, y[0].step, y[1].step, z[0].step, z[1].step):
            if not _is_constant(free, first + step, count):
                return False
    return True


@jit_apart
def _repeat(vector: Array, first: int, count: int) -> None:
    value = vector[first]
    for i in range(np.uint64(first), np.uint64(first + count)):
        vector[i] = value


@cpu_kernel
def _sum_rows(
    start: int,
    stop: int,
    fine: Any,
    coarse: Any,
    sides: Array,
    values: Array,
    row_class: Array | None,
    row_sums: Array,
    free: Array | None,
    sign: float,
    coarse_values: Array,
    coarse_sums: Array,
) -> None:
    """Goes by runs of points of one kind. Where the fine rows are all alike, one does for all."""
    A, first, spread = (values, row_class), np.int64(start), _spread(fine.x, coarse.x)
    while first < np.int64(stop):
        X, Y, Z = point_of(coarse, first)
        count = max(min(coarse.x.size - 2 - X, np.int64(stop) - first, LONGEST_RUN), 1) if X else 1
        xs, ys = _first_tap(coarse, 0, X), _first_tap(coarse, 1, Y)
        zs, is_uniform = _first_tap(coarse, 2, Z), count > 1
        line = _spread(fine.z, coarse.z) * Z * fine.y.size + _spread(fine.y, coarse.y) * Y
        own = line * fine.x.size + spread * X
        for row in range(np.uint64(first), np.uint64(first + count)):
            total = 0.0
            along_x = along_y = along_z = (0.0, 0.0)
            for kz in range(TAPS):
                z = _pair(sides, zs + kz)
                for ky in range(TAPS if z[0].weight else 0):
                    y = _pair(sides, ys + ky)
                    across, middle = y[0].weight * z[0].weight, own + y[0].offset + z[0].offset
                    if is_uniform and across:
                        i, length = middle + _pair(sides, xs)[0].offset, spread * count + 1
                        is_uniform = _are_alike(values, row_class, row_sums, i, length)
                        is_uniform &= _are_as_free(free, y, z, middle - spread, length + spread)
                    for kx in range(TAPS if across else 0):
                        x = _pair(sides, xs + kx)
                        weight, i = across * x[0].weight, middle + x[0].offset
                        if weight and is_free(free, i):
                            a, b = _links(A, free, x, i), _links(A, free, y, i)
                            c = _links(A, free, z, i)
                            ground = row_sums[np.uint64(i)] + (a[2] + b[2] + c[2])
                            total += weight * ground
                            along_x = _added(along_x, x, a, ground, weight)
                            along_y = _added(along_y, y, b, ground, weight)
                            along_z = _added(along_z, z, c, ground, weight)
            coarse_sums[row], own = total, own + spread
            for k in range(len(coarse_values)):
                coarse_values[k, row] = 0
            _store(_pair(sides, xs), along_x, sign, row, coarse_values)
            _store(_pair(sides, ys), along_y, sign, row, coarse_values)
            _store(_pair(sides, zs), along_z, sign, row, coarse_values)
            if is_uniform:
                _repeat(coarse_sums, first, count)
                for k in range(len(coarse_values)):
                    _repeat(coarse_values[k], first, count)
                break
        first += count
