"""Set-up and solve, as `Solver`, `mpi.Solver` and the SciPy drop-in all run them."""

import warnings
from collections.abc import Callable
from typing import Any, Self

from gpusolve.analysis.system import System, Timing
from gpusolve.result import Result
from gpusolve.runtime import Device, like
from gpusolve.runtime.reduction import reducing_over
from gpusolve.solver.arguments import Callback, checked
from gpusolve.solver.block import block_width, solve_block
from gpusolve.solver.choice import Choice
from gpusolve.solver.columns import Columns
from gpusolve.solver.fallback import NOTHING, FallbackChain, Loan
from gpusolve.solver.front.turns import Turns
from gpusolve.solver.refinement import Observers
from gpusolve.solver.report import log
from gpusolve.solver.report.progress import progress_bar
from gpusolve.solver.report.summary import summary
from gpusolve.solver.report.timings import Stopwatch

Analyse = Callable[[Timing], System]
Plan = Callable[[Any], list[Choice]]  # of a system


class FrontEnd:
    """Each kind of solver brings a system and a plan. Until then it is closed."""

    def __init__(self) -> None:
        self._turns = Turns()
        self._chain: FallbackChain | None = None
        self._set_ups = 0

    @property
    def _version(self) -> int:
        """Changes whenever A does."""
        return self._set_ups

    def _set_up(self, device: Device, analyse: Analyse, plan: Plan, loan: Loan = NOTHING) -> None:
        """Nothing changes unless A is accepted."""
        stopwatch = Stopwatch()
        with device.activate(), stopwatch.timing("setup"):
            system = analyse(stopwatch.timing("transfer"))
            if system.doubt and (loan is NOTHING or loan.is_update):  # or the lender has warned
                warnings.warn(system.doubt, RuntimeWarning, stacklevel=4)
            chain = FallbackChain(system, plan(system), stopwatch.times, loan)
            self._chain, self._set_ups = chain, self._set_ups + 1
            with reducing_over(system.peers):
                chain.prepare(loan)
            device.synchronize()
        log.set_up(chain, stopwatch.times, loan.is_update)

    def solve(
        self,
        b: Any,
        *,
        x0: Any = None,
        rtol: float | None = None,
        atol: float = 0.0,
        maxiter: int | None = None,
        callback: Callback | None = None,
        progress: bool = False,
    ) -> Result:
        """Iterates until `norm(b - A @ x) <= max(rtol * norm(b), atol)`. Never raises for failing.

        b: shape (n,) or (n, k); each column is judged alone.
        rtol: 1e-8 in double precision and 1e-5 in single, by default.
        maxiter: 10·n by default; stagnation stops a solve sooner.
        callback: called with the current x after each iteration, or step of a direct solve.
        progress: show a bar that advances in digits of residual.
        """
        return self._solve(b, x0, rtol, atol, maxiter, callback, progress=progress)

    def _solve(
        self, b: Any, *settings: Any, progress: bool = False, componentwise: bool = False
    ) -> Result:
        """`settings` are those of `checked`."""
        with self._turns.take(), (chain := self._open_chain()).system.device.activate():
            stopwatch = Stopwatch(chain.setup_times)
            system, cache, first, rent = chain.system, chain.cache, chain.plan[0], chain.rent
            request = checked(system, b, *settings)._replace(componentwise=componentwise)
            bar = progress_bar(progress and system.comm.rank == 0, request.tolerances[0])
            with bar as show, reducing_over(system.peers), stopwatch.timing("solve"):
                columns, outcomes = Columns(system, request, stopwatch), []
                context = request, Observers(request.callback and columns.report, show), stopwatch
                if rent:
                    rent.waiting = len(columns)
                # A block of columns shares one run of the first choice. Then each goes down the
                # plan alone, until its true residual passes or all choices have given up.
                width = block_width(cache, first, len(columns))
                for block in columns.blocks(width, needs_symmetry=len(chain.plan) > 1):
                    shared = solve_block(cache, first, block, width, rent, *context)
                    outcomes += [chain.finish(each, shared, *context) for each in columns.in_turn()]
                x = columns.solution()
            return summary(like(x, b), outcomes, first, system.device, stopwatch.times)

    def close(self) -> None:
        """Frees the solver's memory."""
        self._chain = None  # a solve in progress keeps its own reference

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return "Solver (closed)" if self._chain is None else f"Solver on {self._chain}"

    def _open_chain(self) -> FallbackChain:
        if self._chain is None:
            raise ValueError("this Solver is closed; make a new one")
        return self._chain
