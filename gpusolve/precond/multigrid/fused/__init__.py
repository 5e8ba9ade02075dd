"""Faster implementations of multigrid's parts, each for one kind of device."""

from gpusolve.precond.multigrid.fused.last_sweep import with_dots
from gpusolve.precond.multigrid.fused.restriction import by_threads
from gpusolve.precond.multigrid.fused.rounded import rounded
from gpusolve.precond.multigrid.fused.small_levels import FusedCoarsener
from gpusolve.precond.multigrid.fused.small_visit import fused
from gpusolve.precond.multigrid.fused.stencil_table import tabled
from gpusolve.precond.multigrid.fused.usual_rows import by_class
from gpusolve.precond.multigrid.level import Level
from gpusolve.precond.multigrid.smoothers import L1Jacobi
from gpusolve.sparse.matrix import Matrix

__all__ = ["FusedCoarsener", "rounded", "with_dots", "with_shortcuts"]


def with_shortcuts(level: Level) -> Level:
    """The same level, with the parts that are fastest on its device."""
    smoother, faster = level.smoother, None
    if type(level.A) is Matrix and type(smoother) is L1Jacobi:
        faster = tabled(level, smoother) or by_class(level, smoother) or fused(level, smoother)
    return faster or by_threads(level) or level
