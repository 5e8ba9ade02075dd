"""The levels of multigrid on nodes."""

from __future__ import annotations

import copy
from functools import partial
from itertools import count, pairwise
from typing import Any

import numpy as np

from gpusolve.analysis.system import MatrixSystem
from gpusolve.blas.level1.norm import norm
from gpusolve.precond.multigrid.amli import Visits
from gpusolve.precond.multigrid.coarse_solver import CoarseSolver
from gpusolve.precond.multigrid.cycle import Cycle
from gpusolve.precond.multigrid.equation import Equation, Output
from gpusolve.precond.multigrid.level import Level
from gpusolve.precond.multigrid.nodal import parameters
from gpusolve.precond.multigrid.nodal.coarse_solver import BlockInverse
from gpusolve.precond.multigrid.nodal.finest import Finest
from gpusolve.precond.multigrid.nodal.outline import Outline
from gpusolve.precond.multigrid.nodal.recipes import locking_of
from gpusolve.precond.multigrid.nodal.spectrum import Spectrum, spectrum_of
from gpusolve.precond.multigrid.nodal.transfer import Patterns, SmoothedAggregation
from gpusolve.precond.multigrid.smoothers import L1Jacobi
from gpusolve.runtime import Array
from gpusolve.sparse.block_matrix import BlockMatrix


class NodalHierarchy:
    """Its arrays stay in place through `factor`."""

    def __init__(self, outline: Outline, real: type) -> None:
        self.outline, self.real, self.device = outline, np.dtype(real), outline.graph.device
        self.finest = Finest(outline.nodes, outline.graph, self.real)
        self.levels: list[Any] = []
        self.largest: list[float] = []  # eigenvalue of each level
        self._inverse = BlockInverse()

    def factored(self, system: MatrixSystem, finest_largest: float | None = None) -> NodalHierarchy:
        """Itself with A's values, or a new one if those need double precision."""
        self.factor(system, finest_largest)
        if self.real == np.float64 or self.smallest_eigenvalue >= parameters.LEAST_FOR_SINGLE:
            return self
        return NodalHierarchy(self.outline, np.float64).factored(system)

    def factor(self, system: MatrixSystem, finest_largest: float | None = None) -> None:
        """Takes A's values. The finest level's largest eigenvalue may be known from before.

        The sweeps need each level's, but a prolongator does as well with that of the last values.
        So an update need not wait for the device on every level.
        """
        before = self.largest
        self.largest = self._descend(system, finest_largest, before)
        if before and not np.allclose(before, self.largest, rtol=parameters.MOST_DRIFT):
            self.largest = self._descend(system, self.largest[0], [])
        for level, largest in zip(self.levels, self.largest, strict=True):
            level.smoother.inverse_l1.fill(1 / largest)
        is_inverted = self.coarsest is self._inverse
        self.smallest_eigenvalue = self._smallest_eigenvalue() if is_inverted else 1.0

    def _descend(
        self, system: MatrixSystem, finest_largest: float | None, before: list[float]
    ) -> list[float]:
        """Fills each level and makes the next. Returns their largest eigenvalues."""
        outline, spectra = self.outline, []
        scaled = self.finest.take(system, outline.vectors)
        for depth in count():
            A = scaled.rounded
            if not outline.steps:
                spectrum, idle = spectrum_of(A)(), 1 - system.n / A.shape[0]
                longest_row = system.statistics.facts.longest_row
                outline.begin(scaled, locking_of(spectrum, idle), longest_row)
                finest_largest = spectrum.largest
            step = outline.step(scaled, depth)
            if depth == len(self.levels):
                self.levels.append(self._level(A, step))
            is_inverted = step is None and A.shape[0] <= outline.dense_limit
            known = 1.0 if is_inverted else None if depth else finest_largest
            spectra.append(partial(Spectrum, known) if known else spectrum_of(A))
            if step is None:
                break
            largest = before[depth] if before else spectra[depth]().largest
            scaled = self.levels[depth].transfer.galerkin((scaled, largest))
        if is_inverted:
            self._inverse.take(scaled.A, parameters.SHIFT)
        self.coarsest = self._inverse if is_inverted else CoarseSolver()
        return [each().largest for each in spectra]

    def _level(self, A: BlockMatrix, step: Patterns | None) -> Level:
        """On a scaled level, sweeps with one over the largest eigenvalue are Chebyshev's."""
        recipe = self.outline.recipe
        coarse = recipe.light_sweeps if self.real == np.float32 else ()
        sweeps = (coarse if self.levels else recipe.finest_sweeps) or recipe.sweeps
        smoother = L1Jacobi(A, self.device.empty(A.shape[0], self.real), sweeps)
        transfer: Any = step and SmoothedAggregation(step, recipe, self.real)
        return Level(A, smoother, transfer)

    def _smallest_eigenvalue(self) -> float:
        """Of the finest level: a Rayleigh quotient under a random load on the coarsest."""
        device, last = self.device, self.levels[-1]
        equation = Equation(last.A, last.smoother.first_sweep, self.real)
        load = np.cos(np.arange(last.A.shape[0]) ** 2.0).astype(self.real)
        equation.b, x = device.upload(load), equation.vector()
        self.coarsest.solve(last, equation, Output(1.0, None, x))
        displacement = x
        for level in self.levels[-2::-1]:
            coarse, x = x, device.empty(level.A.shape[0], self.real)
            level.transfer.P.apply(coarse, x)
        size, energy = norm(device, x), float(load @ device.download(displacement))
        return energy / size / size if 0 < size < np.inf else 0.0

    @property
    def visits(self) -> list[Visits]:
        """Two to each level that is cheap enough, but one to the last."""
        entries = [level.A.extent.entries for level in self.levels[:-1]]
        twice = [fine >= parameters.SHRINKAGE * coarse for fine, coarse in pairwise(entries)]
        weights = [(parameters.REVISIT,) * 2 if each else (1.0,) for each in [*twice, False]]
        return [Visits(each, 1.0) for each in weights[: len(entries)]]

    def cycle(self, b: Array, x: Array) -> None:
        """x ≈ A⁻¹·b on the finest level."""
        Cycle(self.levels, self.visits, self.coarsest, b.dtype).apply(b, 1.0, x)

    def apply(self, r: Array, z: Array) -> None:
        """As `Preconditioner.apply`."""
        dtype = np.result_type(self.real, np.complex64) if r.dtype.kind == "c" else self.real
        b, x = (self.device.empty(self.levels[0].A.shape[0], dtype) for _ in range(2))
        self.finest.enter(r, b)
        self.cycle(b, x)
        self.finest.leave(x, z)

    def for_columns(self, width: int) -> NodalHierarchy:
        wider = copy.copy(self)
        wider.levels = [level.for_columns(width) for level in self.levels]
        wider.finest = self.finest.for_columns(width)
        wider.coarsest = self.coarsest.for_columns(width)
        return wider
