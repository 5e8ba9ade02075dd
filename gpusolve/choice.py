"""Which method and preconditioner to use, and what to try if they fail. Only A decides."""

from __future__ import annotations

from typing import Any, NamedTuple

from gpusolve.krylov.cg import ConjugateGradients
from gpusolve.krylov.method import Method
from gpusolve.precond.amg.multigrid import Multigrid
from gpusolve.precond.base import Preconditioner
from gpusolve.precond.diagonal import Jacobi
from gpusolve.probe import predicted_jacobi_steps
from gpusolve.sparse.operator import is_operator
from gpusolve.sparse.system import MatrixSystem, System

METHODS: dict[str, type[Method]] = {"cg": ConjugateGradients}
PRECONDITIONERS: dict[str, type[Preconditioner]] = {"jacobi": Jacobi, "amg": Multigrid}

# Off-diagonal sums below this share of the diagonal bound Jacobi's count at about 50, and
# multigrid's set-up alone costs more than that.
DOMINANT_COUPLING = 0.93
FEW_STEPS = 100  # of Jacobi; multigrid's set-up and solve cost more than this many
JACOBI_BUDGET = 400  # in case that prediction missed some slow part of the graph


class Choice(NamedTuple):
    method: str
    precond: Any  # a name, or the caller's object
    reason: str = ""
    budget: int | None = None  # the steps after which the next choice takes over

    @property
    def precond_name(self) -> str:
        if isinstance(self.precond, Preconditioner):
            return self.precond.name
        return self.precond if isinstance(self.precond, str) else "operator"


def check_names(method: Any, precond: Any) -> None:
    if method not in ("auto", *METHODS):
        raise ValueError(f"method is {method!r}; use one of {('auto', *METHODS)}")
    names = ("auto", "none", *PRECONDITIONERS)
    if precond not in names if isinstance(precond, str) else not is_operator(precond):
        given = repr(precond) if isinstance(precond, str | None) else f"a {type(precond).__name__}"
        raise ValueError(f"precond is {given}; use one of {names}, or a linear operator")


def plan(system: System, method: str, precond: Any) -> list[Choice]:
    """The first choice, and then the fallbacks."""
    if not isinstance(precond, str):
        if tuple(precond.shape) != (system.n, system.n):
            raise ValueError(f"precond has shape {precond.shape}, but A has {system.n} rows")
        if isinstance(precond, Preconditioner) and precond.dtype.kind == "c" != system.dtype.kind:
            raise ValueError("precond was built from a complex matrix, but A is real; rebuild it")
    elif precond in PRECONDITIONERS and not isinstance(system, MatrixSystem):
        raise ValueError(f"precond={precond!r} needs A's entries; pass a matrix, not an operator")
    elif precond == "auto":
        return _automatic(system)
    return [Choice("cg", precond, "as asked")]


def _automatic(system: System) -> list[Choice]:
    if not isinstance(system, MatrixSystem):
        return [Choice("cg", "none", "an operator has no entries to build a preconditioner from")]
    multigrid = [Choice("cg", "amg", "Jacobi would need many iterations"), Choice("cg", "jacobi")]
    if reason := _why_jacobi_is_enough(system):
        return [Choice("cg", "jacobi", reason, budget=JACOBI_BUDGET), *multigrid]
    return multigrid


def _why_jacobi_is_enough(system: MatrixSystem) -> str | None:
    facts, mean_row = system.survey.facts, system.matrix.pattern.size / max(system.n, 1)
    if facts.coupling <= DOMINANT_COUPLING:
        return "the diagonal dominates, so few iterations are needed"
    is_mesh = facts.longest_row < max(20, 2.5 * mean_row)  # which is never well connected
    if not is_mesh and not misfit("cg", system) and predicted_jacobi_steps(system) <= FEW_STEPS:
        return "the graph is well connected, so few iterations are needed"
    return None


def misfit(method: str, system: System) -> str | None:
    """The status that says why `method` cannot solve `system`, if it cannot."""
    if METHODS[method].needs_hermitian and system.hermitian is False:
        return "not_symmetric"
    if METHODS[method].needs_definite and system.sign == 0:
        return "not_positive_definite"
    return None
