"""The set-up of multigrid on nodes: its vectors, its levels, and the precision that they need."""

import numpy as np

from gpusolve.analysis.system import MatrixSystem
from gpusolve.precond.multigrid.nodal.hierarchy import NodalHierarchy
from gpusolve.precond.multigrid.nodal.outline import Outline
from gpusolve.precond.multigrid.nodal.parameters import WIDEST_FOR_SINGLE
from gpusolve.precond.multigrid.nodal.search import search


def set_up(system: MatrixSystem, outline: Outline, old: NodalHierarchy | None) -> NodalHierarchy:
    """`old` with A's values, unless those need more precision."""
    is_wide = system.statistics.diagonal_range > WIDEST_FOR_SINGLE
    real = np.float64 if is_wide or system.nullspace else np.float32
    if outline.vectors is None:
        return search(system, outline, real)
    hierarchy = old if old and np.can_cast(real, old.real) else NodalHierarchy(outline, real)
    return hierarchy.factored(system)
