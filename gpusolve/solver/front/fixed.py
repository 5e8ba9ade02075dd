"""The solver behind `gpusolve.linalg`: a fixed plan of one method, with no fallback."""

from typing import Any

import numpy as np

from gpusolve.analysis.symmetry import acts_hermitian
from gpusolve.analysis.system import System, Timing, read_system
from gpusolve.blas.level1.updates import combine
from gpusolve.runtime import Array, Device, float_type, move, native, select, wide
from gpusolve.solver.arguments import check_preconditioner
from gpusolve.solver.choice import Choice
from gpusolve.solver.front.pipeline import FrontEnd
from gpusolve.solver.placement import device_for
from gpusolve.sparse.ingest import read_matrix
from gpusolve.sparse.operator import Operator, is_operator


class FixedSolver(FrontEnd):
    """For one `b`. As in SciPy, `M` may be a matrix, and nothing checks that `method` fits."""

    def __init__(
        self, method: str, A: Any, b: Array, M: Any, restart: int = 1, shift: float = 0.0
    ) -> None:
        self._b, self._has_m, device = b, M is not None, device_for(A, b, M)
        if M is not None and not is_operator(M):
            with device.activate():
                M = read_matrix(native(M), device).fastest()

        def analyse(transfer: Timing) -> System:
            system = read_system(A, device, None, M is None, transfer)
            return _ShiftedSystem(system, shift) if shift else system

        def plan(system: System) -> list[Choice]:
            check_preconditioner(system, precond := "none" if M is None else M)
            return [Choice(method, precond, restart=restart, trusted=True)]

        super().__init__()
        self._device = device
        self._set_up(device, analyse, plan)
        self._dtype = np.result_type(self._open_chain().system.dtype, float_type(b.dtype, "b"))
        if isinstance(M, Operator) and getattr(M, "dtype", b.dtype).kind == "c" != self._dtype.kind:
            raise ValueError("M is complex, but A and b are real; pass a complex b")

    def preconditioned_residual(self, x: Array | None) -> Array:
        """M·(b − A·x), where b lives. None is zero."""
        device, system = self._device, self._open_chain().system

        def inwards(vector: Array) -> Array:
            return system.inwards(move(native(vector), device, wide(self._dtype)))

        with device.activate():
            (A, M), r = self._operators(), inwards(self._b)
            if x is not None:
                b, r = r, device.empty(r.size, r.dtype)
                A.residual(inwards(x), b, r)
            if self._has_m:
                unconditioned, r = r, device.empty(r.size, r.dtype)
                M.apply(unconditioned, r)
            return move(system.outwards(r), select.device_of(self._b))

    def check_symmetry(self) -> None:
        with self._device.activate():
            for name, operator in zip("AM", self._operators(), strict=True):
                if not acts_hermitian(operator, self._dtype):
                    raise ValueError(f"{name} is not symmetric (Hermitian); use gmres or bicgstab")

    def _operators(self) -> tuple[Operator, Operator]:
        chain = self._open_chain()
        return chain.cache.operators(chain.plan[0], select.device_of(self._b), self._dtype)


class _ShiftedSystem(System):
    """A − shift·I"""

    def __init__(self, system: System, shift: float) -> None:
        self.device, self.n, self.dtype = system.device, system.n, system.dtype
        self.numbering, self._system, self._shift = system.numbering, system, shift

    def operator(self, home: Device, dtype: np.dtype) -> Operator:
        return _Shifted(self._system.operator(home, dtype), self._shift)


class _Shifted(Operator):
    def __init__(self, A: Operator, shift: float) -> None:
        self.device, self.shape, self._A, self._shift = A.device, A.shape, A, shift

    def apply(self, x: Array, y: Array) -> None:
        self._A.apply(x, y)
        self.device.run(combine, y.size, -self._shift, x, y, y)
