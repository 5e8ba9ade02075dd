"""Linear interpolation along each axis of a grid, and its transpose."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from gpusolve.blas.level1.equality import same_bits
from gpusolve.precond.multigrid.equation import Equation
from gpusolve.precond.multigrid.grid.galerkin import coarsen_stencil, is_free
from gpusolve.precond.multigrid.grid.geometry import TAPS, Grid, locate, tap
from gpusolve.precond.multigrid.grid.stencil import Stencil
from gpusolve.precond.multigrid.parameters import GRID_SWEEPS
from gpusolve.precond.multigrid.transfer import Transfer
from gpusolve.runtime import Array, Device, jit, kernel


@dataclass(eq=False)
class Interpolation(Transfer):
    device: Device
    fine: Grid
    coarse: Grid
    free: Array | None  # as in `Stencil`
    width: int = field(default=1, kw_only=True)  # of interleaved columns
    needs_revisit: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        self._grids = self.device.struct(self.fine), self.device.struct(self.coarse)

    @property
    def sweeps(self) -> tuple[float, ...]:
        pairs = zip(self.fine, self.coarse, strict=True)
        return GRID_SWEEPS[sum(axis.size != wider.size for axis, wider in pairs) - 1]

    def suits(self, A: Any) -> bool:
        if not isinstance(A, Stencil) or (A.grid, A.coarser()) != (self.fine, self.coarse):
            return False
        if A.free is None or self.free is None:
            return A.free is self.free
        return same_bits(self.device, A.free, self.free)

    def restrict(self, r: Array, coarse: Equation) -> None:
        self._restrict(r, *coarse.loading())

    def prolong_and_add(self, weight: float, correction: Array, fine: Equation) -> None:
        """No over-correction is wanted, so the weight is 1."""
        self._interpolate(correction, fine.x)

    def _restrict(self, *vectors: Any) -> None:
        items = self.coarse.n * self.width
        self.device.run(restrict, items, *self._grids, self.width, self.free, *vectors)

    def _interpolate(self, correction: Array, x: Array) -> None:
        self.device.run(interpolate, x.size, *self._grids, self.width, self.free, correction, x)

    def galerkin(self, fine: Stencil) -> Stencil:
        n, empty = self.coarse.n, self.device.empty
        values, sums = empty((self.coarse.diagonals, n), float), empty(n, float)
        arrays = (fine.values, fine.row_class, fine.row_sums, fine.free, fine.sign, values, sums)
        coarsen_stencil(self.device, n, *self._grids, *arrays)
        coarse = Stencil(self.device, self.coarse, fine.strengths, fine.sign, values, sums)
        if fine.long_links is None:
            return coarse
        return coarse._replace(long_links=fine.long_links.coarser(sum(fine.usual_links)))

    def for_columns(self, width: int) -> Transfer:
        return replace(self, width=width)


# The twins go line by line, since the weights across a line are the same all along it.


@jit
def _at(vector: Array, free: Array | None, line: int, i: int, width: int, column: int) -> Any:
    value = vector[np.uint64((line + i) * width + column)]
    return value if is_free(free, line + i) else vector.dtype.type(0)


@jit
def _regular(fine: Any, coarse: Any) -> int:
    """Up to this coarse point, an axis is halved evenly."""
    return coarse.size - 2 if 1 < coarse.size < fine.size else 0


@kernel(overlaps=True)
def restrict(
    start: int,
    stop: int,
    fine: Any,
    coarse: Any,
    width: int,
    free: Array | None,
    r: Array,
    diagonal: Array,
    weight: float,
    b: Array,
    x: Array,
) -> None:
    real, length, regular = diagonal.dtype.type, coarse.x.size * width, _regular(fine.x, coarse.x)
    b[start:stop] = 0
    for line in range(int(start) // length, -(-int(stop) // length)):
        sums = b[line * length :]
        items = range(max(int(start) - line * length, 0), min(int(stop) - line * length, length))
        for kz in range(TAPS):
            z, _, wz = tap(fine.z, coarse.z, line // coarse.y.size, kz)
            for ky in range(TAPS if wz else 0):
                y, _, wy = tap(fine.y, coarse.y, line % coarse.y.size, ky)
                source, across = (z * fine.y.size + y) * fine.x.size, real(wy * wz)
                for item in items if wy else range(0):
                    X, c = (item, 0) if width == 1 else divmod(item, width)
                    if 0 < X < regular:
                        sides = _at(r, free, source, 2 * X - 1, width, c)
                        sides += _at(r, free, source, 2 * X + 1, width, c)
                        total = _at(r, free, source, 2 * X, width, c) + real(0.5) * sides
                    else:
                        total = r.dtype.type(0)
                        for kx in range(1 if coarse.x.size == fine.x.size else TAPS):
                            i, _, wx = tap(fine.x, coarse.x, X, kx)
                            total += real(wx) * _at(r, free, source, i, width, c)
                    sums[np.uint64(item)] += across * total
    for i in range(start, stop):
        x[i] = real(weight) * diagonal[i] * b[i]


@kernel(items_per_thread=2, overlaps=True)
def interpolate(
    start: int,
    stop: int,
    fine: Any,
    coarse: Any,
    width: int,
    free: Array | None,
    correction: Array,
    x: Array,
) -> None:
    length, regular = fine.x.size * width, 2 * _regular(fine.x, coarse.x)
    for line in range(int(start) // length, -(-int(stop) // length)):
        sums = x[line * length :]
        items = range(max(int(start) - line * length, 0), min(int(stop) - line * length, length))
        y = locate(fine.y, coarse.y, line % fine.y.size)
        z = locate(fine.z, coarse.z, line // fine.y.size)
        for Z, wz in ((z[0], 1 - z[2]), (z[1], z[2])):
            for Y, wy in ((y[0], 1 - y[2]), (y[1], y[2])):
                source, across = (Z * coarse.y.size + Y) * coarse.x.size, np.float32(wy * wz)
                for item in items if across else range(0):
                    i, c = (item, 0) if width == 1 else divmod(item, width)
                    below, above, share = i >> 1, (i + 1) >> 1, 0.5
                    if i >= regular:
                        below, above, share = locate(fine.x, coarse.x, i)
                    if is_free(free, line * fine.x.size + i):
                        low = _at(correction, None, source, below, width, c)
                        high = _at(correction, None, source, above, width, c)
                        sums[np.uint64(item)] += across * (low + np.float32(share) * (high - low))
