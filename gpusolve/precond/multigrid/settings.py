"""What multigrid decides from A before it coarsens: a scaling, a unit and a precision."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from gpusolve.analysis.row_statistics import RowStatistics
from gpusolve.analysis.symmetrise import symmetrising_scales
from gpusolve.analysis.system import MatrixSystem
from gpusolve.precond.multigrid import parameters
from gpusolve.runtime import Array, wide


class Settings(NamedTuple):
    """A recorded cycle stays valid while these do not change."""

    unit: float  # the levels hold unit·A, which is positive and of about size 1
    real: np.dtype  # the cycle's precision
    dense_limit: int  # the most rows of a level that is inverted
    is_symmetric: bool  # once scaled, and apart from identity rows
    is_hermitian: bool  # as it stands
    is_grid: bool
    is_stencil: bool  # or no coarse level will be one
    is_tabled: bool
    is_scaled: bool
    is_dominant: bool  # roughly; or else positive links limit what any cycle can do
    most_links: int  # of a row, off the diagonal

    @classmethod
    def of(
        cls,
        system: MatrixSystem,
        scaled: RowStatistics | None,
        is_symmetric: bool,
        previous: Settings | None,
    ) -> Settings:
        """`scaled` describes A after its scaling, if it has one."""
        A, statistics = system.matrix, scaled or system.statistics
        limit = min(max(A.device.reduction_blocks, parameters.SMALL_DENSE), parameters.LARGE_DENSE)
        limit, (rows, entries) = min(system.comm.allgather(limit)), A.extent
        is_single = statistics.diagonal_range <= parameters.WIDEST_FOR_SINGLE and rows > limit
        is_even = system.statistics.facts.longest_row * rows <= parameters.GRID_ROWS * entries
        return cls(
            unit=_unit_for(statistics, previous.unit if previous else None),
            real=np.dtype(np.float32 if is_single else np.float64),
            dense_limit=limit,
            is_symmetric=is_symmetric,
            is_hermitian=bool(system.hermitian) and scaled is None,
            is_grid=is_symmetric and is_even,
            is_stencil=A.is_stencil,
            is_tabled=A.is_tabled,
            is_scaled=scaled is not None,
            is_dominant=statistics.facts.coupling <= parameters.NEARLY_DOMINANT,
            most_links=int(statistics.facts.longest_row) - system.has_full_diagonal,
        )

    @property
    def weights(self) -> parameters.Weights:
        return parameters.SYMMETRIC if self.is_symmetric else parameters.CAUTIOUS


def _unit_for(statistics: RowStatistics, previous: float | None) -> float:
    exponent = max(math.frexp(statistics.facts.largest_diagonal)[1], -1022)
    unit, drift = math.ldexp(statistics.sign or 1, -exponent), parameters.MOST_DRIFT
    return previous if previous and 1 / drift <= unit / previous <= drift else unit


def scaling_for(system: MatrixSystem) -> tuple[Array | None, bool]:
    """Any factors of rows and columns that make A more like a Laplacian, and if symmetric."""
    xp, dtype, vector = system.device.xp, wide(system.dtype), _null_vector(system)
    scales = None if system.hermitian_inside else symmetrising_scales(system)
    is_symmetric = system.hermitian_inside or scales is not None
    if not system.sign:  # as when identity rows stand in a negative Laplacian
        signs = xp.where(system.statistics.rows.diagonal.real < 0, -1.0, 1.0)
        scales = signs if scales is None else signs * scales
    if scales is None and vector is None:
        return None, is_symmetric
    right = xp.ones(system.n, dtype) if vector is None else vector
    left = right.conj() if scales is None else scales * right.conj()
    return xp.stack([left, right]), is_symmetric


def _null_vector(system: MatrixSystem) -> Array | None:
    """The null vector to coarsen with, scaled to size 1 and with 1 where it is zero."""
    if system.nullspace is None or system.nullspace.vector is None:
        return None
    xp, vector = system.device.xp, system.nullspace.vector.astype(wide(system.dtype))
    size = xp.abs(vector)
    largest = float(size.max()) or 1.0
    return xp.where(size > 1e-12 * largest, vector / largest, 1)
