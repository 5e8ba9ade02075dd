"""The left-hand side of a solve, and what set-up has learnt about it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from gpusolve.analysis.free_bodies import free_motions, supports_of
from gpusolve.analysis.hints import NO_HINTS, Hints, read_hints
from gpusolve.analysis.nodes import Nodes, find_nodes
from gpusolve.analysis.nullspace import NullSpace, constant_on, read_basis, spanned_by
from gpusolve.analysis.row_statistics import RowStatistics
from gpusolve.analysis.singularity import Verdict, decide
from gpusolve.analysis.symmetry import acts_hermitian, symmetry_of
from gpusolve.runtime import CPU, Array, Device, float_type, select
from gpusolve.runtime.forks import cached_property
from gpusolve.runtime.reduction import Peers
from gpusolve.sparse.graph.components import Components, components
from gpusolve.sparse.graph.renumbering import Numbering, better_order, gather, renumbered
from gpusolve.sparse.ingest import home_of, read_matrix
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.operator import CallerOperator, Operator, is_operator
from gpusolve.sparse.validate import same_pattern

Timing = AbstractContextManager[Any]  # entered while arrays change device


class Alone:
    """Stands in for MPI's communicator where there is one process."""

    rank = 0

    def allgather(self, value: Any) -> list[Any]:
        return [value]


class System(ABC):
    device: Device
    n: int  # the rows that this process holds
    comm: Any = Alone()  # of the processes that hold them all
    peers: Peers | None = None  # the others, in reductions
    dtype: np.dtype
    hermitian: bool | None = None  # None: not known
    sign: int | None = None  # 1 or -1 if it may be definite, 0 if it is not
    nullspace: NullSpace | None = None
    numbering: Numbering | None = None  # None: the caller's
    doubt: str | None = None  # about whether it is singular, to be warned of
    smallest_diagonal = 0.0  # that is not zero; 0 if not known
    has_full_diagonal = False  # known to have no zero on it

    @property
    def size(self) -> int:
        """The rows of all processes."""
        return self.n

    @abstractmethod
    def operator(self, home: Device, dtype: np.dtype) -> Operator:
        """A, for a right-hand side of `dtype` that came from `home`."""

    def inwards(self, x: Array) -> Array:
        """From the caller's order to ours."""
        return self._gather(self.numbering.order, x) if self.numbering else x

    def outwards(self, x: Array) -> Array:
        return self._gather(self.numbering.place, x) if self.numbering else x

    def _gather(self, order: Array, x: Array) -> Array:
        self.device.run(gather, x.size, order, x, out := self.device.empty(x.size, x.dtype))
        return out

    def find_symmetry(self, A: Operator, dtype: np.dtype) -> None:
        """Settles `hermitian` if it is not known, from two products with vectors of `dtype`."""
        if self.hermitian is None:
            self.hermitian = acts_hermitian(A, dtype)


def check_square(shape: tuple[int, ...]) -> int:
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"A has shape {tuple(shape)}, but must be square; "
            "for least squares, try scipy.sparse.linalg.lsqr"
        )
    return int(shape[0])


class MatrixSystem(System):
    """A system whose entries we hold."""

    _old_values: Array = None  # while `matrix` still has the caller's

    def __init__(
        self,
        matrix: Matrix,
        nullspace: Any = None,
        numbering: Numbering | None = None,
        hints: Hints = NO_HINTS,
        supports: Array = None,
    ) -> None:
        """With a `numbering`, the matrix is in that order, as `hints` and all vectors are.

        `supports` are the rows that held all its bodies before an update.
        """
        self._supports = supports
        self.device, self.n, self.dtype = matrix.device, check_square(matrix.shape), matrix.dtype
        self.matrix, self.numbering, self.hints = matrix, numbering, hints
        statistics = RowStatistics(matrix)
        symmetry = symmetry_of(matrix, statistics, numbering is None)
        self.hermitian, self.hermitian_inside = symmetry.whole, symmetry.inside
        if symmetry.exact:
            matrix.mirror()

        def find_components(row_sums: Array | None) -> Components:
            entries = matrix.pattern.entries()
            return components(self.device, entries, matrix.values, bool(self.hermitian), row_sums)

        def search(row_sums: Array) -> NullSpace | None:
            return constant_on(self.device, find_components(row_sums))

        said = nullspace if isinstance(nullspace, str) else None
        if nullspace is None or said == "none" or not self.n:
            verdict = decide(statistics, search, self.comm, said)
            self._learn(self._with_free_motions(verdict) if self.n and not said else verdict)
            return
        basis = read_basis(nullspace, self.n, self.dtype)
        if statistics.facts.small_sum and basis.shape[1] == 1 and (basis == basis[0]).all():
            self._learn(decide(statistics, search, self.comm, "constant"))
            if self.nullspace and not bool(self.statistics.rows.sums.any()):
                return
        basis = basis[self.device.download(numbering.order)] if numbering else basis
        self._learn(
            Verdict(statistics, spanned_by(basis, matrix, self.dtype, find_components(None)))
        )

    def _with_free_motions(self, verdict: Verdict) -> Verdict:
        if self.hints.vectors is None or not self.hermitian or self.dtype.kind != "f":
            return verdict
        now, are_kept = supports_of(verdict.statistics, self._supports)
        is_still_held = are_kept and not verdict.nullspace
        free = None if is_still_held else free_motions(verdict.statistics, self.hints.vectors)
        self._supports = None if free else now
        is_wider = free and free.project.dimension > verdict.dimension
        return Verdict(verdict.statistics, free) if is_wider else verdict

    def _learn(self, verdict: Verdict) -> None:
        self.statistics, self.nullspace, self.doubt = verdict
        self.sign, facts = self.statistics.sign, self.statistics.facts
        self.smallest_diagonal = 1 / (facts.largest_inverse or np.inf)
        self.has_full_diagonal = not facts.zero_diagonal

    def updated(self, A: Any, nullspace: Any, transfer: Timing) -> MatrixSystem:
        """The system with the values of `A`, on the same pattern and in the same order.

        It reads them where they are until `keep_values`, so a refusal leaves this one whole.
        """
        old = self.matrix
        expected = old.pattern if old.pattern.was_canonical and not self.numbering else None
        matrix = read_matrix(A, self.device, borrow=True, expected=expected, timing=transfer)
        if self.numbering and matrix.shape == old.shape:
            matrix = renumbered(matrix, self.numbering.order)[0]
        if not same_pattern(matrix.pattern, old.pattern):
            raise ValueError(
                f"update needs the same pattern: the solver's matrix is {old}, and the "
                f"new one, {matrix}, has entries elsewhere. Keep entries that have become "
                "zero as stored zeros, or pass rebuild=True"
            )
        matrix = Matrix.csr(old.pattern, matrix.values).fastest()
        system = MatrixSystem(matrix, nullspace, self.numbering, self.hints, self._supports)
        system._old_values = old.values
        if system.dtype != self.dtype:  # they need new room, and a lack of it must refuse A
            system.keep_values()
        return system

    def keep_values(self, in_place: bool = False) -> None:
        """Copies the values that `updated` borrowed; `in_place`, over those of the old system."""
        old, self._old_values = self._old_values, None
        if old is not None:
            self.matrix.move_values(old if in_place else self.device.empty(old.size, self.dtype))

    def move_into(self, old: MatrixSystem) -> bool:
        """Moves its values to where launches recorded for `old` read them, if those suit it."""

        def kind(system: MatrixSystem) -> tuple[Any, ...]:
            return system.hermitian, system.sign, system.nullspace and system.nullspace.kind

        return kind(self) == kind(old) and self.matrix.move_into(old.matrix)

    def keep_only_csr(self) -> None:
        """Frees a second copy of the entries as diagonals, and makes none after an update."""
        A = self.matrix
        if A.is_stencil and not A.is_tabled:
            self.matrix = self.statistics.matrix = Matrix.csr(A.pattern, A.values)
            A.pattern.offsets = []

    def callers_row(self, row: int) -> int:
        return int(self.numbering.order[row]) if self.numbering else row

    @cached_property
    def is_own_adjoint(self) -> bool:
        with self.device.activate():
            facts = self.matrix, self.statistics, self.numbering is None
            return bool(self.hermitian) and symmetry_of(*facts, in_full=True).exact

    @cached_property
    def nodes(self) -> Nodes | None:
        """Those of a real system, such as elasticity."""
        is_real = self.n and self.dtype.kind == "f"
        return find_nodes(self.statistics, self.hints, self.numbering) if is_real else None

    @cached_property
    def row_weights(self) -> Array:
        """One over each diagonal entry's size, in units that make the largest weight about 1."""
        return self.device.xp.abs(self.statistics.inverse_diagonal(self.smallest_diagonal))

    def operator(self, home: Device, dtype: np.dtype) -> Operator:
        return self.matrix

    def __str__(self) -> str:
        kind = "Hermitian" if self.dtype.kind == "c" else "symmetric"
        order = " and renumbered" if self.numbering else ""
        return f"{self.matrix}{order}, {kind if self.hermitian else 'not ' + kind}"


class OperatorSystem(System):
    """A system that the caller applies."""

    def __init__(self, A: Any, device: Device, nullspace: Any = None) -> None:
        self.device, self.n, self.A = device, check_square(A.shape), A
        self.dtype = float_type(getattr(A, "dtype", None) or np.float64, "A")
        is_none = nullspace is None or (isinstance(nullspace, str) and nullspace == "none")
        if self.n and not is_none:
            basis = read_basis(nullspace, self.n, self.dtype)
            operator = self.operator(callers_device(A), self.dtype)
            self.nullspace = spanned_by(basis, operator, self.dtype, None)

    def operator(self, home: Device, dtype: np.dtype) -> Operator:
        return CallerOperator(self.A, "A", self.device, home, dtype)

    def __str__(self) -> str:
        return f"{self.n:,} x {self.n:,} linear operator, {self.dtype}"


def read_system(
    A: Any,
    device: Device,
    nullspace: Any,
    may_renumber: bool,
    transfer: Timing,
    near_nullspace: Any = None,
    block_size: Any = None,
) -> System:
    """The system of the caller's matrix or operator."""
    if is_operator(A):
        if near_nullspace is not None or block_size is not None:
            raise ValueError(
                "near_nullspace and block_size are for multigrid, which needs A's entries; pass "
                "a matrix, or leave them out"
            )
        return OperatorSystem(A, device, nullspace)
    matrix, numbering = read_matrix(A, device, timing=transfer).fastest(), None
    hints = read_hints(near_nullspace, block_size, check_square(matrix.shape), device)
    if may_renumber and (order := better_order(matrix)) is not None:
        (matrix, numbering), hints = renumbered(matrix, order), hints.reordered(order)
    return MatrixSystem(matrix, nullspace, numbering, hints)


def callers_device(A: Any) -> Device:
    """Where A lives. An operator has no arrays to look at, but CuPy's take CuPy vectors."""
    if not is_operator(A):
        return home_of(A)
    from_cupy = any(kind.__module__.startswith("cupyx.") for kind in type(A).__mro__)
    return select.gpu() if from_cupy else CPU
