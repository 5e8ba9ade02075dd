"""The GPU's kernels for small levels of the cycle, each of which does the work of two."""

from dataclasses import dataclass

from gpusolve.precond.multigrid.equation import Equation, Output
from gpusolve.precond.multigrid.level import Level
from gpusolve.precond.multigrid.pairwise.aggregates import Aggregates
from gpusolve.precond.multigrid.parameters import MOST_FUSED_ENTRIES
from gpusolve.precond.multigrid.smoothers import L1Jacobi
from gpusolve.runtime import BLOCK, WARP, Array, Gpu, gpu_kernel

ENTRIES_PER_LANE = 5  # of a mean row, which leaves the kernels' AT_ONCE room for longer ones
RESIDENT_THREADS = 3 * BLOCK  # of `residual_and_restrict`, on a multiprocessor

residual_and_restrict = gpu_kernel(__file__, "residual_and_restrict", overlaps=True)
prolong_and_sweep = gpu_kernel(__file__, "prolong_and_sweep", overlaps=True)


def fused(level: Level, smoother: L1Jacobi) -> Level | None:
    """None unless these kernels suit the level."""
    A, transfer, (n, entries) = level.A, level.transfer, level.A.extent
    if not isinstance(A.device, Gpu) or entries > MOST_FUSED_ENTRIES or A.is_stencil:
        return None
    if type(transfer) is not Aggregates or len(smoother.weights) > 1:
        return None
    if A.pattern.pieces is not None or transfer.R.pattern.pieces is not None:
        return None
    lanes = _power_of_two(entries / n / ENTRIES_PER_LANE)
    team = min(lanes * _power_of_two(n / transfer.R.shape[0]), WARP)
    if (
        team > lanes
        and team * transfer.R.shape[0] > RESIDENT_THREADS * A.device.card.multiprocessors
    ):
        team //= 2  # a second wave of blocks could fetch nothing ahead
    sweeps = FusedJacobi(A, smoother.inverse_l1, smoother.weights)
    return Level(A, sweeps, FusedAggregates(**vars(transfer), lanes=lanes, team=team))


@dataclass(eq=False)
class FusedAggregates(Aggregates):
    lanes: int  # that share a row
    team: int  # the lanes that share an aggregate

    def restrict_residual(self, fine: Equation, coarse: Equation) -> None:
        groups, vectors = self.R.pattern, (fine.x, fine.b, *coarse.loading())
        level = (self.lanes, self.team, fine.A.argument, groups.indptr, groups.indices)
        fine.A.device.run(residual_and_restrict, groups.shape[0] * self.team, *level, *vectors)

    def prolong_and_add(self, weight: float, correction: Array, fine: Equation) -> None:
        fine.deferred = (self.lanes, self.labels, weight, correction)


class FusedJacobi(L1Jacobi):
    """Its one sweep on the way up also adds the correction that `FusedAggregates` has deferred."""

    def sweep(self, equation: Equation, weight: float, output: Output) -> None:
        A, (lanes, *prolongation) = self.A, equation.deferred
        sweep = (equation.x, equation.b, self.inverse_l1, weight, *output)
        A.device.run(
            prolong_and_sweep, A.shape[0] * lanes, lanes, A.argument, *prolongation, *sweep
        )


def _power_of_two(least: float) -> int:
    """Up to a warp."""
    return next((2**k for k in range(5) if 2**k >= least), WARP)
