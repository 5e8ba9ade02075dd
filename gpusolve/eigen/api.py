"""`eigenpairs`: what users call."""

from contextlib import nullcontext
from typing import Any, NamedTuple

import numpy as np

from gpusolve.analysis.system import callers_device, read_system
from gpusolve.eigen.arguments import read_block, read_constraints, read_pencil
from gpusolve.eigen.pencil import Pencil
from gpusolve.eigen.result import EigenConvergenceError, Eigenpairs
from gpusolve.eigen.search import Request, Search
from gpusolve.eigen.stopping import Criterion
from gpusolve.runtime import Array, Device, like, move, native
from gpusolve.solver.arguments import (
    as_operator,
    check_names,
    check_preconditioner,
    count,
    iteration_limit,
    tolerances,
)
from gpusolve.solver.placement import device_for
from gpusolve.solver.report.progress import progress_bar
from gpusolve.sparse.operator import is_operator

DEFAULT_RTOL = {32: 1e-3, 64: 1e-6}  # by the bits of a real number
BAR_TARGET = 1e-12  # stands in for the rounding floor


def eigenpairs(
    A: Any,
    k: int,
    *,
    M: Any = None,
    rtol: float | None = None,
    x0: Any = None,
    maxiter: int | None = None,
    progress: bool = False,
    precond: Any = "auto",
    device: str = "auto",
    nullspace: Any = None,
    near_nullspace: Any = None,
    block_size: int | None = None,
) -> Eigenpairs:
    """The `k` lowest eigenpairs of a symmetric or Hermitian `A`, or of `A @ v = λ * M @ v`.

    M: symmetric and positive definite.
    rtol: each `norm(A @ v - λ * M @ v)` ends at most `rtol * abs(λ) * norm(M @ v)`, or at the
        rounding floor. 1e-6 in double precision and 1e-3 in single, by default.
    x0: guesses of up to `k` eigenvectors, as columns.
    maxiter: 2,000 for each block of 24 pairs, by default; stagnation stops it sooner.
    progress: show a bar that advances in digits of residual.

    The other keywords are those of `Solver`. Raises `ConvergenceError`, with the best pairs as
    its `result`, if it does not converge.

    >>> eigenpairs([[2, -1], [-1, 2]], 1).values.round(6)
    array([1.])
    """
    limits = {"rtol": rtol, "x0": x0, "maxiter": maxiter, "progress": progress}
    setup = {"precond": precond, "device": device, "nullspace": nullspace}
    pairs = lowest(A, k, M, Terms(), **limits, **setup, hints=(near_nullspace, block_size))
    if not pairs.converged:
        raise EigenConvergenceError(pairs)
    return pairs


class Terms(NamedTuple):
    """What only SciPy's interfaces ask for."""

    atol: float = 0.0
    constraints: Any = None
    least: float = -np.inf  # an eigenvalue below this raises `BelowBound`
    dtype: np.dtype | None = None  # that the result must hold too
    home: Device | None = None  # of the result, which is then not converted to A's kind
    trusts_x0: bool = False


def lowest(
    given: Any,
    k: Any,
    M: Any,
    terms: Terms,
    *,
    rtol: Any = None,
    x0: Any = None,
    maxiter: Any = None,
    progress: bool = False,
    precond: Any = "auto",
    device: str = "auto",
    nullspace: Any = None,
    hints: tuple[Any, Any] = (None, None),
) -> Eigenpairs:
    """`eigenpairs` without its error."""
    check_names("auto", precond)
    A, M, k = native(given), native(M), count(k, "k", 1)
    maxiter = iteration_limit(maxiter)
    asked, atol = tolerances(0 if rtol is None else rtol, terms.atol, np.dtype(float))
    place, home = device_for(A, x0, precond, device), terms.home or callers_device(A)
    may_renumber = isinstance(precond, str) and not is_operator(M)
    with place.activate():
        system = read_system(A, place, native(nullspace), may_renumber, nullcontext(), *hints)
        check_preconditioner(system, precond := as_operator(precond, system.n))
        pencil = read_pencil(system, M, k, home, terms.dtype)
        rtol = DEFAULT_RTOL[np.finfo(pencil.dtype).bits] if rtol is None else asked
        guesses, target = read_block(pencil, x0, "x0", k), max(rtol, BAR_TARGET)
        constraints = read_constraints(pencil, terms.constraints, k)
        request = Request(k, precond, maxiter, guesses, terms.trusts_x0, constraints, terms.least)
        with progress_bar(progress, target) as show:
            report = show and (lambda steps, excess: show(steps, excess * target))
            search = Search(Criterion(pencil, rtol, atol), request, report)
            found = search.run()
        values = move(found.values, home, np.finfo(pencil.dtype).dtype)
        model = None if terms.home else given
        return Eigenpairs(
            values=like(values, model),
            vectors=like(_as_columns(pencil, found.vectors), model),
            residuals=found.norms.residual,
            status=found.status,
            iterations=search.driver.iterations,
            precond=search.preconditioning.name,
            device=place.name,
        )


def _as_columns(pencil: Pencil, block: Array) -> Array:
    numbering = pencil.system.numbering
    columns = block.T[numbering.place] if numbering else block.T[: pencil.n]
    return move(move(columns, pencil.device, pencil.dtype, copy=True), pencil.home)
