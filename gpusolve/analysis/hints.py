"""What the caller says about a system of several unknowns a node."""

from __future__ import annotations

import math
import operator
import sys
from typing import Any, NamedTuple

import numpy as np

from gpusolve.blas.level1.norm import norm
from gpusolve.blas.level1.updates import combine
from gpusolve.runtime import Array, Device, as_array, float_type, move, native
from gpusolve.sparse.formats.blocks import LARGEST_BLOCK


class Hints(NamedTuple):
    vectors: Array = None  # near-null vectors, as the columns of our own copy
    block_size: int | None = None

    def __bool__(self) -> bool:
        return self.vectors is not None or self.block_size is not None

    def reordered(self, order: Array) -> Hints:
        return self if self.vectors is None else self._replace(vectors=self.vectors[order])


NO_HINTS = Hints()


def read_hints(near_nullspace: Any, block_size: Any, n: int, device: Device) -> Hints:
    """The arguments of these names, checked."""
    return Hints(
        None if near_nullspace is None else _read_vectors(near_nullspace, n, device),
        None if block_size is None else _read_size(block_size, n),
    )


def _read_vectors(given: Any, n: int, device: Device) -> Array:
    vectors = as_array(native(given))
    if vectors.ndim not in (1, 2) or len(vectors) != n or 0 in vectors.shape[1:]:
        are_points = vectors.ndim == 2 and vectors.shape[1] in (2, 3) and len(vectors) < n
        advice = "; if these are points, pass gpusolve.rigid_body_modes(points)"
        raise ValueError(
            f"near_nullspace has shape {vectors.shape}, but A needs ({n}, m): a row for each "
            f"unknown and a column for each vector{advice if are_points else ''}"
        )
    if float_type(vectors.dtype, "near_nullspace").kind == "c":
        raise ValueError("near_nullspace is complex; pass its real and imaginary parts as columns")
    vectors = vectors[:, None] if vectors.ndim == 1 else vectors
    if vectors.shape[1] > LARGEST_BLOCK:
        raise ValueError(
            f"near_nullspace has {vectors.shape[1]} vectors; keep the {LARGEST_BLOCK} smoothest"
        )
    vectors = move(vectors, device, np.float64)
    size = norm(device, numbers := vectors.reshape(-1))
    if not math.isfinite(size) and not (is_finite := device.xp.isfinite(vectors)).all():
        row = int(device.xp.argmin(is_finite.all(axis=1)))
        raise ValueError(f"near_nullspace holds NaN or infinity in row {row}; correct it")
    scale = math.ldexp(1.0, -max(math.frexp(min(size, sys.float_info.max))[1], -1022))
    own = device.empty(numbers.size, np.float64)
    device.run(combine, own.size, scale, numbers, None, own)
    return own.reshape(vectors.shape)


def _read_size(given: Any, n: int) -> int:
    try:
        size = operator.index(given)
    except TypeError:
        size = 0
    if not 1 <= size <= LARGEST_BLOCK:
        raise ValueError(
            f"block_size is {given!r}; pass the unknowns of one node, from 1 to {LARGEST_BLOCK}"
        )
    if n % size:
        raise ValueError(
            f"block_size is {size}, which does not divide A's {n:,} rows. If constraints have "
            "removed single unknowns, leave block_size out, and the nodes will be found"
        )
    return size
