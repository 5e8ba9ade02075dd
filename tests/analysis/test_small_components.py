"""A grounded body with closed pockets, whose null space a GPU removes in one launch."""

import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve import Solver
from gpusolve.analysis import small_components
from gpusolve.analysis.small_components import WithinSmallComponents
from tests.reference import line, path, relative_error

SIZES = [2, 1, 33, 256, 300]


@pytest.mark.parametrize("limit", [None, ("MOST_ROWS", 299), ("MOST_COMPONENTS", 4)])
@pytest.mark.parametrize(("dtype", "columns"), [(float, ()), (complex, ()), (float, (3,))])
def test_closed_pockets(device, rng, monkeypatch, limit, dtype, columns):
    if limit:
        monkeypatch.setattr(small_components, *limit)
    pockets = [path(size) if size > 1 else sp.csr_array((1, 1)) for size in SIZES]
    A = sp.csr_array(sp.block_diag([line(100), *pockets]))
    order = rng.permutation(A.shape[0])
    A = A[order][:, order]
    b = rng.standard_normal((A.shape[0], *columns)) * (1 + 2j if dtype is complex else 1)

    solver = Solver(device.matrix(A), precond="amg")
    project = solver._open_chain().system.nullspace.project
    assert project.dimension == len(SIZES)
    assert isinstance(project, WithinSmallComponents) == (device.name == "cuda" and not limit)
    result = solver.solve(device.array(b), rtol=1e-10)
    assert result.status == "least_squares"
    expected = np.linalg.pinv(A.toarray(), 1e-10, hermitian=True) @ b
    assert relative_error(device.host(result.x), expected) <= 1e-7
