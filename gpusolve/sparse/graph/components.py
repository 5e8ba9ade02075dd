"""Connected components of a matrix's graph, by union-find with path halving.

See Tarjan and van Leeuwen (J. ACM 31, 1984), and for threads, Jaiganesh and Burtscher (HPDC 2018).
A root is only ever hung under a smaller one, so each component ends with its first row as its root,
in whatever order the threads run.
"""

from functools import singledispatch
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gpusolve.runtime import Array, Device, Gpu, Uncompiled, cpu_kernel, gpu_kernel, jit, workspace
from gpusolve.runtime.cpu.lazy import compare_and_swap
from gpusolve.runtime.forks import IMPORTING
from gpusolve.sparse.pattern import Entries, entries_of, row_of_each_entry
from gpusolve.sparse.primitives.leaders import number_by_leader

find_components = gpu_kernel(__file__, "find_components")


class Components(NamedTuple):
    labels: Array  # from 0 upwards, or -1
    total: Array  # their number, and 1 if any is -1; on the device, so that nobody need wait
    firsts: Array  # 1 at the first row of each component that has a label


@singledispatch
def components(
    device: Device, entries: Entries, values: Array, symmetric: bool, row_sums: Array | None
) -> Components:
    """With `row_sums`, only those whose row sums are all zero get a label."""
    n = entries.indptr.size - 1
    parent, labels = np.arange(n, dtype=np.int32), np.arange(n, dtype=np.int32)
    device.run(_unite, n, entries.indptr, entries.indices, values, symmetric, parent)
    grounded = np.zeros(n, bool) if row_sums is None else row_sums != 0
    device.run(_label_by_root, n, parent, grounded, labels)
    count = number_by_leader(labels, ranks := parent)
    return Components(labels, np.array([count, grounded.any()]), np.sign(ranks, out=ranks))


@cpu_kernel
def _unite(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    symmetric: bool,
    parent: Array,
) -> None:
    for i in range(start, stop):
        root, limit = np.int64(parent[i]), np.int64(i) if symmetric else len(parent)
        for k in entries_of(indptr, i):
            j = np.int64(indices[k])
            # One branch, which is seldom taken, is cheaper than three.
            if (j < limit) & (parent[np.uint64(j)] != root) & (values[k] != 0):
                root = _join(parent, root, j)


@jit
def _join(parent: Array, i: Any, j: Any) -> int:
    """Returns the root of both."""
    while True:
        i, j = _find_root(parent, i), _find_root(parent, j)
        low, high = min(i, j), max(i, j)
        if low == high:
            return low
        i, j = low, np.int64(compare_and_swap(parent, high, high, low))
        if j == high:  # else another thread has hung it elsewhere first
            return low


@jit
def _find_root(parent: Array, i: Any) -> int:
    """What a thread reads or writes here may be stale, but is an ancestor still."""
    above = np.int64(parent[np.uint64(i)])
    while above != i:
        further = np.int64(parent[np.uint64(above)])
        if further != above:
            parent[np.uint64(i)] = further
        i, above = further, np.int64(parent[np.uint64(further)])
    return i


@cpu_kernel
def _label_by_root(start: int, stop: int, parent: Array, grounded: Array, labels: Array) -> None:
    """A root has labelled itself already, and gets -1 if any of its rows is grounded."""
    for i in range(start, stop):
        root = _find_root(parent, np.int64(i))
        if root != np.int64(i):
            labels[i] = root
        if grounded[i] and labels[root] >= 0:
            labels[root] = -1


@components.register
def _(
    device: Gpu, entries: Entries, values: Array, symmetric: bool, row_sums: Array | None
) -> Components:
    n = entries.indptr.size - 1
    labels, firsts = device.empty(n, np.int32), device.empty(n, np.int32)
    work = workspace(device, "Forest", 8, 4, 4 * n, 4 * n, 4 * n + 4)
    graph = (n, device.struct(entries), values, symmetric, row_sums)
    device.run(
        find_components, max(n, values.size), *graph, labels, firsts, work.arrays, work.barrier
    )
    return Components(labels, device.part(work.memory, 0, 2), firsts)


@components.register
def _(
    device: Uncompiled, entries: Entries, values: Array, symmetric: bool, row_sums: Array | None
) -> Components:
    with IMPORTING:
        from scipy.sparse.csgraph import connected_components

    n = entries.indptr.size - 1
    limits = row_of_each_entry(entries.indptr) if symmetric else n
    is_link = (values != 0) & (entries.indices < limits)
    graph = sp.csr_array((1.0 * is_link, entries.indices.copy(), entries.indptr.copy()), (n, n))
    graph.eliminate_zeros()
    count, parts = connected_components(graph, directed=False)
    is_kept, firsts = np.ones(count, bool), np.zeros(n, np.int32)
    if row_sums is not None:
        is_kept[parts[row_sums != 0]] = False
    first_rows = np.unique(parts, return_index=True)[1]
    firsts[first_rows[is_kept]] = 1
    labels = np.where(is_kept, firsts.cumsum()[first_rows] - 1, -1).astype(np.int32)
    return Components(labels[parts], np.array([is_kept.sum(), not is_kept.all()]), firsts)
