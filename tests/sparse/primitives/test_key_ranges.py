"""Work by key gives the same bits however the CPU's threads share the keys."""

import numpy as np
import pytest

from gpusolve.runtime import CPU
from gpusolve.sparse.primitives.grouping import group
from gpusolve.sparse.primitives.key_ranges import key_ranges
from gpusolve.sparse.primitives.keyed_sum import sum_by_key

COUNT, ITEMS = 40_000, 150_001
RISING = np.arange(ITEMS) * COUNT // ITEMS
KEYS = {
    "roughly rising": lambda rng: np.minimum(RISING + rng.integers(-900, 900, ITEMS), COUNT - 1),
    "with gaps": lambda rng: np.where((RISING > 9000) & (RISING < 25_000), -1, RISING),
    "scattered": lambda rng: rng.integers(COUNT, size=ITEMS),
    "few": lambda rng: np.array([3, 20_000, 5, COUNT - 1]),
    "none": lambda rng: RISING[:0],
}


@pytest.mark.parametrize("name", KEYS)
def test_groups_and_sums_keep_the_order_of_the_items(thread_count, rng, name):
    keys = KEYS[name](rng).astype(np.int32)
    keys[rng.random(keys.size) < 0.1] = -1
    assert len(key_ranges(keys, COUNT)) == (1 if name == "scattered" else thread_count)
    kept, values = np.flatnonzero(keys >= 0), rng.standard_normal(keys.size)
    members = group(CPU, keys, COUNT)
    assert np.array_equal(members.indices, kept[keys[kept].argsort(kind="stable")])
    assert np.array_equal(members.indptr, [0, *np.bincount(keys[kept], None, COUNT).cumsum()])
    expected = np.bincount(keys[kept], values[kept], COUNT)
    assert np.array_equal(sum_by_key(CPU, keys, values, COUNT), expected)
