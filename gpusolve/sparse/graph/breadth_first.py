"""A breadth-first order on the CPU's threads, which is the same for any number of them.

On scattered rows nearly all of the time goes to fetching their neighbours. So threads fetch those
of the rows that wait in the queue, and then one of them appends the new ones, in order.
"""

import numpy as np

from gpusolve.runtime import CPU, Array, cpu_kernel, task_kernel
from gpusolve.runtime.cpu.lazy import team
from gpusolve.sparse.pattern import LONG_ROW, Pattern, entries_of

FEWEST_SHARED, MOST_EACH = 32, 256  # rows in a batch, in all and for each thread
BATCHES_AT_ONCE = 64  # between returns to Python
# The state: the batch is queue[BATCH:HEAD], and all rows below SEED have been seen.
BATCH, HEAD, TAIL, SEED = range(4)


def breadth_first(pattern: Pattern) -> Array:
    """The rows, which must be short. Each component begins at its first."""
    n, parts, graph = pattern.shape[0], team().threads, (pattern.indptr, pattern.indices)
    seen, queue, state = np.zeros(n, bool), np.empty(n + 1, np.int32), np.zeros(4, np.int64)
    found = np.empty((parts, MOST_EACH * LONG_ROW), np.int32)

    def take_batch() -> None:
        CPU.run(_fetch_neighbours, parts, *graph, queue, state, found)
        CPU.run(_extend_queue, 1, *graph, seen, queue, state, found)

    take_batches = CPU.replayer(CPU.record(take_batch) * BATCHES_AT_ONCE)
    while state[TAIL] < n:
        take_batches()
    return queue[:n]


@task_kernel
def _fetch_neighbours(
    part: int,
    stop: int,
    indptr: Array,
    indices: Array,
    queue: Array,
    state: Array,
    found: Array,
) -> None:
    """Lists them all, since sharing `seen` would slow its writer. A list begins with its length."""
    size, own = state[HEAD] - state[BATCH], found[part]
    first = np.uint64(state[BATCH] + size * np.int64(part) // len(found))
    last = np.uint64(state[BATCH] + size * np.int64(stop) // len(found))
    for place in range(first, last):  # only fills the cache: with no branches, its misses overlap
        i, final = np.uint64(queue[place]), len(indices) - 1
        begin, end = min(indptr[i], final), min(indptr[i + np.uint64(1)], final)
        own[place - first] = indices[np.uint64(begin)] + indices[np.uint64(end)]
    length = 1
    for place in range(first, last):
        for k in entries_of(indptr, np.uint64(queue[place])):
            own[np.uint64(length)], length = indices[k], length + 1
    own[0] = length


@cpu_kernel
def _extend_queue(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    seen: Array,
    queue: Array,
    state: Array,
    found: Array,
) -> None:
    """Appends what was found, and goes on alone until enough rows wait for another batch."""
    head, tail, seed = state[HEAD], state[TAIL], state[SEED]
    for part in range(len(found)):
        for k in range(1, found[part, 0]):
            j = np.uint64(found[part, k])
            queue[np.uint64(tail)], tail, seen[j] = j, tail + (not seen[j]), True
    while tail < len(seen) and tail - head < FEWEST_SHARED:
        if head == tail:  # the next component
            while seen[seed]:
                seed += 1
            queue[tail], tail, seen[seed] = seed, tail + 1, True
        for entry in entries_of(indptr, np.uint64(queue[head])):
            j = np.uint64(indices[entry])
            queue[np.uint64(tail)], tail, seen[j] = j, tail + (not seen[j]), True
        head += 1
    state[BATCH], state[HEAD] = head, min(tail, head + len(found) * MOST_EACH)
    state[TAIL], state[SEED] = tail, seed
