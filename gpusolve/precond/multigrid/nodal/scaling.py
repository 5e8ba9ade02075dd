"""Block Jacobi, built into a level.

With L·Lᵀ the diagonal blocks of A, a level holds L⁻¹·A·L⁻ᵀ. Plain sweeps on that are block Jacobi
on A, at no cost in the cycle, and its entries fit single precision whatever the units.
"""

from typing import Any, NamedTuple

import numpy as np

from gpusolve.precond.multigrid.nodal.parameters import LOST_PIVOT
from gpusolve.runtime import Array, Device, Gpu, jit, kernel
from gpusolve.sparse.block_matrix import BlockMatrix
from gpusolve.sparse.formats.blocks import fixed_sizes, place_in_rows
from gpusolve.sparse.pattern import Entries, entries_of, find_entry, rows_within
from gpusolve.sparse.primitives.block_product import Bsr


class InRows(NamedTuple):
    """Full blocks that are still CSR's values, to be read times `unit`."""

    values: Array
    is_free: Array  # a row that is not loses its links
    unit: Array


class InPlace(NamedTuple):
    """Blocks that are read where they will be written."""

    unused: int = 0

    @property
    def cuda_type(self) -> str:
        return "InPlace"


def scale_to_identity(
    A: Bsr,
    source: InRows | None,
    vectors: Array,
    no_energy: float,
    factors: Array,
    rounded: BlockMatrix,
) -> Array:
    """Scales A and its near-null `vectors` in place, and puts L⁻¹ in `factors`.

    Returns each link's strength. An unknown with a pivot below `no_energy` is left unscaled.
    """
    device, (nodes, size, count) = A.pattern.device, vectors.shape
    matrix = (A.pattern.indptr, A.pattern.indices, _argument(device, source), A.blocks)
    sizes = fixed_sizes(device, size, count) if isinstance(device, Gpu) else None
    device.run(factor_diagonal, nodes, sizes, *matrix, no_energy, vectors, factors)
    strengths = device.empty(A.pattern.size, np.float32)
    _scale(A, source, factors, factors, rounded, strengths)
    return strengths


def scale_columns(P: Bsr, factors: Array, rounded: BlockMatrix) -> None:
    """P·L⁻ᵀ, in place."""
    _scale(P, None, None, factors, rounded, None)


def _scale(
    A: Bsr, source: InRows | None, left: Array, right: Array, rounded: BlockMatrix, strengths: Array
) -> None:
    """`rounded` gets the result too, which saves reading it again."""
    device, pattern = A.pattern.device, A.pattern
    sizes, entries = fixed_sizes(device, *A.blocks.shape[1:]), device.struct(pattern.entries())
    arrays = (_argument(device, source), left, right, A.blocks, rounded.values, strengths)
    device.run(scale_blocks, pattern.size, sizes, entries, *arrays)


def _argument(device: Device, source: InRows | None) -> Any:
    """A kernel that could read either would need twice the registers."""
    return device.struct(source or InPlace()) if isinstance(device, Gpu) else source


@jit
def _fetch(source: InRows, indptr: Array, i: int, j: int, k: int, size: int, blocks: Array) -> None:
    values, is_free, unit = source
    for r in range(size):
        row, line = i * size + r, place_in_rows(indptr, size, i, k, r)
        for c in range(size):
            is_kept = row == j * size + c or (is_free[row] and is_free[j * size + c])
            blocks[k, r, c] = unit[0] * values[line + c] if is_kept else 0


@kernel()
def factor_diagonal(
    start: int,
    stop: int,
    sizes: None,
    indptr: Array,
    indices: Array,
    source: InRows | None,
    blocks: Array,
    no_energy: float,
    vectors: Array,
    factors: Array,
) -> None:
    """It is quick enough without being compiled for each shape."""
    _, size, count = vectors.shape
    for i in range(start, stop):
        k, L = find_entry(indptr, indices, i, np.int64(i), True), factors[i]
        if source is not None and k >= 0:
            _fetch(source, indptr, np.int64(i), np.int64(i), k, size, blocks)
        for c in range(size):
            diagonal = blocks[k, c, c] if k >= 0 else 0.0
            pivot = diagonal
            for s in range(c):
                pivot -= L[c, s] ** 2
            if not pivot > max(LOST_PIVOT * diagonal, no_energy):
                pivot = diagonal if diagonal > no_energy else 1.0
            L[c, c] = np.sqrt(pivot)
            for r in range(c + 1, size):
                total = blocks[k, r, c] if k >= 0 else 0.0
                for s in range(c):
                    total -= L[r, s] * L[c, s]
                L[r, c], L[c, r] = total / L[c, c], 0
        for r in range(size):
            for c in range(count):
                total = 0.0
                for s in range(r, size):
                    total += L[s, r] * vectors[i, s, c]
                vectors[i, r, c] = total
        for r in range(size):
            for c in range(r):
                total = 0.0
                for s in range(c, r):
                    total -= L[r, s] * L[s, c]
                L[r, c] = total / L[r, r]
            L[r, r] = 1 / L[r, r]


@kernel()
def scale_blocks(
    start: int,
    stop: int,
    sizes: Any,
    pattern: Entries,
    source: InRows | None,
    left: Array | None,
    right: Array,
    blocks: Array,
    rounded: Array,
    strengths: Array | None,
) -> None:
    height, width = len(sizes[0]), len(sizes[1])
    for i in rows_within(pattern.indptr, start, stop):
        for k in entries_of(pattern.indptr, i):
            j, squares = np.uint64(pattern.indices[k]), 0.0
            if source is not None:
                _fetch(
                    source, pattern.indptr, np.int64(i), np.int64(j), np.int64(k), height, blocks
                )
            if left is not None:
                for r in range(height - 1, -1, -1):
                    for c in range(width):
                        total = 0.0
                        for s in range(r + 1):
                            total += left[i, r, s] * blocks[k, s, c]
                        blocks[k, r, c] = total
            for r in range(height):
                for c in range(width - 1, -1, -1):
                    total = 0.0
                    for s in range(c + 1):
                        total += right[j, c, s] * blocks[k, r, s]
                    blocks[k, r, c] = rounded[k, r, c] = total
                    squares += total**2
            if strengths is not None:
                strengths[k] = 0 if i == j else np.sqrt(squares / height)
