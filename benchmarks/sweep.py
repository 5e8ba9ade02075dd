"""Levels 1, 2 and 3 over a range of sizes: from which size on does the GPU pay?"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks.dense import peer_product, random_array
from benchmarks.measure import check, kernel_time, optional, to_device, to_host, wall_time
from gpusolve import blas

SIZES = [320, 480, 640, 960, 1600, 2240, 3200, 4800]
DIMENSIONS = {"dot": (1, 1), "gemv": (2, 1), "gemm": (2, 2)}  # of the two operands


def sweep(sizes: list[int], on_gpu: bool) -> Iterator[dict[str, Any]]:
    """Times in µs, in float64. A kernel's time leaves out Python; a call's includes it."""
    for name, dimensions in DIMENSIONS.items():
        for n in sizes:
            a, b = (random_array((n,) * each, "float64", False) for each in dimensions)
            row = {"function": name, "n": n, "CPU": _wall(partial(np.matmul, a, b), False)}
            yield row | _ours(name, a, b, on_gpu)


def _ours(name: str, a: np.ndarray, b: np.ndarray, on_gpu: bool) -> dict[str, float | None]:
    on_a, on_b = to_device(a, on_gpu), to_device(b, on_gpu)
    call = partial(getattr(blas, name), on_a, on_b)
    result, expected = call(), a @ b
    check(float(abs(to_host(result) - expected).max() / abs(expected).max()), 1e-11, name)
    if not on_gpu:
        return {"call": _wall(call, False)}
    if name != "dot":
        peer = peer_product(on_a, on_b, result, "64F", True)
    else:
        cublas = optional("cupy.cublas")
        peer = cublas and partial(cublas.dot, on_a, on_b, result)
    return {
        "kernel": 1e6 * kernel_time(call, True, calls=10),
        "cuBLAS kernel": peer and 1e6 * kernel_time(peer, True, calls=10),
        "call": _wall(call, True),
        "transfer": _wall(lambda: (on_a.set(a), on_b.set(b), result.get()), True),
    }


def _wall(work: Callable[[], Any], on_gpu: bool) -> float:
    work()
    return 1e6 * median(wall_time(work, on_gpu)[0] for _ in range(5))


def plot(rows: list[dict[str, Any]], machine: str, path: str) -> None:
    """One panel for each level. Wherever a curve lies under the CPU's, the GPU pays."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(12, 4.4), layout="constrained")
    panels = figure.subplots(1, len(DIMENSIONS))
    for level, (panel, name) in enumerate(zip(panels, DIMENSIONS, strict=True), 1):
        chosen = [row for row in rows if row["function"] == name]
        n, cpu, call, transfer, kernel, peer = (
            np.array([row.get(key) for row in chosen], float)
            for key in ("n", "CPU", "call", "transfer", "kernel", "cuBLAS kernel")
        )
        panel.loglog(n, cpu, "k-o", label="CPU (NumPy)")
        panel.loglog(n, call + transfer, "C3-o", label="gpusolve: call and transfer")
        panel.loglog(n, call, "C0-o", label="gpusolve: call")
        panel.loglog(n, kernel, "C0:", label="gpusolve: kernels")
        panel.loglog(n, peer, "C2:", label="cuBLAS: kernels")
        panel.fill_between(n, call, cpu, call < cpu, interpolate=True, color="C0", alpha=0.12)
        notes = (
            f"with the data on the GPU: {_pays(n, call < cpu)}\n"
            f"with the transfer: {_pays(n, call + transfer < cpu)}"
        )
        title = f"Level {level}: {name}" + (f"\n{notes}" if "kernel" in chosen[0] else "")
        panel.set_title(title, fontsize=10)
        panel.set(xlabel="n", ylabel="µs")
        panel.set_xticks(n, [f"{each:.0f}" for each in n], fontsize=8)
        panel.set_xticks([], minor=True)
    figure.suptitle(f"float64 on {machine}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=5)
    figure.savefig(path, dpi=90)


def _pays(n: np.ndarray, faster: np.ndarray) -> str:
    for first in range(len(n)):
        if faster[first:].all():
            return f"pays from n = {n[first]:.0f}"
    return "does not pay"
