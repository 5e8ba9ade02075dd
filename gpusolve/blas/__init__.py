"""Dense BLAS on our own kernels, for NumPy and CuPy arrays."""

from gpusolve.blas.compute import ComputeType
from gpusolve.blas.level1 import axpy, dot, nrm2, scal
from gpusolve.blas.products import gemm, gemv
from gpusolve.blas.tuner import tune

__all__ = ["ComputeType", "axpy", "dot", "gemm", "gemv", "nrm2", "scal", "tune"]
