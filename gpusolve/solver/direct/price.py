"""What a factorisation would cost, from the pattern.

Work is counted in entries touched. Its factors were fitted so that one is about a nanosecond on a
CPU; only their ratios to those of rent.py matter.
"""

import math
import os
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from gpusolve.solver.direct.ordering import Elimination
from gpusolve.sparse.pattern import row_of_each_entry, with_values

MEMORY_VARIABLE, DEFAULT_GB = "GPUSOLVE_FACTOR_GB", 2.0  # what a laptop can spare
MOST_ENTRIES = 2**31 - 1  # SuperLU's indices have 32 bits
OVERHEAD = 5e5  # of any factorisation: copying and scaling A, and starting a thread
LEAST_FROM_GPU = 2e7  # a count needs Numba, whose loading a quick solve on a GPU is spared
MOST_IF_SMALL = 5e6  # as a first guess, since small.py soon finds the price
NEARLY_A_TREE = 1.1  # edges a vertex
TINY = 200  # rows; any order is good enough
DENSE_SHARE = 0.2  # with so many of its entries, a matrix fills up in any order
FULL_BAND = 8  # times the entries; a band that holds no more is as good as any order
# Pivots off the diagonal need an order for AᵀA, which on meshes and networks gave this much more.
PIVOTING_FILL, PIVOTING_PRODUCTS = 2.5, 5.0


class Price(NamedTuple):
    # "dense", "band", "cholesky", "symmetric", "general" or "singular"; None for a guess
    kind: str | None
    work: float
    substitution: float  # the work of one solve with the factors
    memory: float  # in bytes
    order: np.ndarray | None = None


def memory_limit() -> float:
    """In bytes."""
    text = os.environ.get(MEMORY_VARIABLE) or str(DEFAULT_GB)
    try:
        gigabytes = float(text)
    except ValueError:
        gigabytes = math.nan
    if not gigabytes >= 0:
        raise ValueError(f"{MEMORY_VARIABLE} is {text!r}; set it to a number of GB, or 0 for none")
    return 1e9 * gigabytes


def at_a_glance(n: int, entries: int, offsets: list[int] | None, itemsize: int) -> Price:
    """Without a pass over A. `offsets` are those of its diagonals, if they are known."""
    most = FULL_BAND * entries
    if offsets and (band := _band(n, most, -min(*offsets, 0), max(*offsets, 0), itemsize)):
        return band
    if n <= TINY or entries >= DENSE_SHARE * n * n:
        return _dense(n, itemsize)
    # A planar mesh's, which is several times the cost of finding the true price.
    work = OVERHEAD + max(400 * entries, 0.45 * entries**1.5)
    return Price(None, work, 8 * n * math.log2(n), entries * itemsize)


def as_band(A: sp.csr_array, most: float = 0) -> Price | None:
    """If its band is narrow, or holds at most `most` numbers."""
    return _band(A.shape[0], max(FULL_BAND * A.nnz, most), *bandwidths(A), A.dtype.itemsize)


def bandwidths(A: sp.csr_array) -> tuple[int, int]:
    """Below the diagonal, and above it."""
    offsets = A.indices - row_of_each_entry(A.indptr)
    return -int(offsets.min(initial=0)), int(offsets.max(initial=0))


def by_elimination(
    A: sp.csr_array, pivots_on_diagonal: bool, eliminate: Callable[[sp.csr_array], Elimination]
) -> Price:
    """Of a matrix with no stored zeros, whose diagonal is full unless its pattern is symmetric."""
    links = with_values(A, row_of_each_entry(A.indptr) != A.indices)
    return with_fill(A, pivots_on_diagonal, eliminate(links + links.T))


def with_fill(A: sp.csr_array, pivots_on_diagonal: bool, elimination: Elimination) -> Price:
    n, itemsize = A.shape[0], A.dtype.itemsize
    sparse, dense = _sparse(n, elimination, pivots_on_diagonal, itemsize), _dense(n, itemsize)
    return dense if dense.work < sparse.work and dense.memory < 2 * sparse.memory else sparse


def _dense(n: int, itemsize: int) -> Price:
    work = OVERHEAD + (n**3 / 40 + 30 * n * n) * itemsize / 8
    return Price("dense", work, n * n * itemsize / 8, n * n * itemsize)


def _band(n: int, most: float, below: int, above: int, itemsize: int) -> Price | None:
    stored = n * (2 * below + above + 1)  # pivoting widens it
    if stored > min(most, n * n):
        return None
    work = OVERHEAD + 150 * n + (20 + below / 4) * stored * itemsize / 8
    return Price("band", work, 30 * n + stored, stored * itemsize)


def _sparse(n: int, elimination: Elimination, pivots_on_diagonal: bool, itemsize: int) -> Price:
    order, fill, products = elimination
    stored = 2 * fill
    if not pivots_on_diagonal:
        stored, products = PIVOTING_FILL * stored, PIVOTING_PRODUCTS * products
    work = OVERHEAD + 500 * n + (25 * stored + products / 4) * itemsize / 8
    memory = stored * (itemsize + 4) + 200 * n if stored <= MOST_ENTRIES else math.inf
    kind = "symmetric" if pivots_on_diagonal else "general"
    return Price(kind, work, 30 * n + stored * itemsize / 4, memory, order)
