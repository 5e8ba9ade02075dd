"""PyTorch and JAX arrays in and out of the solver."""

import subprocess
import sys

import numpy as np
import pytest

import gpusolve
from tests.reference import DTYPES, grid, path, random_vector, relative_error, true_residual, windy


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("form", ["csr", "dense", "scipy"])
def test_tensors(torch, sparse_tensor, place, rng, dtype, form):
    A, b = grid(8).astype(dtype), random_vector(rng, (64, 2), dtype)
    forms = {"csr": sparse_tensor(A), "dense": torch.tensor(A.toarray(), device=place), "scipy": A}
    tensor = torch.tensor(b, device=place)
    x = gpusolve.solve(forms[form], tensor, x0=tensor, rtol=1e-5)
    assert (x.dtype, x.device) == (tensor.dtype, tensor.device)
    assert true_residual(A, x.cpu().numpy(), b) <= 1e-5
    assert (tensor.cpu().numpy() == b).all()
    assert (forms["csr"].values().cpu().numpy() == A.data).all()


def test_a_solver_stays_with_its_tensors_and_takes_new_values(torch, sparse_tensor, place):
    A, b, seen = grid(8), torch.ones(64, dtype=torch.float64, device=place), []
    solver = gpusolve.Solver(sparse_tensor(A), precond="jacobi")
    solver.update(sparse_tensor(2 * A))
    result = solver.solve(b, callback=seen.append)
    assert result.device.startswith(place)
    assert true_residual(2 * A, result.x.cpu().numpy(), np.ones(64)) <= 1e-8
    assert {(type(x), x.device) for x in seen} == {(torch.Tensor, b.device)}


def test_a_null_vector_may_be_a_tensor(torch, sparse_tensor, place):
    b = torch.tensor([1.0, 0, 0], dtype=torch.float64, device=place)
    x = gpusolve.solve(sparse_tensor(path(3)), b, nullspace=torch.ones_like(b))
    assert relative_error(x.cpu().numpy(), np.array([5, -1, -4]) / 9) < 1e-7


def test_gradients_are_not_dropped_quietly(torch, place):
    with pytest.raises(ValueError, match=r"gpusolve\.torch\.solve"):
        gpusolve.solve(grid(2), torch.ones(4, device=place, requires_grad=True))


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("dense", [False, True])
def test_jax_arrays(jax, rng, dtype, dense):
    A, b = grid(8).astype(dtype), random_vector(rng, 64, dtype)
    array = jax.numpy.array(b)
    x = gpusolve.solve(jax.numpy.array(A.toarray()) if dense else A, array, x0=array, rtol=1e-5)
    assert isinstance(x, jax.Array)
    assert (x.dtype, x.devices()) == (dtype, array.devices())
    assert true_residual(A, np.asarray(x), b) <= 1e-5
    assert (np.asarray(array) == b).all()


def test_jax_sparse_matrices(jax, rng):
    from jax.experimental.sparse import BCOO, BCSR

    A, b = windy(4), jax.numpy.array(rng.standard_normal(16))
    dense, (rows, columns) = jax.numpy.array(A.toarray()), A.tocoo().coords
    pairs = np.column_stack([rows, columns])[::-1]
    halves = BCOO((np.tile(A.data[::-1] / 2, 2), np.vstack([pairs, pairs])), shape=A.shape)
    padded = [kind.fromdense(dense, nse=A.nnz + 3) for kind in (BCOO, BCSR)]
    for matrix in (BCSR.from_scipy_sparse(A), halves, *padded, BCOO.fromdense(dense, n_batch=1)):
        x = gpusolve.solve(matrix, b)
        assert x.devices() == b.devices()
        assert true_residual(A, np.asarray(x), np.asarray(b)) <= 1e-8
    x, info = gpusolve.linalg.bicgstab(halves, b)
    assert (info, x.devices()) == (0, b.devices())
    assert true_residual(A, np.asarray(x), np.asarray(b)) <= 1e-5


def test_an_operator_takes_their_arrays(torch, jax, place):
    inverse = gpusolve.Solver(A := windy(4), device=place).as_operator()
    x = inverse @ torch.ones(16, dtype=torch.float64, device=place)
    assert true_residual(A, x.cpu().numpy(), np.ones(16)) <= 1e-8
    y = inverse.H.matvec(jax.numpy.ones(16))
    assert isinstance(y, jax.Array)
    assert true_residual(A.T, np.asarray(y), np.ones(16)) <= 1e-8


def test_a_solve_imports_nothing_that_it_does_not_need():
    program = "import sys, gpusolve; gpusolve.solve([[2.0]], [1.0]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"torch", "jax", "rich", "typer", "matplotlib", "scipy.io"} & set(loaded)


@pytest.mark.parametrize("name", ["torch", "jax"])
def test_without_the_framework_the_import_says_what_to_install(monkeypatch, name):
    monkeypatch.setitem(sys.modules, name, None)
    monkeypatch.delitem(sys.modules, f"gpusolve.{name}", raising=False)
    with pytest.raises(ImportError, match=f"pip install .*{name}"):
        __import__(f"gpusolve.{name}")
