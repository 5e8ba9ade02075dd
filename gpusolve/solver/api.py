"""`solve` and `Solver`: what users call."""

from __future__ import annotations

import copy
from typing import TYPE_CHECKING, Any

from gpusolve.analysis.hints import Hints
from gpusolve.analysis.source import FORMAT, Source, check_format
from gpusolve.analysis.system import MatrixSystem, System, Timing, read_system
from gpusolve.result import names_null_vectors, raise_or_warn
from gpusolve.runtime import Array, native
from gpusolve.runtime.forks import IMPORTING, cached_property
from gpusolve.solver.arguments import Callback, check_names, count
from gpusolve.solver.fallback import FallbackChain, Loan
from gpusolve.solver.front.adjoint import adjoint_chain
from gpusolve.solver.front.pipeline import FrontEnd
from gpusolve.solver.front.settings import Settings
from gpusolve.solver.front.turns import Turns
from gpusolve.solver.front.values import lists_by_rows
from gpusolve.solver.placement import device_for
from gpusolve.sparse.operator import is_operator

if TYPE_CHECKING:
    from scipy.sparse.linalg import LinearOperator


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

    A pickle or a copy holds `A` and these arguments, and sets up again.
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
        nullspace, restart = copy.deepcopy(native(nullspace)), count(restart, "restart", 1)
        self._start(Settings(method, precond, device, nullspace, restart))
        self._read(A, Hints(near_nullspace, block_size))

    def _start(self, settings: Settings) -> None:
        super().__init__()
        self._settings = settings
        self._is_by_rows = False  # whether the caller listed A's entries in our order
        self._twin: Solver | None = None  # on the same pattern, for the values in a derivative
        self._twin_turns = Turns()

    def _read(self, given: Any, hints: Hints) -> None:
        """Sets up from nothing."""
        A, (method, precond, device, nullspace, _) = native(given), self._settings
        place = device_for(A, None, precond, device, method)
        may_renumber = isinstance(precond, str)  # the caller's own expects the caller's order

        def analyse(transfer: Timing) -> System:
            return read_system(A, place, nullspace, may_renumber, transfer, *hints)

        self._set_up(place, analyse, self._settings.plan)
        self._is_by_rows, self._twin = lists_by_rows(given, A, self._open_chain().system), None

    def update(self, A: Any, *, rebuild: bool = False) -> None:
        """Takes new values on the same pattern, and reuses what depends on the pattern alone.

        With `rebuild` it takes any `A`, and sets up as a new solver with the same arguments would.
        """
        with self._turns.take():
            if rebuild:
                self._read(A, self._source().hints)
            else:
                self._revalue(A, self._open_chain(), is_update=True)

    def _revalue(self, A: Any, lender: FallbackChain, is_update: bool) -> None:
        old, A, settings = lender.system, native(A), self._settings
        if is_operator(A) or not isinstance(old, MatrixSystem):
            raise ValueError("update works on matrices, not linear operators; pass rebuild=True")
        self._set_up(
            old.device,
            lambda transfer: old.updated(A, settings.nullspace, transfer),
            lambda system: settings.plan(system, lender.plan[0].uses_multigrid),
            Loan(lender.cache, is_update),
        )

    def adjoint(self) -> Solver:
        """A solver for Aᴴ, which shares all of this one's set-up that holds for Aᴴ too.

        It follows this solver through `update`, and closes with it.
        """
        adjoint = _Adjoint(self)
        with self._turns.take():
            adjoint._open_chain()
        return adjoint

    def as_operator(
        self, *, rtol: float | None = None, maxiter: int | None = None
    ) -> LinearOperator:
        """A⁻¹ as a SciPy operator, with `.H`. It follows this solver through `update`.

        Each product is a solve with these limits, which raises or warns as `gpusolve.solve` does.
        """
        with IMPORTING:  # SciPy's solvers are slow to import
            from gpusolve.solver.front.inverse import Inverse

        system = self._open_chain().system
        return Inverse(self, system.n, system.dtype, rtol, maxiter)

    def close(self) -> None:
        """Frees the solver's memory."""
        super().close()
        self._twin = None

    def _source(self) -> Source:
        system = self._open_chain().system
        with system.device.activate():
            return Source.of(system, self._settings.nullspace, self._settings.device)

    def __getstate__(self) -> dict[str, Any]:
        with self._turns.take():
            added = {"added": self._added_attributes()}
            if self._chain is None:
                return added | {"format": FORMAT}
            with (place := self._chain.system.device).activate():
                state = self._source().saved(place)
            names = ("method", "precond", "restart")
            state |= {name: getattr(self._settings, name) for name in names}
            return state | added | {"is_by_rows": self._is_by_rows}

    def _added_attributes(self) -> dict[str, Any]:
        """Those of a subclass, or of the caller."""
        Solver._start(bare := object.__new__(Solver), self._settings)
        return {name: value for name, value in vars(self).items() if name not in vars(bare)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state)
        vars(self).update(state.get("added", {}))
        if "A" not in state:
            self._start(Settings())
            return
        A, hints, nullspace, device = Source.loaded(state)
        method, precond, restart = state["method"], state["precond"], state["restart"]
        check_names(method, precond)
        self._start(Settings(method, precond, device, nullspace, restart))
        self._read(A, hints)
        self._is_by_rows = state["is_by_rows"]


class _Adjoint(Solver):
    """Holds no set-up of its own, so it cannot fall behind `origin`."""

    def __init__(self, origin: Solver) -> None:
        """It does not look at `origin`, which may still be on its way from a pickle."""
        self._origin, self._is_closed, self._is_by_rows = origin, False, False
        self._chain = self._twin = None

    @cached_property
    def _settings(self) -> Settings:
        return self._origin._settings

    @cached_property
    def _turns(self) -> Turns:
        return self._origin._turns

    def _open_chain(self) -> FallbackChain:
        if self._is_closed:
            return super()._open_chain()
        return adjoint_chain(self._origin._open_chain(), self._settings)

    @property
    def _version(self) -> int:
        return self._origin._version

    def update(self, A: Any, *, rebuild: bool = False) -> None:
        raise ValueError("an adjoint follows the Solver that it came from; update that one")

    def adjoint(self) -> Solver:
        self._open_chain()
        return self._origin

    def close(self) -> None:
        """Leaves the solver that it came from open."""
        self._is_closed = True
        if chain := self._origin._chain:
            chain.adjoint = None

    def __repr__(self) -> str:
        if self._is_closed or self._origin._chain is None:
            return super().__repr__()
        return f"Solver for the adjoint, on {self._open_chain()}"

    def __reduce__(self) -> tuple[Any, ...]:
        if self._is_closed or self._origin._chain is None:
            return object.__new__, (Solver,), {"format": FORMAT}
        return _Adjoint, (self._origin,)
