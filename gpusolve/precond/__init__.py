"""Preconditioners. Each serves as `precond=` here, and as `M=` in SciPy's and CuPy's solvers."""

from gpusolve.precond.amg import amg
from gpusolve.precond.diagonal import jacobi
from gpusolve.precond.incomplete import ic, ilu

__all__ = ["amg", "ic", "ilu", "jacobi"]
