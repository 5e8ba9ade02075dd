"""Multigrid's set-up: from a matrix to its levels, for one process and for ranks."""

from __future__ import annotations

import copy
from collections.abc import Callable
from typing import Any, NamedTuple

from gpusolve.analysis.system import MatrixSystem
from gpusolve.precond.base import stored
from gpusolve.precond.multigrid.amli import schedule
from gpusolve.precond.multigrid.coarse_solver import CoarseSolver, DenseInverse
from gpusolve.precond.multigrid.fused import rounded, with_shortcuts
from gpusolve.precond.multigrid.grid import GridCoarsener
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.level import Level
from gpusolve.precond.multigrid.pairwise.slivers import slivers
from gpusolve.precond.multigrid.parameters import LONE_SWEEP
from gpusolve.precond.multigrid.settings import Settings, scaling_for
from gpusolve.precond.multigrid.smoothers import FirstSweepAlone, L1Jacobi, Smoother
from gpusolve.precond.multigrid.transfer import Coarsener, Transfer
from gpusolve.runtime import Array
from gpusolve.sparse.matrix import Matrix


class Parts(NamedTuple):
    """What a hierarchy is made of. Each is given the arguments of its default."""

    coarsener: Callable[[Any, Settings], Coarsener] = GridCoarsener
    smoother: Callable[[Matrix, Array, tuple[float, ...]], Smoother] = L1Jacobi
    coarse_solver: Callable[[], CoarseSolver] = DenseInverse  # for a level that is small enough


class Coarsening(NamedTuple):
    settings: Settings
    scaling: Array | None
    matrices: list[Any]
    transfers: list[Transfer]


def coarsen(
    system: MatrixSystem, parts: Parts, kept: list[Transfer], previous: Settings | None = None
) -> Coarsening:
    """Every level's matrix, by way of the `kept` transfers and then of new ones."""
    matrix, scaled, (scaling, is_symmetric) = system.matrix, None, scaling_for(system)
    stencil: Any = matrix.form if matrix.is_stencil else None
    fine = Laplacian(matrix.pattern, matrix.values, system.statistics.rows.sums, stencil)
    if scaling is not None:
        fine, scaled = Laplacian.scaled(matrix, *scaling)
    settings = Settings.of(system, scaled, is_symmetric, previous)
    if scaling is None and not kept:
        fine = fine._replace(marks=slivers(system, settings.dense_limit))
    system.statistics.forget_rows()
    coarsener = parts.coarsener(system, settings)

    # Other levels might converge faster than the kept ones, but would cost a set-up.
    finest = fine if kept and kept[0].suits(fine) else coarsener.finest(fine)
    matrices, transfers = [finest], list[Transfer]()
    while not _is_small(A := matrices[-1], settings):
        depth = len(transfers)
        if depth < len(kept) and kept[depth].suits(A):
            steps = [(kept[depth], kept[depth].galerkin(A))]
        else:
            steps, kept = coarsener.coarsen(A, depth), []
        if not steps:
            break
        for transfer, coarse in steps:
            matrices.append(coarsener.corrected(coarse, matrices[-1], len(transfers)))
            transfers.append(transfer)
    return Coarsening(settings, scaling, matrices, transfers)


def _is_small(A: Any, settings: Settings) -> bool:
    return isinstance(A, Laplacian) and A.n <= settings.dense_limit


class Hierarchy:
    """The levels as the cycle reads them."""

    def __init__(self, parts: Parts, coarsening: Coarsening) -> None:
        self.settings, self._parts = coarsening.settings, parts
        self._transfers: list[Any] = [*coarsening.transfers, None]
        is_small = _is_small(coarsening.matrices[-1], self.settings)
        self.coarsest = parts.coarse_solver() if is_small else CoarseSolver()
        self.levels: list[Any] = [None] * len(self._transfers)
        self._numbers: list[Any] = [None] * len(self._transfers)
        self.scaling: Array = None

    def fits(self, coarsening: Coarsening) -> bool:
        return coarsening.settings == self.settings and coarsening.transfers == self._transfers[:-1]

    def factor(self, system: MatrixSystem, coarsening: Coarsening) -> bool:
        """As `Preconditioner.factor`. It frees each of the matrices once it is done with it."""
        settings, matrices, before = self.settings, coarsening.matrices, self.levels.copy()
        if coarsening.scaling is not None:
            self.scaling = stored(system.device, coarsening.scaling, self.scaling)
        # From the coarsest up: a GPU inverts that one while the host launches the rest.
        self.coarsest.factor(matrices[-1], settings.unit, system.nullspace)
        for depth in reversed(range(len(matrices))):
            old, matrix = self._numbers[depth], matrices.pop()
            numbers = depth == 0 and rounded(matrix, settings, old)
            self._numbers[depth] = A, inverse_l1 = numbers or matrix.for_cycle(settings, old)
            if old and A is old[0]:
                self.levels[depth].smoother.factor()
            else:
                self.levels[depth] = self._level(depth, A, inverse_l1)
        self.visits = schedule(self.levels, settings)
        return all(new is old for new, old in zip(self.levels, before, strict=True))

    def _level(self, depth: int, A: Matrix, inverse_l1: Array) -> Level:
        tuned, transfer = self.settings.weights, self._transfers[depth]
        if transfer and transfer.is_additive:
            return Level(A, FirstSweepAlone(inverse_l1, LONE_SWEEP), transfer)
        is_worth_two = transfer and (depth == 0 or not transfer.needs_amli)
        weights = (transfer.sweeps or tuned.two_sweeps) if is_worth_two else tuned.one_sweep
        return with_shortcuts(Level(A, self._parts.smoother(A, inverse_l1, weights), transfer))

    def for_columns(self, width: int) -> Hierarchy:
        wider = copy.copy(self)
        wider.levels = [level.for_columns(width) for level in self.levels]
        wider.coarsest = self.coarsest.for_columns(width)
        wider.scaling = None if self.scaling is None else self.scaling.repeat(width, axis=1)
        return wider
