"""Whether a stencil is even enough for linear interpolation, and which of its rows are fixed."""

from math import prod
from typing import Any

import numpy as np

from gpusolve.precond.multigrid.grid.galerkin import link
from gpusolve.precond.multigrid.grid.geometry import diagonal_to, point_of, step_to
from gpusolve.precond.multigrid.grid.stencil import Stencil
from gpusolve.precond.multigrid.parameters import (
    FIXING,
    LONGEST_WALL,
    MOST_UNEVEN,
    PROBE_STEP,
    PROBE_TRIES,
    STRONGEST_EVEN,
    STRONGEST_LONG,
    THICK_WALL,
    WEAKEST_EVEN,
)
from gpusolve.runtime import Array, Sum, jit, jit_apart, kernel


def as_even(A: Stencil, goes_on: tuple[bool, bool] = (False, False)) -> Stencil | None:
    """A with its strengths and its free rows, unless its links are uneven.

    A slab of a larger grid `goes_on` before its first row, or after its last.
    """
    free, found = A.device.empty(A.n, np.uint8), Sum(A.device, 7)
    x, y, z = sizes = [axis.size for axis in A.grid]
    probes = [(z * k // 8 * y + y * k // 8) * x + x * k // 8 for k in (3, 4, 5)]
    arrays = (A.values, A.row_class, A.row_sums, A.sign, *probes, *map(int, goes_on), free, found)
    A.device.run(count_uneven, A.n, A.device.struct(A.grid), *arrays)
    *strengths, uneven, walls, fixed, sinks = found.read()
    # Interpolation would bridge a cut, so there must be too few uneven links or walls to make one.
    across = sorted(sizes)[:2]
    if fixed == A.n or uneven > min(MOST_UNEVEN, prod(across) // 4):
        return None
    if walls > min(prod(min(size, LONGEST_WALL) for size in across), prod(across) / 2):
        return None
    if A.long_links and abs(A.long_links.values).max() > STRONGEST_LONG * max(strengths):
        return None  # smoothing cannot move its ends, so only an aggregate of both would do
    is_irregular = bool(sinks or uneven or A.long_links)
    return A._replace(
        strengths=tuple(strengths), free=free if fixed else None, is_irregular=is_irregular
    )


# The twins of evenness.cu, which explains them.


@jit_apart
def _usual_link(
    grid: Any, values: Array, row_class: Array | None, sign: float, probes: Any, axis: int
) -> float:
    low = middle = high = 0.0
    n = grid.x.size * grid.y.size * grid.z.size
    for probe in probes:
        low, middle, high = middle, high, 0.0
        for tries in range(PROBE_TRIES if grid[axis].size > 1 else 0):
            i = (probe + tries * int(PROBE_STEP * n)) % n
            point = point_of(grid, i)
            back = link(values, row_class, diagonal_to(grid, grid[axis], point[axis], -1), i)
            forth = link(values, row_class, diagonal_to(grid, grid[axis], point[axis], 1), i)
            high = max(-sign * back, -sign * forth)
            if high != 0:
                break
    return max(min(low, middle), min(max(low, middle), high))


@jit
def _is_free(A: Any, i: int) -> bool:
    values, row_class, row_sums, sign, least, _ = A
    ground = sign * row_sums[np.uint64(i)]
    return ground < least and ground < sign * link(values, row_class, len(values) // 2, i)


@jit
def _is_end(axis: Any, at: int) -> bool:
    return axis.size > 2 and not axis.periodic and (at == 0 or at == axis.size - 1)


@jit_apart
def _thinness(A: Any, axis: Any, at: int, stride: int, way: int, i: int) -> float:
    n, (before, after) = len(A[2]), A[5]
    for thickness in range(THICK_WALL + axis.size // THICK_WALL):
        if not (axis.periodic or 0 <= at + way < axis.size):
            i += stride * way
            return 1 / thickness if (before and i < 0) or (after and i >= n) else 0.0
        step = step_to(axis, at, way)
        at, i = at + step, i + stride * step
        if _is_free(A, i):
            return 1 / thickness
    return 0.0


@jit
def _uneven_along(
    A: Any, grid: Any, axis: Any, at: int, stride: int, usual: float, i: int
) -> tuple[int, float]:
    values, row_class, row_sums, sign, _, _ = A
    if axis.size == 1:
        return 0, 0.0
    centre, weakest, uneven, walls = len(values) // 2, WEAKEST_EVEN * usual, 0, 0.0
    for way in range(-1, 2, 2):
        k = diagonal_to(grid, axis, at, way)
        a = -sign * link(values, row_class, k, i)
        if k >= 0 and not weakest < a < STRONGEST_EVEN * usual:
            if _is_free(A, i + stride * step_to(axis, at, way)):
                uneven += way > 0
            elif a + sign * row_sums[np.uint64(i)] <= weakest:
                walls += _thinness(A, axis, at, stride, way, i) / 2
    if at == axis.size - 1:
        uneven += link(values, row_class, centre + axis.rank, i) != 0
    elif axis.periodic:
        uneven += link(values, row_class, centre - axis.rank - 1, i) != 0
    return uneven, walls


@kernel()
def count_uneven(
    start: int,
    stop: int,
    grid: Any,
    values: Array,
    row_class: Array | None,
    row_sums: Array,
    sign: float,
    first: int,
    second: int,
    third: int,
    before: int,
    after: int,
    free: Array,
) -> tuple[float, ...]:
    usual = (
        _usual_link(grid, values, row_class, sign, (first, second, third), 0),
        _usual_link(grid, values, row_class, sign, (first, second, third), 1),
        _usual_link(grid, values, row_class, sign, (first, second, third), 2),
    )
    least, (x, y, z) = FIXING * 2 * (usual[0] + usual[1] + usual[2]), point_of(grid, int(start))
    draining = max(2 * np.sqrt(abs(usual[0] * usual[1])), least / 8)
    uneven = walls = fixed = sinks = 0.0
    A = (values, row_class, row_sums, sign, least, (before, after))
    for i in range(int(start), int(stop)):
        free[i] = own = _is_free(A, i)
        ground = sign * row_sums[np.uint64(i)]
        uneven += (MOST_UNEVEN + 1) * (ground < 0)
        if own:
            along_x = _uneven_along(A, grid, grid.x, x, 1, usual[0], i)
            along_y = _uneven_along(A, grid, grid.y, y, grid.x.size, usual[1], i)
            along_z = _uneven_along(A, grid, grid.z, z, grid.x.size * grid.y.size, usual[2], i)
            uneven += along_x[0] + along_y[0] + along_z[0]
            walls += along_x[1] + along_y[1] + along_z[1]
            if ground > draining and 1 < x < grid.x.size - 2:
                sinks += ground - sign * row_sums[np.uint64(i - 1)] > draining
        else:
            fixed += 1
            sinks += not (_is_end(grid.x, x) or _is_end(grid.y, y) or _is_end(grid.z, z))
        if uneven > MOST_UNEVEN:
            break
        x += 1
        if x == grid.x.size:
            x, y, z = point_of(grid, i + 1)
    once = 1.0 * (start == 0)
    return once * usual[0], once * usual[1], once * usual[2], uneven, walls, fixed, sinks
