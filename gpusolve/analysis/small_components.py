"""Removes the means of a few small components in one launch, as of the closed pores of a solid."""

from __future__ import annotations

import numpy as np

from gpusolve.analysis.projection import Projection, WithinComponents
from gpusolve.runtime import BLOCK, Array, Device, Gpu, gpu_kernel
from gpusolve.runtime.forks import cached_property
from gpusolve.sparse.pattern import Pattern
from gpusolve.sparse.primitives.grouping import group

# Each component gets a block. These limits bound the blocks, and the loop of each.
MOST_COMPONENTS, MOST_ROWS = 4096, 16 * BLOCK

remove_means = gpu_kernel(__file__, "remove_means", overlaps=True)


class WithinSmallComponents(Projection):
    def __init__(self, labels: Array, members: Pattern) -> None:
        self.device, self.dimension = members.device, members.shape[0]
        self._labels, self._members = labels, members

    @classmethod
    def of(cls, device: Device, labels: Array, count: int) -> Projection | None:
        """None unless they are few and small, and on a GPU."""
        if not isinstance(device, Gpu) or count > MOST_COMPONENTS:
            return None
        members = group(device, labels, count)
        are_small = np.diff(device.download(members.indptr)).max() <= MOST_ROWS
        return cls(labels, members) if are_small else None

    def in_place(self, x: Array) -> None:
        members = self._members
        self.device.run(remove_means, self.dimension * BLOCK, members.indptr, members.indices, x)

    def for_columns(self, width: int) -> Projection:
        return self._general.for_columns(width)

    def write_basis(self, rows: Array) -> None:
        self._general.write_basis(rows)

    @cached_property
    def _general(self) -> Projection:
        return WithinComponents(self.device, self._labels, self.dimension, None)
