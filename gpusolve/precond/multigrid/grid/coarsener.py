"""Coarsens an even grid by its geometry, with no matching, and anything else by aggregation."""

from typing import Any

import numpy as np

from gpusolve.analysis.system import MatrixSystem
from gpusolve.precond.multigrid.fused import FusedCoarsener
from gpusolve.precond.multigrid.grid.embedding.box import embedding_of, in_its_box
from gpusolve.precond.multigrid.grid.embedding.transfer import ThroughBox
from gpusolve.precond.multigrid.grid.galerkin import link
from gpusolve.precond.multigrid.grid.geometry import Grid, diagonal_to, point_of, step_to
from gpusolve.precond.multigrid.grid.interpolation import Interpolation
from gpusolve.precond.multigrid.grid.stencil import Stencil
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.parameters import (
    FIXING,
    MOST_GRID_LINKS,
    MOST_UNEVEN,
    STRONGEST_EVEN,
    WEAKEST_EVEN,
    WIDEST_GRID,
)
from gpusolve.precond.multigrid.settings import Settings
from gpusolve.precond.multigrid.transfer import Transfer
from gpusolve.runtime import Array, Sum, jit, jit_apart, kernel
from gpusolve.sparse.formats.stencil import FEWEST_ROWS


class GridCoarsener(FusedCoarsener):
    def __init__(self, system: MatrixSystem, settings: Settings) -> None:
        super().__init__(system, settings)
        statistics = system.statistics
        is_even = statistics.facts.penalty_row or statistics.diagonal_range <= WIDEST_GRID
        self.may_be_grid = settings.is_symmetric and system.dtype.kind == "f" and bool(is_even)
        is_sorted = system.numbering is None and system.has_full_diagonal
        is_thin = settings.is_dominant and settings.most_links <= MOST_GRID_LINKS
        is_large = system.n >= FEWEST_ROWS
        self._may_embed = is_sorted and is_thin and is_large and settings.is_hermitian

    def finest(self, A: Laplacian) -> Any:
        if not self.may_be_grid:
            return A
        pattern = A.pattern
        if A.stencil is not None:
            values, row_class, _, offsets = A.stencil
            if grid := Grid.behind(list(offsets[: len(values)]), A.n):
                fine = (values, A.row_sums, row_class, None, A)
                even = as_even(Stencil(pattern.device, grid, (), self.sign, *fine))
                # If no row fills the stencil, it may only look like a box, as an L can.
                if even or self._settings.most_links + 1 >= grid.diagonals:
                    return even or A
        if not self._may_embed or not (embedding := pattern.embedding or embedding_of(pattern)):
            return A
        pattern.embedding = embedding  # for updates
        return as_even(in_its_box(A, embedding, self.sign)) or A

    def coarsen(self, A: Any, depth: int) -> list[tuple[Transfer, Any]]:
        if not isinstance(A, Stencil):
            return super().coarsen(A, depth)
        grids = A.device, A.grid, A.coarser(), A.free
        if A.embedding:
            transfer: Transfer = ThroughBox(*grids, *A.embedding[1:], needs_revisit=A.needs_revisit)
        else:
            transfer = Interpolation(*grids, needs_revisit=A.needs_revisit)
        return [(transfer, transfer.galerkin(A))]

    def corrected(self, coarse: Any, fine: Any, depth: int) -> Any:
        if not isinstance(coarse, Stencil):
            return super().corrected(coarse, fine, depth)
        return coarse.as_laplacian() if coarse.n <= self.small_enough else coarse


def as_even(A: Stencil) -> Stencil | None:
    """A with its strengths and its free rows, unless its links are uneven."""
    free, found = A.device.empty(A.n, np.uint8), Sum(A.device, 6)
    x, y, z = (axis.size for axis in A.grid)
    probes = A.probes or [(z * k // 8 * y + y * k // 8) * x + x * k // 8 for k in (3, 4, 5)]
    arrays = (A.values, A.row_class, A.row_sums, A.sign, *probes, free, found)
    A.device.run(count_uneven, A.n, A.device.struct(A.grid), *arrays)
    *strengths, uneven, fixed, inside = found.read()
    # Interpolation would bridge a cut, so there must be too few uneven links to make one.
    if fixed == A.n or uneven > min(MOST_UNEVEN, A.n // max(axis.size for axis in A.grid) // 4):
        return None
    if A.long_links and abs(A.long_links.values).max() > STRONGEST_EVEN * max(strengths):
        return None  # smoothing cannot move its ends, so only an aggregate of both would do
    is_irregular = bool(inside or uneven or A.long_links)
    return A._replace(
        strengths=tuple(strengths), free=free if fixed else None, is_irregular=is_irregular
    )


@jit_apart
def _usual_link(
    grid: Any, values: Array, row_class: Array | None, sign: float, probes: Any, axis: int
) -> float:
    low = middle = high = 0.0
    for i in probes:
        point = point_of(grid, i)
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
def _is_end(axis: Any, at: int) -> bool:
    return axis.size > 2 and not axis.periodic and (at == 0 or at == axis.size - 1)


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
    first: int,
    second: int,
    third: int,
    free: Array,
) -> tuple[float, ...]:
    usual = (
        _usual_link(grid, values, row_class, sign, (first, second, third), 0),
        _usual_link(grid, values, row_class, sign, (first, second, third), 1),
        _usual_link(grid, values, row_class, sign, (first, second, third), 2),
    )
    least, (x, y, z) = FIXING * 2 * (usual[0] + usual[1] + usual[2]), point_of(grid, int(start))
    uneven = fixed = inside = 0.0
    A = (values, row_class, row_sums, sign, least)
    for i in range(int(start), int(stop)):
        free[i] = own = _is_free(A, i)
        fixed += not own
        inside += not (own or _is_end(grid.x, x) or _is_end(grid.y, y) or _is_end(grid.z, z))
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
    return once * usual[0], once * usual[1], once * usual[2], uneven, fixed, inside
