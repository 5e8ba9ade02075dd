"""Coarsens an even grid by its geometry, with no matching, and anything else by aggregation."""

from typing import Any

import numpy as np

from gpusolve.analysis.system import MatrixSystem
from gpusolve.precond.multigrid.fused import FusedCoarsener
from gpusolve.precond.multigrid.grid.galerkin import link
from gpusolve.precond.multigrid.grid.geometry import Grid, diagonal_to, point_of, step_to
from gpusolve.precond.multigrid.grid.interpolation import Interpolation
from gpusolve.precond.multigrid.grid.stencil import Stencil
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.parameters import FIXING, MOST_UNEVEN, STRONGEST_EVEN, WEAKEST_EVEN
from gpusolve.precond.multigrid.settings import Settings
from gpusolve.precond.multigrid.transfer import Transfer
from gpusolve.runtime import Array, Sum, jit, jit_apart, kernel


class GridCoarsener(FusedCoarsener):
    def __init__(self, system: MatrixSystem, settings: Settings) -> None:
        super().__init__(system, settings)
        self.may_be_grid = settings.is_symmetric and system.dtype.kind == "f"

    def finest(self, A: Laplacian) -> Any:
        if not self.may_be_grid or A.stencil is None:
            return A
        device, (values, row_class, _, offsets) = A.pattern.device, A.stencil
        if (grid := Grid.behind(list(offsets[: len(values)]), A.n)) is None:
            return A
        fine = (values, A.row_sums, row_class, None, A)
        return as_even(Stencil(device, grid, (), self.sign, *fine)) or A

    def coarsen(self, A: Any, depth: int) -> list[tuple[Transfer, Any]]:
        if not isinstance(A, Stencil):
            return super().coarsen(A, depth)
        transfer = Interpolation(A.device, A.grid, A.coarser(), A.free)
        return [(transfer, transfer.galerkin(A))]

    def corrected(self, coarse: Any, fine: Any, depth: int) -> Any:
        if not isinstance(coarse, Stencil):
            return super().corrected(coarse, fine, depth)
        return coarse.as_laplacian() if coarse.n <= self.small_enough else coarse


def as_even(A: Stencil) -> Stencil | None:
    """A with its strengths and its free rows, unless its links are uneven."""
    free, found = A.device.empty(A.n, np.uint8), Sum(A.device, 5)
    arrays = (A.values, A.row_class, A.row_sums, A.sign, free, found)
    A.device.run(count_uneven, A.n, A.device.struct(A.grid), *arrays)
    *strengths, uneven, fixed = found.read()
    # Interpolation would bridge a cut, so there must be too few uneven links to make one.
    if fixed == A.n or uneven > min(MOST_UNEVEN, A.n // max(axis.size for axis in A.grid) // 4):
        return None
    return A._replace(strengths=tuple(strengths), free=free if fixed else None)


@jit_apart
def _usual_link(grid: Any, values: Array, row_class: Array | None, sign: float, axis: int) -> float:
    low = middle = high = 0.0
    for eighths in (3, 4, 5):
        point = grid.x.size * eighths // 8, grid.y.size * eighths // 8, grid.z.size * eighths // 8
        i = (point[2] * grid.y.size + point[1]) * grid.x.size + point[0]
        back = link(values, row_class, diagonal_to(grid, grid[axis], point[axis], -1), i)
        forth = link(values, row_class, diagonal_to(grid, grid[axis], point[axis], 1), i)
        low, middle, high = middle, high, max(-sign * back, -sign * forth)
    return max(min(low, middle), min(max(low, middle), high))


@jit
def _is_free(A: Any, i: int) -> bool:
    values, row_class, row_sums, sign, least = A
    ground = sign * row_sums[np.uint64(i)]
    return ground < least and ground < sign * link(values, row_class, len(values) // 2, i)


@jit
def _uneven_along(A: Any, grid: Any, axis: Any, at: int, stride: int, usual: float, i: int) -> int:
    values, row_class, row_sums, sign, _ = A
    if axis.size == 1:
        return 0
    centre, weakest, uneven = len(values) // 2, WEAKEST_EVEN * usual, 0
    for way in range(-1, 2, 2):
        k = diagonal_to(grid, axis, at, way)
        a = -sign * link(values, row_class, k, i)
        if k >= 0 and not weakest < a < STRONGEST_EVEN * usual:
            is_inside = axis.periodic != 0 or 0 < at + way < axis.size - 1
            insulates = is_inside and a + sign * row_sums[np.uint64(i)] <= weakest
            uneven += way > 0 if _is_free(A, i + stride * step_to(axis, at, way)) else insulates
    if at == axis.size - 1:
        uneven += link(values, row_class, centre + axis.rank, i) != 0
    elif axis.periodic:
        uneven += link(values, row_class, centre - axis.rank - 1, i) != 0
    return uneven


@kernel()
def count_uneven(
    start: int,
    stop: int,
    grid: Any,
    values: Array,
    row_class: Array | None,
    row_sums: Array,
    sign: float,
    free: Array,
) -> tuple[float, ...]:
    usual = (
        _usual_link(grid, values, row_class, sign, 0),
        _usual_link(grid, values, row_class, sign, 1),
        _usual_link(grid, values, row_class, sign, 2),
    )
    least, (x, y, z) = FIXING * 2 * (usual[0] + usual[1] + usual[2]), point_of(grid, int(start))
    uneven = fixed = 0.0
    A = (values, row_class, row_sums, sign, least)
    for i in range(int(start), int(stop)):
        free[i] = own = _is_free(A, i)
        fixed += not own
        uneven += (MOST_UNEVEN + 1) * (sign * row_sums[np.uint64(i)] < 0)
        if own:
            uneven += _uneven_along(A, grid, grid.x, x, 1, usual[0], i)
            uneven += _uneven_along(A, grid, grid.y, y, grid.x.size, usual[1], i)
            uneven += _uneven_along(A, grid, grid.z, z, grid.x.size * grid.y.size, usual[2], i)
        if uneven > MOST_UNEVEN:
            break
        x += 1
        if x == grid.x.size:
            x, y, z = point_of(grid, i + 1)
    once = 1.0 * (start == 0)
    return once * usual[0], once * usual[1], once * usual[2], uneven, fixed
