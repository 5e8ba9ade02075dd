"""A box of points, read off a stencil's offsets, and the coarser boxes within it.

Coarse points are every second fine one, and always include both ends, so that interpolation keeps
constants whatever the boundary conditions. Only an axis's last interval may differ in length.
"""

from typing import Any, NamedTuple, Self

from gpusolve.runtime import jit

TAPS = 4  # the most fine points along an axis that take from one coarse point
LONG_GAP = 1.2  # of the spacing: a last interval this long is kept, and a shorter one merged


class Axis(NamedTuple):
    size: int = 1
    periodic: int = 0
    rank: int = 0  # of its diagonal beyond the main one; the next joins a periodic axis's ends
    spacing: int = 1  # between points, in those of the finest grid
    gap: int = 1  # the same for the last interval

    @property
    def cuda_type(self) -> str:
        return "Axis"

    def coarser(self) -> Self:
        if self.size <= (4 if self.periodic else 2):
            return type(self)()
        points = self.size + self.periodic  # the first counts again where it closes a ring
        keeps_gap = self.gap >= LONG_GAP * self.spacing or self.size == 5
        merged = 2 if points % 2 else 1 if keeps_gap else 3  # intervals that become the last
        size = (points - 1 - merged) // 2 + 2 - self.periodic
        gap = self.gap + (merged - 1) * self.spacing
        return type(self)(size, self.periodic, self.rank, 2 * self.spacing, gap)


class Grid(NamedTuple):
    """x runs fastest."""

    x: Axis
    y: Axis
    z: Axis

    @property
    def cuda_type(self) -> str:
        return "Grid"

    @classmethod
    def of(cls, axes: list[Axis]) -> Self:
        ranked, rank = [], 1
        for size, periodic, _, spacing, gap in [*axes, *[Axis()] * 3][:3]:
            ranked.append(Axis(size, periodic, rank, spacing, gap))
            rank += (size > 1) + periodic
        return cls(*ranked)

    @classmethod
    def behind(cls, offsets: list[int], n: int) -> Self | None:
        """The grid on which links along the axes have just these offsets, if there is one."""
        axes, stride, rest = [], 1, [*(offset for offset in offsets if offset > 0), n]
        while stride < n and rest.pop(0) == stride:
            periodic = len(rest) > 1 and rest[0] + stride == rest[1]
            rest = rest[periodic:]
            axes.append(Axis(rest[0] // stride, int(periodic)))
            stride *= axes[-1].size
        grid = cls.of(axes)
        return grid if grid.n == n and grid.offsets == offsets else None

    def with_axis(self, k: int, axis: Axis) -> Self:
        return self._replace(**{self._fields[k]: axis})

    @property
    def n(self) -> int:
        return self.x.size * self.y.size * self.z.size

    @property
    def links(self) -> int:
        return sum(self.n // axis.size * (axis.size - 1 + axis.periodic) for axis in self)

    @property
    def diagonals(self) -> int:
        return 2 * (self.z.rank + (self.z.size > 1) + self.z.periodic) - 1

    @property
    def offsets(self) -> list[int]:
        above, stride = list[int](), 1
        for axis in self:
            above += [stride, (axis.size - 1) * stride][: (axis.size > 1) + axis.periodic]
            stride *= axis.size
        return [*(-offset for offset in reversed(above)), 0, *above]


# The twins of geometry.cuh, which explains them.


@jit
def point_of(grid: Any, i: int) -> tuple[int, int, int]:
    line = i // grid.x.size
    return i - line * grid.x.size, line % grid.y.size, line // grid.y.size


@jit
def diagonal_to(grid: Any, axis: Any, i: int, way: int) -> int:
    centre = grid.z.rank - 1 + (grid.z.size > 1) + grid.z.periodic
    if 0 <= i + way < axis.size:
        return int(centre + way * axis.rank)
    return centre - way * (axis.rank + 1) if axis.periodic else -1


@jit
def step_to(axis: Any, i: int, way: int) -> int:
    return way if 0 <= i + way < axis.size else way * (1 - axis.size)


@jit
def locate(fine: Any, coarse: Any, i: int) -> tuple[int, int, float]:
    if coarse.size == fine.size or coarse.size == 1:
        return min(i, coarse.size - 1), min(i, coarse.size - 1), 0.0
    last = coarse.size - 2 + fine.periodic
    if i < 2 * last:
        return i >> 1, (i >> 1) + 1, 0.5 * (i & 1)
    is_end = i == fine.size - 1 and not fine.periodic
    share = 1.0 if is_end else (i - 2 * last) * fine.spacing / coarse.gap
    return last, 0 if fine.periodic else last + 1, share


@jit
def tap(fine: Any, coarse: Any, point: int, k: int) -> tuple[int, int, float]:
    centre, behind = point, 0
    if 1 < coarse.size < fine.size:
        is_end = point == (0 if fine.periodic else coarse.size - 1)
        centre, behind = fine.size - 1 if is_end and point else 2 * point, 2 if is_end else 1
    i = centre - behind + k
    i += fine.size if i < 0 and coarse.periodic else 0
    if not 0 <= i < fine.size:
        return 0, k - behind, 0.0
    below, above, share = locate(fine, coarse, i)
    return i, k - behind, (1 - share) * (below == point) + share * (above == point)
