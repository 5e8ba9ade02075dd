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

FEWEST_PASSES, MOST_PASSES = 2, 3
ENOUGH_LOSS = 1.58  # after two passes, a 3-D grid has lost at most 1.5 and a 2-D grid more
STALLED = 0.85  # a level that keeps more of its rows is not worth having


class Coarsening(NamedTuple):
    """All that new values on the same pattern can reuse."""

    labels: Array  # each row's aggregate, or -1
    restriction: Matrix  # sums over aggregates
    pattern: Pattern  # of the coarse matrix
    places: Array  # where in it each fine entry goes, or -1
    # The factor by which a smooth error's coarse correction falls short. An interpolant that is
    # constant on aggregates of width h has h times the energy, and 1/h of all links are cut.
    loss: float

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
    for passes in range(1, MOST_PASSES + 1):
        merged = match(device, entries, values, size, sign, symmetric)
        entries, moved, short = contract(device, entries, merged)
        count = entries.indptr.size - 1
        if count == 0:
            return None
        short_rows &= short
        values = sum_by_key(device, moved, values, entries.indices.size)
        size = sum_by_key(device, merged.of, size, count)
        labels, places = _then(device, labels, merged.of), _then(device, places, moved)
        if passes >= FEWEST_PASSES or count <= small_enough:
            loss = _loss(device, entries, values, size)
            if loss >= ENOUGH_LOSS or count <= small_enough:
                break
    if count > max(STALLED * fine.n, small_enough):
        return None
    restriction = Matrix.csr(group(device, Labels(labels, merged.total), count, short_rows), None)
    pattern = Pattern(device, count, entries.indptr, entries.indices, short_rows)
    coarsening = Coarsening(labels, restriction, pattern, places, loss)
    return coarsening, coarsening.galerkin(fine, values)


def _then(device: Device, first: Array | None, second: Array) -> Array:
    if first is None:
        return second
    device.run(compose, first.size, second, first)
    return first


def _loss(device: Device, entries: Entries, values: Array, size: Array) -> float:
    shares = Sum(device)
    device.run(sum_cut_shares, values.size, device.struct(entries), values, size, shares)
    return float(1 / min(max(shares.read()[0] / size.size, 0.25), 1.0))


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
