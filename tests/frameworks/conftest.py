"""PyTorch and JAX where they are installed, on the CPU and on a real GPU."""

import os
import warnings

import pytest

from tests.conftest import has_gpu

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # or JAX takes most of the card


@pytest.fixture(params=["cpu", "cuda"] if has_gpu() else ["cpu"])
def place(request, monkeypatch):
    monkeypatch.delenv("GPUSOLVE_DEVICE", raising=False)
    return request.param


@pytest.fixture
def torch(place):
    torch = pytest.importorskip("torch")
    if place == "cuda" and not torch.cuda.is_available():
        pytest.skip("this PyTorch has no CUDA")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sparse .* tensor support is in beta")
        warnings.filterwarnings("ignore", "Sparse invariant checks are implicitly disabled")
        warnings.filterwarnings("ignore", "Attempting to run cuBLAS, but there was no current")
        warnings.filterwarnings("ignore", "`torch.jit.script` is (deprecated|not supported)")
        yield torch


@pytest.fixture
def solve(torch):
    from gpusolve.torch import solve

    return solve


@pytest.fixture
def leaf(torch, place):
    return lambda array: torch.tensor(array, device=place, requires_grad=True)


@pytest.fixture
def sparse_tensor(torch, place):
    def convert(A):
        arrays = [torch.tensor(each, device=place) for each in (A.indptr, A.indices, A.data)]
        return torch.sparse_csr_tensor(*arrays, size=A.shape)

    return convert


@pytest.fixture
def jax(place):
    """With 64-bit types, and with new arrays made on `place`."""
    jax = pytest.importorskip("jax")
    try:
        device = jax.devices(place)[0]
    except RuntimeError:
        pytest.skip("this JAX has no CUDA")
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    with jax.default_device(device):
        yield jax
    jax.config.update("jax_enable_x64", before)
