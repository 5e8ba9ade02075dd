"""A GPU's restriction onto small aggregates, in which a thread adds up each."""

from dataclasses import dataclass
from typing import NamedTuple

from gpusolve.precond.multigrid.equation import Equation, load_product
from gpusolve.precond.multigrid.level import Level
from gpusolve.precond.multigrid.pairwise.aggregates import Aggregates
from gpusolve.runtime import Array, Gpu
from gpusolve.sparse.matrix import Matrix


def by_threads(level: Level) -> Level | None:
    """None unless all aggregates are small."""
    transfer = level.transfer
    if type(transfer) is not Aggregates or type(transfer.R) is not Matrix:
        return None
    if not isinstance(level.A.device, Gpu) or transfer.R.pattern.pieces is not None:
        return None
    return level._replace(transfer=SmallAggregates(**vars(transfer)))


class Groups(NamedTuple):
    """See sparse/formats/packed/groups.cuh."""

    indptr: Array
    indices: Array

    @property
    def cuda_type(self) -> str:
        return "Groups"


@dataclass(eq=False)
class SmallAggregates(Aggregates):
    def restrict(self, r: Array, coarse: Equation) -> None:
        device, groups = self.R.device, self.R.pattern
        R = device.struct(Groups(groups.indptr, groups.indices))
        device.run(load_product, groups.shape[0], R, r, *coarse.loading())
