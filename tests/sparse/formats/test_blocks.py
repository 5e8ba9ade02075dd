"""Block matrices and their products, against SciPy's."""

import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve import Solver, gallery
from gpusolve.sparse.block_matrix import BlockMatrix
from gpusolve.sparse.ingest import read_matrix
from gpusolve.sparse.pattern import Pattern
from gpusolve.sparse.primitives import pattern_product
from gpusolve.sparse.primitives.block_product import Bsr, block_product
from gpusolve.sparse.primitives.pattern_product import product_pattern
from gpusolve.sparse.primitives.transpose import transposed
from tests.reference import relative_error


def ragged(device, rng, rows, columns, block):
    """Rows of 0 to 40 blocks, of which the last is empty; on the host and on the device."""
    lengths = np.r_[rng.choice([0, 1, 3, 9, 40], rows - 1), 0]
    indices = np.concatenate([np.sort(rng.choice(columns, k, False)) for k in lengths])
    arrays = np.r_[0, lengths.cumsum()].astype(np.int32), indices.astype(np.int32)
    blocks = rng.standard_normal((indices.size, *block))
    host = sp.bsr_array((blocks, *arrays[::-1]), (rows * block[0], columns * block[1]))
    return host, Bsr(
        Pattern(device.backend, columns, *map(device.array, arrays)), device.array(blocks)
    )


@pytest.mark.parametrize(("block", "width"), [((2, 3), 1), ((2, 3), 5), ((7, 1), 1)])
def test_a_block_matrix_multiplies(device, rng, block, width):
    host, (pattern, blocks, _) = ragged(device, rng, 70, 50, block)
    A = BlockMatrix(pattern, *block, np.float32)
    A.fill(blocks)
    x = rng.standard_normal((host.shape[1], width)).astype(np.float32)
    y = device.backend.empty(host.shape[0] * width, np.float32)
    A.for_columns(width).apply(device.array(x.ravel()), y)
    assert relative_error(device.host(y), (host @ x).ravel()) < 1e-6


def test_the_product_of_a_transpose_with_columns_far_apart(device, rng):
    (left, X), (right, Y) = (
        ragged(device, rng, 60, 45, (2, 3)),
        ragged(device, rng, 60, 20_000, (2, 3)),
    )
    mirrored, sources = transposed(X.pattern)
    pattern = product_pattern(mirrored, Y.pattern)
    blocks = block_product(Bsr(mirrored, X.blocks, sources), Y, pattern, np.float64).blocks
    expected = (left.T @ right).tobsr((3, 3))
    expected.sort_indices()
    assert np.array_equal(device.host(pattern.indptr), expected.indptr)
    assert np.array_equal(device.host(pattern.indices), expected.indices)
    assert relative_error(device.host(blocks), expected.data) < 1e-14


def test_a_symmetric_product_is_mirrored(device, rng):
    host, X = ragged(device, rng, 300, 45, (2, 3))  # its transpose has long rows
    mirrored, sources = transposed(X.pattern)
    pattern = product_pattern(mirrored, X.pattern)
    product = block_product(Bsr(mirrored, X.blocks, sources), X, pattern, float, is_symmetric=True)
    expected = (host.T @ host).tobsr((3, 3))
    expected.sort_indices()
    assert relative_error(device.host(product.blocks), expected.data) < 1e-14


@pytest.mark.parametrize(
    "kind", ["square", "oblong", "unsorted", "repeated", "wide indices", "empty"]
)
def test_bsr_is_unpacked_on_the_device(device, rng, monkeypatch, kind):
    A, _ = ragged(device, rng, 70, 50, (2, 3) if kind == "oblong" else (2, 2))
    if kind == "unsorted":
        A.indices[:] = rng.permutation(50)[A.indices]
    if kind == "repeated":
        A.indices[:] = rng.integers(50, size=A.indices.size)
    if kind == "wide indices":
        A.indptr, A.indices = A.indptr.astype(np.int64), A.indices.astype(np.int64)
    if kind == "empty":
        A = sp.bsr_array(A.shape, blocksize=(2, 2))
    expected, before = A.tocsr(), A.copy()
    expected.sum_duplicates()
    monkeypatch.setattr(sp.bsr_array, "tocsr", None)
    matrix = read_matrix(A, device.backend)
    assert np.array_equal(device.host(matrix.pattern.indptr), expected.indptr)
    assert np.array_equal(device.host(matrix.pattern.indices), expected.indices)
    assert np.array_equal(A.indices, before.indices)
    assert np.array_equal(A.data, before.data)
    assert ("2 x 2 blocks" in matrix.storage) == (kind in ("square", "unsorted", "wide indices"))
    A.indices[:], A.data[:] = 0, np.nan  # the matrix has its own
    x, y = rng.standard_normal(A.shape[1]), device.backend.empty(A.shape[0], np.float64)
    matrix.apply(device.array(x), y)
    assert np.allclose(device.host(y), expected @ x, rtol=0, atol=1e-13)


@pytest.mark.parametrize("change", ["none", "above", "below", "within", "no mirror"])
def test_the_symmetry_of_blocks(device, change):
    A = gallery.solid(4, 3)[0].tolil()
    places = {"above": (0, 3), "below": (11, 2), "within": (5, 4), "no mirror": (31, 0)}
    if change in places:
        A[places[change]] += 1e-6
    text = str(Solver(A.tobsr((2, 2)), method="gmres", precond="none", device=device.name))
    assert "2 x 2 blocks" in text
    assert ("not symmetric" in text) == (change in places)


@pytest.mark.parametrize("renames", [False, True])
def test_a_product_of_mostly_short_rows(device, rng, monkeypatch, renames):
    monkeypatch.setattr(pattern_product, "MANY_ROWS", 100)
    X, Y = (
        sp.csr_array(rng.random((n, m)) < rng.choice([0, 1, 3, 5, 30], (n, 1), p=shares) / m)
        for n, m, shares in [(301, 200, [0.1, 0.3, 0.3, 0.25, 0.05]), (200, 9000, None)]
    )
    names = rng.integers(-1, 40, 9000, np.int32)
    expected = X @ Y @ sp.csr_array(names[:, None] == np.arange(40)) if renames else X @ Y
    expected.sort_indices()
    X, Y = (
        Pattern(device.backend, M.shape[1], *map(device.array, (M.indptr, M.indices)))
        for M in (X, Y)
    )
    found = product_pattern(X, Y, device.array(names) if renames else None, 40)
    assert X.size * Y.size <= pattern_product.FEW_VISITS * 301 * 200
    assert np.diff(expected.indptr).max() > pattern_product.MOST_HELD
    assert np.array_equal(device.host(found.indptr), expected.indptr)
    assert np.array_equal(device.host(found.indices), expected.indices)
