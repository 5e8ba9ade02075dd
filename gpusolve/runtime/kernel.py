"""A primitive: a CUDA kernel and its Numba twin, under one name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

BLOCK, WARP = 256, 32  # threads in each

KERNELS: list[Kernel] = []  # all that are declared, so that the tests can account for each


@dataclass(eq=False)
class Kernel:
    """The CUDA kernel `name(n, *arguments)` in `source`, and `twin(start, stop, *arguments)`."""

    source: Path
    name: str
    twin: Callable[..., Any] | None = None  # None for a step that only a GPU has
    items_per_thread: float = 1
    serial: bool = False  # the twin must see all items in one call
    overlaps: bool = False  # it may start early in a graph: see common.cuh
    loops: bool = False  # it is fastest with no more blocks than the card holds at once
    reorder: bool = False  # the twin's sums may be regrouped, to vectorise them
    threads: int = BLOCK
    shared_bytes: int = 0  # dynamic shared memory
    large_items: bool = False  # on the CPU, each is a chunk
    # For cpu/uncompiled.py. The twin also works with a slice for each loop's index. Mind that x[i]
    # is then a view, which a later assignment to x changes.
    elementwise: bool = False
    in_numpy: Callable[..., Callable[[], Any] | None] | None = None  # see `numpy_form`

    def __post_init__(self) -> None:
        if self.source.suffix == ".cu":
            KERNELS.append(self)


@cache
def with_block(kernel: Kernel, threads: int, shared_bytes: int) -> Kernel:
    """`kernel` with blocks of another size. It must be declared with KERNEL_OF."""
    return replace(kernel, threads=threads, shared_bytes=shared_bytes)


def kernel(**options: Any) -> Callable[[Callable[..., Any]], Kernel]:
    """Pairs a twin with the kernel of the same name in the `.cu` file beside its module.

    The twin handles items `start` to `stop`, which are unsigned so that Numba need not allow for
    negative indices. If the kernel ends with a reduction, the twin returns its part instead.
    `options` are fields of `Kernel`.
    """
    return lambda twin: Kernel(_file_of(twin).with_suffix(".cu"), twin.__name__, twin, **options)


def cpu_kernel(step: Callable[..., Any]) -> Kernel:
    """A threaded step that only the CPU form of a primitive has."""
    return Kernel(_file_of(step), step.__name__, step)


def task_kernel(step: Callable[..., Any]) -> Kernel:
    """A `cpu_kernel` with a few large items. Each call gets one."""
    return replace(cpu_kernel(step), large_items=True)


def numpy_form(of: Kernel, convert: Any = None) -> Callable[[Callable[..., Any]], None]:
    """Gives a kernel a form `(n, *arguments)` in NumPy. For a reduction it returns the terms.

    With `convert(n, *arguments)`, the form gets that as its first argument, unless it is None:
    then the twin runs.
    """

    def register(form: Callable[..., Any]) -> None:
        def bind(n: int, first: Any, *others: Any) -> Callable[[], Any] | None:
            first = convert(n, first, *others) if convert else first
            return None if first is None else partial(form, n, first, *others)

        of.in_numpy = bind

    return register


def gpu_kernel(module_file: str, name: str, **options: Any) -> Kernel:
    """A kernel with no twin, in the `.cu` file beside `module_file`. `options` are its fields."""
    return Kernel(Path(module_file).with_suffix(".cu"), name, **options)


def _file_of(function: Callable[..., Any]) -> Path:
    return Path(function.__code__.co_filename)
