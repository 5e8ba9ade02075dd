"""Keeps a residual from passing by luck.

An x that has run off along a null vector makes the terms of A·x so large that their rounded sum
may equal b, though no x solves the system. Such rows are summed again, exactly.
"""

import math

import numpy as np

from gpusolve.analysis.system import MatrixSystem, System
from gpusolve.blas.level1.norm import norm
from gpusolve.runtime import Array, wide
from gpusolve.sparse.pattern import row_of_each_entry

MOST_ROWS = 3_000  # luck takes a short iteration, so larger systems are spared the cost
BLURRED = 1e-6 * 2.0**52  # times ‖b‖; rounding such a term hides a millionth of b
HALF = 26  # bits; the product of two such numbers is exact


def may_cancel(system: System, x: Array, b_norm: float) -> bool:
    if not isinstance(system, MatrixSystem) or system.peers or system.n > MOST_ROWS:
        return False
    facts = system.statistics.facts
    largest = math.inf if facts.missing_diagonal else facts.largest_diagonal * (1 + facts.coupling)
    return largest * norm(system.device, x) > BLURRED * b_norm


@np.errstate(all="ignore")
def sum_exactly(system: MatrixSystem, x: Array, b: Array, r: Array, b_norm: float) -> None:
    """Corrects r = b − A·x in the rows that have huge terms."""
    device, A = system.device, system.matrix
    arrays = A.pattern.indptr, A.pattern.indices, A.values, x, b, r
    indptr, indices, values, x, b, exact = (np.asarray(device.download(each)) for each in arrays)
    values, factors = values.astype(wide(values.dtype), copy=False), x[indices]
    for i in np.unique(row_of_each_entry(indptr)[abs(values * factors) > BLURRED * b_norm]):
        a, v = (each[indptr[i] : indptr[i + 1]] for each in (values, factors))
        real = _less_products(b[i].real, np.r_[a.real, -a.imag], np.r_[v.real, v.imag])
        imag = _less_products(b[i].imag, np.r_[a.real, a.imag], np.r_[v.imag, v.real])
        exact[i] = complex(real, imag) if exact.dtype.kind == "c" else real
    r[...] = device.upload(exact)


def _less_products(start: float, a: np.ndarray, x: np.ndarray) -> float:
    """start − a·x, rounded once. See Dekker, Numer. Math. 18 (1971)."""
    return math.fsum([start, *-(_halves(a)[:, None] * _halves(x)).ravel()])


def _halves(numbers: np.ndarray) -> np.ndarray:
    fractions, exponents = np.frexp(numbers)
    high = np.ldexp(np.round(fractions * 2**HALF), exponents - HALF)
    return np.stack([high, numbers - high])
