"""Connected components of a matrix's graph, by union-find with path halving.

See Tarjan and van Leeuwen (J. ACM 31, 1984), and for a GPU, Jaiganesh and Burtscher (HPDC 2018).
"""

from functools import singledispatch
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gpusolve.runtime import Array, Device, Gpu, Uncompiled, gpu_kernel, jit, workspace
from gpusolve.runtime.forks import IMPORTING
from gpusolve.sparse.pattern import Entries, entries_of

find_components = gpu_kernel(__file__, "find_components")


class Components(NamedTuple):
    labels: Array  # from 0 upwards, or -1
    total: Array  # their number, left on the device so that nobody need wait for it
    firsts: Array  # 1 at the first row of each component that has a label


@singledispatch
def components(
    device: Device, entries: Entries, values: Array, symmetric: bool, row_sums: Array | None
) -> Components:
    """With `row_sums`, only those whose row sums are all zero get a label."""
    n = entries.indptr.size - 1
    labels, firsts = np.arange(n, dtype=np.int32), np.zeros(n, np.int32)
    _unite(entries.indptr, entries.indices, values, symmetric, labels)
    grounded = np.zeros(n, bool) if row_sums is None else row_sums != 0
    count = _number(grounded, labels, firsts)
    return Components(labels, np.array([count]), firsts)


@jit
def _unite(indptr: Array, indices: Array, values: Array, symmetric: bool, parent: Array) -> None:
    for i in range(len(parent)):
        for k in entries_of(indptr, np.uint64(i)):
            if values[k] != 0 and not (symmetric and indices[k] >= i):
                first, second = _find_root(parent, i), _find_root(parent, np.int64(indices[k]))
                parent[max(first, second)] = min(first, second)


@jit
def _find_root(parent: Array, i: int) -> int:
    while parent[i] != i:
        parent[i] = parent[parent[i]]
        i = parent[i]
    return i


@jit
def _number(grounded: Array, parent: Array, firsts: Array) -> int:
    """Turns `parent` into labels. A parent comes before its children, so one sweep finds roots."""
    for i in range(len(parent)):
        parent[i] = parent[parent[i]]
        grounded[parent[i]] |= grounded[i]
    count = 0
    for i in range(len(parent)):
        if parent[i] != i:
            parent[i] = parent[parent[i]]
        elif grounded[i]:
            parent[i] = -1
        else:
            parent[i], firsts[i] = count, 1
            count += 1
    return count


@components.register
def _(
    device: Gpu, entries: Entries, values: Array, symmetric: bool, row_sums: Array | None
) -> Components:
    n = entries.indptr.size - 1
    labels, firsts = device.empty(n, np.int32), device.empty(n, np.int32)
    work = workspace(device, "Forest", 4, 4 * n, 4 * n, 4 * n + 4)
    graph = (n, device.struct(entries), values, symmetric, row_sums)
    device.run(
        find_components, max(n, values.size), *graph, labels, firsts, work.arrays, work.barrier
    )
    return Components(labels, device.part(work.memory, 0, 1), firsts)


@components.register
def _(
    device: Uncompiled, entries: Entries, values: Array, symmetric: bool, row_sums: Array | None
) -> Components:
    with IMPORTING:
        from scipy.sparse.csgraph import connected_components

    n = entries.indptr.size - 1
    graph = sp.csr_array((values != 0, entries.indices, entries.indptr), (n, n), copy=True)
    graph.eliminate_zeros()
    count, parts = connected_components(sp.tril(graph) if symmetric else graph, directed=False)
    is_kept, firsts = np.ones(count, bool), np.zeros(n, np.int32)
    if row_sums is not None:
        is_kept[parts[row_sums != 0]] = False
    first_rows = np.unique(parts, return_index=True)[1]
    firsts[first_rows[is_kept]] = 1
    labels = np.where(is_kept, firsts.cumsum()[first_rows] - 1, -1).astype(np.int32)
    return Components(labels[parts], np.array([is_kept.sum()]), firsts)
