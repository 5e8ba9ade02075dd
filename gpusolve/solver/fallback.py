"""Takes a column down the plan, until a choice succeeds."""

from __future__ import annotations

from typing import NamedTuple, cast

from gpusolve.analysis.system import MatrixSystem, System
from gpusolve.precond.base import Preconditioner
from gpusolve.precond.ilu.elimination import PivotError
from gpusolve.runtime import CPU, Array
from gpusolve.runtime.forks import cached_property
from gpusolve.solver.arguments import Request
from gpusolve.solver.cache import Cache
from gpusolve.solver.choice import DIRECT, Choice
from gpusolve.solver.direct.backward import BackwardError
from gpusolve.solver.direct.lu import Lu
from gpusolve.solver.direct.rent import Rent
from gpusolve.solver.refinement import Observers, Refinement
from gpusolve.solver.report import log
from gpusolve.solver.report.summary import Outcome
from gpusolve.solver.report.timings import Stopwatch
from gpusolve.solver.stopping import Stopping, with_direct_placed

ON_THE_HOST = "A is factored on the host (cpu), so b goes there and x comes back"


class Loan(NamedTuple):
    """What another set-up lends to a new one."""

    cache: Cache | None = None  # on the same pattern, for its analysis
    is_update: bool = False  # then for its arrays too, which spoils it
    adjoint_lu: Lu | None = None


NOTHING = Loan()


class FallbackChain:
    def __init__(
        self, system: System, plan: list[Choice], setup_times: dict[str, float], loan: Loan
    ) -> None:
        """Builds the first preconditioner or the factors, either of which may refuse A."""
        self.system, self.cache, self.setup_times = system, Cache(system), setup_times
        self.adjoint: FallbackChain | None = None  # for Aᴴ, once wanted; it goes with this one
        self.rent = Rent(cast(MatrixSystem, system)) if plan[-1].is_direct else None
        if self.rent and loan.adjoint_lu:
            self.rent.lu.borrow(loan.adjoint_lu)
        self.plan = with_direct_placed(plan, self.rent) if self.rent else plan
        if self.rent and self.plan[0].is_direct:
            if system.n and not self.rent.lu.factor() and len(plan) == 1 and not self.rent.lu.fits:
                raise MemoryError(f"{self.rent.lu.shortfall}; raise that, or use method='auto'")
        elif not plan[0].misfit(system):
            self._build(plan[0], loan)
        if isinstance(system, MatrixSystem):
            system.statistics.forget_rows()

    @cached_property
    def backward_error(self) -> BackwardError:
        return BackwardError(cast(MatrixSystem, self.system).matrix)

    @cached_property
    def _identity_inverses(self) -> Array:
        return cast(MatrixSystem, self.system).statistics.identity_inverses()

    def prepare(self, loan: Loan) -> None:
        """Once A is accepted, records the first choice's step for one column."""
        first, system, cache = self.plan[0], self.system, self.cache
        if loan.cache:
            cast(MatrixSystem, system).keep_values(in_place=loan.is_update)
        can_run = system.size and not (
            first.is_direct or first.misfit(system) or cache.lacks(first)
        )
        suits_a = isinstance(first.precond, str | Preconditioner)  # another M may need a complex b
        if can_run and suits_a and cache.is_all_ours(first):
            if loan.cache and loan.is_update:
                cache.take_driver(first, loan.cache)
            cache.driver(first, system.device, system.dtype)

    def finish(
        self,
        column: Refinement,
        last: Choice | None,
        request: Request,
        observers: Observers,
        stopwatch: Stopwatch,
    ) -> Outcome:
        """Each choice starts from the best x so far. `last` has already run on a block, if any."""
        system, tried = self.system, []
        fitting = [choice for choice in self.plan if not choice.misfit(system)]
        last = last or (fitting or self.plan)[0]
        if request.componentwise:
            column.backward_error = self.backward_error
        stopping = Stopping(column, system.size, request, last.misfit(system), self.rent)
        before, ending = self.plan[0], self.plan[0].misfit(system)
        for choice in stopping.route(fitting):
            if ending:
                log.fallback(before, ending, choice, column.iterations, column.relative_residual)
            tried.append(choice)
            if not choice.is_direct:
                self._iterate(last := choice, column, stopping, request, observers, stopwatch)
            elif self._substitute(column, stopping, observers, stopwatch):
                last = choice
            before, ending = choice, stopping.status
        status = stopping.status or "maxiter"
        note = self._note(last, tried if stopping.has_failed else [])
        return Outcome(status, last, column.relative_residual, column.history, note)

    def _iterate(
        self,
        choice: Choice,
        column: Refinement,
        stopping: Stopping,
        request: Request,
        observers: Observers,
        stopwatch: Stopwatch,
    ) -> None:
        with stopwatch.timing("setup"):
            if not self._build(choice):
                stopping.status = "breakdown"
                return
            driver = self.cache.driver(choice, request.home, request.dtype, column.weights)
        if choice.eliminates:
            column.solve_rows(self._identity_inverses)
        while steps := stopping.steps_allowed(driver.method):
            run = column.correct(driver, steps, stopping.window, observers, stopping.review)
            stopping.judge(run)

    def _substitute(
        self, column: Refinement, stopping: Stopping, observers: Observers, stopwatch: Stopwatch
    ) -> bool:
        """Solves with the factors, and refines. Returns whether that gave the column its x."""
        lu, before = cast(Rent, self.rent).lu, column.x
        if not lu.is_singular:
            self.cache.clear()  # to make room
        had_factors = lu.has_factors
        with stopwatch.timing("setup"):
            has_factors = lu.factor()
        if has_factors and not had_factors:
            log.factored(DIRECT.reason, lu.price.memory)
        goes_on, is_first = has_factors, True
        while goes_on:
            gain = column.substitute(lu, is_first, self.backward_error if lu.is_singular else None)
            column.report(observers)
            goes_on, is_first = stopping.refines(gain, is_first), False
        stopping.judge_factors(has_factors)
        return column.x is not before

    def _note(self, last: Choice, failed: list[Choice]) -> str:
        if not (self.rent and failed and len(self.plan) > 1):
            return ON_THE_HOST if last.is_direct and self.system.device.home is not CPU else ""
        names, lu = ", ".join(dict.fromkeys(map(str, failed))), self.rent.lu
        if lu.is_singular:
            return f"Tried {names}. Factoring showed that A is singular to working precision"
        cures = "A preconditioner of your own, near_nullspace= or a larger maxiter may help"
        return f"Tried {names}. {cures}" if lu.fits else f"Tried {names}. {lu.shortfall}. {cures}"

    def _build(self, choice: Choice, loan: Loan = NOTHING) -> bool:
        """Whether its preconditioner could be built. It raises if no other can serve."""
        try:
            if self.cache.lacks(choice):
                self.cache.build(choice.precond, loan.cache, loan.is_update)
        except PivotError as error:
            if all(each.precond == choice.precond for each in self.plan):
                raise
            log.refused(choice, error)
            return False
        return True

    def __str__(self) -> str:
        system, (first, *fallbacks) = self.system, self.plan
        lines = [f"{system.device.name}: {system}"]
        if system.nullspace:
            dimension = system.nullspace.project.dimension
            lines.append(f"singular, with a null space of dimension {dimension:,}")
        lines.append(f"{first}: {first.reason}")
        if fallbacks:
            lines.append(f"if that fails, {'; then '.join(map(str, fallbacks))}")
        if self.rent and self.rent.lu.has_factors:
            if not first.is_direct:
                lines.append(f"{fallbacks[-1]} has taken over: {fallbacks[-1].reason}")
            lines += [ON_THE_HOST] * (system.device.home is not CPU)
        is_given = isinstance(first.precond, Preconditioner)
        built = [first.precond] if is_given else self.cache.preconditioners.values()
        return "\n  ".join("\n".join([*lines, *map(repr, built)]).splitlines())
