"""The price of a small system's factors, by SciPy alone: matching.py and ordering.py compile."""

import numpy as np
import scipy.sparse as sp
from scipy.sparse.csgraph import maximum_bipartite_matching, reverse_cuthill_mckee

from gpusolve.solver.direct import price
from gpusolve.solver.direct.host import Scaled, matched
from gpusolve.solver.direct.ordering import HUB, Elimination
from gpusolve.sparse.pattern import row_of_each_entry

WIDEST_CHOLESKY = 200  # LAPACK factors a band up to this wide faster than SuperLU does a mesh
FILLED = 0.5  # of the envelope: minimum degree's share on grids; other meshes have less


def small_price(scaled: Scaled, may_be_definite: bool) -> price.Price | None:
    """None if the matrix is structurally singular."""
    A, n = scaled.matrix, scaled.matrix.shape[0]
    if may_be_definite and scaled.pivots_on_diagonal:
        order, widths = _envelope(A)
        if (width := int(widths.max())) <= WIDEST_CHOLESKY:
            stored = n * (width + 1) * A.dtype.itemsize
            return price.Price("cholesky", price.OVERHEAD + 1.5 * stored, stored / 6, stored, order)
    if (A := matched(A, _row_of_each_column)) is None:
        return None
    return price.by_elimination(A, scaled.pivots_on_diagonal, _within_envelope)


def _row_of_each_column(A: sp.csr_array) -> np.ndarray | None:
    rows = maximum_bipartite_matching(A, perm_type="row")
    return None if (rows < 0).any() else rows


def _within_envelope(pattern: sp.csr_array) -> Elimination:
    """SuperLU will find the order, so the fill is a guess."""
    n, is_hub = pattern.shape[0], np.diff(pattern.indptr) > HUB * pattern.shape[0] ** 0.5
    rest = pattern[~is_hub][:, ~is_hub] if 0 < is_hub.sum() < n else pattern
    lengths = 1 + FILLED * _envelope(rest)[1] + (n - rest.shape[0])
    return Elimination(np.empty(0, int), float(lengths.sum()), float((lengths**2).sum()))


def _envelope(A: sp.csr_array) -> tuple[np.ndarray, np.ndarray]:
    """An order that keeps a symmetric pattern near the diagonal, and how far each row reaches."""
    order = reverse_cuthill_mckee(A, symmetric_mode=True)
    place = np.argsort(order)
    first = place.copy()
    np.minimum.at(first, row_of_each_entry(A.indptr), place[A.indices])
    return order, place - first
