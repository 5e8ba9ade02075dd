"""Fast, trustworthy solves of large sparse linear systems, on a GPU or the CPU."""

from gpusolve import blas, gallery, precond, sparse
from gpusolve.result import ConvergenceError, Result
from gpusolve.solver import Solver, solve

__version__ = "0.1.0"
__all__ = ["ConvergenceError", "Result", "Solver", "blas", "gallery", "precond", "solve", "sparse"]
