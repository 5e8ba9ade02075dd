"""Views of PyTorch and JAX arrays, and results in their form."""

import numpy as np
import pytest
import scipy.sparse as sp

from gpusolve.runtime.exchange import like, native
from tests.reference import DTYPES, grid, magnetic, random_vector


def address(array):
    return array.ctypes.data if isinstance(array, np.ndarray) else array.data.ptr


def host(array):
    return array.get() if hasattr(array, "get") else array


def entries(matrix):
    arrays = tuple(host(each) for each in (matrix.data, matrix.indices, matrix.indptr))
    return sp.csr_array(arrays, shape=matrix.shape).toarray()


@pytest.mark.parametrize("data", [np.ones(3), grid(2), [1, 2], None, "constant", 2.5])
def test_other_data_passes_through(data):
    x = np.ones(2)
    assert native(data) is data
    assert like(x, data) is x


@pytest.mark.parametrize("dtype", [*DTYPES, np.int64])
def test_a_tensor_is_shared_both_ways(torch, place, rng, dtype):
    values = random_vector(rng, (7, 3), dtype)
    tensor = torch.tensor(values, device=place)
    view = native(tensor[1::2, 1])
    assert isinstance(view, np.ndarray) == (place == "cpu")
    assert address(view) == tensor[1, 1].data_ptr()
    np.testing.assert_array_equal(host(view), values[1::2, 1], strict=True)
    x = view.copy()
    back = like(x, tensor)
    assert (back.data_ptr(), back.device, back.dtype) == (address(x), tensor.device, tensor.dtype)


def test_flags_and_short_types_are_resolved(torch, place):
    z = torch.tensor([1 + 2j, 3 - 4j], device=place)
    assert host(native(z.conj())).tolist() == [1 - 2j, 3 + 4j]
    assert host(native(z.conj().imag)).tolist() == [-2, 4]
    assert host(native(z.real.bfloat16())).tolist() == [1, 3]
    assert host(native(z.real.to_sparse())).tolist() == [1, 3]
    assert native(z[:0]).shape == (0,)


@pytest.mark.parametrize("index", [np.int32, np.int64])
def test_a_csr_tensor_is_shared(sparse_tensor, index):
    A = magnetic(4)
    A.indptr, A.indices = A.indptr.astype(index), A.indices.astype(index)
    tensor = sparse_tensor(A)
    matrix = native(tensor)
    assert (matrix.format, matrix.shape, matrix.nnz) == ("csr", A.shape, A.nnz)
    assert matrix.dtype == A.dtype
    assert address(matrix.data) == tensor.values().data_ptr()
    assert address(matrix.indices) == tensor.col_indices().data_ptr()
    assert (entries(matrix) == A.toarray()).all()


def test_other_sparse_layouts_become_csr(torch, place, rng):
    dense = np.triu(rng.standard_normal((4, 6)))
    tensor = torch.tensor(dense, device=place)
    for each in (tensor.to_sparse(), tensor.to_sparse_csc(), tensor.to_sparse_bsr((2, 2))):
        assert (entries(native(each)) == dense).all()
    twice = torch.sparse_coo_tensor([[1, 0, 1], [0, 1, 0]], [1.0, 5.0, 2.0], device=place)
    assert entries(native(twice)).tolist() == [[0, 5], [3, 0]]


def test_tensors_that_cannot_be_used_say_why(torch, place):
    learnt = torch.nn.Parameter(torch.ones(2, device=place))
    with pytest.raises(ValueError, match=r"gpusolve\.torch\.solve"):
        native(learnt)
    with torch.no_grad():
        assert address(native(learnt)) == learnt.data_ptr()
    with pytest.raises(ValueError, match="on meta"):
        native(torch.ones(2, device="meta"))
    with pytest.raises(ValueError, match="batched"):
        native(torch.ones(2, 2, 2, device=place).to_sparse_csr())


def test_a_view_waits_for_the_stream_that_fills_it(torch, place):
    if place == "cpu":
        pytest.skip("the CPU has no streams")
    import cupy

    tensor = torch.zeros(1000, device=place)
    native(tensor).copy()  # loads the copying kernel, which would hide a missing wait
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()), cupy.cuda.Stream(non_blocking=True):
        torch.cuda._sleep(200_000_000)
        tensor.fill_(1)
        assert (native(tensor).copy().get() == 1).all()


@pytest.mark.parametrize("dtype", DTYPES)
def test_a_jax_array_is_shared(jax, place, rng, dtype):
    values = random_vector(rng, (7, 3), dtype)
    array = jax.numpy.array(values)
    view = native(array)
    assert isinstance(view, np.ndarray) == (place == "cpu")
    assert address(view) == array.unsafe_buffer_pointer()
    np.testing.assert_array_equal(host(view), values, strict=True)
    x = view.copy()
    back = like(x, array)
    assert back.devices() == array.devices()
    np.testing.assert_array_equal(np.asarray(back), values, strict=True)
    if address(x) % 64 == 0:  # JAX copies host memory that is less well aligned
        assert back.unsafe_buffer_pointer() == address(x)


def test_jax_in_single_precision_warns_when_it_rounds(jax):
    jax.config.update("jax_enable_x64", False)
    array = jax.numpy.ones(3, "bfloat16")
    assert like(native(array).copy(), array).dtype == np.float32
    with pytest.warns(RuntimeWarning, match="jax_enable_x64"):
        like(native(array).astype(np.float64), array)


def test_jax_values_that_cannot_be_used_say_why(jax):
    from jax.experimental import sparse

    with pytest.raises(ValueError, match=r"gpusolve\.jax\.solve"):
        jax.jit(native)(jax.numpy.ones(2))
    with pytest.raises(ValueError, match="CSC is not supported"):
        native(sparse.CSC.fromdense(jax.numpy.eye(2)))
    with pytest.raises(ValueError, match="one sparse matrix at a time"):
        native(sparse.BCOO.fromdense(jax.numpy.ones((2, 2, 2))))
