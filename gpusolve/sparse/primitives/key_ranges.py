"""Shares out work by key among the CPU's threads, so that one thread sees all of a key's items.

Where keys rise with the items, if only roughly, each thread need read only a stretch of them.
"""

import numpy as np

from gpusolve.runtime import CPU, Array, task_kernel
from gpusolve.runtime.cpu.backend import SMALLEST_CHUNK
from gpusolve.runtime.cpu.lazy import team

BLOCKS = 512  # of items; a stretch is a run of them
LONGEST_STRETCH = 0.75  # of all items: with keys more scattered than that, one thread is as fast


def key_ranges(keys: Array, count: int) -> Array:
    """A row for each thread: `low, high, first, last, before`.

    Keys from `low` to `high` are only among items `first` to `last`. Of earlier items, `before`
    have a key that is not negative, and all those keys are below `low`.
    """
    parts, whole = min(team().threads, count // SMALLEST_CHUNK), [[0, count, 0, keys.size, 0]]
    if parts < 2:
        return np.array(whole)
    edges, bounds = (np.arange(k + 1) * n // k for n, k in [(keys.size, BLOCKS), (count, parts)])
    lowest, highest, kept = np.zeros((3, BLOCKS), np.int64)
    CPU.run(_survey_blocks, BLOCKS, edges, keys, count, lowest, highest, kept)
    first = np.maximum.accumulate(highest).searchsorted(bounds[:-1])
    last = np.minimum.accumulate(lowest[::-1])[::-1].searchsorted(bounds[1:])
    if (last - first).max() > LONGEST_STRETCH * BLOCKS:
        return np.array(whole)
    before = np.append(0, kept.cumsum())[first]
    return np.column_stack([bounds[:-1], bounds[1:], edges[first], edges[last], before])


@task_kernel
def _survey_blocks(
    block: int,
    stop: int,
    edges: Array,
    keys: Array,
    count: int,
    lowest: Array,
    highest: Array,
    kept: Array,
) -> None:
    low, high, total = count, -1, 0
    for k in range(np.uint64(edges[block]), np.uint64(edges[stop])):
        key = keys[k]
        low, high, total = min(low, count if key < 0 else key), max(high, key), total + (key >= 0)
    lowest[block], highest[block], kept[block] = low, high, total
