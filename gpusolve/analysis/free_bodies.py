"""The null space that near-null vectors span: the motions that nothing holds, body by body."""

import numpy as np

from gpusolve.analysis.nullspace import NullSpace
from gpusolve.analysis.projection import AlongVectors, InTurn, Projection, WithinComponents
from gpusolve.analysis.row_statistics import RowStatistics
from gpusolve.blas.dense.tall import gram
from gpusolve.runtime import Array, Sum, kernel, numpy_form
from gpusolve.sparse.graph.components import components
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import groups_within
from gpusolve.sparse.primitives.grouping import group

ROUNDING, ROUNDING_OF_SINGLE = 1e-12, 1e-6  # a force that counts as zero, over the row's size
LIKELY = 1e-6  # the same on average: a Gram matrix shows no less
DEPENDENT = 1e-13  # an eigenvalue of a Gram matrix that has ones on its diagonal


class Bodies:
    """The connected parts of A. Each has its own small matrices, which are stacked on the host."""

    def __init__(self, A: Matrix) -> None:
        self.device = device = A.device
        self.labels, total, _ = components(device, A.pattern.entries(), A.values, True, None)
        self.count = device.download(total).item(0)
        if self.count > 1:
            self._members = Matrix.csr(group(device, self.labels, self.count), None)

    def grams(self, X: Array) -> Array:
        """Xᵀ·X on each, on the device."""
        device, width = self.device, X.shape[1]
        rows = device.empty((width, self.count, width), np.float64)
        if self.count == 1:
            gram(device, X, X, rows[:, 0])
        else:
            members = self._members.for_columns(width)
            for k in range(width):
                members.apply((X * X[:, k : k + 1]).reshape(-1), rows[k].reshape(-1))
        return rows.transpose(1, 0, 2)

    def fetch(self, grams: Array, which: np.ndarray) -> np.ndarray:
        if len(which) < self.count:
            grams = grams[self.device.upload(which)]
        return self.device.download(self.device.xp.ascontiguousarray(grams))

    def mixed(self, X: Array, which: np.ndarray, factors: np.ndarray) -> Array:
        """X·factors[k] on the body which[k], and zero on the others."""
        table = np.zeros((self.count, *factors.shape[1:]))
        table[which] = factors
        shares = self.device.upload(table)
        return sum(X[:, k : k + 1] * shares[:, k][self.labels] for k in range(X.shape[1]))


def supports_of(statistics: RowStatistics, before: Array | None) -> tuple[Array, bool]:
    """Whether each row resists a shift of all unknowns, and whether all do that did `before`."""
    device, sums = statistics.matrix.device, statistics.rows.sums
    now, lost = device.empty(sums.size, bool), Sum(device)
    device.run(mark_supports, sums.size, sums, before, now, lost)
    return now, before is not None and not lost.read()[0]


def free_motions(statistics: RowStatistics, vectors: Array) -> NullSpace | None:
    """The combinations of `vectors` that a real symmetric A maps to zero, to rounding."""
    A, bodies = statistics.matrix, Bodies(statistics.matrix)
    device, xp = A.device, A.device.xp

    def forces(X: Array) -> Array:
        image = device.empty(X.shape, np.float64)
        A.for_columns(X.shape[1]).apply(X.reshape(-1), image.reshape(-1))
        rows = statistics.rows.diagonal, statistics.rows.others_size
        device.run(over_row_sizes, image.size, X.shape[1], *rows, image.reshape(-1))
        return image

    strains, sizes = bodies.grams(forces(vectors)), bodies.grams(vectors)
    which = np.arange(bodies.count)
    if bodies.count > 1:  # each row that fixes a value is a body, and they may be many
        is_held = (xp.bincount(bodies.labels) == 1) & strains.any(axis=(1, 2))
        which = which[~device.download(is_held)]
    basis, strains = _whitening(bodies.fetch(sizes, which)), bodies.fetch(strains, which)
    squares, combinations = np.linalg.eigh(
        basis.transpose(0, 2, 1) @ strains @ basis + _idle(basis)
    )
    factors = basis @ combinations * (squares < LIKELY**2)[:, None, :]
    if not factors.any():
        return None

    # A few weak supports vanish in a mean, so each row is checked, against the motion's mean size.
    motions = bodies.mixed(vectors, which, factors[:, :, factors.any(axis=(0, 1))])
    rounding = ROUNDING if A.dtype == np.float64 else ROUNDING_OF_SINGLE
    allowed = rounding / xp.sqrt(xp.bincount(bodies.labels))[bodies.labels, None]
    pushed = bodies.grams((abs(forces(motions)) > allowed).astype(np.float64))
    motions *= (pushed.diagonal(0, 1, 2) == 0)[bodies.labels]
    factors = _whitening(bodies.fetch(bodies.grams(motions), which))
    if not factors.any():
        return None
    motions = bodies.mixed(motions, which, factors[:, :, factors.any(axis=(0, 1))])
    return NullSpace(InTurn([_removing(v.copy(), bodies) for v in motions.T]), None, given=True)


def _whitening(grams: np.ndarray) -> np.ndarray:
    """Factors that make vectors with these Gram matrices orthonormal, or zero if dependent."""
    lengths = np.sqrt(grams.diagonal(0, 1, 2))
    scales = np.divide(1, lengths, np.zeros_like(lengths), where=lengths > 0)
    values, axes = np.linalg.eigh(scales[:, :, None] * grams * scales[:, None, :])
    weights = (values > DEPENDENT) / np.sqrt(np.maximum(values, DEPENDENT))
    return np.asarray(scales[:, :, None] * axes * weights[:, None, :])


def _idle(factors: np.ndarray) -> np.ndarray:
    """Ones on the diagonal for the zero columns, so that those do not pass for null vectors."""
    return np.eye(factors.shape[2]) * ~factors.any(axis=1, keepdims=True)


def _removing(vector: Array, bodies: Bodies) -> Projection:
    if bodies.count == 1:
        return AlongVectors(bodies.device, [vector])
    return WithinComponents(bodies.device, bodies.labels, bodies.count, vector)


@kernel(elementwise=True)
def mark_supports(start: int, stop: int, sums: Array, before: Array | None, now: Array) -> float:
    lost = 0.0
    for i in range(start, stop):
        now[i] = sums[i] != 0
        if before is not None:
            lost += before[i] > now[i]
    return lost


@kernel()
def over_row_sizes(
    start: int, stop: int, width: int, diagonal: Array, others_size: Array, forces: Array
) -> None:
    for i in groups_within(start, stop, width):
        size = abs(diagonal[i]) + others_size[i]
        for k in range(i * width, (i + 1) * width):
            forces[k] /= size if size > 0 else 1


@numpy_form(over_row_sizes)
def _(n: int, width: int, diagonal: Array, others_size: Array, forces: Array) -> None:
    sizes = abs(diagonal) + others_size
    forces /= np.where(sizes > 0, sizes, 1).repeat(width)
