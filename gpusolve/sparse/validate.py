"""Checks CSR arrays on their device, before any kernel indexes with them."""

from typing import Any, NamedTuple

import numpy as np

from gpusolve.runtime import Array, Device, Max, Sum, kernel, numpy_form
from gpusolve.sparse.pattern import LONG_ROW, Pattern


class Layout(NamedTuple):
    canonical: bool  # each row is sorted and has no duplicates
    short_rows: bool


def validate(
    device: Device, shape: tuple[int, int], indptr: Array, indices: Array, values: Array
) -> Layout:
    """Raises ValueError unless the arrays describe a matrix of finite numbers."""
    (rows, columns), size = shape, indices.size
    counts = Sum(device, 5)
    device.run(count_faults, max(rows, size), rows, columns, size, indptr, indices, values, counts)
    pointers, out_of_range, not_finite, descents, long_rows = counts.read()
    if pointers:
        raise ValueError(
            "A.indptr must rise from 0 to the number of stored entries, and it does not; "
            "rebuild A, for example from (values, (rows, columns))"
        )
    if out_of_range:
        raise out_of_range_error(device.download(indices), columns)
    if not_finite:
        k = int(np.argmin(np.isfinite(device.download(values))))
        row = np.searchsorted(device.download(indptr), k, side="right") - 1
        raise ValueError(
            f"A holds NaN or infinity in {int(not_finite)} of its entries, first at "
            f"[{row}, {device.download(indices)[k]}]; check how it was assembled"
        )
    return Layout(canonical=not descents, short_rows=not long_rows)


def out_of_range_error(indices: np.ndarray, limit: int) -> ValueError:
    wrong = indices[(indices < 0) | (indices >= limit)][0]
    return ValueError(
        f"A has the index {wrong}, which is out of range 0 to {limit - 1}; "
        "check A's shape, and that its indices count from 0"
    )


def same_pattern(first: Pattern, second: Pattern) -> bool:
    if first is second:
        return True
    return first.shape == second.shape and has_pattern(second, first.indptr, first.indices, None)


def has_pattern(pattern: Pattern, indptr: Array, indices: Array, values: Array | None) -> bool:
    """Whether the arrays are `pattern`'s, and any `values` finite. If so, they are valid."""
    pointers, size = pattern.indptr.size, pattern.size
    if (indptr.size, indices.size, indices.dtype) != (pointers, size, pattern.indices.dtype):
        return False
    arrays, differs = (indptr, pattern.indptr, indices, pattern.indices), Max(pattern.device)
    pattern.device.run(
        compare_patterns, max(pointers, size), pointers, size, *arrays, values, differs
    )
    return not differs.read()[0]


@kernel()
def count_faults(
    start: int,
    stop: int,
    rows: int,
    columns: int,
    size: int,
    indptr: Array,
    indices: Array,
    values: Array,
) -> tuple[int, int, int, int, int]:
    pointers = int(start == 0 and indptr[0] != 0)
    out_of_range = not_finite = descents = long_rows = 0
    for k in range(start, min(stop, np.uint64(size))):
        out_of_range += (indices[k] < 0) | (indices[k] >= columns)
        not_finite += not np.isfinite(values[k])
    for k in range(max(start, np.uint64(1)), min(stop, np.uint64(size))):
        descents += indices[k] <= indices[k - np.uint64(1)]
    for i in range(start, min(stop, np.uint64(rows))):
        begin, end = indptr[i], indptr[i + np.uint64(1)]
        if begin < 0 or end < begin or end > size:
            pointers += 1
        elif 0 < begin < end:
            descents -= indices[begin] <= indices[begin - 1]
        long_rows += end - begin >= LONG_ROW
    return pointers, out_of_range, not_finite, descents, long_rows


@numpy_form(count_faults)
def _(
    n: int, rows: int, columns: int, size: int, indptr: Array, indices: Array, values: Array
) -> tuple[Any, ...]:
    begin, end = indptr[:-1], indptr[1:]
    is_wrong = (begin < 0) | (end < begin) | (end > size)
    descents = indices[1:] <= indices[:-1]
    descents[begin[~is_wrong & (begin > 0) & (begin < end)] - 1] = False
    out_of_range = (indices < 0) | (indices >= columns)
    pointers = np.append(is_wrong, indptr[0] != 0)
    faults = pointers, out_of_range, ~np.isfinite(values), descents, end - begin >= LONG_ROW
    return tuple(map(np.count_nonzero, faults))


@kernel()
def compare_patterns(
    start: int,
    stop: int,
    pointers: int,
    size: int,
    indptr: Array,
    other_indptr: Array,
    indices: Array,
    other_indices: Array,
    values: Array | None,
) -> float:
    differs = False
    for i in range(start, min(stop, np.uint64(pointers))):
        differs |= indptr[i] != other_indptr[i]
    for k in range(start, min(stop, np.uint64(size))):
        differs |= indices[k] != other_indices[k]
        if values is not None:
            differs |= not np.isfinite(values[k])
    return 1.0 * differs


@numpy_form(compare_patterns)
def _(n: int, pointers: int, size: int, *arrays: Array) -> float:
    is_finite = arrays[4] is None or bool(np.isfinite(arrays[4]).all())
    return 1.0 - (np.array_equal(*arrays[:2]) and np.array_equal(*arrays[2:4]) and is_finite)
