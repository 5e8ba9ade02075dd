"""What each rank calls. Every call is collective."""

import weakref
from typing import Any, NoReturn, cast

from mpi4py import MPI

from gpusolve.mpi.multigrid import RankMultigrid
from gpusolve.mpi.placement import place
from gpusolve.mpi.system import RankSystem
from gpusolve.precond.ilu.factors import IncompleteCholesky
from gpusolve.runtime import native
from gpusolve.runtime.agreement import all_or_none, require_same
from gpusolve.solver.choice import Choice
from gpusolve.solver.front.pipeline import FrontEnd
from gpusolve.solver.policy import DOMINANT_COUPLING

CHOICES = {
    "method": ("auto", "cg"),
    "precond": ("auto", "none", "jacobi", "ic", "amg"),
    "nullspace": (None, "constant", "none"),
}


class Solver(FrontEnd):
    """CG for a symmetric definite or semi-definite matrix, held in blocks of rows.

    A_rows: this rank's rows, with global column numbers. Blocks follow the order of the ranks,
        and may be uneven or empty.
    comm: an mpi4py communicator; `COMM_WORLD` by default.
    precond: "auto", "none", "jacobi", "ic" (of each rank's own block) or "amg".
    device: "auto", "cpu", "cuda" (a machine's ranks take its cards in turn) or "cuda:N".
    nullspace: "constant" or "none" settles whether A is singular. That is usually found without it.
    near_nullspace, block_size: refused, since multigrid over ranks knows one unknown a node only.

    `solve` takes and returns this rank's rows. Its norms are those of the whole vectors.
    """

    def __init__(
        self,
        A_rows: Any,
        *,
        comm: Any = None,
        method: str = "auto",
        precond: str = "auto",
        device: str = "auto",
        nullspace: str | None = None,
        near_nullspace: None = None,
        block_size: None = None,
    ) -> None:
        comm = MPI.COMM_WORLD if comm is None else comm
        if not isinstance(comm, MPI.Intracomm) or comm == MPI.COMM_NULL:
            raise ValueError(f"comm is {comm!r}; pass a communicator such as MPI.COMM_WORLD")
        options = {"method": method, "precond": precond, "nullspace": nullspace}
        with all_or_none(comm):
            A_rows = native(A_rows)
            if isinstance(method, str) and method == "direct":
                raise ValueError(
                    "method='direct' needs all of A in one process; use gpusolve.Solver, or "
                    "leave method out"
                )
            if near_nullspace is not None or block_size is not None:
                raise ValueError(
                    "near_nullspace and block_size need all of A in one process; use "
                    "gpusolve.Solver, or leave them out"
                )
            for name, value in options.items():
                if not isinstance(value, str | None) or value not in CHOICES[name]:
                    raise ValueError(f"over MPI, {name} must be one of {CHOICES[name]}")
        require_same(comm, **options)
        self._comm = comm.Dup()  # so that our messages cannot meet the caller's
        self._free = weakref.finalize(self, _free, self._comm)
        self._options = precond, device, nullspace
        super().__init__()
        self._read(A_rows, None)

    def update(self, A_rows: Any, *, rebuild: bool = False) -> None:
        """Takes new values for this rank's rows; with `rebuild`, any pattern and any blocks.

        Either way it sets up anew. If one rank's rows are refused, no rank's solver changes.
        """
        with self._turns.take():
            old = cast(RankSystem, self._open_chain().system)
            with all_or_none(self._comm):
                A_rows, rebuild = native(A_rows), bool(rebuild)
            require_same(self._comm, rebuild=rebuild)
            self._read(A_rows, None if rebuild else old)

    def _read(self, A_rows: Any, old: RankSystem | None) -> None:
        precond, device, nullspace = self._options
        ranks = old.coupling.ranks if old else place(self._comm, A_rows, device)
        self._set_up(
            ranks.device,
            lambda transfer: RankSystem(A_rows, ranks, nullspace, transfer, old),
            lambda system: _plan(system, precond),
        )

    def close(self) -> None:
        """Frees the solver's memory and its communicator."""
        super().close()
        self._free()

    def __getstate__(self) -> NoReturn:
        raise TypeError(
            "an mpi.Solver belongs to its ranks, so it cannot be pickled or copied; "
            "keep each rank's rows, and make a new one"
        )

    def __repr__(self) -> str:
        if self._chain is None:
            return super().__repr__()
        return f"Solver on rank {self._comm.rank} of {self._comm.size}, {self._chain}"


def _plan(system: RankSystem, name: str) -> list[Choice]:
    """Nothing in it may depend on the rank, or one would stop before the others."""
    first = Choice("cg", "jacobi" if name == "auto" else name, "as asked")
    if first.misfit(system) or name in ("none", "jacobi"):
        return [first]
    if name == "ic":
        with all_or_none(system.comm):
            factors = IncompleteCholesky(system)
        return [first._replace(precond=factors)]
    if name == "amg":
        return [first._replace(precond=RankMultigrid(system))]
    if system.statistics.facts.coupling <= DOMINANT_COUPLING:
        return [first._replace(reason="the diagonal dominates, so few iterations are needed")]
    return [Choice("cg", RankMultigrid(system), "Jacobi would need many iterations"), first]


def _free(comm: Any) -> None:
    if not MPI.Is_finalized():
        comm.Free()
