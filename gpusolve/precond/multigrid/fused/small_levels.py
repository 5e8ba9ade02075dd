"""On a GPU, builds all small levels in one launch: their time is otherwise that of launching."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.pairwise.aggregates import Aggregates
from gpusolve.precond.multigrid.pairwise.aggregation import matching_sizes, pass_sizes
from gpusolve.precond.multigrid.pairwise.coarsener import PairwiseCoarsener
from gpusolve.precond.multigrid.parameters import MOST_ENTRIES_AT_ONCE
from gpusolve.precond.multigrid.transfer import Transfer
from gpusolve.runtime import Array, Gpu, gpu_kernel, workspace
from gpusolve.runtime.cuda.signature import cuda_type
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import Pattern

MOST_LEVELS = 16
ENTRIES_PER_THREAD = 8

coarsen_levels = gpu_kernel(__file__, "coarsen_levels")


class FusedCoarsener(PairwiseCoarsener):
    def _by_pairs(self, A: Laplacian, depth: int) -> list[tuple[Transfer, Any]]:
        device, is_small = A.pattern.device, max(A.n, A.pattern.size) <= MOST_ENTRIES_AT_ONCE
        if not (isinstance(device, Gpu) and is_small and A.values.dtype == A.row_sums.dtype):
            return super()._by_pairs(A, depth)
        levels = 1 if self.weakens(depth) else MOST_LEVELS
        rule = (self.sign, self.symmetric, depth, levels, self.small_enough)
        return _coarsen_at_once(device, A, rule)


def _coarsen_at_once(device: Gpu, fine: Laplacian, rule: tuple) -> list[tuple[Transfer, Any]]:
    n, stored, dtype = fine.n, fine.pattern.size, fine.values.dtype
    room = 4 * n + 2 * stored + 2  # for one level that hardly shrinks, or for all that do
    integers, numbers = device.empty(room, np.int32), device.empty(room // 2, dtype)
    merged = (4 * n + 4, 4 * stored, dtype.itemsize * stored, 8 * n)
    report_length = 1 + 4 * MOST_LEVELS
    scratch = workspace(
        device,
        f"Scratch<{cuda_type(numbers)}>",
        4 * report_length,
        *matching_sizes(n),
        *pass_sizes(n, stored),
        *(4 * n, 4 * stored, dtype.itemsize * n),
        *(2 * merged),
        zeroed=1,
    )
    memory = (room, integers, numbers, scratch.arrays, scratch.barrier)
    device.run(
        coarsen_levels, stored // ENTRIES_PER_THREAD, n, *fine.arrays, fine.marks, *rule, *memory
    )
    count, *report = device.download(device.part(scratch.memory, 0, report_length)).tolist()

    take, take_numbers = _taker(device, integers), _taker(device, numbers)
    steps: list[tuple[Transfer, Any]] = []
    for level in range(count):
        rows, entries, any_long, drops_rows = report[4 * level : 4 * level + 4]
        labels, places = take(n), take(stored)
        pattern = Pattern(device, rows, take(rows + 1), take(entries), not any_long)
        R = Matrix.csr(Pattern(device, n, take(rows + 1), take(n), not any_long), None)
        transfer = Aggregates(labels, R, pattern, places, bool(drops_rows))
        steps.append((transfer, Laplacian(pattern, take_numbers(entries), take_numbers(rows))))
        n, stored = rows, entries
    return steps


def _taker(device: Gpu, array: Array) -> Callable[[int], Array]:
    """Hands out the parts of an array in turn, as the kernel does."""
    used = 0

    def take(count: int) -> Array:
        nonlocal used
        used += count
        return device.part(array, used - count, count)

    return take
