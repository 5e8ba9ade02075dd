"""Coarsens a grid by its geometry where its coefficients allow, and anything else by matching."""

from typing import Any

from gpusolve.analysis.system import MatrixSystem
from gpusolve.precond.multigrid.fused import FusedCoarsener
from gpusolve.precond.multigrid.grid.boxes import in_boxes
from gpusolve.precond.multigrid.grid.embedding.box import embedding_of, in_its_box
from gpusolve.precond.multigrid.grid.embedding.transfer import ThroughBox
from gpusolve.precond.multigrid.grid.evenness import as_even
from gpusolve.precond.multigrid.grid.geometry import Grid
from gpusolve.precond.multigrid.grid.interpolation import Interpolation
from gpusolve.precond.multigrid.grid.stencil import Stencil
from gpusolve.precond.multigrid.parameters import MOST_GRID_LINKS, WIDEST_GRID
from gpusolve.precond.multigrid.settings import Settings
from gpusolve.precond.multigrid.transfer import Transfer
from gpusolve.sparse.formats.stencil import FEWEST_ROWS


class GridCoarsener(FusedCoarsener):
    def __init__(self, system: MatrixSystem, settings: Settings) -> None:
        super().__init__(system, settings)
        statistics = system.statistics
        is_even = statistics.facts.penalty_row or statistics.diagonal_range <= WIDEST_GRID
        self._may_be_grid = settings.is_symmetric and system.dtype.kind == "f" and bool(is_even)
        is_sorted = system.numbering is None and system.has_full_diagonal
        is_thin = settings.is_dominant and settings.most_links <= MOST_GRID_LINKS
        is_large = system.size >= FEWEST_ROWS
        self._may_embed = is_sorted and is_thin and is_large and settings.is_hermitian

    def finest(self, A: Any) -> Any:
        if not self._may_be_grid:
            return A
        if stencil := self.as_stencil(A):
            even = self.if_even(stencil)
            # If no row fills the stencil, it may only look like a box, as an L can.
            if even or self._settings.most_links + 1 >= stencil.grid.diagonals:
                return even or A
        stencil = self._may_embed and self.embedded(A)
        return (stencil and self.if_even(stencil)) or A

    def as_stencil(self, A: Any) -> Any:
        """None unless its diagonals are those of a grid."""
        if (grid := self.grid_of(A)) is None:
            return None
        fine = (A.stencil.values, A.row_sums, A.stencil.row_class, None, A)
        return Stencil(A.pattern.device, grid, (), self.sign, *fine)

    def grid_of(self, A: Any) -> Grid | None:
        return A.stencil and Grid.behind(list(A.stencil.offsets[: len(A.stencil.values)]), A.n)

    def embedded(self, A: Any) -> Any:
        """None unless it goes back into a box."""
        A.pattern.embedding = A.pattern.embedding or embedding_of(A.pattern)  # kept for updates
        return A.pattern.embedding and in_its_box(A, A.pattern.embedding, self.sign)

    def if_even(self, A: Any) -> Any:
        return as_even(A)

    def uneven_grid(self, A: Any, depth: int) -> Grid | None:
        """The grid of a level that is to be aggregated, if boxes are worth trying."""
        return self.grid_of(A) if depth == 0 and self._settings.is_symmetric else None

    def coarsen(self, A: Any, depth: int) -> list[tuple[Transfer, Any]]:
        if not isinstance(A, Stencil):
            graph = (grid := self.uneven_grid(A, depth)) and in_boxes(A, grid, self.sign)
            return self.steps(A, graph) if graph else super().coarsen(A, depth)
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
