"""The smoothed prolongator, and the Galerkin product with it."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np

from gpusolve.precond.multigrid.equation import Equation
from gpusolve.precond.multigrid.nodal import parameters
from gpusolve.precond.multigrid.nodal.aggregation import Aggregates
from gpusolve.precond.multigrid.nodal.scaling import (
    InRows,
    scale_columns,
    scale_to_identity,
)
from gpusolve.precond.multigrid.nodal.tentative import fit_vectors
from gpusolve.precond.multigrid.transfer import Transfer
from gpusolve.runtime import Array, kernel
from gpusolve.sparse.block_matrix import BlockMatrix
from gpusolve.sparse.pattern import Pattern
from gpusolve.sparse.primitives.block_product import Bsr, block_product
from gpusolve.sparse.primitives.grouping import group
from gpusolve.sparse.primitives.pattern_product import one_a_row, product_pattern
from gpusolve.sparse.primitives.transpose import transposed


class Patterns(NamedTuple):
    """All that follows from one level's aggregates, whatever the values and the vectors."""

    members: Pattern
    tentative: Pattern
    P: list[Pattern]  # after each of its sweeps
    R: Pattern
    sources: Array  # the block of P that each of R mirrors
    AP: Pattern
    coarse: Pattern
    is_smoothed: bool

    @classmethod
    def of(cls, A: Pattern, aggregates: Aggregates, sweeps: int) -> Patterns:
        tentative = one_a_row(A.device, *aggregates)
        P = [product_pattern(A if sweeps else _diagonal(A), tentative)]
        while len(P) < sweeps:
            P.append(product_pattern(A, P[-1]))
        (R, sources), AP = transposed(P[-1]), product_pattern(A, P[-1])
        members = group(A.device, *aggregates)
        return cls(members, tentative, P, R, sources, AP, product_pattern(R, AP), sweeps > 0)


def _diagonal(A: Pattern) -> Pattern:
    return one_a_row(A.device, A.device.xp.arange(A.shape[0], dtype=np.int32), A.shape[0])


class Scaled:
    """A level during set-up, in double precision and with identity blocks on its diagonal."""

    def __init__(
        self,
        rounded: BlockMatrix,
        blocks: Array,
        vectors: Array,
        no_energy: float,
        factors: Array = None,
        source: InRows | None = None,
    ) -> None:
        """It scales `blocks` and `vectors` in place, and fills `rounded` for the cycle."""
        nodes, size, _ = vectors.shape
        if factors is None:
            factors = rounded.device.empty((nodes, size, size), np.float64)
        self.A: Any = Bsr(rounded.pattern, blocks)
        self.rounded, self.vectors, self.factors = rounded, vectors, factors
        self.strengths = scale_to_identity(self.A, source, vectors, no_energy, factors, rounded)

    def smooth_vectors(self, weight: float) -> None:
        """vectors = (I − weight·A)·vectors"""
        device = self.A.pattern.device
        column = one_a_row(device, device.zeros(len(self.vectors), np.int32), 1)
        vectors = Bsr(column, self.vectors)
        self.vectors = block_product(self.A, vectors, column, np.float64, -weight, 1.0).blocks


class SmoothedAggregation(Transfer):
    """P = (I − weight·A)·Q for each weight in turn, where Q holds the vectors on each aggregate."""

    R: Any

    def __init__(self, patterns: Patterns, recipe: parameters.Recipe, real: np.dtype) -> None:
        self._patterns, self._recipe, self._real = patterns, recipe, real
        self.P: Any = None

    def galerkin(self, fine: tuple[Scaled, float]) -> Scaled:
        """Also takes P's values. The level comes with its largest eigenvalue, and is used up.

        Each array goes as soon as it can, since this is where set-up needs the most memory.
        """
        (level, largest), patterns = fine, self._patterns
        for weight in self._recipe.vector_sweeps:
            level.smooth_vectors(weight / largest)
        vectors = fit_vectors(patterns.members, level.vectors)
        P, level.vectors, level.strengths = Bsr(patterns.tentative, level.vectors), None, None
        P = self._smoothed(P, level.A, largest) if patterns.is_smoothed else self._plain(P, level.A)
        # Products in single precision would drown the little energy that bending has.
        AP, level.A = block_product(level.A, P, patterns.AP, np.float64), None
        R = Bsr(patterns.R, P.blocks, patterns.sources)
        RAP = block_product(R, AP, patterns.coarse, np.float64, is_symmetric=True)
        del AP
        if self.P is None:
            height, width = P.blocks.shape[1:]
            self.P = BlockMatrix(P.pattern, height, width, self._real)
            self.R = BlockMatrix(patterns.R, width, height, self._real)
            self._coarse = BlockMatrix(patterns.coarse, width, width, self._real)
        coarse = Scaled(self._coarse, RAP.blocks, vectors, parameters.NO_ENERGY)
        scale_columns(P, coarse.factors, self.P)
        self.R.fill(P.blocks, patterns.sources)
        return coarse

    def _smoothed(self, P: Bsr, A: Bsr, largest: float) -> Bsr:
        patterns = self._patterns.P
        for weight, pattern in zip(self._recipe.prolongator_sweeps, patterns, strict=True):
            real = self._real if pattern is patterns[-1] else np.dtype(np.float64)
            P = block_product(A, P, pattern, real, -weight / largest, 1.0)
        return P

    def _plain(self, Q: Bsr, A: Bsr) -> Bsr:
        """I·Q, which rounds Q and drops the nodes that are in no aggregate."""
        nodes, size, _ = Q.blocks.shape
        zeros = Bsr(_diagonal(A.pattern), A.pattern.device.zeros((nodes, size, size), np.float64))
        return block_product(zeros, Q, self._patterns.P[0], self._real, shift=1.0)

    def prolong_and_add(self, weight: float, correction: Array, fine: Equation) -> None:
        self.P.run(add_product, correction, weight, fine.x)

    def for_columns(self, width: int) -> Transfer:
        wider = copy.copy(self)
        wider.P, wider.R = self.P.for_columns(width), self.R.for_columns(width)
        return wider


@kernel(overlaps=True)
def add_product(start: int, stop: int, P: Any, correction: Array, weight: float, x: Array) -> None:
    """On the CPU a block matrix hands over its product."""
    for i in range(start, stop):
        x[i] += weight * P.product[i]
