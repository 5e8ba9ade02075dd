"""The arguments that a `Solver` keeps, for its updates, its adjoint and its pickles."""

from typing import Any, NamedTuple

from gpusolve.analysis.system import System
from gpusolve.solver.arguments import as_operator
from gpusolve.solver.choice import Choice
from gpusolve.solver.policy import plan


class Settings(NamedTuple):
    method: str = "auto"
    precond: Any = "auto"
    device: str = "auto"
    nullspace: Any = None
    restart: int = 1

    def plan(self, system: System, has_multigrid: bool = False) -> list[Choice]:
        precond = as_operator(self.precond, system.n)
        return plan(system, self.method, precond, self.restart, has_multigrid)
