"""`solve` and `Solver`: what users call."""

from __future__ import annotations

import copy
import warnings
from collections.abc import Callable
from typing import Any, Self

from gpusolve.analysis.system import MatrixSystem, System, Timing, read_system
from gpusolve.result import Result, names_null_vectors, raise_or_warn
from gpusolve.runtime import Array, Device, like, native
from gpusolve.runtime.reduction import reducing_over
from gpusolve.solver.arguments import Callback, as_operator, check_names, checked, count
from gpusolve.solver.block import block_width, solve_block
from gpusolve.solver.choice import Choice
from gpusolve.solver.columns import Columns
from gpusolve.solver.fallback import FallbackChain
from gpusolve.solver.placement import device_for
from gpusolve.solver.policy import plan
from gpusolve.solver.refinement import Observers
from gpusolve.solver.report.progress import progress_bar
from gpusolve.solver.report.summary import summary
from gpusolve.solver.report.timings import Stopwatch
from gpusolve.solver.turns import Turns
from gpusolve.sparse.operator import is_operator
from gpusolve.sparse.primitives.transpose import adjoint

Analyse = Callable[[Timing], System]
Plan = Callable[[Any], list[Choice]]  # of a system


def solve(
    A: Any,
    b: Any,
    *,
    method: str = "auto",
    precond: Any = "auto",
    device: str = "auto",
    nullspace: Any = None,
    near_nullspace: Any = None,
    block_size: int | None = None,
    restart: int = 30,
    x0: Any = None,
    rtol: float | None = None,
    atol: float = 0.0,
    maxiter: int | None = None,
    callback: Callback | None = None,
    progress: bool = False,
) -> Array:
    """Solves `A @ x = b`, and returns `x` as `b`'s kind of array.

    The keywords are those of `Solver` and `Solver.solve`. Raises `ConvergenceError` if the true
    residual does not reach the tolerance, and warns where it cannot: at the limit of the
    precision, or for a singular `A` and a `b` outside its range.

    >>> solve([[2, -1], [-1, 2]], [1, 1]).round(6)
    array([1., 1.])
    """
    A = native(A)
    if device == "auto":
        device = device_for(A, b, precond, method=method).name
    limits: dict[str, Any] = {"rtol": rtol, "atol": atol, "maxiter": maxiter}
    solver = Solver(
        A,
        method=method,
        precond=precond,
        device=device,
        nullspace=nullspace,
        near_nullspace=near_nullspace,
        block_size=block_size,
        restart=restart,
    )
    with solver:
        result = solver.solve(b, x0=x0, callback=callback, progress=progress, **limits)
    raise_or_warn(result, names_null_vectors(nullspace), stacklevel=2)
    return result.x


class FrontEnd:
    """What `Solver`, `mpi.Solver` and the SciPy drop-in share. Each brings a system and a plan."""

    def __init__(self, device: Device, analyse: Analyse, plan: Plan) -> None:
        self._device, self._turns = device, Turns()
        self._chain: FallbackChain | None = None
        self._set_up(analyse, plan)

    def _set_up(self, analyse: Analyse, plan: Plan) -> None:
        """Nothing changes unless A is accepted."""
        stopwatch, previous = Stopwatch(), self._chain.cache if self._chain else None
        with self._device.activate(), stopwatch.timing("setup"):
            system = analyse(stopwatch.timing("transfer"))
            if system.doubt:
                warnings.warn(system.doubt, RuntimeWarning, stacklevel=4)
            chain = FallbackChain(system, plan(system), previous)
            self._chain, self._setup_times = chain, stopwatch.times
            with reducing_over(system.peers):
                chain.prepare(previous)
            self._device.synchronize()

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
        with self._turns.take(), self._device.activate():
            chain, stopwatch = self._open_chain(), Stopwatch(self._setup_times)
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
            return summary(like(x, b), outcomes, first, self._device, stopwatch.times)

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


class Solver(FrontEnd):
    """Sets up once for `A`, then solves for any number of right-hand sides.

    A: a SciPy or CuPy sparse matrix, a dense array, or a linear operator. Its entries are copied.
    method: "auto", "cg", "block_cg", "minres", "bicgstab", "gmres", or "direct" for an LU
        factorisation on the host. "auto" factors where that is cheaper, unless `precond` is given.
    precond: "auto", "none", "jacobi", "ilu", "ic", "amg", one of our objects, or any operator or
        function of a residual.
    device: "auto", "cpu", "cuda" or "cuda:N".
    nullspace: "constant", "none", or null vectors as columns. A Laplacian's are found without it.
    near_nullspace: smooth vectors for multigrid, as columns; for a solid, `rigid_body_modes`.
        Those that A maps to zero count as null vectors.
    block_size: the unknowns of one node. It is usually found without it.
    restart: the steps in a cycle of GMRES.
    """

    def __init__(
        self,
        A: Any,
        *,
        method: str = "auto",
        precond: Any = "auto",
        device: str = "auto",
        nullspace: Any = None,
        near_nullspace: Any = None,
        block_size: int | None = None,
        restart: int = 30,
    ) -> None:
        check_names(method, precond)
        self._method, self._precond, self._restart = method, precond, count(restart, "restart", 1)
        A, self._nullspace = native(A), copy.deepcopy(native(nullspace))
        place = device_for(A, None, precond, device, method)
        may_renumber = isinstance(precond, str)  # the caller's own expects the caller's order

        def analyse(transfer: Timing) -> System:
            hints = near_nullspace, block_size
            return read_system(A, place, self._nullspace, may_renumber, transfer, *hints)

        super().__init__(place, analyse, self._plan)

    def update(self, A: Any) -> None:
        """Takes new values on the same pattern, and reuses what depends on the pattern alone."""
        with self._turns.take():
            old, A = self._open_chain().system, native(A)
            if is_operator(A) or not isinstance(old, MatrixSystem):
                raise ValueError(
                    "update works on matrices, not linear operators; make a new Solver"
                )
            self._set_up(lambda transfer: old.updated(A, self._nullspace, transfer), self._plan)

    def _plan(self, system: System) -> list[Choice]:
        has_multigrid = self._chain is not None and self._chain.plan[0].uses_multigrid
        precond = as_operator(self._precond, system.n)
        return plan(system, self._method, precond, self._restart, has_multigrid)

    def _adjoint(self) -> Solver:
        """A solver for Aᴴ. It shares all of this one's set-up that holds for Aᴴ too."""
        with self._turns.take(), self._device.activate():
            chain = self._open_chain()
            if (old := chain.system).hermitian:
                return self
            if not isinstance(old, MatrixSystem):
                raise ValueError("the adjoint needs A's entries; pass a matrix, not an operator")
            other, matrix = copy.copy(self), adjoint(old.matrix).fastest()
            other._turns = Turns()
            other._precond = self._precond if isinstance(self._precond, str) else "auto"
            system = MatrixSystem(matrix, None, old.numbering, old.hints)
            lender = chain.cache if matrix.pattern is old.matrix.pattern else None
            other._chain = FallbackChain(system, other._plan(system), lender, is_update=False)
            return other
