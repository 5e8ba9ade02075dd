import sys

import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve import Solver, gallery
from gpusolve.analysis.row_statistics import RowStatistics
from gpusolve.analysis.symmetry import symmetry_of
from gpusolve.sparse.ingest import read_matrix
from tests.reference import relative_error, star


def symmetry(device, A):
    with device.backend.activate():
        matrix = read_matrix(sp.csr_array(A), device.backend)
        return symmetry_of(matrix, RowStatistics(matrix), True)


def hermitian(dtype):
    """With a hub, and rows of very different sizes."""
    A = sp.block_diag([gallery.mesh(3000), 1e-30 * star(2500)], "csr")
    upper = sp.triu(A, 1) * (np.exp(0.3j) if dtype is complex else 1)
    return sp.csr_array(upper + upper.conj().T + sp.diags_array(A.diagonal()))


@pytest.mark.parametrize("dtype", [float, complex])
def test_one_entry_in_any_row_breaks_symmetry(device, rng, dtype):
    A = hermitian(dtype)
    rounded = A.copy()
    rounded.data *= 1 + 2e-16 * rng.integers(-1, 2, A.nnz)
    assert symmetry(device, A).whole
    assert symmetry(device, rounded).whole
    for i, j in [(0, A.indices[1]), (3000, 5000), (5000, 3000)]:
        for change in [1e-9, 1e-9j, 1e-9 - 1e-9j][: 3 if dtype is complex else 1]:
            B = A.copy()
            B[i, j] += change * min(abs(A[i, i]), abs(A[j, j]))
            assert not symmetry(device, B).whole


def test_a_large_graph_needs_no_search_for_mirror_images(device, monkeypatch):
    monkeypatch.setattr(sys.modules[symmetry_of.__module__], "largest_asymmetry", None)
    assert symmetry(device, gallery.power_law(device.size(400_000, 5000))).whole


def test_differences_that_cancel_around_each_row_are_noticed(device):
    n = 5000
    signs = 1e-3 * (-1.0) ** np.arange(n)
    A = sp.diags_array([-1 - signs[1:], np.full(n, 3.0), -1 + signs[1:]], offsets=[-1, 0, 1])
    assert not symmetry(device, A).whole


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.complex128])
def test_a_stencil_read_from_its_upper_half_has_the_same_solution(device, rng, dtype):
    upper = sp.triu(gallery.jumps(17, block=2), 1) * (np.exp(0.3j) if dtype is np.complex128 else 1)
    A = upper + upper.conj().T
    A = sp.csr_array(A + sp.diags_array(2 * abs(A).sum(axis=1)), dtype=dtype)
    exact = rng.standard_normal(A.shape[0])
    solver = Solver(device.matrix(A), method="cg", precond="jacobi")
    assert "stored as diagonals" in str(solver)
    result = solver.solve(A @ exact, rtol=1e-13, maxiter=25)
    assert result.converged
    assert relative_error(result.x, exact) <= 1e-6
