"""PyTorch and JAX arrays in and out, through DLPack. Neither is imported unless the caller has."""

import sys
import warnings
from contextlib import nullcontext
from functools import lru_cache
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpusolve.runtime import select
from gpusolve.runtime.device import Array

HOST, CUDA, PINNED_HOST = 1, 2, 3  # DLPack's numbers for kinds of memory


def native(data: Any) -> Any:
    """A NumPy or CuPy view of a PyTorch or JAX array; anything else as it is.

    A sparse one becomes a SciPy or CuPy matrix. The view shares the caller's memory, so it
    is only for reading. Work queued on CuPy's current stream waits until its values are ready.
    """
    framework = _framework(data.__class__)
    if framework is None:
        return data
    return _from_torch(data) if framework == "torch" else _from_jax(data)


def like(x: Array, original: Any) -> Any:
    """Our own array `x` as `original`'s kind of array, on the same memory."""
    framework = _framework(original.__class__)
    if framework is None:
        return x
    with select.device_of(x).activate():
        if framework == "torch":
            return sys.modules["torch"].from_dlpack(x)
        converted = sys.modules["jax"].numpy.from_dlpack(x)
    warn_if_rounded(x.dtype, converted.dtype, stacklevel=2)
    return converted


def warn_if_rounded(ours: np.dtype, theirs: np.dtype, stacklevel: int) -> None:
    if theirs != ours:
        warnings.warn(
            f"JAX has rounded a {ours} result to {theirs}, so its residual is larger "
            f"than reported. Turn on jax_enable_x64, or pass A as {theirs}",
            RuntimeWarning,
            stacklevel=stacklevel + 1,
        )


def sparse_view(form: str, shape: tuple[int, int], values: Array, *indices: Array) -> Any:
    """A SciPy or CuPy matrix on these arrays: CSR's indices and indptr, or JAX's pairs for COO."""
    with (home := select.device_of(values)).activate():
        if home.xp is np:
            matrix = getattr(sp, f"{form}_array")(shape)
        else:
            from cupyx.scipy import sparse

            matrix = getattr(sparse, f"{form}_matrix")(shape)
        # The constructors would copy the indices to narrow them, before anything has checked them.
        if form == "csr":
            matrix.data, (matrix.indices, matrix.indptr) = values, indices
            return matrix
        rows, columns = indices[0].T
        is_entry = (rows < shape[0]) & (columns < shape[1])  # the others are padding
        matrix.data, matrix.has_canonical_format = values[is_entry], False
        if home.xp is np:
            matrix.coords = rows[is_entry], columns[is_entry]
        else:
            matrix.row, matrix.col = rows[is_entry], columns[is_entry]
        return matrix


def jax_sparse_arrays(A: Any) -> tuple[str, list[Any]]:
    """The form and the arrays of a BCSR or BCOO matrix, for `sparse_view`. They may be traced."""
    if A.ndim != 2:
        raise ValueError(f"a sparse array has shape {A.shape}; pass one sparse matrix at a time")
    if hasattr(A, "indptr"):
        return "csr", [A.data, A.indices, A.indptr]
    A = A if A.n_sparse == 2 else A.update_layout(n_batch=0, n_dense=0)
    return "coo", [A.data, A.indices]


@lru_cache(maxsize=256)
def _framework(kind: type) -> str | None:
    bases = {(base.__module__.partition(".")[0], base.__name__) for base in kind.__mro__}
    if ("torch", "Tensor") in bases:
        return "torch"
    return "jax" if any(package in ("jax", "jaxlib") for package, _ in bases) else None


def _from_torch(tensor: Any) -> Any:
    torch = sys.modules["torch"]
    is_dense = tensor.layout == torch.strided
    has_tangent = is_dense and torch.autograd.forward_ad.unpack_dual(tensor).tangent is not None
    if has_tangent or (tensor.requires_grad and torch.is_grad_enabled()):
        raise ValueError(
            "a tensor requires gradients, which this call would lose; "
            "use gpusolve.torch.solve, or pass tensor.detach()"
        )
    if not (tensor.is_cuda or tensor.is_cpu):
        raise ValueError(f"a tensor is on {tensor.device}; move it to the CPU or a CUDA device")
    tensor = tensor.detach()
    if not is_dense:
        return _from_sparse(tensor) if tensor.ndim > 1 else _from_torch(tensor.to_dense())
    if tensor.is_floating_point() and tensor.element_size() < 4:  # NumPy has no bfloat16
        tensor = tensor.float()
    # PyTorch exports only from its current card, and keeps signs and conjugates as flags.
    with torch.cuda.device(tensor.device) if tensor.is_cuda else nullcontext():
        return _view(tensor.resolve_conj().resolve_neg())


def _from_sparse(tensor: Any) -> Any:
    if tensor.ndim != 2 or tensor.dense_dim():
        raise ValueError(
            f"a sparse tensor of shape {tuple(tensor.shape)} is batched or has dense dimensions; "
            "pass one sparse matrix at a time"
        )
    if tensor.layout != sys.modules["torch"].sparse_csr:
        tensor = tensor.to_sparse_coo().to_sparse_csr()
    arrays = [
        _from_torch(a) for a in (tensor.values(), tensor.col_indices(), tensor.crow_indices())
    ]
    return sparse_view("csr", tuple(tensor.shape), *arrays)


def _from_jax(array: Any) -> Array:
    jax = sys.modules["jax"]
    if isinstance(array, jax.core.Tracer):
        raise ValueError(
            "a JAX array is being traced and has no values yet; "
            "under jit, grad and vmap, use gpusolve.jax.solve"
        )
    if type(array).__name__ in ("BCSR", "BCOO"):
        if array.ndim == 1:
            return _from_jax(array.todense())
        form, arrays = jax_sparse_arrays(array)
        return sparse_view(form, array.shape, *map(_from_jax, arrays))
    if not isinstance(array, jax.Array):
        raise ValueError(
            f"JAX's {type(array).__name__} is not supported; "
            "pass a dense array, or a BCSR or BCOO matrix"
        )
    if len(array.devices()) > 1:
        raise ValueError("a JAX array lies on several devices; jax.device_put it on one")
    if jax.numpy.issubdtype(array.dtype, jax.numpy.floating) and array.dtype.itemsize < 4:
        array = array.astype(np.float32)
    return _view(array)


def _view(array: Any) -> Array:
    memory, card = array.__dlpack_device__()
    if memory in (HOST, PINNED_HOST):
        return np.from_dlpack(array)
    if memory != CUDA:
        raise ValueError(f"an array is on {array.device}; move it to the CPU or a CUDA device")
    try:
        device = select.gpu(card)
    except select.NoGpuError as error:
        error.add_note("An array is on that GPU. To solve on the CPU, first move it there.")
        raise
    with device.activate():
        return device.xp.from_dlpack(array)
