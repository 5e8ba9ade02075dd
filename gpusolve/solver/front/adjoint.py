"""The set-up for Aᴴ, from that for A."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from gpusolve.analysis.system import MatrixSystem, OperatorSystem, System, callers_device
from gpusolve.precond.base import Preconditioner
from gpusolve.result import names_null_vectors
from gpusolve.solver.fallback import FallbackChain, Loan
from gpusolve.solver.front.pipeline import FrontEnd
from gpusolve.solver.front.settings import Settings
from gpusolve.sparse.primitives.transpose import adjoint


def adjoint_chain(chain: FallbackChain, settings: Settings) -> FallbackChain:
    """`chain` itself, if A is its own adjoint."""
    system = chain.system
    if isinstance(system, MatrixSystem) and system.is_own_adjoint:
        return chain
    if chain.adjoint is None:
        with system.device.activate():
            return _set_up(chain, settings)
    return chain.adjoint


def _set_up(chain: FallbackChain, settings: Settings) -> FallbackChain:
    old, loan = chain.system, Loan()
    if isinstance(old, MatrixSystem):
        A = adjoint(old.matrix).fastest()
        is_alike = A.pattern is old.matrix.pattern
        lu = chain.rent.lu if chain.rent else None
        loan = Loan(chain.cache if is_alike else None, adjoint_lu=lu)
    else:
        assert isinstance(old, OperatorSystem)
        old.find_symmetry(old.operator(callers_device(old.A), old.dtype), old.dtype)
        if (A := _reversed(old.A, old.dtype)) is None:
            if old.hermitian:
                return chain
            raise ValueError("A is not symmetric, so its adjoint needs an operator with rmatvec")
    if not old.hermitian:  # or A's null vectors and preconditioner serve Aᴴ too
        nullspace = None if names_null_vectors(settings.nullspace) else settings.nullspace
        precond = _for_adjoint(settings.precond, old.dtype)
        settings = settings._replace(nullspace=nullspace, precond=precond)

    def analyse(transfer: object) -> System:
        if isinstance(old, MatrixSystem):
            return MatrixSystem(A, settings.nullspace, old.numbering, old.hints)
        return OperatorSystem(A, old.device, settings.nullspace)

    front, has_multigrid = FrontEnd(), chain.plan[0].uses_multigrid
    front._set_up(old.device, analyse, lambda system: settings.plan(system, has_multigrid), loan)
    chain.adjoint = front._open_chain()
    return chain.adjoint


def _for_adjoint(precond: Any, dtype: np.dtype) -> Any:
    if isinstance(precond, str):
        return precond
    if isinstance(precond, Preconditioner):
        return precond.for_adjoint()
    return _reversed(precond, dtype) or "auto"


def _reversed(operator: Any, dtype: np.dtype) -> Any:
    """The adjoint of a caller's operator, if it has one."""
    if not hasattr(operator, "rmatvec"):
        return None
    if not hasattr(operator, "H"):
        return SimpleNamespace(shape=operator.shape, dtype=dtype, matvec=operator.rmatvec)
    try:  # only a call shows whether a LinearOperator has one
        operator.rmatvec(callers_device(operator).zeros(operator.shape[0], dtype))
    except NotImplementedError:
        return None
    return operator.H
