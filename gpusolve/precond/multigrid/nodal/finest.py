"""Between the caller's rows and the finest level, which is scaled and numbered by node."""

from __future__ import annotations

import copy
import math

import numpy as np

from gpusolve.analysis.nodes import Nodes
from gpusolve.analysis.system import MatrixSystem
from gpusolve.precond.multigrid.nodal.scaling import InRows
from gpusolve.precond.multigrid.nodal.transfer import Scaled
from gpusolve.runtime import Array, kernel
from gpusolve.sparse.block_matrix import BlockMatrix
from gpusolve.sparse.pattern import Pattern, entries_of, groups_within, lower_bound
from gpusolve.sparse.primitives.pattern_product import product_pattern

LANES_A_ROW = 8


def graph_of(nodes: Nodes, A: Pattern) -> Pattern:
    """Which nodes are linked."""
    if A.blocks and nodes.rows is nodes.slots and A.blocks.shape[0] == nodes.total:
        return A.blocks
    starts = A.device.xp.arange(0, nodes.rows.size + 1, nodes.size, dtype=np.int32)
    rows = Pattern(A.device, A.shape[0], starts, nodes.rows)
    return product_pattern(rows, A, nodes.slots // np.int32(nodes.size), nodes.total)


class Finest:
    """With S for gathering by node and scaling, the finest level is unit·S·A·Sᵀ."""

    def __init__(self, nodes: Nodes, graph: Pattern, real: np.dtype) -> None:
        self._nodes, self._device, self._columns = nodes, graph.device, 1
        self._A = BlockMatrix(graph, nodes.size, nodes.size, real)
        self._factors = self._device.empty((nodes.total, nodes.size, nodes.size), np.float64)
        self._unit = self._device.empty(1, np.float64)

    def take(self, system: MatrixSystem, vectors: Array) -> Scaled:
        """The level for A's values. Rows that only fix a value lose their links and `vectors`."""
        device, nodes, graph, A = self._device, self._nodes, self._A.pattern, system.matrix
        is_free = (~system.statistics.penalty_rows).view(np.uint8)
        system.statistics.forget_rows()
        extremes = system.statistics.facts.largest_diagonal, system.smallest_diagonal
        exponent = max(sum(math.frexp(each)[1] for each in extremes) // 2, -1022)
        self._unit.fill(unit := math.ldexp(system.sign or 1, -exponent))
        is_full, shape = A.pattern.blocks is graph, (graph.size, nodes.size, nodes.size)
        blocks = (device.empty if is_full else device.zeros)(shape, np.float64)
        source = InRows(A.values, is_free, self._unit) if is_full else None
        if not is_full:
            entries = (A.pattern.indptr, A.pattern.indices, A.values, unit, is_free)
            target = (nodes.size, nodes.slots, graph.indptr, graph.indices, blocks)
            device.run(gather_blocks, system.n * LANES_A_ROW, *entries, *target)
        count = vectors.shape[1]
        by_node = device.empty((nodes.total, nodes.size, count), np.float64)
        arrays = (nodes.rows, is_free, vectors, by_node.reshape(-1))
        device.run(gather_vectors, by_node.size, count, *arrays)
        return Scaled(self._A, blocks, by_node, 0.0, self._factors, source)

    def enter(self, r: Array, b: Array) -> None:
        """b = S·r"""
        arrays = (self._nodes.rows, self._factors, r, b)
        self._device.run(scale_inwards, b.size, self._nodes.size, self._columns, *arrays)

    def leave(self, x: Array, z: Array) -> None:
        """z = unit·Sᵀ·x"""
        arrays = (self._nodes.slots, self._factors, self._unit, x, z)
        self._device.run(scale_outwards, z.size, self._nodes.size, self._columns, *arrays)

    def for_columns(self, width: int) -> Finest:
        wider = copy.copy(self)
        wider._columns = width
        return wider


@kernel()
def gather_blocks(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    unit: float,
    is_free: Array,
    size: int,
    slots: Array,
    block_indptr: Array,
    block_indices: Array,
    blocks: Array,
) -> None:
    for i in groups_within(start, stop, LANES_A_ROW):
        node, r = divmod(slots[i], size)
        begin, end = np.int64(block_indptr[node]), np.int64(block_indptr[node + 1])
        first, block = -size, begin  # the last entry's: the slot of its node, and its block
        for k in entries_of(indptr, np.uint64(i)):
            j = indices[k]
            if not first <= slots[j] < first + size:
                other = np.int64(np.uint32(slots[j]) // np.uint32(size))
                first, block = other * size, lower_bound(block_indices, begin, end, other)
            is_kept = j == i or (is_free[i] and is_free[j])
            blocks[block, r, slots[j] - first] = unit * values[k] if is_kept else 0


@kernel()
def gather_vectors(
    start: int, stop: int, count: int, rows: Array, is_free: Array, vectors: Array, out: Array
) -> None:
    for slot in groups_within(start, stop, count):
        i = rows[slot]
        for c in range(count):
            out[slot * count + c] = vectors[i, c] if i >= 0 and is_free[i] else 0


@kernel(overlaps=True)
def scale_inwards(
    start: int, stop: int, size: int, columns: int, rows: Array, factors: Array, r: Array, b: Array
) -> None:
    for node in groups_within(start, stop, size * columns):
        for own in range(size):
            for column in range(columns):
                total = r.dtype.type(0)
                for c in range(own + 1):
                    i = rows[node * size + c]
                    total += factors[node, own, c] * (r[i * columns + column] if i >= 0 else 0)
                b[(node * size + own) * columns + column] = total


@kernel(overlaps=True)
def scale_outwards(
    start: int,
    stop: int,
    size: int,
    columns: int,
    slots: Array,
    factors: Array,
    unit: Array,
    x: Array,
    z: Array,
) -> None:
    for i in groups_within(start, stop, columns):
        node = np.int64(np.uint32(slots[i]) // np.uint32(size))
        own = slots[i] - node * size
        for column in range(columns):
            total = z.dtype.type(0)
            for r in range(own, size):
                total += factors[node, r, own] * x[(node * size + r) * columns + column]
            z[i * columns + column] = unit[0] * total
