"""Whether a matrix equals its conjugate transpose, to rounding."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gpusolve.analysis.row_statistics import RowStatistics
from gpusolve.blas.level1.norm import norm
from gpusolve.runtime import Array, Max, Sum, jit, kernel, numpy_form, wide
from gpusolve.sparse.formats.blocks import fixed_sizes, place_in_rows
from gpusolve.sparse.formats.diagonals import diagonal_entry
from gpusolve.sparse.formats.packed.mirrored import can_mirror
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.operator import Operator
from gpusolve.sparse.pattern import (
    SCRAMBLER,
    Entries,
    entries_of,
    find_entry,
    row_of_each_entry,
    rows_within,
)

FEWEST_FOR_SKEW_SUM = 4096  # rows; the search in a smaller matrix takes no time
IMAGINARY_WEIGHT = 1.3247  # no round number, or a difference such as 1 − i could cancel itself


class Symmetry(NamedTuple):
    whole: bool
    inside: bool  # apart from the links into identity rows, whose only entry is on the diagonal
    exact: bool = False  # so nearly that no residual in double precision could tell A from Aᴴ


def symmetry_of(
    A: Matrix, statistics: RowStatistics, is_sorted: bool, in_full: bool = False
) -> Symmetry:
    """Unless it is measured `in_full`, a symmetry that is exact may not be known to be."""
    if statistics.facts.complex_diagonal:
        return Symmetry(False, False)
    device, sizes, allowed = A.device, statistics.rows[:2], allowed_asymmetry(A.dtype)
    is_large = not in_full and A.shape[0] >= FEWEST_FOR_SKEW_SUM
    if A.is_stencil and can_mirror(A.form):
        device.run(stencil_asymmetry, A.shape[0], A.argument, *sizes, gaps := Max(device, 2))
    elif graph := A.blocks:
        size, blocks = A.shape[0] // graph.shape[0], device.struct(graph.entries())
        block, gaps = fixed_sizes(device, size, size), Max(device, 2)
        device.run(block_asymmetry, graph.size, block, blocks, A.values, *sizes, gaps)
    elif is_large and _skew_sum(A, sizes[1]) <= allowed_asymmetry(np.dtype(float)):
        return Symmetry(True, True)
    else:
        entries = (device.struct(A.pattern.entries()), A.values, is_sorted)
        device.run(largest_asymmetry, A.pattern.size, *entries, *sizes, gaps := Max(device, 2))
    whole, inside = gaps.read()
    return Symmetry(whole <= allowed, inside <= allowed, whole <= float(np.finfo(float).eps))


def _skew_sum(A: Matrix, others_size: Array) -> float:
    """A random combination of all a[i,j] − conj(a[j,i]), which needs no search for a[j,i].

    Each counts at least as much as in `largest_asymmetry`, and they are most unlikely to cancel.
    """
    arrays, total = (A.pattern.indptr, A.pattern.indices, A.values, others_size), Sum(A.device)
    A.device.run(add_skew_parts, A.shape[0], *arrays, total)
    return float(abs(total.read()[0]))


def allowed_asymmetry(dtype: np.dtype) -> float:
    """Assembly in double precision often leaves more than a few roundings; CG does not notice."""
    return max(1e-11, 16 * float(np.finfo(dtype).eps))


def acts_hermitian(A: Operator, dtype: np.dtype) -> bool:
    """Whether yᴴ·A·x equals (A·y)ᴴ·x for two fixed random vectors, to half of `dtype`'s digits."""
    device, n = A.device, A.shape[0]
    noise = np.random.default_rng(0).standard_normal((2, n)).astype(dtype)
    x, y = device.upload(noise.astype(wide(dtype)))
    ax, ay = device.empty((2, n), x.dtype)
    A.apply(x, ax)
    A.apply(y, ay)
    with np.errstate(all="ignore"):
        gap = float(abs((y * ax - ay.conj() * x).sum()))
    return not gap > np.sqrt(np.finfo(dtype).eps) * norm(device, ax)


@jit
def _noting(largest: Any, gap: float, i: int, j: int, diagonal: Array, others_size: Array) -> Any:
    own, other = abs(diagonal[i]), abs(diagonal[j])
    share = gap / min(own + others_size[i], other + others_size[j])
    is_fixed = others_size[i] == 0 or others_size[j] == 0
    return max(largest[0], share), largest[1] if is_fixed else max(largest[1], share)


@kernel()
def stencil_asymmetry(
    start: int, stop: int, A: Any, diagonal: Array, others_size: Array
) -> tuple[float, float]:
    largest, count = (0.0, 0.0), len(A.values)
    for k in range((count + 1) // 2, count):
        for i in range(int(start), min(int(stop), len(diagonal) - A.offsets[k])):
            j = i + A.offsets[k]
            mirrored = np.conj(diagonal_entry(A.values, A.row_class, count - 1 - k, j))
            gap = abs(diagonal_entry(A.values, A.row_class, k, i) - mirrored)
            if gap > 0:
                largest = _noting(largest, gap, i, j, diagonal, others_size)
    return largest


@kernel()
def largest_asymmetry(
    start: int,
    stop: int,
    A: Entries,
    values: Array,
    is_sorted: bool,
    diagonal: Array,
    others_size: Array,
) -> tuple[float, float]:
    indptr, indices, largest = A.indptr, A.indices, (0.0, 0.0)
    for i in rows_within(indptr, start, stop):
        row = np.int64(i)
        for k in entries_of(indptr, i):
            j = np.uint64(indices[k])
            if j == i:
                continue
            mirror = find_entry(indptr, indices, j, row, is_sorted)
            gap = abs(values[k] - (0.0 if mirror < 0 else np.conj(values[np.uint64(mirror)])))
            if gap > 0:
                largest = _noting(largest, gap, i, j, diagonal, others_size)
    return largest


@kernel()
def add_skew_parts(
    start: int, stop: int, indptr: Array, indices: Array, values: Array, others_size: Array
) -> float:
    total = lost = 0.0  # Kahan's sum, since a chunk is long
    for i in range(start, stop):
        row, own = lost, np.int64(i)
        for k in entries_of(indptr, i):
            j, a = np.int64(indices[k]), values[k]
            size = np.float64(min(others_size[i], others_size[np.uint64(j)])).view(np.int64)
            lot = (own + j) * (own ^ j) * SCRAMBLER & 0xFFFFFFFF
            weight = np.int64((2046 - (size >> 52)) << 52 | (lot & 0x7FFFFFFF) << 21).view(
                np.float64
            )
            part = (a.real if j > own else -a.real) + IMAGINARY_WEIGHT * a.imag
            row += (1 - 2 * (lot >> 31)) * weight * part if j != own and a != 0 else 0.0
        total, lost = total + row, row - ((total + row) - total)
    return total


@numpy_form(largest_asymmetry)
def _(
    n: int, A: Entries, values: Array, is_sorted: bool, diagonal: Array, others_size: Array
) -> tuple[Array, Array]:
    matrix = sp.csr_array((values, A.indices, A.indptr), (len(diagonal),) * 2, diagonal.dtype)
    mirror = matrix.tocsc()  # whose arrays are those of the transpose's CSR
    pairs = (A.indptr, mirror.indptr), (A.indices, mirror.indices), (values, mirror.data.conj())
    if all(np.array_equal(*pair) for pair in pairs):
        return 0.0, 0.0
    skew = matrix - mirror.T.conj(copy=False)  # which stores no zeros
    i, j = row_of_each_entry(skew.indptr), skew.indices
    i, j, gaps = (each[i != j] for each in (i, j, abs(skew.data)))
    whole = abs(diagonal) + others_size
    shares = gaps / np.minimum(whole[i], whole[j])
    return shares, shares[(others_size[i] != 0) & (others_size[j] != 0)]


@kernel()
def block_asymmetry(
    start: int,
    stop: int,
    sizes: Any,
    A: Entries,
    values: Array,
    diagonal: Array,
    others_size: Array,
) -> tuple[float, float]:
    size, indptr, largest = len(sizes[0]), A.indptr, (0.0, 0.0)
    for row in rows_within(indptr, start, stop):
        i = np.int64(row)
        for k in range(indptr[i], indptr[i + 1]):
            j = np.int64(A.indices[k])
            mirror = find_entry(indptr, A.indices, j, i, True)
            for r in range(size if j >= i or mirror < 0 else 0):
                for c in range(size):
                    gap = values[place_in_rows(indptr, size, i, k, r) + c]
                    if mirror >= 0:
                        gap -= values[place_in_rows(indptr, size, j, mirror, c) + r]
                    if gap != 0:
                        ends = i * size + r, j * size + c
                        largest = _noting(largest, abs(gap), *ends, diagonal, others_size)
    return largest
