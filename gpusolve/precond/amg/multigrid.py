"""The preconditioner: builds the levels, and applies one cycle."""

from __future__ import annotations

import copy
import math
from functools import partial
from typing import Any

import numpy as np

from gpusolve.blas.updates import multiply
from gpusolve.precond.amg.chains import suits_weaker_chains, with_weaker_chains
from gpusolve.precond.amg.coarsening import Coarsening, coarsen
from gpusolve.precond.amg.cycle import Cycle, Level
from gpusolve.precond.amg.dense import DenseInverse, largest_dense
from gpusolve.precond.amg.fused import Fused
from gpusolve.precond.amg.laplacian import Laplacian
from gpusolve.precond.amg.scaling import scaling_for
from gpusolve.precond.amg.schedule import schedule
from gpusolve.precond.amg.small_levels import coarsen_repeatedly, is_small_on_gpu
from gpusolve.precond.base import Preconditioner
from gpusolve.runtime.device import Array
from gpusolve.runtime.gpu import Gpu
from gpusolve.sparse.diagonals import Diagonals
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.operator import Operator
from gpusolve.sparse.survey import Survey
from gpusolve.sparse.system import MatrixSystem

WIDEST_FOR_SINGLE = 1e15  # the largest diagonal entry over the smallest
MOST_DRIFT = 2.0**16  # of the largest one from size 1
# On a GPU, finding the diagonals of a smaller level takes longer than they save in a solve.
FEWEST_FOR_DIAGONALS_ON_GPU = 400_000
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

    def __init__(self, system: MatrixSystem, previous: Multigrid | None = None) -> None:
        """`previous` had the same pattern, and lends its aggregates."""
        super().__init__(system)
        self._symmetric, self._singular = bool(system.hermitian), system.nullspace is not None
        self._shift = SHIFT_IF_GIVEN if system.nullspace and system.nullspace.given else SHIFT
        self._small = self._dense_limit()
        self._scaling, is_balanced = scaling_for(system)
        matrix, survey = system.matrix, system.survey
        fine = Laplacian(matrix.pattern, matrix.values, survey.rows.sums)
        stencil = matrix.form if isinstance(matrix.form, Diagonals) else None
        self._is_stencil = stencil is not None  # or no coarse level will be one
        survey.forget_rows()
        if self._scaling is not None:
            (fine, survey), stencil = Laplacian.scaled(matrix, *self._scaling), None
        self._unit: float = _unit_for(survey, previous._unit if previous else None)
        self._sign = math.copysign(1, self._unit)
        single = survey.diagonal_range <= WIDEST_FOR_SINGLE and matrix.extent.rows > self._small
        self._real = np.dtype(np.float32 if single else np.float64)

        lent = [level.coarsening for level in previous.levels] if previous else []
        is_grid = is_balanced and _has_even_rows(system)
        weakens = is_grid and self._scaling is None and suits_weaker_chains(system)
        matrices, coarsenings = self._descend(self._finest(fine), [*filter(None, lent)], weakens)
        # From the coarsest up: a GPU inverts that one while the host launches the rest.
        self.levels: list[Level] = []
        for coarsening in reversed([*coarsenings, None]):
            A = matrices.pop()
            self.levels.insert(0, self._level(A, coarsening, None if matrices else stencil))
        self.visits = schedule(self.levels, self._small, is_balanced, is_grid)

    def updated(self, system: MatrixSystem) -> Preconditioner:
        return Multigrid(system, self)

    def contents(self) -> list[Any]:
        found = [self._unit, self.visits, *(self._scaling or ())]
        for A, smoother, coarsening, inverse, _ in self.levels:
            found += [*A.contents(), smoother, id(coarsening), inverse and inverse.entries]
        return found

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

    def _descend(
        self, fine: Laplacian, lent: list[Coarsening], weakens: bool
    ) -> tuple[list[Laplacian], list[Coarsening]]:
        """Every level's matrix, by way of the `lent` coarsenings and then of new ones."""
        matrices, coarsenings = [fine], list[Coarsening]()
        while True:
            A, depth = matrices[-1], len(coarsenings)
            if depth < len(lent):
                steps = [(lent[depth], lent[depth].galerkin(A))]
            elif not (steps := self._coarsen(A, only_one=weakens and depth == 0)):
                return matrices, coarsenings
            coarsenings += [coarsening for coarsening, _ in steps]
            matrices += [coarse for _, coarse in steps]
            # Below this one, it would void the bounds from which the schedule gets its weights.
            if weakens and depth == 0:
                matrices[1] = self._weakened(matrices[1], fine.n / matrices[1].n)

    def _coarsen(self, A: Laplacian, only_one: bool) -> list[tuple[Coarsening, Laplacian]]:
        """Further levels; none if A is to be the last."""
        if A.n <= self._small:
            return []
        if is_small_on_gpu(A):
            return coarsen_repeatedly(A, self._sign, self._symmetric, self._small, only_one)
        return coarsen(A, self._sign, self._symmetric, self._small)

    def _weakened(self, A: Laplacian, shrinkage: float) -> Laplacian:
        return with_weaker_chains(A, A.sizes(), self._sign, shrinkage)

    def _level(self, A: Laplacian, coarsening: Coarsening | None, form: Diagonals | None) -> Level:
        """`form` is the one that A's values are known to have, if any."""
        inverse = None
        if A.n <= self._small:
            inverse = DenseInverse(A, self._unit, self._singular, self._shift)
        matrix, smoother = A.for_cycle(self._unit, self._real, form)
        matrix = matrix if form else self._fastest(matrix)
        return Level(
            matrix, smoother, coarsening, inverse, coarsening and Fused.of(matrix, coarsening)
        )

    def _fastest(self, A: Matrix) -> Matrix:
        pays = A.shape[0] >= FEWEST_FOR_DIAGONALS_ON_GPU or not isinstance(self.device, Gpu)
        return A.fastest() if self._is_stencil and pays else A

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


def _has_even_rows(system: MatrixSystem) -> bool:
    """As a grid has, in whatever order."""
    rows, entries = system.matrix.extent
    return system.survey.facts.longest_row * rows <= 1.25 * entries


def _unit_for(survey: Survey, previous: float | None) -> float:
    """The levels hold unit·A, which is positive and of about size 1 whatever the caller's units."""
    exponent = max(math.frexp(survey.facts.largest_diagonal)[1], -1022)
    unit = math.ldexp(survey.sign or 1, -exponent)
    # The previous unit is part of any launches that were recorded with it.
    return previous if previous and 1 / MOST_DRIFT <= unit / previous <= MOST_DRIFT else unit
