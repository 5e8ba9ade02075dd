"""A⁻¹ as a SciPy operator."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.sparse.linalg import LinearOperator

from gpusolve.result import names_null_vectors, raise_or_warn
from gpusolve.runtime import CPU, select
from gpusolve.solver.arguments import iteration_limit, tolerances


class Inverse(LinearOperator):
    """`matvec` and `@` also take the arrays of CuPy, PyTorch and JAX, and return their kind."""

    def __init__(
        self, solver: Any, n: int, dtype: np.dtype, rtol: float | None, maxiter: int | None
    ) -> None:
        """It does not look at `solver`, which may be closed, or still on its way from a pickle."""
        tolerances(rtol, 0, dtype)
        super().__init__(dtype, (n, n))
        self._solver = solver
        self._rtol, self._maxiter = rtol, iteration_limit(maxiter)

    def _solve(self, b: Any) -> Any:
        system = self._solver._open_chain().system
        if system.n != self.shape[0] or system.dtype.kind == "c" != self.dtype.kind:
            raise ValueError(
                f"this operator is {self.shape} and {self.dtype}, but its solver now holds "
                f"{system}; call as_operator again"
            )
        result = self._solver.solve(b, rtol=self._rtol, maxiter=self._maxiter)
        raise_or_warn(result, names_null_vectors(self._solver._settings.nullspace), stacklevel=2)
        return result.x

    _matvec = _matmat = _solve

    def _adjoint(self) -> Inverse:
        return Inverse(self._solver.adjoint(), self.shape[0], self.dtype, self._rtol, self._maxiter)

    def _rmatvec(self, b: Any) -> Any:
        return self._adjoint()._solve(b)

    _rmatmat = _rmatvec

    def matvec(self, x: Any) -> Any:
        return self._solve(x) if _is_foreign(x) else super().matvec(x)

    def __matmul__(self, x: Any) -> Any:
        return self._solve(x) if _is_foreign(x) else super().__matmul__(x)

    def __reduce__(self) -> tuple[Any, ...]:
        return Inverse, (self._solver, self.shape[0], self.dtype, self._rtol, self._maxiter)


def _is_foreign(x: Any) -> bool:
    """SciPy would make a NumPy array of it, or fail to."""
    is_numpy = isinstance(x, np.ndarray) and select.device_of(x) is CPU
    return hasattr(x, "__dlpack__") and not is_numpy
