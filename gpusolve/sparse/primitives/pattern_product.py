"""The pattern of a product of sparse matrices."""

from functools import singledispatch
from typing import NamedTuple

import numpy as np

from gpusolve.runtime import WARP, Array, Device, Gpu, gpu_kernel, jit, workspace
from gpusolve.sparse.pattern import LARGEST_INDEX, Pattern, entries_of

# On a GPU, a thread takes a row if there are many, and a mean one visits few of Y's entries.
MANY_ROWS, FEW_VISITS = 30_000, 40
MOST_HELD = 16  # of its columns

merge_rows = gpu_kernel(__file__, "merge_rows")
merge_short_rows = gpu_kernel(__file__, "merge_short_rows")
find_starts = gpu_kernel(__file__, "find_starts")


def product_pattern(X: Pattern, Y: Pattern, names: Array = None, count: int = 0) -> Pattern:
    """That of X·Y, with sorted rows.

    With `names`, Y's column j is first renamed to `names[j]`, below `count`, or dropped if
    that is negative.
    """
    device, columns = X.device, Y.shape[1] if names is None else count
    indptr = device.empty(X.shape[0] + 1, np.int32)
    _merge(device, X, Y, names, columns, indptr, None)
    if not 0 <= (size := device.download(indptr[-1:]).item()) <= LARGEST_INDEX:
        raise ValueError("A has too many entries for multigrid; use precond='jacobi'")
    indices = device.empty(size, np.int32)
    _merge(device, X, Y, names, columns, indptr, indices)
    return Pattern(device, columns, indptr, indices)


def one_a_row(device: Device, columns: Array, count: int) -> Pattern:
    """The pattern whose row i has the one entry `columns[i]`."""
    return Pattern(device, count, device.xp.arange(columns.size + 1, dtype=np.int32), columns, True)


@singledispatch
def _merge(
    device: Device, X: Pattern, Y: Pattern, names: Array, count: int, indptr: Array, indices: Array
) -> None:
    """Writes `indices`; if that is None, `indptr`."""
    last_seen = np.full(count, -1, np.int32)
    _mark_and_sort(X.indptr, X.indices, Y.indptr, Y.indices, names, last_seen, indptr, indices)


@jit
def _mark_and_sort(
    x_indptr: Array,
    x_indices: Array,
    y_indptr: Array,
    y_indices: Array,
    names: Array | None,
    last_seen: Array,
    indptr: Array,
    indices: Array | None,
) -> None:
    """Gustavson, Two fast algorithms for sparse matrices, ACM Trans. Math. Softw. 4 (1978)."""
    indptr[0] = 0
    for i in range(len(indptr) - 1):
        length = 0
        for k in entries_of(x_indptr, np.uint64(i)):
            if x_indices[k] < 0:
                continue
            for entry in entries_of(y_indptr, np.uint64(x_indices[k])):
                j = y_indices[entry]
                if names is not None:
                    j = names[np.uint64(j)]
                if j < 0 or last_seen[np.uint64(j)] == i:
                    continue
                last_seen[np.uint64(j)] = i
                if indices is not None:
                    place = indptr[i] + length
                    while place > indptr[i] and indices[place - 1] > j:
                        indices[place] = indices[place - 1]
                        place -= 1
                    indices[place] = j
                length += 1
        if indices is None:
            indptr[i + 1] = min(indptr[i] + length, LARGEST_INDEX + 1)


class _Factors(NamedTuple):
    """See pattern_product.cu."""

    x_indptr: Array
    x_indices: Array
    y_indptr: Array
    y_indices: Array
    names: Array | None

    @property
    def cuda_type(self) -> str:
        return "Factors"


@_merge.register
def _(
    device: Gpu, X: Pattern, Y: Pattern, names: Array, count: int, indptr: Array, indices: Array
) -> None:
    mean = X.size / max(X.shape[0], 1)
    teams = 2 ** int(np.ceil(np.log2(min(max(mean, 1), WARP))))
    is_short = X.shape[0] >= MANY_ROWS and mean * Y.size <= FEW_VISITS * Y.shape[0]
    merge, items = (merge_short_rows, X.shape[0]) if is_short else (merge_rows, X.shape[0] * WARP)
    factors = device.struct(_Factors(X.indptr, X.indices, Y.indptr, Y.indices, names))
    if indices is not None:
        device.run(merge, items, WARP // teams, factors, indptr, indices)
        return
    lengths = device.empty(X.shape[0], np.int32)
    device.run(merge, items, WARP // teams, factors, lengths, None)
    device.run(find_starts, X.shape[0], lengths, indptr, workspace(device).barrier)
