"""One right-hand side, from its first guess to a verdict on its true residual.

A method only ever solves for a correction to x. Its own residual is a recurrence that drifts, so
after each run the true one is computed from the x that the caller would get. That is
iterative refinement: Moler, J. ACM 14 (1967).
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpusolve.analysis.system import System
from gpusolve.blas.level1.norm import norm
from gpusolve.blas.level1.updates import combine, multiply
from gpusolve.krylov.driver import Driver
from gpusolve.krylov.monitor import Limits
from gpusolve.runtime import Array, noise
from gpusolve.solver.criterion import Criterion, Residual
from gpusolve.solver.direct.backward import BackwardError, Errors
from gpusolve.solver.direct.lu import Lu
from gpusolve.solver.energy import Energy
from gpusolve.sparse.operator import Operator

DEEPEST_RUN = 1e-15  # one run cannot gain more than double precision holds
FLOOR_SLACK = 8  # by this factor, residuals at the floor differ by chance
ROUNDINGS = 100  # a residual within this many is at the floor
DEEPEST_POLISH, POLISH_MARGIN = 1e-12, 0.01  # a run's gain is in the norm, not in each row
HUGE = 1e4  # ‖|A|·|x|‖ / ‖b‖; from the factors of a singular A, such an x is mostly null vector
FAR = 1e-4  # a relative residual that is far from any goal
WORST_KEPT = 1e4  # at its limit, CG's last iterate is kept unchecked if the residual rose no more


class Aim(NamedTuple):
    """What one run of a method should do, in units that make the residual about 1."""

    scale: float  # of those units
    unit: float  # the relative residual that 1 stands for
    first: float
    target: float


class Observers(NamedTuple):
    callback: Callable[[list[Array]], None] | None  # of the iterate of each column in the run
    progress: Callable[[int, float], None] | None  # of a count and a relative residual


# As the driver's `Review`. It gets the factors by which the residual still had to fall after each
# step, and a function for the current x.
Review = Callable[[list[float], Callable[[], Array]], int]


class Run(NamedTuple):
    """How one run of a method has ended."""

    ending: str
    excesses: list[float]  # one for each step, as in `Review`
    gain: float  # by how much the true residual fell
    is_at_floor: Callable[[], bool]


class Refinement:
    """`b` is in double precision. `x` is kept in `dtype`, the caller's precision."""

    def __init__(
        self,
        system: System,
        A: Operator,
        b: Array,
        x0: Array | None,
        dtype: np.dtype,
        tolerances: tuple[float, float],
    ) -> None:
        self._device, self._A, self._b, self._dtype = system.device, A, b, dtype
        self._project = system.nullspace.project if system.nullspace else None
        self._smallest_diagonal = system.smallest_diagonal
        self._has_full_diagonal = system.has_full_diagonal
        self._criterion = criterion = Criterion(system, A, b, tolerances)
        self.b_norm, self.weights = criterion.b_norm, criterion.weights
        if x0 is not None and not criterion.finite_norm(x0, "x0"):
            x0 = None
        x0 = x0 if self.b_norm else None  # then zero is exact
        self.x = self._zeros() if x0 is None else self._corrected(None, 1.0, x0.copy())
        self.residual, self._r = self._criterion.measure(None if x0 is None else self.x)
        self.history = [self.relative_residual]
        self.margin = 1.0 if dtype == b.dtype else 0.9  # rounding x adds to the residual
        self._may_be_definite = system.hermitian is not False and system.sign != 0
        self.energy = Energy(A, b, self.b_norm) if self._may_be_definite else None
        self._from_cg: Array | None = None  # its last iterate
        self._from_lu: Array | None = None
        self.backward_error: BackwardError | None = None  # if small entries of x matter
        self.is_polishing = False  # then runs aim at the backward error, and not the residual
        self._judged: tuple[Array, Errors] | None = None

    @property
    def iterations(self) -> int:
        return len(self.history) - 1

    @property
    def relative_residual(self) -> float:
        return self.residual.norm / self.b_norm if self.b_norm else 0.0

    @property
    def can_improve(self) -> bool:
        return not self.verdict() and 0 < self.residual.reducible < math.inf

    @property
    def excess(self) -> float:
        """The factor by which the next run should lower the residual."""
        if self.is_polishing:
            return min(self.errors.strict / POLISH_MARGIN, 1 / DEEPEST_POLISH)
        return min(self.residual.excess, self.margin / DEEPEST_RUN)

    @property
    def is_by_lu(self) -> bool:
        return self.x is self._from_lu

    @property
    def errors(self) -> Errors:
        if self._judged is None or self._judged[0] is not self.x:
            self._judged = self.x, self._errors_of(self.x, self._r)
        return self._judged[1]

    def verdict(self) -> str | None:
        """The success that x has reached, if any."""
        return self._criterion.verdict(self.residual)

    def correct(
        self, driver: Driver, steps: int, window: int, observers: Observers, review: Review
    ) -> Run:
        """One run of a method."""
        method, (callback, progress) = driver.method, observers
        aim, excess = self.aim(method.r), self.excess

        def current() -> Array:
            return self.corrected(aim, method.solution())

        def excesses(norms: list[float]) -> list[float]:
            return [value / aim.first * excess for value in norms]

        def report() -> None:
            if callback is not None:
                callback([current()])

        def show(norms: list[float]) -> None:
            if progress is not None:
                progress(self.iterations + len(norms), norms[-1] * aim.unit)

        limits = Limits(aim.first, aim.target, steps, window)
        ending, norms = driver.run(
            limits, callback and report, show, lambda norms: review(excesses(norms), current)
        )
        gain = self.accept(aim, current(), norms, ending if method.needs_definite else None)
        return Run(ending, excesses(norms), gain, lambda: self._is_at_floor(aim, method.solution()))

    def solve_rows(self, inverses: Array) -> None:
        """Satisfies the identity rows, given 1 / diagonal in those and 0 in all others."""
        r = self._criterion.measure(self.x)[1] if self._r is None else self._r
        correction = self._device.empty(r.size, r.dtype)
        self._device.run(multiply, r.size, inverses, r, correction)
        x = self._corrected(self.x, 1.0, correction)
        if math.isfinite((measured := self._criterion.measure(x))[0].norm):
            self.x, (self.residual, self._r) = x, measured
        if self.verdict():
            self.history[-1] = self.relative_residual

    def substitute(self, lu: Lu, is_first: bool, of_singular: BackwardError | None) -> float:
        """One solve with the factors. Returns by how much the error fell.

        The first starts from zero: the noise of an earlier x would stay in its small entries.
        """
        start = None if is_first else self.x
        r = self._criterion.measure(start)[1] if is_first or self._r is None else self._r
        x = self._corrected(start, 1.0, lu.solve(r))
        after, r = self._criterion.measure(x)
        gain = self._criterion.gain(self.residual, after)
        if (
            gain
            and of_singular
            and not norm(self._device, of_singular.terms(x)) <= HUGE * self.b_norm
        ):
            gain = 0.0
        if gain and self._is_as_good(after):
            before, self._from_lu = self.backward_error and not is_first and self.errors, x
            self.x, self.residual, self._r = x, after, r
            if before and before.guarded > 1:
                gain = max(gain, before.guarded / max(self.errors.guarded, 1e-300))
        self.history.append(self.relative_residual)
        return gain

    def report(self, observers: Observers) -> None:
        if observers.callback is not None:
            observers.callback([self.x.copy()])
        if observers.progress is not None:
            observers.progress(self.iterations, self.relative_residual)

    def is_at_rounding(self) -> bool:
        """Whether moving x by its last bits would change A·x about as much as the residual."""
        image = self._device.empty(self._b.size, self._b.dtype)
        moved = noise(self._device, image.size) * self.x
        self._A.apply(moved.astype(image.dtype, copy=False), image)
        size = max(norm(self._device, image), self.b_norm)
        is_small = self.residual.reducible <= ROUNDINGS * float(np.finfo(self._dtype).eps) * size
        if not (is_small and self.residual.norm < self.b_norm):
            return False
        # An x that has run off along a null vector is so large that its rounding explains anything.
        is_far = self._may_be_definite and self.relative_residual > FAR
        return not (is_far and Energy(self._A, self._b, self.b_norm).is_null(self.x))

    def discard_if_diverged(self, status: str) -> None:
        """After a failure, drops an x that has run off along a null vector.

        Its own rounding then rivals b; or it is huge, and the method gave up far from the goal.
        CG does that on an ill-conditioned A too, so its x must also look like a null vector.
        """
        growth = self._smallest_diagonal * norm(self._device, self.x) / self.b_norm
        left = self.relative_residual if status != "maxiter" else 0.0
        is_cgs, is_huge = self.x is self._from_cg, left > FAR and growth * left > 1e4
        if is_huge and is_cgs and self.energy:
            is_huge = self.energy.is_null(self.x)
        if is_huge or growth * float(np.finfo(float).eps) > 1e-3:
            self.x, self._from_cg = self._zeros(), None if is_cgs else self._from_cg
            self.residual, self._r = self._criterion.measure(None)

    def keep_least_error(self) -> None:
        """After a failure, goes back to CG's x if the methods after it have raised the error."""
        x = self._from_cg
        if x is not None and x is not self.x and self.energy and self.energy.fall(self.x, x):
            self.x, (self.residual, self._r) = x, self._criterion.measure(x)
            self.history[-1] = self.relative_residual

    def aim(self, r: Array) -> Aim:
        """Fills r with the residual, at a size of about 1 whatever the caller's units."""
        residual = self.residual
        scale = math.ldexp(1.0, max(math.frexp(residual.reducible)[1] - 1, -1022))
        unscaled, self._r = self._criterion.measure(self.x)[1] if self._r is None else self._r, None
        self._device.run(combine, r.size, 1 / scale, unscaled, None, r)
        first = residual.monitored / scale
        target = first * (self.margin / self.excess)
        return Aim(scale, scale / self._criterion.b_monitored, first, target)

    def corrected(self, aim: Aim, correction: Array) -> Array:
        """What x would become. It may overwrite `correction`."""
        return self._corrected(self.x, aim.scale, correction)

    def accept(self, aim: Aim, x: Array, norms: list[float], cg_ending: str | None) -> float:
        """Takes a run's corrected x unless it does harm. Returns by how much the residual fell."""
        if cg_ending == "not_positive_definite":
            self.energy = self._from_cg = None
        after, r = self._criterion.measure(x)
        # Where A has an empty column, x can overflow and leave no trace in the residual.
        overflowed = not self._has_full_diagonal and not math.isfinite(norm(self._device, x))
        gain = 0.0 if overflowed else self._criterion.gain(self.residual, after)
        if self.is_polishing:
            errors = self._errors_of(x, r) if gain and self._is_as_good(after) else None
            is_closer = errors and (
                errors.strict < self.errors.strict or errors.guarded < self.errors.guarded
            )
            gain, cg_ending = float(bool(is_closer)), None
        is_better = gain >= (1 / WORST_KEPT if cg_ending == "maxiter" else 1)
        if cg_ending and self.energy and gain and not is_better:
            is_better = self.energy.fall(self.x, x) > 0
        if is_better:
            self.x, self.residual, self._r = x, after, r
            self._from_cg = x if cg_ending else self._from_cg
        if norms:
            self.history += [*(value * aim.unit for value in norms[:-1]), self.relative_residual]
        return gain

    def _is_as_good(self, after: Residual) -> bool:
        """Where small entries matter, the residual may rise within its own rounding."""
        slack = FLOOR_SLACK if self.backward_error else 1
        return after.excess <= slack or slack * self._criterion.gain(self.residual, after) >= 1

    def _errors_of(self, x: Array, r: Array | None) -> Errors:
        if self.backward_error is None or not self.b_norm:
            return Errors(0.0, 0.0)
        r = self._criterion.measure(x)[1] if r is None else r
        return self.backward_error.of(x, r, self._criterion.measure(None)[1])

    def _zeros(self) -> Array:
        return self._device.zeros(self._b.size, self._dtype)

    def _is_at_floor(self, aim: Aim, correction: Array) -> bool:
        """Whether a correction that did not help was too small to matter to x."""
        change, size = aim.scale * norm(self._device, correction), norm(self._device, self.x)
        rounding = max(4 * float(np.finfo(self._dtype).eps), 1e-6)  # a residual's own rounding, too
        return change <= rounding * size and self.is_at_rounding()

    def _corrected(self, x: Array | None, scale: float, correction: Array) -> Array:
        """x + scale·correction in the caller's precision, with no part in the null space.

        It may overwrite `correction`.
        """
        result = self._device.empty(correction.size, self._dtype)
        if self._project is not None:
            self._project.in_place(correction)
        self._device.run(combine, result.size, scale, correction, x, result)
        return result
