"""Block Jacobi, built into a level.

With L·Lᵀ the diagonal blocks of A, a level holds L⁻¹·A·L⁻ᵀ. Plain sweeps on that are block Jacobi
on A, at no cost in the cycle, and its entries fit single precision whatever the units.
"""

from typing import Any

import numpy as np

from gpusolve.precond.multigrid.nodal.parameters import LOST_PIVOT
from gpusolve.runtime import Array, Gpu, kernel
from gpusolve.sparse.formats.blocks import fixed_sizes
from gpusolve.sparse.pattern import Entries, entries_of, find_entry, rows_within
from gpusolve.sparse.primitives.block_product import Bsr


def scale_to_identity(A: Bsr, vectors: Array, no_energy: float, factors: Array) -> Array:
    """Scales A and its near-null `vectors` in place, and puts L⁻¹ in `factors`.

    Returns each link's strength. An unknown with a pivot below `no_energy` is left unscaled.
    """
    device, (nodes, size, count) = A.pattern.device, vectors.shape
    graph = (A.pattern.indptr, A.pattern.indices)
    sizes = fixed_sizes(device, size, count) if isinstance(device, Gpu) else None
    device.run(factor_diagonal, nodes, sizes, *graph, A.blocks, no_energy, vectors, factors)
    strengths = device.empty(A.pattern.size, np.float32)
    _scale(A, factors, factors, strengths)
    return strengths


def scale_columns(P: Bsr, factors: Array) -> None:
    """P·L⁻ᵀ, in place."""
    _scale(P, None, factors, None)


def _scale(A: Bsr, left: Array | None, right: Array, strengths: Array | None) -> None:
    device, pattern = A.pattern.device, A.pattern
    sizes, entries = fixed_sizes(device, *A.blocks.shape[1:]), device.struct(pattern.entries())
    device.run(scale_blocks, pattern.size, sizes, entries, left, right, A.blocks, strengths)


@kernel()
def factor_diagonal(
    start: int,
    stop: int,
    sizes: None,
    indptr: Array,
    indices: Array,
    blocks: Array,
    no_energy: float,
    vectors: Array,
    factors: Array,
) -> None:
    """It is quick enough without being compiled for each shape."""
    _, size, count = vectors.shape
    for i in range(start, stop):
        k, L = find_entry(indptr, indices, i, np.int64(i), True), factors[i]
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
    left: Array | None,
    right: Array,
    blocks: Array,
    strengths: Array | None,
) -> None:
    height, width = len(sizes[0]), len(sizes[1])
    for i in rows_within(pattern.indptr, start, stop):
        for k in entries_of(pattern.indptr, i):
            j, squares = np.uint64(pattern.indices[k]), 0.0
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
                    blocks[k, r, c] = total
                    squares += total**2
            if strengths is not None:
                strengths[k] = 0 if i == j else np.sqrt(squares / height)
