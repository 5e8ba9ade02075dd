"""The preconditioner: one cycle over a hierarchy of levels."""

import copy
import math
from functools import partial
from typing import Any, ClassVar

import numpy as np

from gpusolve.analysis.system import MatrixSystem
from gpusolve.blas.level1.norm import norm
from gpusolve.blas.level1.updates import multiply
from gpusolve.precond.base import Preconditioner
from gpusolve.precond.multigrid import nodal
from gpusolve.precond.multigrid.coarse_solver import DenseInverse
from gpusolve.precond.multigrid.cycle import Cycle
from gpusolve.precond.multigrid.fused import with_dots
from gpusolve.precond.multigrid.hierarchy import Coarsening, Hierarchy, Parts, coarsen
from gpusolve.precond.multigrid.level import Level
from gpusolve.precond.multigrid.transfer import Transfer
from gpusolve.runtime import Array, Sum
from gpusolve.sparse.operator import Operator

MODERATE_EXPONENT = 32  # of a norm that single precision takes as it is


def amg(
    A: Any,
    *,
    device: str = "auto",
    nullspace: Any = None,
    near_nullspace: Any = None,
    block_size: int | None = None,
) -> Preconditioner:
    """One cycle of algebraic multigrid, for Laplacians, elasticity and matrices like them.

    `nullspace` is a null vector to coarsen with in place of the constant one. `near_nullspace`
    and `block_size` are as for `Solver`.
    """
    return Multigrid.of(A, device, nullspace, near_nullspace, block_size)


class Multigrid(Preconditioner):
    name = "amg"
    parts: ClassVar[Parts] = Parts()
    hierarchy: Any = None
    _coarsening: Coarsening | None = None

    def analyse(self, system: MatrixSystem) -> list[Transfer] | nodal.Outline:
        """The transfers follow A's first values. They leave the coarse matrices for `factor`."""
        on_trial = partial(self._as_scalar, system)
        if system.peers is None and (outline := nodal.outline_of(system, on_trial)):
            self.hierarchy = self._coarsening = None
            return outline
        self._coarsening = self._coarsening or coarsen(system, self.parts, [])
        return self._coarsening.transfers

    def _as_scalar(self, system: MatrixSystem) -> Operator:
        self._coarsening = coarsen(system, self.parts, [])
        self.hierarchy = Hierarchy(self.parts, self._coarsening)
        self.hierarchy.factor(system, self._coarsening)
        return self

    def factor(self, system: MatrixSystem) -> bool:
        if isinstance(self.analysis, nodal.Outline):
            if nodal.suits_nodes(system):
                old = self.hierarchy
                self.hierarchy = nodal.set_up(system, self.analysis, old)
                return self.hierarchy is old
            self.analysis, self.hierarchy = [], None
        if self._coarsening and not self._coarsening.matrices:  # a trial has made the levels
            self._coarsening = None
            return False
        settings = self.hierarchy and self.hierarchy.settings
        coarsening = self._coarsening or coarsen(system, self.parts, self.analysis, settings)
        self._coarsening, self.analysis = None, coarsening.transfers
        if self.hierarchy is None or not self.hierarchy.fits(coarsening):
            self.hierarchy = Hierarchy(self.parts, coarsening)
        return bool(self.hierarchy.factor(system, coarsening))

    def apply(self, r: Array, z: Array) -> None:
        hierarchy, run = self.hierarchy, self.device.run
        if isinstance(hierarchy, nodal.NodalHierarchy):
            hierarchy.apply(r, z)
            return
        cycle = self._cycle_for(hierarchy.levels, r)
        if hierarchy.scaling is None:
            cycle.apply(r, hierarchy.settings.unit, z)
            return
        (left, right), scaled = hierarchy.scaling, self.device.empty(r.size, r.dtype)
        run(multiply, r.size, left, r, scaled)
        cycle.apply(scaled, hierarchy.settings.unit, z)
        run(multiply, z.size, right, z, z)

    def image(self, r: Array) -> tuple[Array, float]:
        return self._image(self.hierarchy.levels, r) if self._is_plain else super().image(r)

    def image_with_dots(self, r: Array, q: Array, dots: Sum) -> tuple[Array, float] | None:
        hierarchy = self.hierarchy
        levels = self._is_plain and with_dots(hierarchy.levels, hierarchy.settings.unit, q, dots)
        return self._image(levels, r) if levels else None

    @property
    def _is_plain(self) -> bool:
        """Whether it is only a cycle. A subclass may have an `apply` of its own."""
        hierarchy, is_ours = self.hierarchy, type(self).apply is Multigrid.apply
        return is_ours and isinstance(hierarchy, Hierarchy) and hierarchy.scaling is None

    def _image(self, levels: list[Level], r: Array) -> tuple[Array, float]:
        cycle = self._cycle_for(levels, r)
        cycle.apply(r, 1.0, z := self.device.empty(r.size, cycle.dtype))
        return z, self.hierarchy.settings.unit

    def _cycle_for(self, levels: list[Level], r: Array) -> Cycle:
        hierarchy, single = self.hierarchy, np.complex64 if r.dtype.kind == "c" else np.float32
        dtype = np.result_type(levels[0].A.dtype, single)
        return Cycle(levels, hierarchy.visits, hierarchy.coarsest, dtype)

    def for_columns(self, width: int) -> Operator:
        wider = copy.copy(self)
        wider.shape = (self.shape[0] * width,) * 2
        wider.hierarchy = self.hierarchy.for_columns(width)
        return wider

    def _apply_at_any_size(self, r: Array, z: Array) -> None:
        exponent = math.frexp(norm(self.device, r))[1]
        if abs(exponent) <= MODERATE_EXPONENT:
            self.apply(r, z)
            return
        scale = math.ldexp(1.0, min(max(exponent, -1022), 1022))
        self.apply(r * (1 / scale), z)
        z *= scale

    def __repr__(self) -> str:
        hierarchy, matrices = self.hierarchy, [level.A for level in self.hierarchy.levels]
        is_nodal, entries = (
            isinstance(hierarchy, nodal.NodalHierarchy),
            [A.extent.entries for A in matrices],
        )
        if not is_nodal:  # coarse levels do not store their diagonal
            entries[1:] = [sum(A.extent) for A in matrices[1:]]
        visits = np.cumprod([1, *(len(each.weights) for each in hierarchy.visits)])
        forms = [A.storage for A in matrices]
        if isinstance(hierarchy.coarsest, DenseInverse):
            forms[-1] = "dense inverse"
        precision = "single" if np.finfo(matrices[0].dtype).bits == 32 else "double"
        lines = [
            f"{super().__repr__()}: {len(matrices)} levels in {precision} precision, "
            f"operator complexity {sum(entries) / max(entries[0], 1):.2f}",
            f"{'level':>7} {'unknowns':>12} {'entries':>14} {'visits':>7}  stored as",
        ]
        for k, A in enumerate(matrices):
            lines.append(
                f"{k:>7} {A.extent.rows:>12,} {entries[k]:>14,} {visits[k]:>7}  {forms[k]}"
            )
        return "\n".join([*lines, str(hierarchy.outline)] if is_nodal else lines)
