"""The null space of a singular Laplacian: found from its row sums, or given by the caller."""

from typing import Any, NamedTuple

import numpy as np

from gpusolve.analysis.projection import AlongVectors, Projection, WithinComponents
from gpusolve.analysis.small_components import WithinSmallComponents
from gpusolve.blas.level1.norm import norm
from gpusolve.runtime import CPU, UNCOMPILED, Array, Device, as_array, float_type, move, wide
from gpusolve.sparse.graph.components import Components
from gpusolve.sparse.operator import Operator

NULL_TOLERANCE = 1e-5  # of ‖A·v‖, against that of a random vector as long as v
DEPENDENT = 1e-10  # a vector with no more of its size outside the others adds nothing


class NullSpace(NamedTuple):
    project: Projection
    vector: Array | None  # one that multigrid should keep on its coarse levels; None: ones
    given: bool
    is_rounded: bool = False  # A's entries were, so A·v is not quite zero

    def rounded(self) -> "NullSpace":
        return self._replace(is_rounded=True)

    @property
    def kind(self) -> Any:
        """Equal for two of one solver that project alike. Components may change with the values."""
        is_fixed = type(self.project) is AlongVectors
        return (self.given, self.is_rounded) if is_fixed else self.project


def constant_on(device: Device, parts: Components) -> NullSpace | None:
    """The constants on each labelled component."""
    count, any_grounded = device.download(parts.total).tolist()
    if count == 0:
        return None
    if count == 1 and not any_grounded:
        return NullSpace(AlongVectors(device, [None]), None, given=False)
    # With no grounded part they cover all rows, and are seldom small.
    small = WithinSmallComponents.of(device, parts.labels, count) if any_grounded else None
    project = small or WithinComponents(device, parts.labels, count, None)
    return NullSpace(project, None, given=False)


def read_basis(nullspace: Any, n: int, dtype: np.dtype) -> np.ndarray:
    """The `nullspace=` argument as orthonormal columns on the host, real if A is."""
    if isinstance(nullspace, str):
        if nullspace != "constant":
            raise ValueError(f"nullspace is {nullspace!r}; pass 'constant', 'none' or null vectors")
        return np.ones((n, 1)) / np.sqrt(n)
    if isinstance(nullspace, list | tuple) and nullspace and np.ndim(nullspace[0]):
        vectors = np.stack([move(as_array(v), CPU) for v in nullspace], axis=-1)
    else:
        vectors = move(as_array(nullspace), CPU)
    if vectors.ndim not in (1, 2) or len(vectors) != n:
        raise ValueError(f"nullspace has shape {vectors.shape}, but A needs ({n},) or ({n}, k)")
    vectors = vectors.astype(wide(float_type(vectors.dtype, "nullspace"))).reshape(n, -1)
    sizes = np.abs(vectors).max(axis=0, initial=0)
    if not (sizes.size and np.isfinite(sizes).all() and sizes.all()):
        raise ValueError(
            "nullspace is empty, or has a vector that is zero or holds NaN or infinity"
        )
    vectors = vectors / sizes
    if vectors.dtype.kind == "c" and dtype.kind != "c":
        vectors = np.hstack([vectors.real, vectors.imag])
    return _orthonormal(vectors)


def _orthonormal(vectors: np.ndarray) -> np.ndarray:
    """By Gram-Schmidt: LAPACK would blur small entries, and its bits depend on its threads."""
    basis: list[np.ndarray] = []
    for vector in vectors.T:
        original_size = norm(UNCOMPILED, vector)
        for unit in 2 * basis:
            vector = vector - (unit.conj() * vector).sum() * unit
        if (size := norm(UNCOMPILED, vector)) > DEPENDENT * original_size:
            basis.append(vector / size)
    return np.stack(basis, axis=1)


def spanned_by(
    basis: np.ndarray, A: Operator, dtype: np.dtype, parts: Components | None
) -> NullSpace:
    """Checks that the columns of `basis` are null vectors of `A`.

    One vector counts on each labelled component alone, as each piece is a null vector too.
    """
    device, n = A.device, len(basis)
    vectors = [device.upload(column) for column in basis.T]
    probe = device.upload(np.random.default_rng(0).standard_normal(n) / np.sqrt(n))
    typical = _gain(A, probe, dtype)
    for vector in vectors:
        if (gain := _gain(A, vector, dtype)) > NULL_TOLERANCE * typical:
            raise ValueError(
                f"nullspace holds a vector v with |A v| = {gain:.1e} |v|, so it is not a null "
                "vector of A; correct it, or leave nullspace out"
            )
    if len(vectors) > 1:
        smooth = device.upload((basis * basis.conj().sum(axis=0)).sum(axis=1))  # ones, projected
        return NullSpace(AlongVectors(device, vectors), smooth, given=True)
    if parts is None or (count := int(parts.total[0])) == 1:
        return NullSpace(AlongVectors(device, vectors), vectors[0], given=True)
    lone = device.xp.bincount(parts.labels)[parts.labels] == 1
    vector = device.xp.where(lone & (_image(A, probe, dtype) == 0), 1, vectors[0])
    return NullSpace(WithinComponents(device, parts.labels, count, vector), vector, given=True)


def _image(A: Operator, vector: Array, dtype: np.dtype) -> Array:
    image = A.device.empty(vector.size, wide(dtype))
    A.apply(vector.astype(image.dtype), image)
    return image


def _gain(A: Operator, vector: Array, dtype: np.dtype) -> float:
    return norm(A.device, _image(A, vector, dtype))
