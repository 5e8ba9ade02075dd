"""The price of a small system's factors, by SciPy alone: matching.py and ordering.py compile."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import (
    connected_components,
    maximum_bipartite_matching,
    reverse_cuthill_mckee,
)

from gpusolve.solver.direct import price
from gpusolve.solver.direct.host import Scaled, matched
from gpusolve.solver.direct.ordering import HUB, Elimination
from gpusolve.sparse.pattern import places, row_of_each_entry, with_values

WIDEST_CHOLESKY = 200  # LAPACK factors a band up to this wide faster than SuperLU does a mesh
SHORT_BAND = 100_000  # numbers; LAPACK factors them in less time than a search for fill takes
FILLED = 0.5  # of the envelope: minimum degree's share on grids; other meshes have less


def small_price(scaled: Scaled, may_be_definite: bool) -> price.Price | None:
    """None if the matrix is structurally singular."""
    A, n = scaled.matrix, scaled.matrix.shape[0]
    if may_be_definite and scaled.pivots_on_diagonal:
        order, widths = _envelope(A)
        if (width := int(widths.max())) <= WIDEST_CHOLESKY:
            stored = n * (width + 1) * A.dtype.itemsize
            return price.Price("cholesky", price.OVERHEAD + 1.5 * stored, stored / 6, stored, order)
        return price.with_fill(A, True, _within_envelope(A, widths))
    if band := price.as_band(A, SHORT_BAND):
        return band
    if (A := matched(A, _row_of_each_column)) is None:
        return None
    return price.by_elimination(A, scaled.pivots_on_diagonal, _within_envelope)


def _row_of_each_column(A: sp.csr_array) -> np.ndarray | None:
    rows = maximum_bipartite_matching(A, perm_type="row")
    return None if (rows < 0).any() else rows


def _within_envelope(A: sp.csr_array, widths: np.ndarray | None = None) -> Elimination:
    """SuperLU will find the order, so the fill is a guess. A's `widths` may be known."""
    n, is_hub = A.shape[0], np.diff(A.indptr) > HUB * A.shape[0] ** 0.5
    if 0 < is_hub.sum() < n:
        widths = _envelope(A[~is_hub][:, ~is_hub])[1]
    elif widths is None:
        widths = _envelope(A)[1]
    lengths = 1 + FILLED * widths + (n - len(widths))
    fill, products = float(lengths.sum()), float((lengths**2).sum())
    # Leaves and chains fill nothing, and leave at most two vertices for each independent cycle.
    core = 2 * _cycles(A)
    return Elimination(
        np.empty(0, int), min(fill, 3 * n + core**2 / 2), min(products, 9 * n + core**3 / 3)
    )


def _cycles(A: sp.csr_array) -> float:
    """The edges of a symmetric pattern that a spanning forest lacks; infinity if they are many."""
    n, edges = A.shape[0], (A.nnz - np.count_nonzero(A.diagonal())) / 2
    if edges > price.NEARLY_A_TREE * n:
        return np.inf
    return edges - n + connected_components(with_values(A, np.ones(A.nnz)), directed=False)[0]


def _envelope(A: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """An order that keeps a symmetric pattern near the diagonal, and how far each row reaches."""
    order = reverse_cuthill_mckee(A, symmetric_mode=True)
    first = (place := places(order)).copy()
    np.minimum.at(first, row_of_each_entry(A.indptr), place.take(A.indices))
    return order, place - first
