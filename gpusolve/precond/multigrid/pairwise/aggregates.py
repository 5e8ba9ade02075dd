"""The transfer that is constant on aggregates. Its Galerkin product is a sum by key."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpusolve.blas.level1.vector import IN_FLIGHT
from gpusolve.precond.multigrid.equation import Equation
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.pairwise.aggregation import Graph
from gpusolve.precond.multigrid.transfer import Transfer
from gpusolve.runtime import Array, Device, kernel
from gpusolve.sparse.formats.columns import interleaved
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import Pattern
from gpusolve.sparse.primitives.grouping import group
from gpusolve.sparse.primitives.keyed_sum import sum_by_key


@dataclass(eq=False)
class Aggregates(Transfer):
    labels: Array  # each row's aggregate, or -1
    R: Matrix  # sums over aggregates
    pattern: Pattern  # of the coarse matrix
    places: Array  # where in it each fine entry goes, or -1
    drops_rows: bool  # whether any label is -1

    needs_amli = True

    @classmethod
    def of(cls, device: Device, graph: Graph) -> Aggregates:
        count = graph.size.size
        R = Matrix.csr(group(device, graph.labels, count, graph.short_rows), None)
        pattern = Pattern(device, count, graph.indptr, graph.indices, graph.short_rows)
        return cls(graph.labels, R, pattern, graph.places, graph.drops_rows)

    @classmethod
    def of_all(cls, fine: Pattern) -> Aggregates:
        """One aggregate."""
        device, n = fine.device, fine.shape[0]
        xp, nothing = device.xp, device.empty(0, np.int32)
        members = Pattern(
            device, n, device.upload(np.array([0, n], np.int32)), xp.arange(n, dtype=np.int32)
        )
        pattern = Pattern(device, 1, device.zeros(2, np.int32), nothing)
        places = xp.full(fine.size, -1, np.int32)
        return cls(device.zeros(n, np.int32), Matrix.csr(members, None), pattern, places, False)

    def suits(self, A: Any) -> bool:
        return isinstance(A, Laplacian)

    def prolong_and_add(self, weight: float, correction: Array, fine: Equation) -> None:
        self.R.device.run(prolong, fine.x.size, self.labels, weight, correction, fine.x)

    def galerkin(self, fine: Laplacian, values: Array | None = None) -> Laplacian:
        """`values` saves summing the off-diagonal entries again."""
        device = self.pattern.device
        if values is None:
            values = sum_by_key(device, self.places, fine.values, self.pattern.size)
        row_sums = device.empty(self.pattern.shape[0], values.dtype)
        kept = fine.kept_row_sums(self.labels) if self.drops_rows else fine.row_sums
        self.R.apply(kept, row_sums)
        return Laplacian(self.pattern, values, row_sums)

    def for_columns(self, width: int) -> Aggregates:
        labels = interleaved(self.R.device, self.labels, width)
        R = self.R.for_columns(width)
        return Aggregates(labels, R, self.pattern, self.places, self.drops_rows)


@kernel(items_per_thread=IN_FLIGHT, overlaps=True)
def prolong(start: int, stop: int, labels: Array, weight: float, coarse: Array, x: Array) -> None:
    weight = x.dtype.type(weight).real
    for i in range(start, stop):
        if labels[i] >= 0:
            x[i] += weight * coarse[np.uint64(labels[i])]
