"""Fast, trustworthy solves of large sparse linear systems, on a GPU or the CPU."""

from importlib import import_module
from types import ModuleType

from gpusolve import blas, gallery, linalg, precond, sparse
from gpusolve.eigen import Eigenpairs, eigenpairs
from gpusolve.modes import rigid_body_modes
from gpusolve.result import ConvergenceError, Result
from gpusolve.solver import Solver, solve

__version__ = "0.1.0"
__all__ = [
    "ConvergenceError",
    "Eigenpairs",
    "Result",
    "Solver",
    "blas",
    "eigenpairs",
    "gallery",
    "linalg",
    "precond",
    "rigid_body_modes",
    "solve",
    "sparse",
]


def __getattr__(name: str) -> ModuleType:
    """These are slow to import, or need packages that may be missing."""
    if name in ("io", "jax", "mpi", "torch"):
        return import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
