"""Level-1 BLAS and SpMV, beside cuBLAS and cuSPARSE on a GPU, and SciPy on the CPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from scipy.linalg import blas as host_blas

from benchmarks.measure import check, kernel_time, optional, to_device, to_host
from benchmarks.problems import Problem
from gpusolve import blas, sparse

VECTORS_MOVED = {"axpy": 3, "dot": 2, "nrm2": 1, "scal": 2}


def level1(n: int, on_gpu: bool) -> Iterator[dict[str, Any]]:
    xp = optional("cupy") if on_gpu else np
    x, y = xp.random.default_rng(0).standard_normal((2, n))
    arguments = {"axpy": (0.5, x, y), "dot": (x, y), "nrm2": (x,), "scal": (1.001, x)}
    for name, moved in VECTORS_MOVED.items():
        expected = _level1_reference(name, x, y)
        ours = partial(getattr(blas, name), *arguments[name])
        check(float(abs(ours() - expected).max() / abs(expected).max()), 1e-9, name)
        speed = moved * x.nbytes / 1e9 / kernel_time(ours, on_gpu)
        peer = _level1_peer(name, x, y, on_gpu)
        peer_speed = peer and moved * x.nbytes / 1e9 / kernel_time(peer, on_gpu)
        yield {
            "function": name,
            "gpusolve GB/s": speed,
            f"{'cuBLAS' if on_gpu else 'SciPy BLAS'} GB/s": peer_speed,
            "ratio": peer_speed and speed / peer_speed,
        }


def _level1_reference(name: str, x: Any, y: Any) -> Any:
    if name in ("dot", "nrm2"):
        return (x * y).sum() if name == "dot" else (x * x).sum() ** 0.5
    return 0.5 * x + y if name == "axpy" else 1.001 * x


def _level1_peer(name: str, x: Any, y: Any, on_gpu: bool) -> Callable[[], Any] | None:
    if not on_gpu:
        on_host = {"axpy": (x, y, None, 0.5), "dot": (x, y), "nrm2": (x,), "scal": (1.001, x)}
        return partial(getattr(host_blas, f"d{name}"), *on_host[name])
    if (cublas := optional("cupy.cublas")) is None:
        return None
    out = optional("cupy").empty(())  # on the device, so that cuBLAS does not wait either
    arguments = {"axpy": (0.5, x, y), "dot": (x, y, out), "nrm2": (x, out), "scal": (1.001, x)}
    return partial(getattr(cublas, name), *arguments[name])


def spmv(problem: Problem, on_gpu: bool) -> dict[str, Any]:
    A, x = to_device(problem.A, on_gpu), to_device(problem.b, on_gpu)
    prepared, expected = sparse.prepare(A), problem.A @ problem.b
    error = np.linalg.norm(to_host(sparse.spmv(prepared, x)) - expected) / np.linalg.norm(expected)
    check(float(error), 1e-12, f"SpMV on {problem.name}")
    ours, peer = kernel_time(lambda: sparse.spmv(prepared, x), on_gpu), None
    if not on_gpu:
        peer = kernel_time(lambda: A @ x, False)
    elif cusparse := optional("cupyx.cusparse"):
        peer = kernel_time(partial(cusparse.spmv, A, x, x.copy()), True)
    return {
        "problem": problem.name,
        "stored as": prepared.storage,
        "gpusolve µs": 1e6 * ours,
        f"{'cuSPARSE' if on_gpu else 'SciPy'} µs": peer and 1e6 * peer,
        "speed-up": peer and peer / ours,
    }
