"""What differentiable solves need, whatever the framework.

With x = A⁻¹b, a change of A and b changes x by A⁻¹(db − dA·x). Backwards, a gradient g of x gives
y = A⁻ᴴg. The gradient of b is y, and that of A is −y·xᴴ, of which a sparse matrix needs only its
own entries. These solves come later than the first, so each must find A as it was then.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple, cast

import numpy as np

from gpusolve.analysis.source import callers_matrix
from gpusolve.analysis.system import MatrixSystem
from gpusolve.blas.level1.equality import same_bits
from gpusolve.result import names_null_vectors, raise_or_warn
from gpusolve.runtime import CPU, Array, Device, float_type, move, select
from gpusolve.solver import Solver
from gpusolve.solver.front.turns import Turns
from gpusolve.sparse.matrix import Matrix


class Task(NamedTuple):
    """One of the solves that a call gives rise to."""

    rtol: float | None
    maxiter: int | None
    is_adjoint: bool = False
    is_derivative: bool = False

    def forwards(self) -> "Task":
        return self._replace(is_derivative=True)

    def backwards(self) -> "Task":
        return self._replace(is_adjoint=not self.is_adjoint, is_derivative=True)


class LeftSide(ABC):
    """The A of one call. It may depend on arrays, which the framework hands to each solve."""

    @abstractmethod
    def solver_for(self, arrays: list[Array]) -> AbstractContextManager[Solver]:
        """Leaving it raises if the solver did not hold that A all along."""

    def solve(self, arrays: list[Array], b: Array, x0: Any, task: Task, stacklevel: int) -> Array:
        """x where b lives. Raises or warns as `gpusolve.solve` does."""
        try:
            with self.solver_for(arrays) as solver:
                solver = solver.adjoint() if task.is_adjoint else solver
                result = solver.solve(b, x0=x0, rtol=task.rtol, maxiter=task.maxiter)
        except ValueError:  # loss scaling expects an overflow to be passed on, not raised
            with (home := select.device_of(b)).activate():
                finite = home.xp.isfinite(b).all(axis=0)
                if not task.is_derivative or finite.all():
                    raise
                x = self.solve(arrays, home.xp.where(finite, b, 0), x0, task, stacklevel + 1)
                return home.xp.where(finite, x, np.nan)
        # Only the part of a derivative in a singular A's range can matter.
        is_expected = task.is_derivative or names_null_vectors(solver._settings.nullspace)
        raise_or_warn(result, is_expected, stacklevel + 1)
        return result.x


class Constant(LeftSide):
    """A solver's matrix as it is now. `advice` is for when it has changed."""

    def __init__(self, solver: Solver, advice: str) -> None:
        self._solver, self._version, self._advice = solver, solver._version, advice

    @contextmanager
    def solver_for(self, arrays: list[Array]) -> Iterator[Solver]:
        self._check()
        yield self._solver
        self._check()  # another thread may have come between

    def _check(self) -> None:
        if self._solver._version != self._version:
            raise RuntimeError(
                f"the Solver was updated after this solve was recorded; {self._advice}"
            )


class Revalued(LeftSide):
    """A solver's pattern, with an array of values. Other values than its own go to its twin."""

    def __init__(self, solver: Solver) -> None:
        if not solver._is_by_rows:
            solver._open_chain()
            raise ValueError(
                "values= follows the order of CSR with sorted rows and no duplicates, and this "
                "Solver was not made from entries in that order. Make it from A.tocsr() after "
                "sum_duplicates(), or from a coalesced tensor. An adjoint takes no values="
            )
        self._solver, self._pattern = solver, _system(solver).matrix.pattern

    def coordinates(self, home: Device) -> tuple[Array, Array]:
        """The row and the column of each value."""
        with self._pattern.device.activate():
            pattern = self._own_matrix().pattern
            return move(pattern.rows(), home), move(pattern.indices, home)

    @contextmanager
    def solver_for(self, arrays: list[Array]) -> Iterator[Solver]:
        solver, (values,) = self._solver, arrays
        if values.shape != (self._pattern.size,):
            raise ValueError(
                f"values has shape {values.shape}, but the Solver's matrix stores "
                f"{self._pattern.size:,} entries; pass one value for each"
            )
        with solver._twin_turns.take(), (device := self._pattern.device).activate():
            values = move(values, device, float_type(values.dtype, "values"))
            with solver._turns.take():
                own, left_side = self._own_matrix(), Constant(solver, "update it between solves")
                if not _are_equal(own.values, values):
                    left_side = Constant(self._twin(Matrix.csr(own.pattern, values)), "")
            with left_side.solver_for([]) as chosen:
                yield chosen

    def _own_matrix(self) -> Matrix:
        system = _system(self._solver)
        if not isinstance(system, MatrixSystem) or system.matrix.pattern is not self._pattern:
            raise RuntimeError(
                "the Solver was rebuilt after this solve was recorded; finish the backward pass "
                "before that"
            )
        return callers_matrix(system)

    def _twin(self, A: Matrix) -> Solver:
        solver, twin = self._solver, self._solver._twin
        if twin is None:
            twin = object.__new__(Solver)
            twin._start(solver._settings)
            twin._revalue(A, solver._open_chain(), is_update=False)
            solver._twin = twin
        elif not _are_equal(callers_matrix(_system(twin)).values, A.values):
            twin.update(A)
        return twin


class Assembled(LeftSide):
    """A matrix that `assemble` makes of the arrays. Its set-up is kept until they differ."""

    def __init__(self, assemble: Callable[..., Any], setup: dict[str, Any]) -> None:
        self._assemble, self._setup, self._turns = assemble, setup, Turns()
        self._solver: Solver | None = None
        self._arrays: list[Array] = []

    @contextmanager
    def solver_for(self, arrays: list[Array]) -> Iterator[Solver]:
        home = select.device_of(arrays[0]) if arrays else CPU
        with self._turns.take(), home.activate():
            if self._solver is None or not all(map(_are_equal, self._arrays, arrays)):
                self._solver = None  # to make room
                self._arrays = [each.copy() for each in arrays]
                self._solver = Solver(self._assemble(*arrays), **self._setup)
            yield self._solver


def check_no_setup(setup: dict[str, Any]) -> None:
    if setup:
        raise TypeError(f"A is a Solver, which is already set up; leave out {', '.join(setup)}")


def _system(solver: Solver) -> MatrixSystem:
    return cast(MatrixSystem, solver._open_chain().system)


def _are_equal(first: Array, second: Array) -> bool:
    device = select.device_of(first)
    if (first.shape, first.dtype, device) != (second.shape, second.dtype, select.device_of(second)):
        return False
    return same_bits(device, first, second)
