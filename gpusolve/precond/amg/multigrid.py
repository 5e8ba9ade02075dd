"""The preconditioner: builds the levels, and applies one cycle."""

from __future__ import annotations

import copy
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np

from gpusolve.blas.updates import combine, multiply
from gpusolve.precond.amg.coarsening import Coarsening, coarsen
from gpusolve.precond.amg.cycle import Cycle, Level
from gpusolve.precond.amg.dense import DenseInverse, largest_dense
from gpusolve.precond.amg.laplacian import Laplacian
from gpusolve.precond.amg.scaling import scaling_for
from gpusolve.precond.amg.schedule import schedule
from gpusolve.precond.base import Preconditioner
from gpusolve.runtime.device import Array
from gpusolve.sparse.csr import Csr
from gpusolve.sparse.diagonals import Diagonals
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.operator import Operator
from gpusolve.sparse.system import MatrixSystem

WIDEST_FOR_SINGLE = 1e15  # the largest diagonal entry over the smallest
FEWEST_FOR_DIAGONALS = 64  # times the dense limit; below it, a level's form hardly matters
# The coarsest diagonal is raised by a fraction, in case grounding misses a null vector: rounding
# noise would come back along it, large enough to drown the correction. That is likelier when the
# caller gives the null space, which may be inexact or wider than one vector a component.
SHIFT, SHIFT_IF_GIVEN = 1e-14, 1e-8


def amg(A: Any, *, device: str = "auto", nullspace: Any = None) -> Preconditioner:
    """One cycle of algebraic multigrid, for Laplacians and matrices like them.

    `nullspace` is a null vector to coarsen with in place of the constant one.
    """
    return Multigrid.of(A, device, nullspace)


class Multigrid(Preconditioner):
    name = "amg"
    patience = 1000

    def __init__(self, system: MatrixSystem, reuse: Sequence[Coarsening] = ()) -> None:
        super().__init__(system)
        self._symmetric, self._singular = bool(system.hermitian), system.nullspace is not None
        self._shift = SHIFT_IF_GIVEN if system.nullspace and system.nullspace.given else SHIFT
        self._small = self._dense_limit()
        self._scaling, is_balanced = scaling_for(system)
        matrix, survey = system.matrix, system.survey
        fine = Laplacian(matrix.pattern, matrix.values, survey.rows.sums)
        self._is_stencil = isinstance(matrix.form, Diagonals)  # or no coarse level will be one
        survey.forget_rows()
        if self._scaling is not None:
            fine, survey = Laplacian.scaled(matrix, *self._scaling)

        # The levels hold unit·A, which is positive and of size 1 whatever the caller's units.
        exponent = max(math.frexp(survey.facts.largest_diagonal)[1], -1022)
        self._unit = math.ldexp(survey.sign or 1, -exponent)
        single = survey.diagonal_range <= WIDEST_FOR_SINGLE and matrix.extent.rows > self._small
        self._real = np.dtype(np.float32 if single else np.float64)
        fine = self._finest(fine)
        (smoother, coarsening, inverse), coarse = self._level(fine, reuse)
        below: list[Level] = []
        while coarse is not None:
            A = coarse
            parts, coarse = self._level(A, reuse[len(below) + 1 :])
            below.append(Level(self._cycle_matrix(A), *parts))
        # Cast last, when coarsening no longer needs its memory.
        top = self._cycle_matrix(fine, matrix.form if self._scaling is None else None)
        self.levels = [Level(top, smoother, coarsening, inverse), *below]
        self.visits = schedule(self.levels, self._small, is_balanced)

    def updated(self, system: MatrixSystem) -> Preconditioner:
        return Multigrid(system, [level.coarsening for level in self.levels if level.coarsening])

    def for_columns(self, width: int) -> Operator:
        wider, repeat = copy.copy(self), partial(self.device.xp.repeat, repeats=width)
        wider.shape = (self.shape[0] * width,) * 2
        wider.levels = [level.for_columns(width) for level in self.levels]
        if self._scaling is not None:
            wider._scaling = repeat(self._scaling[0]), repeat(self._scaling[1])
        return wider

    def apply(self, r: Array, z: Array) -> None:
        cycle = Cycle(self.levels, self.visits, r.dtype.kind == "c")
        if self._scaling is None:
            cycle.apply(r, self._unit, z)
            return
        left, right = self._scaling
        scaled = self.device.empty(r.size, r.dtype)
        self.device.run(multiply, r.size, left, r, scaled)
        cycle.apply(scaled, self._unit, z)
        self.device.run(multiply, z.size, right, z, z)

    def _dense_limit(self) -> int:
        return largest_dense(self.device)

    def _finest(self, A: Laplacian) -> Laplacian:
        """A subclass may add to it what other processes hold."""
        return A

    def _level(
        self, A: Laplacian, reuse: Sequence[Coarsening]
    ) -> tuple[tuple[Array, Coarsening | None, DenseInverse | None], Laplacian | None]:
        """A level's smoother, coarsening and inverse, and the next level's matrix."""
        size, smoother = A.weigh(self._unit, self._real)
        if A.n <= self._small:
            return (smoother, None, DenseInverse(A, self._unit, self._singular, self._shift)), None
        if reuse:
            return (smoother, reuse[0], None), reuse[0].galerkin(A)
        sign = math.copysign(1, self._unit)
        coarsening, coarse = coarsen(A, size, sign, self._symmetric, self._small) or (None, None)
        return (smoother, coarsening, None), coarse

    def _cycle_matrix(self, A: Laplacian, form: Csr | Diagonals | None = None) -> Matrix:
        """unit·A for the cycle. `form` is the one that A's values are known to have, if any."""
        row_sums = self._cast(A.row_sums)
        if isinstance(form, Diagonals):
            cast = form._replace(values=self._cast(form.values), row_sums=row_sums)
            return Matrix(A.pattern, cast, None)
        matrix = Matrix.csr(A.pattern, self._cast(A.values), row_sums)
        is_large = A.n >= FEWEST_FOR_DIAGONALS * self._small
        return matrix.fastest() if self._is_stencil and is_large else matrix

    def _cast(self, values: Array) -> Array:
        dtype = np.result_type(self._real, np.complex64 if values.dtype.kind == "c" else np.float32)
        cast = self.device.empty(values.size, dtype)
        self.device.run(combine, values.size, self._unit, values.ravel(), None, cast)
        return cast.reshape(values.shape)

    def __repr__(self) -> str:
        levels, visits = self.levels, self.visits
        # Coarse levels do not store their diagonal.
        entries = [
            A.extent.entries + (A.extent.rows if k else 0) for k, (A, *_) in enumerate(levels)
        ]
        precision = "single" if self._real == np.float32 else "double"
        lines = [
            f"{super().__repr__()}: {len(levels)} levels in {precision} precision, "
            f"operator complexity {sum(entries) / max(entries[0], 1):.2f}",
            f"{'level':>7} {'unknowns':>12} {'entries':>14} {'visits':>7}  stored as",
        ]
        count = 1
        for k, (level, visit) in enumerate(zip(levels, visits, strict=True)):
            storage = "dense inverse" if level.inverse else level.A.storage
            lines.append(
                f"{k:>7} {level.A.extent.rows:>12,} {entries[k]:>14,} {count:>7}  {storage}"
            )
            count *= len(visit.corrections)
        return "\n".join(lines)
