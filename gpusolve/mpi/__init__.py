"""The solver for a matrix whose rows are spread over MPI ranks. See docs/mpi.md."""

try:
    import mpi4py.MPI  # noqa: F401
except (ImportError, RuntimeError) as error:
    raise ImportError(
        f"gpusolve.mpi needs mpi4py and an MPI library ({error}). Install gpusolve's mpi extra, "
        "and if this machine has no MPI, also: pip install mpich"
    ) from error

from gpusolve.mpi.solver import Solver

__all__ = ["Solver"]
