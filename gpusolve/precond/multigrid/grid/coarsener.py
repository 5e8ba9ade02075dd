"""Coarsens an even grid by its geometry, with no matching, and anything else by aggregation."""

from typing import Any

from gpusolve.analysis.system import MatrixSystem
from gpusolve.precond.multigrid.fused import FusedCoarsener
from gpusolve.precond.multigrid.grid.embedding.box import embedding_of, in_its_box
from gpusolve.precond.multigrid.grid.embedding.transfer import ThroughBox
from gpusolve.precond.multigrid.grid.evenness import as_even
from gpusolve.precond.multigrid.grid.geometry import Grid
from gpusolve.precond.multigrid.grid.interpolation import Interpolation
from gpusolve.precond.multigrid.grid.stencil import Stencil
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.parameters import MOST_GRID_LINKS, WIDEST_GRID
from gpusolve.precond.multigrid.settings import Settings
from gpusolve.precond.multigrid.transfer import Transfer
from gpusolve.sparse.formats.stencil import FEWEST_ROWS


class GridCoarsener(FusedCoarsener):
    def __init__(self, system: MatrixSystem, settings: Settings) -> None:
        super().__init__(system, settings)
        statistics = system.statistics
        is_even = statistics.facts.penalty_row or statistics.diagonal_range <= WIDEST_GRID
        self.may_be_grid = settings.is_symmetric and system.dtype.kind == "f" and bool(is_even)
        is_sorted = system.numbering is None and system.has_full_diagonal
        is_thin = settings.is_dominant and settings.most_links <= MOST_GRID_LINKS
        is_large = system.n >= FEWEST_ROWS
        self._may_embed = is_sorted and is_thin and is_large and settings.is_hermitian

    def finest(self, A: Laplacian) -> Any:
        if not self.may_be_grid:
            return A
        pattern = A.pattern
        if A.stencil is not None:
            values, row_class, _, offsets = A.stencil
            if grid := Grid.behind(list(offsets[: len(values)]), A.n):
                fine = (values, A.row_sums, row_class, None, A)
                even = as_even(Stencil(pattern.device, grid, (), self.sign, *fine))
                # If no row fills the stencil, it may only look like a box, as an L can.
                if even or self._settings.most_links + 1 >= grid.diagonals:
                    return even or A
        if not self._may_embed or not (embedding := pattern.embedding or embedding_of(pattern)):
            return A
        pattern.embedding = embedding  # for updates
        return as_even(in_its_box(A, embedding, self.sign)) or A

    def coarsen(self, A: Any, depth: int) -> list[tuple[Transfer, Any]]:
        if not isinstance(A, Stencil):
            return super().coarsen(A, depth)
        grids = A.device, A.grid, A.coarser(), A.free
        if A.embedding:
            transfer: Transfer = ThroughBox(*grids, *A.embedding[1:], needs_revisit=A.needs_revisit)
        else:
            transfer = Interpolation(*grids, needs_revisit=A.needs_revisit)
        return [(transfer, transfer.galerkin(A))]

    def corrected(self, coarse: Any, fine: Any, depth: int) -> Any:
        if not isinstance(coarse, Stencil):
            return super().corrected(coarse, fine, depth)
        return coarse.as_laplacian() if coarse.n <= self.small_enough else coarse
