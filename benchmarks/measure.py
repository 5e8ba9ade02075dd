"""Clocks, memory and tables."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Iterable
from functools import cache
from statistics import median
from time import perf_counter
from typing import Any

# The cuda12 and cuda13 extras leave these out, and CuPy only notices at the first call.
NVIDIA_LIBRARIES = {
    "cupy.cublas": ["cublas"],
    "cupyx.cusparse": ["cusparse"],
    "cupyx.scipy.sparse.linalg": ["cublas", "cusparse"],
}


@cache
def optional(module: str) -> Any:
    """A peer, or None if it is not installed."""
    try:
        for library in NVIDIA_LIBRARIES.get(module, []):
            importlib.import_module("cuda.pathfinder").load_nvidia_dynamic_lib(library)
        return importlib.import_module(module)
    except (ImportError, RuntimeError):
        return None


def wall_time(work: Callable[[], Any], on_gpu: bool) -> tuple[float, Any]:
    """Seconds between two synchronisations, and what `work` returned."""
    synchronize = optional("cupy").cuda.Device().synchronize if on_gpu else lambda: None
    synchronize()
    started = perf_counter()
    result = work()
    synchronize()
    return perf_counter() - started, result


def kernel_time(work: Callable[[], Any], on_gpu: bool, calls: int = 20) -> float:
    """Median seconds for one warm call. On a GPU the calls queue up behind other work, so that
    events time the kernels and not Python."""
    work()
    if not on_gpu:
        return median(wall_time(work, False)[0] for _ in range(5))
    cupy, times = optional("cupy"), []
    ballast = cupy.zeros(2**26)
    for _ in range(5):
        start, stop = cupy.cuda.Event(), cupy.cuda.Event()
        for _ in range(30):
            ballast += 1
        work()
        start.record()
        for _ in range(calls):
            work()
        stop.record()
        stop.synchronize()
        times.append(cupy.cuda.get_elapsed_time(start, stop) / 1e3 / calls)
    return median(times)


def peak_device_bytes(work: Callable[[], Any]) -> int:
    """The most GPU memory that `work` holds at once."""
    held: dict[int, int] = {}
    peak = 0

    def allocated(_: Any, **event: int) -> None:
        nonlocal peak
        held[event["mem_ptr"]] = event["mem_size"]
        peak = max(peak, sum(held.values()))

    def freed(_: Any, **event: int) -> None:
        held.pop(event["mem_ptr"], None)

    hooks = {"name": "peak", "malloc_postprocess": allocated, "free_postprocess": freed}
    with type("Peak", (optional("cupy").cuda.MemoryHook,), hooks)():
        work()
    return peak


def to_host(array: Any) -> Any:
    return array.get() if hasattr(array, "get") else array


def to_device(data: Any, on_gpu: bool) -> Any:
    if not on_gpu:
        return data
    if hasattr(data, "indptr"):
        arrays = tuple(to_device(array, True) for array in (data.data, data.indices, data.indptr))
        return optional("cupyx.scipy.sparse").csr_matrix(arrays, shape=data.shape)
    return optional("cupy").asarray(data)


def check(error: float, bound: float, what: str) -> None:
    """A wrong answer of ours ends the benchmark. NaN is wrong."""
    if not error <= bound:
        raise SystemExit(f"{what} is wrong: {error:.2e} exceeds {bound:.0e}")


def print_table(title: str, rows: Iterable[dict[str, Any]]) -> list[str]:
    """In Markdown, row by row as they are measured. Returns a line for each that a peer wins."""
    print(f"\n{title}\n")
    losses = []
    for number, row in enumerate(rows):
        cells = [_cell(value) for value in row.values()]
        if number == 0:
            print("| " + " | ".join(row) + " |\n" + "|---" * len(row) + "|")
        print("| " + " | ".join(cells) + " |", flush=True)
        if (ratio := row.get("speed-up") or row.get("ratio") or 1) < 1:
            case = (_cell(value) for value in row.values() if isinstance(value, str | int))
            losses.append(f"{title}; {', '.join(case)}: {ratio:.2f}")
    return losses


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 1000 else f"{value:.3g}"
    return "" if value is None else str(value)
