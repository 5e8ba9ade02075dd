"""A level's matrix on a grid during set-up: its links as diagonals, and its row sums."""

from math import prod
from typing import Any, NamedTuple

import numpy as np

from gpusolve.precond.multigrid.grid.geometry import Grid, diagonal_to, point_of, step_to
from gpusolve.precond.multigrid.grid.long_links import LongLinks
from gpusolve.precond.multigrid.laplacian import Laplacian, cast_diagonals
from gpusolve.precond.multigrid.parameters import THICK, WEAKEST_AXIS
from gpusolve.precond.multigrid.settings import Settings
from gpusolve.runtime import Array, Device, kernel
from gpusolve.sparse.formats.diagonals import Diagonals, padded
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import Pattern


class Outline(NamedTuple):
    """Stands in for the pattern of a matrix that is only ever stored as diagonals."""

    device: Device
    shape: tuple[int, int]
    size: int


class Stencil(NamedTuple):
    device: Device
    grid: Grid
    strengths: tuple[float, ...]  # of the usual link along each axis of the finest grid
    sign: float  # of the diagonal
    values: Array  # as in `Diagonals`; the main diagonal is ignored
    row_sums: Array
    row_class: Array | None = None
    free: Array | None = None  # 0 in each row that is left to the smoother, if there are any
    finest: Any = None  # the same matrix, on the finest level
    long_links: LongLinks | None = None
    embedding: Any = None  # of the finest level's rows, unless they are the grid's points
    is_irregular: bool = False  # inside, it has sinks, fixed rows or links that are not even

    @property
    def n(self) -> int:
        return int(self.row_sums.size)

    @property
    def usual_links(self) -> list[float]:
        """Along each axis of this level."""
        cell = prod(axis.spacing for axis in self.grid)
        pairs = zip(self.grid, self.strengths, strict=True)
        return [s * cell / axis.spacing**2 if axis.size > 1 else 0.0 for axis, s in pairs]

    @property
    def needs_revisit(self) -> bool:
        """Under a weak axis, a thick grid acts like flat ones side by side."""
        if not self.is_irregular:
            return False
        pairs = zip(self.grid, self.coarser(), strict=True)
        return any(axis.size < THICK or axis.size == wider.size for axis, wider in pairs)

    def coarser(self) -> Grid:
        """Along an axis with weak links the error stays rough, so that is not coarsened."""
        links = self.usual_links
        pairs, least = zip(self.grid, links, strict=True), WEAKEST_AXIS * max(links)
        return Grid.of([axis.coarser() if link >= least else axis for axis, link in pairs])

    def for_cycle(
        self, settings: Settings, old: tuple[Matrix, Array] | None = None
    ) -> tuple[Matrix, Array]:
        """As `Laplacian.for_cycle`."""
        if self.finest is not None:
            return self.finest.for_cycle(settings, old)
        if self.long_links is not None:
            return self.as_laplacian().for_cycle(settings._replace(is_stencil=False), old)
        A, inverse_l1 = old or self._allocate(settings.real)
        count, cast = len(self.values), (A.form.values, A.form.row_sums, inverse_l1, None)
        given = (count, count // 2, self.values, None, self.row_sums, None)
        self.device.run(cast_diagonals, self.n, *given, settings.unit, *cast)
        return A, inverse_l1

    def _allocate(self, real: np.dtype) -> tuple[Matrix, Array]:
        n, offsets, empty = self.n, padded(self.grid.offsets), self.device.empty
        form = Diagonals(empty(self.values.shape, real), None, empty(n, real), offsets)
        outline: Any = Outline(self.device, (n, n), 2 * self.grid.links * n // self.grid.n)
        return Matrix(outline, form, None), empty(n, real)

    def as_laplacian(self) -> Laplacian:
        """Of a coarse level. A link that it lacks becomes a zero on the diagonal."""
        device, (count, n) = self.device, self.values.shape
        indptr, indices = device.empty(n + 1, np.int32), device.empty(n * count, np.int32)
        values = device.empty(n * count, np.float64)
        device.run(list_links, n, device.struct(self.grid), self.values, indptr, indices, values)
        if self.long_links is not None:  # they take the places of the main diagonal
            ends, weights = self.long_links.on(self.grid)
            places = device.upload(ends.ravel() * count + count // 2)
            indices[places] = device.upload(ends[::-1].ravel().astype(np.int32))
            values[places] = device.upload(np.tile(weights, 2))
        return Laplacian(Pattern(device, n, indptr, indices, True), values, self.row_sums)


@kernel(serial=True)
def list_links(
    start: int, stop: int, grid: Any, values: Array, indptr: Array, indices: Array, entries: Array
) -> None:
    indptr[0], count = 0, len(values)
    for i in range(int(start), int(stop)):
        indptr[i + 1], point, stride = (i + 1) * count, point_of(grid, i), 1
        for k in range(count):
            indices[i * count + k], entries[i * count + k] = i, values[k, i]
        for axis in range(3):
            for way in (-1, 1):
                k = diagonal_to(grid, grid[axis], point[axis], way)
                if k >= 0:
                    indices[i * count + k] += stride * step_to(grid[axis], point[axis], way)
            stride *= grid[axis].size
