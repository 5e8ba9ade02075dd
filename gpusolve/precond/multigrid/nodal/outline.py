"""When multigrid works on nodes, and what it then keeps through an update."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field

from gpusolve.analysis.nodes import Nodes, in_order, is_heavily_coupled
from gpusolve.analysis.system import MatrixSystem
from gpusolve.precond.multigrid.nodal import parameters
from gpusolve.precond.multigrid.nodal.aggregation import aggregate
from gpusolve.precond.multigrid.nodal.finest import graph_of
from gpusolve.precond.multigrid.nodal.recipes import against_locking, recipe_for
from gpusolve.precond.multigrid.nodal.relaxation import needs_more_vectors
from gpusolve.precond.multigrid.nodal.stretching import Pulls
from gpusolve.precond.multigrid.nodal.transfer import Patterns, Scaled
from gpusolve.precond.multigrid.parameters import LARGE_DENSE, SMALL_DENSE
from gpusolve.runtime import Array
from gpusolve.sparse.formats.blocks import LARGEST_BLOCK
from gpusolve.sparse.operator import Operator
from gpusolve.sparse.pattern import Pattern


@dataclass
class Outline:
    """The aggregates and the recipe follow A's first values, so the first set-up fills it in."""

    nodes: Nodes
    graph: Pattern
    vectors: Array  # None until they are found, if the caller gave none
    count: int  # of the vectors that the levels are planned for
    are_given: bool
    recipe: parameters.Recipe
    steps: list[Patterns | None] = field(default_factory=list)  # from each level to the next
    stretch: float = 0.0  # of the finest level, if it was semi-coarsened

    @property
    def dense_limit(self) -> int:
        """The most rows of a level that is inverted."""
        return min(max(self.graph.device.reduction_blocks, parameters.CPU_DENSE), LARGE_DENSE)

    @property
    def plain_steps(self) -> int:
        """How many do not smooth their prolongator. They come first, under stretched cells."""
        return sum(not step.is_smoothed for step in self.steps if step)

    @property
    def has_long_cells(self) -> bool:
        first = self.steps[0] if self.plain_steps else None
        return bool(first and self.nodes.total >= parameters.ACROSS_LONG_CELLS * first.R.shape[0])

    def begin(self, finest: Scaled, locking: float, longest_row: float) -> None:
        """Suits the recipe to the finest level, and takes the first step if that is stretched."""
        if self.recipe.may_stretch and locking > self.recipe.usual_locking:
            pulls, size = Pulls(finest.A), self.nodes.size
            is_stretched = pulls.show_stretched_cells(locking, longest_row / size, size > 2)
            if is_stretched and (step := _semi_coarsen(pulls)):
                self.steps, self.stretch = [step], pulls.stretch
        self.recipe = against_locking(self.recipe, locking, is_stretched=bool(self.steps))

    def step(self, level: Scaled, depth: int) -> Patterns | None:
        """None from the last level."""
        if depth == len(self.steps):
            self.steps.append(self._coarsen(level, depth))
        return self.steps[depth]

    def take_vectors(self, vectors: Array) -> None:
        if vectors.shape[1] > self.count:  # the last level may now be too large to invert
            self.count, self.steps = vectors.shape[1], self.steps[:-1]
        self.vectors = vectors

    def __str__(self) -> str:
        nodes = self.nodes
        found = (
            f"{nodes.total:,} nodes of {nodes.size} unknown{'s' * (nodes.size > 1)}{nodes.layout}"
        )
        if self.are_given:
            return f"{found}; {self.count} near-null vector{'s' * (self.count > 1)} given"
        return (
            f"{found}; {self.count} near-null vectors found from A\n"
            "For a solid, near_nullspace=gpusolve.rigid_body_modes(points) is faster"
        )

    def _coarsen(self, level: Scaled, depth: int) -> Patterns | None:
        graph = level.A.pattern
        rows = graph.shape[0] * (self.count if depth else self.nodes.size)
        if depth and rows <= self.dense_limit:
            return None
        if 0 < depth == self.plain_steps < parameters.MOST_PLAIN:
            pulls, least = Pulls(level.A), min(parameters.STILL_STRETCHED, self.stretch / 2)
            if pulls.stretch > least and (step := _semi_coarsen(pulls)):
                return step
        # What semi-coarsening leaves may be a plate, and bending needs small aggregates.
        reach = 1 if self.plain_steps else 2 if depth else self.recipe.reach
        threshold, most = self.recipe.strong / 2**depth, parameters.MOST_KEPT * rows / self.count
        aggregates = aggregate(graph, level.strengths, threshold, reach, most)
        sweeps = len(self.recipe.prolongator_sweeps)
        return Patterns.of(graph, aggregates, sweeps) if aggregates.total else None


def _semi_coarsen(pulls: Pulls) -> Patterns | None:
    """Along the stiff direction. Smoothing P would spread it across that."""
    graph = pulls.graph
    aggregates = aggregate(graph, pulls.strengths(), parameters.STRONG_PULL, 2, graph.shape[0])
    return Patterns.of(graph, aggregates, 0) if aggregates.total else None


def suits_nodes(system: MatrixSystem) -> bool:
    """Whether A is real, may be definite, and is symmetric apart from rows that fix a value."""
    longest, mean = (
        system.statistics.facts.longest_row,
        system.matrix.pattern.size / (system.n or 1),
    )
    has_hub = longest > max(parameters.HUB_ROW, parameters.HUB_SHARE * mean)
    return (
        system.dtype.kind == "f" and bool(system.hermitian_inside and system.sign) and not has_hub
    )


def outline_of(system: MatrixSystem, scalar: Callable[[], Operator]) -> Outline | None:
    """None if A is better left to `scalar` multigrid, which also inverts a small one."""
    if system.n <= SMALL_DENSE or not suits_nodes(system):
        return None
    if (nodes := system.nodes) is None:
        if system.hints or not is_heavily_coupled(system.statistics):
            return None
        nodes = in_order(system.matrix, 1, system.numbering)
    given, size, pattern = system.hints.vectors, nodes.size, system.matrix.pattern
    if given is not None:
        count = given.shape[1]
    elif nodes.components is not None:
        count = size + min(size * (size - 1) // 2, 3, LARGEST_BLOCK - size)  # with the rotations
    elif needs_more_vectors(system, scalar()):
        count = max(parameters.MOTIONS, size)
    else:
        return None
    system.keep_only_csr()
    graph = graph_of(nodes, pattern)
    if size > 1 and nodes.rows is nodes.slots and graph.size * size**2 == pattern.size:
        pattern.blocks = pattern.blocks or graph
    recipe = recipe_for(graph, size, count, system.statistics.diagonal_range)
    return Outline(nodes, graph, given, count, given is not None, recipe)
