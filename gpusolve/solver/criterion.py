"""The stopping criterion: the true residual, in double precision, against the tolerance."""

import math
from typing import NamedTuple, cast

from gpusolve.analysis.projection import Projection
from gpusolve.analysis.system import MatrixSystem, System
from gpusolve.blas.level1.norm import norm
from gpusolve.blas.level1.updates import combine, multiply
from gpusolve.runtime import Array
from gpusolve.solver.cancellation import may_cancel, sum_exactly
from gpusolve.sparse.operator import Operator


class Residual(NamedTuple):
    norm: float
    reducible: float  # the norm of its part in the range of A
    monitored: float  # the norm that the method sees
    excess: float  # the factor by which it must still fall; at most 1 once it passes


class Criterion:
    def __init__(
        self, system: System, A: Operator, b: Array, tolerances: tuple[float, float]
    ) -> None:
        self._system, self._device, self._A, self._b = system, system.device, A, b
        # b may only be projected with the left null vectors, which a Hermitian A shares.
        left = None if system.hermitian is False else system.nullspace
        self._project_b = left.project if left else None
        self.b_norm = self.finite_norm(b, "b")
        rtol, atol = tolerances
        self._target = max(rtol * self.b_norm, atol, math.ulp(0.0))
        self.weights = self._penalty_weights(system)
        self.b_monitored = self._monitored_norm(b, self.b_norm)
        if not self.b_monitored:  # the weights have underflowed
            self.weights, self.b_monitored = None, self.b_norm

        self._is_rounded = bool(left and left.is_rounded)
        self._allow_for(0.0)
        self._inside = self._split(b) if self._project_b else None  # kept for the first measure

    def _split(self, r: Array) -> Array:
        """Returns r's part in the range of A, and allows for the rest."""
        inside, outside = cast(Projection, self._project_b)(r), self._device.empty(r.size, r.dtype)
        self._device.run(combine, r.size, -1.0, inside, r, outside)
        self._allow_for(norm(self._device, outside))
        return inside

    def _allow_for(self, outside: float) -> None:
        """`outside` is the norm of the residual's part that no x in the range can reduce."""
        self._consistent = outside <= self._target
        share = math.sqrt(1 - (outside / self._target) ** 2) if self._consistent else 1.0
        self._reducible_target = self._target * max(share, 1e-3)

    def verdict(self, residual: Residual) -> str | None:
        """The success that it stands for, if any."""
        if residual.excess > 1 or math.isnan(residual.excess):
            return None
        return "converged" if residual.norm <= self._target else "least_squares"

    def measure(self, x: Array | None) -> tuple[Residual, Array]:
        """The true residual of x (None is zero), and its reducible part."""
        r, whole, inside, self._inside = self._b, self.b_norm, self._inside, None
        if x is None and self._project_b:
            r = self._project_b(r) if inside is None else inside
        elif x is not None:
            r = self._device.empty(r.size, r.dtype)
            self._A.residual(x := x.astype(r.dtype, copy=False), self._b, r)
            whole = norm(self._device, r)
            if whole <= self._target and may_cancel(self._system, x, self.b_norm):
                sum_exactly(cast(MatrixSystem, self._system), x, self._b, r, self.b_norm)
                whole = norm(self._device, r)
            if self._is_rounded:  # then A·x reaches a little outside the range too
                r = self._split(r)
            elif self._project_b:
                self._project_b.in_place(r)
        reducible = norm(self._device, r) if self._project_b else whole
        monitored = self._monitored_norm(r, reducible)
        excess = reducible / self._reducible_target
        if self._consistent:  # then the whole residual decides, and the rest only sets the aim
            excess = min(excess, 1.0) if whole <= self._target else max(excess, 1 + 1e-9)
        if self.weights is not None:
            excess = max(excess, monitored / self.b_monitored * self.b_norm / self._target)
        excess = excess if math.isfinite(whole) else math.nan
        return Residual(whole, reducible, monitored, excess), r

    def gain(self, before: Residual, after: Residual) -> float:
        """By how much the residual fell; 0 if it is no longer a number."""
        if not math.isfinite(after.norm):
            return 0.0
        if self.weights is not None and math.isfinite(before.excess):
            return before.excess / after.excess if after.excess else math.inf
        return before.reducible / after.reducible if after.reducible else math.inf

    def _monitored_norm(self, r: Array, plain_norm: float) -> float:
        return plain_norm if self.weights is None else self._weighted_norm(self.weights, r)

    def _weighted_norm(self, weights: Array, r: Array) -> float:
        weighted = self._device.empty(r.size, r.dtype)
        self._device.run(multiply, r.size, weights, r, weighted)
        return norm(self._device, weighted)

    def _penalty_weights(self, system: System) -> Array | None:
        """Where penalty rows dominate ‖b‖, the test must also hold with each row scaled."""
        if not isinstance(system, MatrixSystem) or not system.statistics.facts.penalty_row:
            return None
        share = self._weighted_norm(system.statistics.penalty_rows, self._b)
        return system.row_weights if share > self.b_norm / 2 else None

    def finite_norm(self, vector: Array, name: str) -> float:
        size = norm(self._device, vector)
        if not math.isfinite(size):
            raise ValueError(
                f"{name} holds NaN or infinity, or its norm overflows; check how it was computed"
            )
        return size
