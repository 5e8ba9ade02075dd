"""A coarse level that is well connected gets one sweep, and its constant."""

import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve import Solver, precond
from gpusolve.precond.multigrid.fused import small_levels
from tests.reference import laplacian, true_residual

CLUSTERS, SIZE = 1200, 4


def clustered(rng, ground):
    """Tight squares of four vertices, with weak links at random between them."""
    n = CLUSTERS * SIZE
    vertices = np.arange(n)
    around = vertices - vertices % SIZE + (vertices + 1) % SIZE
    ends = np.hstack([[vertices, around], rng.integers(n, size=(2, 16 * n))])
    A = laplacian(n, *ends, np.where(np.arange(17 * n) < n, 1e3, 1))
    return sp.csr_array(A + sp.diags_array(ground * (vertices == 0)))


@pytest.fixture(autouse=True)
def level_by_level(monkeypatch):
    monkeypatch.setattr(small_levels, "MOST_ENTRIES_AT_ONCE", 0)


@pytest.mark.parametrize("ground", [0.0, 1e-3, 100.0])
@pytest.mark.parametrize("columns", [(), (3,)])
def test_it_converges_fast(device, rng, ground, columns):
    A = clustered(rng, ground)
    b = A @ rng.standard_normal((A.shape[0], *columns))
    solver = Solver(device.matrix(A), method="cg", precond="amg")
    levels = solver._chain.cache.preconditioners["amg"].hierarchy.levels
    assert [level.A.shape[0] for level in levels[1:]] == [CLUSTERS, 1]
    assert levels[1].transfer.is_additive
    result = solver.solve(device.array(b))
    assert true_residual(A, device.host(result.x), b) <= 1e-8
    assert np.max(result.iterations) <= 9


def test_the_cycle_stays_symmetric_and_definite(device, rng):
    A = clustered(rng, 100.0)
    M, probes = precond.amg(device.matrix(A)), rng.standard_normal((4, A.shape[0]))
    gram = probes @ np.array([device.host(M @ device.array(each)) for each in probes]).T
    assert abs(gram - gram.T).max() <= 1e-5 * abs(gram).max()
    assert np.linalg.eigvalsh(gram).min() > 0
