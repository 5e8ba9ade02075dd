"""Numbers groups in the order of their leaders, on the CPU: scan.cuh's `number_by_leader`."""

import numpy as np

from gpusolve.runtime import CPU, Array, cpu_kernel, task_kernel

BLOCK_BITS = 14  # a block of items is ranked by one thread


def number_by_leader(leaders: Array, ranks: Array) -> int:
    """Replaces each item's leader by the leader's number, and returns how many there are.

    An item gets -1 if it has -1 for a leader, or one that does not lead itself. `ranks` is room to
    work in, and is left positive at the leaders and 0 elsewhere.
    """
    before = np.zeros((leaders.size >> BLOCK_BITS) + 2, np.int64)
    CPU.run(_rank_leaders, before.size - 1, leaders, ranks, before)
    before = before.cumsum()
    CPU.run(_follow_leaders, leaders.size, ranks, before, leaders)
    return int(before[-1])


@task_kernel
def _rank_leaders(block: int, stop: int, leaders: Array, ranks: Array, counts: Array) -> None:
    count = 0
    for i in range(np.uint64(block << BLOCK_BITS), np.uint64(min(stop << BLOCK_BITS, len(ranks)))):
        leads = leaders[i] == np.int64(i)
        count += leads
        ranks[i] = count * leads
    counts[stop] = count


@cpu_kernel
def _follow_leaders(start: int, stop: int, ranks: Array, before: Array, leaders: Array) -> None:
    for i in range(start, stop):
        if leaders[i] >= 0:
            rank = ranks[np.uint64(leaders[i])]
            leaders[i] = before[np.uint64(leaders[i] >> BLOCK_BITS)] + rank - 1 if rank else -1
