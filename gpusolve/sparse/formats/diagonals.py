"""The diagonal form (DIA) as a kernel argument, and its product on the CPU."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpusolve.runtime import Array, jit, jit_apart, jit_by_type
from gpusolve.runtime.cuda.signature import cuda_type

MOST_DIAGONALS = 32
TABLE_ROWS = 256  # so that a row's class is one byte
_BLOCK = 1024  # rows at a time, so that their sums stay in the L1 cache
_STRIDE, _LONG_STRIDE = np.uint64(16), np.uint64(128)  # classes that are compared at once


class Diagonals(NamedTuple):
    """See diagonals.cuh."""

    values: Array
    row_class: Array | None
    row_sums: Array | None
    offsets: tuple[int, ...]

    @property
    def cuda_type(self) -> str:
        tabled, centred = int(self.row_class is not None), int(self.row_sums is not None)
        return f"Diagonals<{cuda_type(self.values)}, {len(self.values)}, {tabled}, {centred}>"


def padded(offsets: list[int]) -> tuple[int, ...]:
    return (*offsets, *[0] * (MOST_DIAGONALS - len(offsets)))


class ClassTerms(NamedTuple):
    """Stands in for the row sums of `tabled_rows`: a row's own term is of_x·x + of_b·b."""

    of_x: Array  # for each class
    of_b: Array
    b: Array


@jit
def diagonal_entry(values: Array, row_class: Array | None, k: int, i: int) -> Any:
    """Row i's entry on diagonal k."""
    if row_class is None:
        return values[np.uint64(k), np.uint64(i)]
    return values[np.uint64(k), row_class[np.uint64(i)]]


@jit_apart
def diagonal_rows(
    start: int,
    stop: int,
    values: Array,
    row_sums: Array | None,
    offsets: tuple[int, ...],
    x: Array,
    y: Array,
) -> None:
    """Adds three diagonals at a time: with fewer streams in a loop, memory runs at half speed."""
    count, reach = len(values), max(-offsets[0], offsets[len(values) - 1], 0)
    for first in range(np.int64(start), np.int64(stop), 2 * _BLOCK):
        last = min(first + 2 * _BLOCK, np.int64(stop))
        for i in range(np.uint64(first), np.uint64(last)):
            y[i] = _own_term(row_sums, i, x[i])
        k, is_inside = 0, reach <= first and last + reach <= len(x)
        while k < count:
            if row_sums is not None and offsets[k] == 0:
                k += 1
            elif is_inside and k + 3 <= count:
                _add_three(first, last, values[k:], offsets, k, row_sums, x, y)
                k += 3
            else:
                low, high = max(first, -offsets[k]), min(last, len(x) - offsets[k])
                sums, entries = y[low : max(low, high)], values[k, low:]
                own, other = x[low:], x[low + offsets[k] :]
                for i in range(len(sums)):
                    sums[i] += _term(entries[i], other[i], own[i], row_sums)
                k += 1


@jit
def _add_three(
    first: int,
    last: int,
    values: Array,
    offsets: tuple[int, ...],
    k: int,
    row_sums: Array | None,
    x: Array,
    y: Array,
) -> None:
    a, b, c = values[0, first:], values[1, first:], values[2, first:]
    sums, own = y[first:last], x[first:]
    xa, xb, xc = x[first + offsets[k] :], x[first + offsets[k + 1] :], x[first + offsets[k + 2] :]
    for i in range(len(sums)):
        two = _term(a[i], xa[i], own[i], row_sums) + _term(b[i], xb[i], own[i], row_sums)
        sums[i] += two + _term(c[i], xc[i], own[i], row_sums)


@jit_apart
def tabled_rows(
    start: int,
    stop: int,
    table: Array,
    row_class: Array,
    row_sums: Array | ClassTerms | None,
    offsets: tuple[int, ...],
    x: Array,
    y: Array,
) -> None:
    """Treats a block as if all its rows were of its usual class, and then redoes the others."""
    for first in range(np.int64(start), np.int64(stop), _BLOCK):
        last = min(first + _BLOCK, np.int64(stop))
        is_inside = first + offsets[0] >= 0 and last + offsets[len(table) - 1] <= len(x)
        # At odd places: on a grid whose side is a power of two, round ones all lie on its walls.
        a, b, c = (
            row_class[min(first + 293, last - 1)],
            row_class[min(first + 550, last - 1)],
            row_class[min(first + 811, last - 1)],
        )
        usual = (a if a == c else b) if is_inside else -1
        if is_inside:
            _alike_rows(first, last, table[:, usual], offsets, _of_class(row_sums, usual), x, y)
        i = _next_unusual(row_class, usual, np.uint64(first), np.uint64(last))
        while i < np.uint64(last):
            entries, end = table[:, row_class[i]], i + np.uint64(1)
            own = _of_class(row_sums, row_class[i])
            if i + _STRIDE < np.uint64(last) and row_class[i + _STRIDE] == row_class[i]:
                end = _next_unusual(row_class, np.int64(row_class[i]), i, np.uint64(last))
            if end - i >= _STRIDE:  # a line along a wall
                _alike_rows(np.int64(i), np.int64(end), entries, offsets, own, x, y)
            else:
                total, end = _own_term(own, i, x[i]), i + np.uint64(1)
                for k in range(len(table)):
                    if entries[k] != 0:
                        total += _term(entries[k], x[i + np.uint64(offsets[k])], x[i], row_sums)
                y[i] = total
            i = _next_unusual(row_class, usual, end, np.uint64(last))


@jit_apart
def _alike_rows(
    first: int,
    last: int,
    entries: Array,
    offsets: tuple[int, ...],
    row_sums: Array | None,
    x: Array,
    y: Array,
) -> None:
    for k in range(0, len(entries), 5):
        _add_five(first, last, entries[k:], offsets, k, row_sums, x, y)


@jit
def _add_five(
    first: int,
    last: int,
    entries: Array,
    offsets: tuple[int, ...],
    k: int,
    row_sums: Array | None,
    x: Array,
    y: Array,
) -> None:
    """Diagonals k to k + 4 in one pass. With more, LLVM no longer vectorises the loop."""
    a, xa = _stream(entries, 0, offsets, k, x, first)
    b, xb = _stream(entries, 1, offsets, k, x, first)
    c, xc = _stream(entries, 2, offsets, k, x, first)
    d, xd = _stream(entries, 3, offsets, k, x, first)
    e, xe = _stream(entries, 4, offsets, k, x, first)
    sums, own = y[first:last], x[first:]
    for i in range(len(sums)):
        near = _term(a, xa[i], own[i], row_sums) + _term(b, xb[i], own[i], row_sums)
        far = _term(c, xc[i], own[i], row_sums) + _term(d, xd[i], own[i], row_sums)
        base = sums[i] if k else _own_term(row_sums, np.uint64(first + i), own[i])
        sums[i] = base + _term(e, xe[i], own[i], row_sums) + near + far


@jit
def _stream(
    entries: Array, j: int, offsets: tuple[int, ...], k: int, x: Array, first: int
) -> tuple[complex, Array]:
    if j < len(entries) and entries[j] != 0:  # a zero may lie outside the matrix
        return entries[j], x[first + offsets[k + j] :]
    return entries.dtype.type(0), x[first:]


@jit_by_type
def _of_class(row_sums: Any, kind: int) -> Callable[..., Any]:
    def numbers(row_sums: Any, kind: int) -> Any:
        return row_sums.of_x[kind], row_sums.of_b[kind], row_sums.b

    def unchanged(row_sums: Any, kind: int) -> Any:
        return row_sums

    return numbers if hasattr(row_sums, "fields") else unchanged


@jit_by_type
def _own_term(row_sums: Any, i: int, own: complex) -> Callable[..., complex]:
    def nothing(row_sums: Any, i: int, own: complex) -> complex:
        return type(own)(0)

    def centred(row_sums: Any, i: int, own: complex) -> complex:
        return row_sums[i] * own

    def of_class(row_sums: Any, i: int, own: complex) -> complex:
        return row_sums[0] * own + row_sums[1] * row_sums[2][i]

    return (
        nothing if row_sums.name == "none" else centred if hasattr(row_sums, "ndim") else of_class
    )


@jit
def _term(entry: complex, other: complex, own: complex, row_sums: Array | None) -> complex:
    if row_sums is not None:
        return entry * (other - own)
    return entry * (other if entry != 0 else type(other)(0))  # or an infinity would spread


@jit
def _next_unusual(row_class: Array, usual: int, i: np.uint64, stop: np.uint64) -> np.uint64:
    while usual >= 0 and i + _LONG_STRIDE <= stop and _all_are(row_class, usual, i, _LONG_STRIDE):
        i += _LONG_STRIDE
    while usual >= 0 and i + _STRIDE <= stop and _all_are(row_class, usual, i, _STRIDE):
        i += _STRIDE
    while i < stop and row_class[i] == usual:
        i += np.uint64(1)
    return i


@jit
def _all_are(row_class: Array, usual: int, i: np.uint64, count: np.uint64) -> bool:
    differs = np.uint8(0)
    for step in range(count):
        differs = np.uint8(differs | row_class[i + step] ^ np.uint8(usual))
    return not differs
