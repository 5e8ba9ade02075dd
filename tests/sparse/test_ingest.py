import sys
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse as sp

import gpusolve
from gpusolve.sparse import prepare, spmv
from gpusolve.sparse.ingest import dense
from tests.reference import grid, line, relative_error


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia", "lil", "dok", "dense"])
@pytest.mark.parametrize("kind", [sp.csr_array, sp.csr_matrix])
def test_every_scipy_format(device, form, kind):
    A = kind(grid(4))
    given = A.todense() if form == "dense" else A.asformat(form)
    x = gpusolve.solve(given, A @ np.arange(16.0), device=device.name, rtol=1e-12)
    assert relative_error(x, np.arange(16.0)) <= 1e-10


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "dense"])
def test_device_formats(device, rng, form):
    A, x = sp.random_array((40, 30), density=0.2, rng=rng), rng.standard_normal(30)
    given = device.array(A.toarray()) if form == "dense" else device.matrix(A.asformat(form))
    assert relative_error(device.host(spmv(prepare(given), device.array(x))), A @ x) <= 1e-14


def without_cusparse(device, monkeypatch, A):
    """`A` on the device, unable to convert itself."""
    if device.kind == "cpu":
        return A
    if device.kind == "cuda":
        import cupyx.scipy.sparse

        A = getattr(cupyx.scipy.sparse, f"{A.format}_matrix")(A)
        monkeypatch.setitem(sys.modules, "cupyx.cusparse", None)
        monkeypatch.delitem(vars(cupyx), "cusparse", raising=False)
        return A
    facts = {"shape": A.shape, "dtype": A.dtype, "nnz": A.nnz, "format": A.format}
    arrays = {
        name: device.array(getattr(A, name)) for name in ("data", "offsets") if hasattr(A, name)
    }
    return SimpleNamespace(**facts, **arrays, get=lambda: A, tocsr=None)


@pytest.mark.parametrize("stored", [4, 6, 9])
def test_diagonals_need_no_cusparse(device, monkeypatch, rng, stored):
    A, x = sp.dia_array((rng.random((4, stored)), [2, -3, 0, 7]), shape=(5, 6)), rng.random(6)
    given = without_cusparse(device, monkeypatch, A)
    assert relative_error(device.host(spmv(prepare(given), device.array(x))), A @ x) <= 1e-14


@pytest.mark.parametrize("form", ["dia", "csr", "csc", "coo"])
def test_a_sparse_b_needs_no_cusparse(device, monkeypatch, form):
    b = sp.eye_array(5, 2, k=-1, format=form)
    assert np.array_equal(device.host(dense(without_cusparse(device, monkeypatch, b))), b.toarray())


def test_unsorted_and_duplicate_entries_stay_as_they_are(device):
    data, indices = [-1.0, 1.5, 0.5, 2, -1, 0], [1, 0, 0, 1, 0, 0]
    A = device.matrix(sp.csr_array((data, indices, [0, 3, 6]), shape=(2, 2)))
    x = gpusolve.solve(A, device.array([1.0, 1.0]))
    assert relative_error(device.host(x), np.ones(2)) <= 1e-12
    assert device.host(A.data).tolist() == data
    assert device.host(A.indices).tolist() == indices


def test_64_bit_indices(device):
    A = grid(10)
    A.indices, A.indptr = A.indices.astype(np.int64), A.indptr.astype(np.int64)
    x = gpusolve.solve(device.matrix(A), device.array(np.ones(100)))
    assert device.host(x)[0] == pytest.approx(1.3424, abs=1e-4)


@pytest.mark.parametrize(
    ("form", "array", "place", "value", "message"),
    [
        ("csr", "indices", 4, 5, "out of range"),
        ("csr", "indices", 4, -1, "out of range"),
        ("csr", "indices", 4, 2**32 + 1, "out of range"),
        ("csr", "indptr", 2, 10**9, "indptr"),
        ("csr", "indptr", 2, -7, "indptr"),
        ("csr", "indptr", 0, 1, "indptr"),
        ("csr", "indptr", 5, 14, "indptr"),
        ("csr", "data", 3, np.nan, r"NaN or infinity.*\[1, 1\]"),
        ("csr", "data", 3, -np.inf, "NaN or infinity"),
        ("csc", "indices", 4, 10**9, "out of range"),
        ("csc", "indptr", 2, 10**9, "indptr"),
        ("csc", "indptr", 0, 1, "indptr"),
        ("csc", "indptr", 0, -1, "indptr"),
        ("coo", "col", 4, 10**9, "out of range"),
        ("coo", "row", 4, -3, "out of range"),
    ],
)
def test_broken_matrices_are_refused(device, form, array, place, value, message):
    A = line(5).asformat(form)
    if value == 2**32 + 1:  # would wrap to a valid index
        A.indices, A.indptr = A.indices.astype(np.int64), A.indptr.astype(np.int64)
    getattr(A, array)[place] = value
    for call in (gpusolve.solve, spmv):
        with pytest.raises(ValueError, match=message):
            call(device.matrix(A), device.array(np.ones(5)))
