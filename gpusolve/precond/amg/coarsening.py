"""From one level to the next: aggregates, and the Galerkin product as a keyed sum."""

from __future__ import annotations

from typing import NamedTuple

from gpusolve.precond.amg.laplacian import Laplacian
from gpusolve.precond.amg.matching import match
from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.kernel import kernel
from gpusolve.runtime.reduction import Sum
from gpusolve.sparse.keyed_sum import sum_by_key
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.merge import contract, group
from gpusolve.sparse.pattern import Entries, Labels, Pattern, entries_of, rows_within

# Aggregates of width h leave 1/h of the links between them, and a smooth error's correction falls
# short by that factor. Two passes leave 1/2 in two dimensions, but 2/3 in three: room for a third.
THIRD_PASS_ABOVE = 0.63
STALLED = 0.85  # a level that keeps more of its rows is not worth having


class Coarsening(NamedTuple):
    """All that new values on the same pattern can reuse."""

    labels: Array  # each row's aggregate, or -1
    restriction: Matrix  # sums over aggregates
    pattern: Pattern  # of the coarse matrix
    places: Array  # where in it each fine entry goes, or -1

    def galerkin(self, fine: Laplacian, values: Array | None = None) -> Laplacian:
        """Pᵀ·A·P. `values` saves summing the off-diagonal entries again."""
        device = self.pattern.device
        if values is None:
            values = sum_by_key(device, self.places, fine.values, self.pattern.size)
        row_sums = device.empty(self.pattern.shape[0], values.dtype)
        self.restriction.apply(fine.kept_row_sums(self.labels), row_sums)
        return Laplacian(self.pattern, values, row_sums)


def coarsen(
    fine: Laplacian, size: Array, sign: float, symmetric: bool, small_enough: int
) -> tuple[Coarsening, Laplacian] | None:
    """Matches rows, and then the pairs, until a level is worth it. None if nothing is gained."""
    device, entries, values = fine.pattern.device, fine.pattern.entries(), fine.values
    labels, places, short_rows = None, None, True
    for passes in (1, 2, 3):
        merged = match(device, entries, values, size, sign, symmetric)
        entries, moved, short = contract(device, entries, merged)
        count = entries.indptr.size - 1
        if count == 0:
            return None
        short_rows &= short
        values = sum_by_key(device, moved, values, entries.indices.size)
        size = sum_by_key(device, merged.of, size, count)
        labels, places = _then(device, labels, merged.of), _then(device, places, moved)
        if count <= small_enough:
            break
        if passes == 2 and _cut_share(device, entries, values, size) < THIRD_PASS_ABOVE:
            break
    if count > max(STALLED * fine.n, small_enough):
        return None
    restriction = Matrix.csr(group(device, Labels(labels, merged.total), count, short_rows), None)
    pattern = Pattern(device, count, entries.indptr, entries.indices, short_rows)
    coarsening = Coarsening(labels, restriction, pattern, places)
    return coarsening, coarsening.galerkin(fine, values)


def _then(device: Device, first: Array | None, second: Array) -> Array:
    if first is None:
        return second
    device.run(compose, first.size, second, first)
    return first


def _cut_share(device: Device, entries: Entries, values: Array, size: Array) -> float:
    shares = Sum(device)
    device.run(sum_cut_shares, values.size, device.struct(entries), values, size, shares)
    return float(shares.read()[0] / size.size)


@kernel(items_per_thread=2)
def compose(start: int, stop: int, mapping: Array, indices: Array) -> None:
    for k in range(start, stop):
        if indices[k] >= 0:
            indices[k] = mapping[indices[k]]


@kernel()
def sum_cut_shares(start: int, stop: int, A: Entries, values: Array, size: Array) -> float:
    indptr, total = A.indptr, 0.0
    for i in rows_within(indptr, start, stop):
        cut = 0.0
        for k in entries_of(indptr, i):
            cut += abs(values[k])
        total += cut / size[i]
    return total
