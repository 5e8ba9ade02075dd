"""Whether a matrix equals its conjugate transpose, to rounding."""

from typing import Any, NamedTuple

import numpy as np

from gpusolve.analysis.row_statistics import RowStatistics
from gpusolve.blas.level1.norm import norm
from gpusolve.runtime import Array, Max, jit, kernel, wide
from gpusolve.sparse.formats.blocks import fixed_sizes
from gpusolve.sparse.formats.diagonals import diagonal_entry
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.operator import Operator
from gpusolve.sparse.pattern import Entries, entries_of, find_entry, rows_within


class Symmetry(NamedTuple):
    whole: bool
    inside: bool  # apart from the links into identity rows, whose only entry is on the diagonal


def symmetry_of(A: Matrix, statistics: RowStatistics, is_sorted: bool) -> Symmetry:
    if statistics.facts.complex_diagonal:
        return Symmetry(False, False)
    device, asymmetry, sizes = A.device, Max(A.device, 2), statistics.rows[:2]
    offsets = A.form.offsets[: len(A.form.values)] if A.is_stencil else None
    if offsets and offsets == tuple(-offset for offset in reversed(offsets)):
        device.run(stencil_asymmetry, A.shape[0], A.argument, *sizes, asymmetry)
    elif graph := A.blocks:
        size, blocks = A.shape[0] // graph.shape[0], device.struct(graph.entries())
        block = fixed_sizes(device, size, size)
        device.run(block_asymmetry, graph.size, block, blocks, A.values, *sizes, asymmetry)
    else:
        entries = (device.struct(A.pattern.entries()), A.values, is_sorted)
        device.run(largest_asymmetry, A.pattern.size, *entries, *sizes, asymmetry)
    return Symmetry(*(gap <= allowed_asymmetry(A.dtype) for gap in asymmetry.read()))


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
                    gap = values[_place(indptr, size, i, k, r) + c]
                    gap -= values[_place(indptr, size, j, mirror, c) + r] if mirror >= 0 else 0
                    if gap != 0:
                        ends = i * size + r, j * size + c
                        largest = _noting(largest, abs(gap), *ends, diagonal, others_size)
    return largest


@jit
def _place(indptr: Array, size: int, i: int, k: int, r: int) -> int:
    """Where line r of block k, which is in row i, begins among CSR's values."""
    return (indptr[i] * (size - 1) + r * (indptr[i + 1] - indptr[i]) + k) * size
