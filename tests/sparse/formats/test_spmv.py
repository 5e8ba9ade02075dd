import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve.sparse import prepare, spmv
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import Pattern, row_of_each_entry, with_values
from tests.reference import DTYPES, grid, line, random_vector, relative_error


def with_row_lengths(rng, lengths, columns, dtype=np.float64, index=np.int32):
    """Unsorted, and with duplicates."""
    indptr = np.r_[0, np.cumsum(lengths)]
    A = sp.csr_array((len(lengths), columns), dtype=dtype)
    A.data = random_vector(rng, indptr[-1], dtype)
    A.indices, A.indptr = rng.integers(columns, size=indptr[-1]).astype(index), indptr.astype(index)
    return A


def check(device, rng, A, on_device, x_type=None):
    x = random_vector(rng, A.shape[1], x_type or A.dtype)
    y = device.host(spmv(on_device, device.array(x)))
    assert y.dtype == np.result_type(A.dtype, x)
    assert relative_error(y, A @ x.astype(np.result_type(x, float))) <= 200 * np.finfo(y.dtype).eps


@pytest.mark.parametrize("index", [np.int32, np.int64])
@pytest.mark.parametrize("dtype", DTYPES)
def test_rows_of_every_length(device, rng, dtype, index):
    edges = [
        0,
        1,
        31,
        32,
        33,
        63,
        64,
        65,
        127,
        128,
        255,
        256,
        257,
        511,
        512,
        513,
        0,
        0,
        9000,
        256,
        256,
        3,
    ]
    lengths = np.r_[edges, rng.integers(12, size=700), np.zeros(70, int), 300]
    A = with_row_lengths(rng, lengths, 900, dtype, index)
    check(device, rng, A, device.matrix(A))


def test_one_enormous_row(device, rng):
    A = with_row_lengths(rng, [2, device.size(3_000_000, 40_000), 0, 5], 1000)
    x = rng.standard_normal(1000)
    assert relative_error(device.host(spmv(device.matrix(A), device.array(x))), A @ x) <= 1e-11


@pytest.mark.parametrize("shape", [(0, 0), (0, 4), (4, 0), (5, 3)])
def test_no_entries(device, shape):
    y = spmv(device.matrix(sp.csr_array(shape)), device.array(np.ones(shape[1])))
    assert np.array_equal(device.host(y), np.zeros(shape[0]))


def varied(A, rng):
    A = A.copy()
    A.data *= rng.uniform(1, 2, A.nnz)
    return A


def one_bit_off(A, rng):
    A = A.copy()
    A.data[A.nnz // 2] = np.nextafter(A.data[A.nnz // 2], 9)
    return A


def shuffled(A, rng):
    order = rng.permutation(A.shape[0])
    return A[order][:, order]


@pytest.mark.parametrize(
    ("change", "storage"),
    [
        (lambda A, rng: A, "stencil table"),
        (lambda A, rng: A.astype(np.float32), "stencil table"),
        (lambda A, rng: A * (1 + 2j), "stencil table"),
        (lambda A, rng: sp.csr_array(sp.triu(A)), "stencil table"),
        (one_bit_off, "stencil table"),
        (varied, "diagonals"),
        (shuffled, "CSR"),
        (lambda A, rng: A + sp.eye_array(A.shape[0]).tocsr()[::-1], "CSR"),
    ],
)
def test_prepare_picks_a_lossless_form(device, rng, change, storage):
    A = change(grid(device.size(300, 70)), rng)
    prepared = prepare(device.matrix(A))
    assert prepared.storage == storage
    check(device, rng, A, prepared)
    column = A.indices[A.nnz // 2]
    unit = np.eye(1, A.shape[0], column, dtype=A.dtype)[0]
    assert np.array_equal(device.host(spmv(prepared, device.array(unit))), A @ unit)


@pytest.mark.parametrize("distinct", [192, 193, 300])
def test_tables_that_are_nearly_full(device, rng, distinct):
    A = sp.diags_array(np.arange(5000) % distinct + 1.0).tocsr()
    prepared = prepare(device.matrix(A))
    assert prepared.storage == ("stencil table" if distinct <= 192 else "diagonals")
    check(device, rng, A, prepared)


def test_a_table_of_rows_in_any_order(device, rng):
    """As on a coarse level. The rows of one class stand apart, and some store a zero."""
    A = with_values(grid(70), grid(70).data * (grid(70).indices % 3))
    order = np.lexsort((rng.random(A.nnz), row_of_each_entry(A.indptr)))
    pattern = Pattern(device.backend, 4900, *map(device.array, (A.indptr, A.indices[order])))
    matrix = Matrix.csr(pattern, device.array(A.data[order])).fastest()
    assert matrix.storage == "stencil table"
    x = rng.integers(9, size=4900).astype(float)
    matrix.apply(device.array(x), y := device.array(np.empty(4900)))
    assert np.array_equal(device.host(y), A @ x)


def test_infinity_reaches_only_the_rows_that_use_it(device):
    A, x = grid(70), np.ones(4900)
    x[[69, 4899]] = np.inf
    y = device.host(spmv(prepare(device.matrix(A)), device.array(x)))
    assert np.array_equal(y, A @ x)


def test_real_matrix_and_complex_vector(device, rng):
    for A in (line(50), grid(70)):
        check(device, rng, A, prepare(device.matrix(A)), np.complex128)


def test_wrong_length(device):
    with pytest.raises(ValueError, match="shape"):
        spmv(device.matrix(line(3)), device.array(np.ones(4)))


def test_a_prepared_matrix_with_hubs(device, rng):
    lengths = np.r_[900, rng.integers(9, size=1995), 700, 0, 2000, 3]
    A = with_row_lengths(rng, lengths, 2000)
    A = sp.csr_array(A + 2 * A.T)
    check(device, rng, A, prepare(device.matrix(A)))
