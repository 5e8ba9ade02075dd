"""LU factors from LAPACK and SuperLU, and what one trial solve shows of them."""

import copy
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.linalg import get_lapack_funcs
from scipy.sparse.linalg import splu

from gpusolve.solver.direct.background import Kept
from gpusolve.solver.direct.host import Scaled
from gpusolve.solver.direct.openblas import one_thread
from gpusolve.solver.direct.price import Price, bandwidths
from gpusolve.sparse.pattern import places, row_of_each_entry, with_values

Solve = Callable[..., np.ndarray]  # of b, and of `trans`: "N" for A, or "H" for Aᴴ
LAPACK_TRANS = {"N": 0, "H": 2}

PIVOT_THRESHOLD = 1e-3  # of its column's largest entry; a larger diagonal entry is the pivot
STABLE = 1e-8  # a backward error that refinement soon removes
# A is singular to working precision if refinement changes x by this share, or rounding x changes
# A·x by this share of b.
UNSETTLED = 0.01
BRIEF = 2e7  # work that Ctrl-C can wait for
WORTH_THREADS = 2e8  # work


class SingularError(ArithmeticError):
    """A pivot is exactly zero."""


class Factors:
    def __init__(self, scaled: Scaled, price: Price) -> None:
        A, self._left, self._right, _ = scaled
        self._is_real, self._trans = A.dtype.kind == "f", "N"
        with nullcontext() if price.work > WORTH_THREADS else one_thread():
            self._solve = _by_lapack(A, price) or _by_superlu(A, price)
            self.is_stable, self.is_singular = self._try(A)

    def solve(self, b: np.ndarray) -> np.ndarray:
        if self._is_real and b.dtype.kind == "c":
            return self.solve(b.real) + 1j * self.solve(b.imag)
        return self._right * self._solve(self._left * b, self._trans)

    def adjoint(self) -> Self:
        other = copy.copy(self)
        other._left, other._right, other._trans = self._right, self._left, "H"
        return other

    @np.errstate(all="ignore")
    def _try(self, A: sp.csr_array) -> tuple[bool, bool]:
        b = np.random.default_rng(0).uniform(-1, 1, A.shape[0]).astype(A.dtype)
        x = self._solve(b)
        r, terms = b - A @ x, (with_values(A, abs(A.data)) @ abs(x)).max()
        is_settled = abs(self._solve(r)).max() <= UNSETTLED * abs(x).max()
        is_regular = is_settled and terms * np.finfo(float).eps <= UNSETTLED
        return bool(abs(r).max() <= STABLE * terms), not is_regular


def _by_lapack(A: sp.csr_array, price: Price) -> Solve | None:
    """Its factors are plain arrays, so their thread may end."""
    cholesky = partial(_cholesky, order=price.order)
    kinds: dict[str, Any] = {"dense": _dense, "band": _band, "cholesky": cholesky}
    if (factor := kinds.get(price.kind or "")) is None:
        return None
    return factor(A) if price.work <= BRIEF else Kept(lambda: factor(A)).value


def _by_superlu(A: sp.csr_array, price: Price) -> Solve:
    order = {"symmetric": price.order, "cholesky": np.empty(0, int)}.get(price.kind or "")
    kept = Kept(lambda: _sparse(A, order))
    return lambda b, trans="N": kept.value(b, trans)


def _dense(A: sp.csr_array) -> Solve:
    getrf, getrs = get_lapack_funcs(("getrf", "getrs"), (A.data,))
    full = np.zeros(A.shape, A.dtype, order="F")
    full[row_of_each_entry(A.indptr), A.indices] = A.data
    factors, pivots, info = getrf(full, overwrite_a=True)
    if info:
        raise SingularError
    return lambda b, trans="N": getrs(factors, pivots, b, LAPACK_TRANS[trans])[0]


def _band(A: sp.csr_array) -> Solve:
    gbtrf, gbtrs = get_lapack_funcs(("gbtrf", "gbtrs"), (A.data,))
    rows, columns = row_of_each_entry(A.indptr), A.indices
    below, above = bandwidths(A)
    band = np.zeros((2 * below + above + 1, A.shape[0]), A.dtype, order="F")
    band[below + above + rows - columns, columns] = A.data
    factors, pivots, info = gbtrf(band, below, above, overwrite_ab=True)
    if info:
        raise SingularError
    return lambda b, trans="N": gbtrs(factors, below, above, b, pivots, LAPACK_TRANS[trans])[0]


def _cholesky(A: sp.csr_array, order: Any) -> Solve | None:
    """Of a Hermitian A, as the band that it is in `order`. None unless it is definite."""
    pbtrf, pbtrs = get_lapack_funcs(("pbtrf", "pbtrs"), (A.data,))
    place = places(order)
    columns = place.take(A.indices)
    depths = place.repeat(np.diff(A.indptr)) - columns
    lower, sign = np.flatnonzero(depths >= 0), np.sign(A.diagonal()[0].real)
    band = np.zeros((depths.max() + 1, len(order)), A.dtype, order="F")
    band[depths[lower], columns[lower]] = sign * A.data[lower]
    factors, info = pbtrf(band, lower=True, overwrite_ab=True)
    return None if info else lambda b, *_: sign * pbtrs(factors, b[order], lower=True)[0][place]


def _sparse(A: sp.csr_array, order: np.ndarray | None) -> Solve:
    """In `order`, with pivots on the diagonal where they are safe; or with partial pivoting."""
    sizes = {"relax": 1, "panel_size": 8}  # measured faster than SuperLU's own, and smaller
    try:
        if order is None:
            return splu(A.tocsc(), **sizes).solve
        options = {"diag_pivot_thresh": PIVOT_THRESHOLD, "options": {"SymmetricMode": True}}
        if not order.size:
            return splu(A.tocsc(), "MMD_AT_PLUS_A", **options, **sizes).solve
        factors = splu(A[order].tocsc()[:, order], "NATURAL", **options, **sizes)
    except RuntimeError as error:
        is_memory = "malloc" in str(error).lower()
        raise MemoryError(str(error)) if is_memory else SingularError() from None
    place = places(order)
    return lambda b, trans="N": factors.solve(b[order], trans)[place]
