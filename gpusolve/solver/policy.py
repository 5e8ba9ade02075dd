"""Which method and preconditioner to use, and what to try if they fail. Only A decides."""

import math
from typing import Any

from gpusolve.analysis.system import MatrixSystem, System
from gpusolve.analysis.tied_pairs import tied_pairs
from gpusolve.blas.level1.norm import norm
from gpusolve.krylov.cg import ConjugateGradients
from gpusolve.krylov.driver import Driver
from gpusolve.krylov.method import Problem
from gpusolve.krylov.monitor import Limits
from gpusolve.precond.jacobi import Jacobi
from gpusolve.runtime import UNCOMPILED, noise, wide
from gpusolve.solver.arguments import check_preconditioner
from gpusolve.solver.choice import DIRECT, KRYLOV, Choice
from gpusolve.solver.direct.rent import DOMINANT_COUPLING, NEARLY_LAPLACIAN
from gpusolve.solver.stopping import JACOBI_BUDGET, NONSYMMETRIC_WINDOW, with_limits

LAPLACIAN_COUPLING = 4.0  # a Laplacian's is 1, or more where its columns sum to zero, not its rows
FEW_ROWS = 0.01  # of all, whose negative weights leave a few eigenvalues for GMRES to find
LONG_ROWS = 200  # entries on average; ILU's set-up takes about as long as that many products
FEW_STEPS = 100  # of Jacobi; multigrid's set-up and solve cost more than this many
SKIPPED, MEASURED, DIGITS = 8, 16, 8  # of the trial steps, whose first are fast on any matrix
LONGEST_CYCLE, LARGEST_BASIS = 2048, 2**26  # the steps and numbers of the last resort


def plan(
    system: System, method: str, precond: Any, restart: int, has_multigrid: bool = False
) -> list[Choice]:
    """The first choice, and then the fallbacks: those for A, with what the caller has fixed."""
    check_preconditioner(system, precond)
    if method == "direct":
        if not isinstance(system, MatrixSystem):
            raise ValueError("method='direct' needs A's entries; pass a matrix, not an operator")
        return [DIRECT._replace(reason="as asked")]
    is_free = isinstance(precond, str) and precond == "auto"
    choices: dict[tuple[str, str, int, bool], Choice] = {}  # without those that now repeat
    for choice in _automatic(system, may_probe=is_free and not has_multigrid):
        if not is_free:
            choice = choice._replace(precond=precond, budget=None, window=None)
        if choice.eliminates and not (method == "auto" and _keeps_zeros(choice)):
            continue
        if method != "auto":
            if is_free and KRYLOV[method].needs_hermitian and not _is_definite(choice, system):
                continue
            reason = choice.reason if is_free else "as asked"
            choice = choice._replace(method=method, restart=0, reason=reason)
        if choice.is_cg and not choice.eliminates:
            choice = choice._replace(block_method="cg" if method == "cg" else "block_cg")
        key = (
            choice.method,
            choice.precond_name,
            max(choice.restart, restart),
            bool(choice.budget),
        )
        choices.setdefault(key, choice._replace(restart=key[2]))
    limited = with_limits(list(choices.values()), system.n, has_last_resort=method == "auto")
    may_factor = method == "auto" and is_free and isinstance(system, MatrixSystem)
    return [*limited, DIRECT] if may_factor else limited


def _is_definite(choice: Choice, system: System) -> bool:
    """Whether its preconditioner suits CG and MINRES."""
    return choice.precond in ("none", "jacobi") or (choice.precond == "amg" and bool(system.sign))


def _keeps_zeros(choice: Choice) -> bool:
    """Whether its preconditioner is known to leave a solved identity row as it is."""
    return isinstance(choice.precond, str) and choice.precond in ("none", "jacobi", "amg")


def _automatic(system: System, may_probe: bool) -> list[Choice]:
    longest = min(system.n, LONGEST_CYCLE, LARGEST_BASIS // max(system.n, 1))
    if not isinstance(system, MatrixSystem):
        reason = "an operator has no entries; its first solve will show whether it is symmetric"
        methods = [Choice(name, "none", reason) for name in ("cg", "minres", "bicgstab")]
        return [*methods, Choice("gmres", "none", restart=longest)]

    facts, choices = system.statistics.facts, []
    is_definite = system.hermitian and system.sign
    kind = "is indefinite" if system.hermitian else "is not symmetric"
    if facts.coupling <= DOMINANT_COUPLING:
        reason = "the diagonal dominates, so few iterations are needed"
        choices.append(Choice("cg" if is_definite else "bicgstab", "jacobi", reason, JACOBI_BUDGET))
    elif system.device is UNCOMPILED and (system.hermitian or not facts.missing_diagonal):
        method = "cg" if is_definite else "minres" if system.hermitian else "bicgstab"
        reason = "A is too small to repay compiling anything better, and its factors would be dear"
        choices.append(Choice(method, "jacobi", reason, JACOBI_BUDGET))
    elif is_definite and may_probe and _is_well_connected(system):
        reason = "the graph is well connected, so few iterations are needed"
        choices.append(Choice("cg", "jacobi", reason, JACOBI_BUDGET))
    if _is_definite_inside(system):
        reason = "A is symmetric apart from its identity rows, which are solved first"
        choices.append(Choice("cg", "amg", reason, window=NONSYMMETRIC_WINDOW, eliminates=True))
    if is_definite:
        choices += [
            Choice("cg", "amg", "Jacobi would need many iterations"),
            Choice("cg", "jacobi"),
        ]
    elif facts.coupling <= LAPLACIAN_COUPLING and not (
        facts.missing_diagonal or facts.complex_diagonal
    ):
        choices.append(
            Choice("bicgstab", "amg", f"A {kind}, but like a Laplacian", window=NONSYMMETRIC_WINDOW)
        )
    elif system.hermitian and _is_nearly_laplacian(system):
        reason = "A is like a Laplacian with a few negative weights"
        choices.append(Choice("gmres", "amg", reason, NONSYMMETRIC_WINDOW))
    if system.hermitian:
        choices.append(Choice("minres", "jacobi", "A is symmetric but indefinite"))
    elif not choices and system.matrix.pattern.size > LONG_ROWS * system.n:
        reason = "A's rows are so long that ILU's set-up would cost more than Jacobi's steps"
        choices.append(Choice("bicgstab", "jacobi", reason, JACOBI_BUDGET))
    choices += [Choice("bicgstab", "ilu", f"A {kind}"), Choice("gmres", "ilu")]
    return [*choices, Choice("gmres", "jacobi", restart=longest)]


def _is_definite_inside(system: MatrixSystem) -> bool:
    is_regular = system.sign and system.has_full_diagonal and not system.nullspace
    return bool(is_regular and system.hermitian_inside and not system.hermitian)


def _is_nearly_laplacian(system: MatrixSystem) -> bool:
    if system.statistics.facts.missing_diagonal:
        return False
    return system.statistics.share_coupled_over(NEARLY_LAPLACIAN) <= FEW_ROWS


def _is_well_connected(system: MatrixSystem) -> bool:
    if not system.statistics.has_hubs or tied_pairs(system.statistics) > FEW_STEPS:
        return False
    return _predicted_jacobi_steps(system) <= FEW_STEPS


def _predicted_jacobi_steps(system: MatrixSystem) -> float:
    """Extrapolated from a few steps of CG, on a fixed right-hand side that looks like noise."""
    device = system.device
    method = ConjugateGradients(Problem(system.matrix, Jacobi(system), wide(system.dtype)))
    method.r[...] = noise(device, system.n)
    if system.nullspace:
        system.nullspace.project.in_place(method.r)
    first = norm(device, method.r)
    steps = SKIPPED + MEASURED
    limits = Limits(first, first * 10.0**-DIGITS, steps, steps)
    status, norms = Driver(method).run(limits, review=_while_hopeful)
    if status != "maxiter":
        return len(norms) if status == "converged" else math.inf
    digits = math.log10(norms[SKIPPED - 1] / norms[-1])
    return DIGITS * MEASURED / digits if digits > 0 else math.inf


def _while_hopeful(norms: list[float]) -> int:
    """Ends the trial halfway if even its early steps had under half the rate that is needed."""
    half = (SKIPPED + MEASURED) // 2
    if len(norms) < half:
        return half
    digits = math.log10(norms[-1 - SKIPPED] / norms[-1])
    return 2 * half if digits >= SKIPPED * DIGITS / FEW_STEPS / 2 else 0
