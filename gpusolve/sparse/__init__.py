"""Sparse matrix-vector products on our own kernels."""

from gpusolve.sparse.multiply import prepare, spmv

__all__ = ["prepare", "spmv"]
