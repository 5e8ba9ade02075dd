"""A as a factorisation needs it: on the host, grounded if it is singular, and scaled."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import scipy.linalg
import scipy.sparse as sp
from scipy.sparse.csgraph import connected_components

from gpusolve.analysis.system import MatrixSystem
from gpusolve.runtime import wide
from gpusolve.sparse.pattern import row_of_each_entry, with_values

# Pivots stay on the diagonal if, with that scaled to 1, no entry is larger than this.
LARGEST_COUPLING = 20.0
MIRRORED = 0.5  # of the entries, in a pattern that counts as symmetric
ROUNDING = 1e-10  # of a null vector's largest entry


class Scaled(NamedTuple):
    """diag(left)·A·diag(right), in double precision. Powers of two round nothing."""

    matrix: sp.csr_array
    left: np.ndarray
    right: np.ndarray
    pivots_on_diagonal: bool


def prepared(system: MatrixSystem, may_trust_diagonal: bool = True) -> Scaled:
    matrix, download = system.matrix, system.device.download
    values = np.array(download(matrix.values), wide(matrix.dtype))
    indices, indptr = (
        np.array(download(a)) for a in (matrix.pattern.indices, matrix.pattern.indptr)
    )
    A = sp.csr_array((values, indices, indptr), matrix.shape)
    A.eliminate_zeros()
    A.sort_indices()
    if system.nullspace:
        A = _grounded(A, _grounds(system, A))
    diagonal, lengths = abs(A.diagonal()), np.diff(A.indptr)
    if may_trust_diagonal and diagonal.all() and (system.hermitian or _is_mirrored(A)):
        left = right = _inverse_power_of_two(np.sqrt(diagonal))
        with np.errstate(over="ignore"):
            values = A.data * left.repeat(lengths) * right.take(A.indices)
        if abs(values).max(initial=0) <= LARGEST_COUPLING:
            A.data = values
            return Scaled(A, left, right, True)
    # By sums, so that a long row is the last to be a pivot: it would fill every row that it meets.
    left = _inverse_power_of_two(abs(A).sum(axis=1))
    A.data *= left.repeat(lengths)
    return Scaled(A, left, np.ones(system.n), False)


def matched(A: sp.csr_array, match: Callable[[sp.csr_array], Any]) -> sp.csr_array | None:
    """A with rows in an order whose graph shows the fill; None if it is structurally singular."""
    if A.diagonal().all():
        return A
    if (rows := match(A)) is None:
        return None
    return A if _is_mirrored(A) else A[rows]


def _is_mirrored(A: sp.csr_array) -> bool:
    pattern, own = with_values(A, A.data != 0), np.count_nonzero(A.diagonal())
    return pattern.multiply(pattern.T).nnz - own >= MIRRORED * (A.nnz - own)


def _inverse_power_of_two(sizes: np.ndarray) -> np.ndarray:
    return np.ldexp(1.0, np.clip(-np.frexp(sizes)[1], -1000, 1000))


def _grounded(A: sp.csr_array, rows: np.ndarray) -> sp.csr_array:
    """Doubles these rows' diagonal. For b in A's range x is then zero there, and still solves A."""
    if (diagonal := A.diagonal()[rows]).all():  # in place, which is far quicker than a sum
        own = np.flatnonzero(A.indices == row_of_each_entry(A.indptr))
        A.data[own[A.indices[own].searchsorted(rows)]] *= 2
        return A
    ground = np.where(diagonal == 0, abs(A.data).max(initial=0) or 1, diagonal)
    return A + sp.csr_array((ground, (rows, rows)), A.shape)


def _grounds(system: MatrixSystem, A: sp.csr_array) -> np.ndarray:
    """One row for each null vector, such that none of them is zero on all."""
    assert system.nullspace
    device, project, random = system.device, system.nullspace.project, np.random.default_rng(0)

    def null_vector() -> np.ndarray:
        probe = random.uniform(1, 2, system.n).astype(A.dtype)
        return probe - device.download(project(device.upload(probe)))

    size = abs(null_vector())
    if system.hermitian and project.dimension == 1:
        return np.array([size.argmax()])
    graph = A.astype(bool)
    labels = connected_components(graph, directed=False)[1]
    if not system.hermitian:  # the left null vector is zero wherever links lead away for good
        classes = connected_components(graph, connection="strong")[1]
        rows, columns = (classes[each] for each in A.tocoo().coords)
        size[np.isin(classes, rows[rows != columns])] = 0
    ranked = np.lexsort((-size, labels))
    best = ranked[np.unique(labels[ranked], return_index=True)[1]]
    best = best[size[best] > ROUNDING * size.max()]
    if len(best) == project.dimension or not system.nullspace.given:
        return best  # one on each singular component
    basis = np.stack([null_vector() for _ in range(project.dimension)])
    return scipy.linalg.qr(basis, mode="r", pivoting=True)[1][: project.dimension]
