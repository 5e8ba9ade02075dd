"""Sparse matrix products on our own kernels."""

from gpusolve.sparse.multiply import prepare, spmm, spmv

__all__ = ["prepare", "spmm", "spmv"]
