"""What the tests of multigrid on nodes share."""

import pytest

from gpusolve import Solver
from tests.conftest import has_gpu
from tests.reference import true_residual

not_emulated = pytest.mark.parametrize("device", ["cpu", *["cuda"] * has_gpu()], indirect=True)


def solved(device, A, b, modes, most, rtol=1e-8, **options):
    solver = Solver(A, near_nullspace=modes, precond="amg", device=device.name, **options)
    result = solver.solve(b, rtol=rtol, maxiter=most)
    assert (result.status, result.method[-2:]) == ("converged", "cg")
    assert true_residual(A, result.x, b) <= rtol
    return solver, result
