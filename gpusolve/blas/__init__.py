"""Level-1 BLAS on our own kernels, for NumPy and CuPy vectors of the four floating types."""

from gpusolve.blas import tall  # noqa: F401
from gpusolve.blas.level1 import axpy, dot, nrm2, scal

__all__ = ["axpy", "dot", "nrm2", "scal"]
