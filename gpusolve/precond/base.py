"""What every preconditioner offers."""

from __future__ import annotations

import copy
from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np

from gpusolve.analysis.hints import read_hints
from gpusolve.analysis.source import Source, check_format
from gpusolve.analysis.system import MatrixSystem
from gpusolve.runtime import Array, Device, as_array, float_type, like, move, native, select, wide
from gpusolve.runtime.forks import cached_property
from gpusolve.sparse.ingest import entry_count, home_of, read_matrix
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.operator import Operator, is_operator
from gpusolve.sparse.primitives.transpose import adjoint

PRECONDITIONERS: dict[str, type[Preconditioner]] = {}  # what `precond=` takes by name


class Preconditioner(Operator):
    """An approximate inverse of A: a fixed linear map, Hermitian and definite if A is.

    A subclass needs only a `name` and `apply`; `update` then builds it anew.
    """

    name: ClassVar[str]
    analysis: Any = None
    _source: Source  # of one that the caller holds
    _is_hermitian = True

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            PRECONDITIONERS[cls.name] = cls

    def __init__(self, system: MatrixSystem, analysis: Any = None) -> None:
        """`analysis` is that of another on the same pattern."""
        self.device, self.shape, self.dtype = system.device, (system.n, system.n), system.dtype
        self.analysis = self.analyse(system) if analysis is None else analysis
        self.factor(system)

    @classmethod
    def of(
        cls,
        A: Any,
        device: str,
        nullspace: Any = None,
        near_nullspace: Any = None,
        block_size: int | None = None,
    ) -> Self:
        """Builds one from the caller's matrix."""
        if is_operator(A := native(A)):
            raise ValueError(f"{cls.name} needs A's entries; pass a matrix, not a linear operator")
        chosen = select.choose_device(device, home_of(A), entry_count(A))
        with chosen.activate():
            matrix = read_matrix(A, chosen).fastest()
            hints = read_hints(near_nullspace, block_size, matrix.shape[0], chosen)
            built = cls(system := MatrixSystem(matrix, nullspace := native(nullspace), None, hints))
            entries = built._to_keep(Matrix.csr(matrix.pattern, matrix.values))
            built._source = Source(entries, hints, copy.deepcopy(nullspace), device)
            built._is_hermitian = bool(system.hermitian)
            chosen.synchronize()  # it may be used on another stream
            return built

    def analyse(self, system: MatrixSystem) -> Any:
        """What holds for any values on this pattern."""

    def factor(self, system: MatrixSystem) -> bool:
        """Takes A's values. Returns whether a recorded `apply` holds, since no array has moved.

        If it refuses them with a ValueError, it has changed nothing.
        """
        return False

    @abstractmethod
    def apply(self, r: Array, z: Array) -> None:
        """z ≈ A⁻¹·r, in double precision.

        It only launches kernels and allocates, so that it can be recorded, and it changes nothing
        in the object, so that solvers can share it.
        """

    def can_factor(self, system: MatrixSystem) -> bool:
        return type(self).factor is not Preconditioner.factor and system.dtype == self.dtype

    def anew(self, system: MatrixSystem) -> Self:
        """Another on the same pattern, which shares only the analysis."""
        return type(self)(system) if self.analysis is None else type(self)(system, self.analysis)

    def for_adjoint(self) -> Self:
        """One that is to Aᴴ what this is to A."""
        return self if self._is_hermitian else self._of_adjoint

    @cached_property
    def _of_adjoint(self) -> Self:
        with self.device.activate():
            A, hints, *_ = self._made_from()
            return self.of(adjoint(A), self.device.name, None, *hints)

    def _to_keep(self, A: Matrix) -> Matrix | None:
        """What `_made_from` will need of A."""
        return A

    def _made_from(self) -> Source:
        return self._source

    def __getstate__(self) -> dict[str, Any]:
        with self.device.activate():
            return self._made_from().saved(self.device)

    def __setstate__(self, state: dict[str, Any]) -> None:
        check_format(state)
        A, hints, nullspace, device = Source.loaded(state)
        vars(self).update(vars(self.of(A, device, nullspace, *hints)))

    def __copy__(self) -> Self:
        """Shares the arrays, with no new set-up."""
        other = object.__new__(type(self))
        vars(other).update(vars(self))
        return other

    def matvec(self, x: Array) -> Array:
        """Applies it to a vector, or to each column. Returns `x`'s kind of array."""
        given, x, device = x, as_array(native(x)), self.device
        if x.ndim not in (1, 2) or len(x) != self.shape[0]:
            raise ValueError(f"x has shape {x.shape}, but the preconditioner is {self.shape}")
        dtype = np.result_type(self.dtype, float_type(x.dtype, "x"))
        with device.activate():
            columns = move(x[None] if x.ndim == 1 else x.T, device, wide(dtype))
            images = device.empty(columns.shape, columns.dtype)
            for k in range(len(columns)):
                self._apply_at_any_size(columns[k], images[k])
            return like(move(images.T, select.device_of(x), dtype).reshape(x.shape), given)

    __matmul__ = matvec

    def _apply_at_any_size(self, r: Array, z: Array) -> None:
        """`apply` for a caller's vector, which no solver of ours has scaled."""
        self.apply(r, z)

    def __repr__(self) -> str:
        return f"{self.name} preconditioner, {self.shape[0]:,} unknowns on {self.device.name}"


def stored(device: Device, numbers: Array, owned: Array | None) -> Array:
    """`owned`, filled with `numbers`; the first time, `numbers` itself."""
    if owned is None:
        return numbers
    device.copy(numbers, owned)
    return owned
