"""Compiles one instance of a function for the CPU, and keeps the result on disk."""

from __future__ import annotations

import ctypes
import gc
import hashlib
import inspect
import marshal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import numba
import numpy as np
from llvmlite.binding import ffi
from numba._dispatcher import compute_fingerprint
from numba.core.compiler_lock import global_compiler_lock
from numba.np.numpy_support import as_dtype

from gpusolve.runtime.cache import cpu_cache_folder, load_checked, store_checked
from gpusolve.runtime.cpu import machine
from gpusolve.runtime.cpu.entries import for_python, for_team, numbers_in
from gpusolve.runtime.cpu.lowering import Function, called_by, helper_type, lowered
from gpusolve.runtime.forks import AWAITED
from gpusolve.runtime.notice import compiling

if numba.config.DISABLE_JIT:
    raise RuntimeError(
        "NUMBA_DISABLE_JIT is set, but gpusolve's CPU kernels only run compiled; "
        "unset it, or solve on a GPU"
    )
AWAITED.extend([global_compiler_lock, ffi.lib._lock])

_CALL = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)
_PACK = ctypes.PYFUNCTYPE(None, ctypes.py_object, ctypes.c_int64)


class Twin(NamedTuple):
    """An instance of a twin, as entries.py makes it for the team."""

    entry: int
    pack: Callable[[tuple[Any, ...], int], None]
    numbers: int  # that it returns
    dtype: np.dtype | None


def by_types(make: Callable[[tuple[Any, ...]], Any]) -> Callable[[tuple[Any, ...]], Any]:
    """Of a tuple of arguments: what `make` has made of their types."""
    made: dict[bytes, Any] = {}

    def find(arguments: tuple[Any, ...]) -> Any:
        key = compute_fingerprint(arguments)
        if key not in made:
            with global_compiler_lock:
                made[key] = made.get(key) or make(tuple(map(numba.typeof, arguments)))
        return made[key]

    return find


class Jitted:
    """A function that Python or compiled code calls."""

    def __init__(self, function: Function, by_type: bool = False, apart: bool = False) -> None:
        self._numba_type_ = helper_type(function, by_type, apart)
        self._instance = by_types(lambda given: _CALL(_load(function, given, for_python)[0]))

    def __call__(self, *arguments: Any) -> Any:
        return self._instance(arguments)(arguments)


def twin(function: Function, reorder: bool, given: tuple[Any, ...]) -> Twin:
    parameters = (numba.uint64, numba.uint64, *given)
    entry, pack, (count, dtype) = _load(function, parameters, for_team, reorder)
    return Twin(entry, _PACK(pack), count, np.dtype(dtype) if dtype else None)


def _load(function: Any, parameters: tuple[Any, ...], entry: Any, reorder: bool = False) -> Any:
    """The addresses of the `entry` and of its packing, and what the function returns."""
    file, line = Path(inspect.getfile(function)), function.__code__.co_firstlineno
    is_kept = file.is_file() and not function.__closure__  # then its file says what it does
    source = file.read_bytes() if is_kept else id(function)
    versions = sys.version, numba.__version__, llvmlite.__version__, machine.processor()
    recipe = repr((source, line, parameters, entry.__name__, reorder, versions))
    name = f"{function.__name__.strip('<>')}_{hashlib.sha256(recipe.encode()).hexdigest()[:32]}"
    path = cpu_cache_folder() / name
    if (stored := load_checked(path) if is_kept else None) is None:
        with compiling(), _without_collecting():
            result = lowered(function, parameters, reorder)
            returned = _returned(result.signature.return_type)
            stored = marshal.dumps((_objects(result.library, name, entry(result, name)), returned))
        if is_kept:
            store_checked(path, stored)
    objects, returned = marshal.loads(stored)
    return *machine.load(objects, [name, f"{name}_pack"]), returned


def _objects(library: Any, name: str, *entry: Any) -> dict[str, bytes]:
    """Machine code by the name that it exports: a function's, and that of all which it calls."""
    modules, apart = called_by(library)
    needed = {k: code for each in apart for k, code in _shared_objects(each, each.symbol).items()}
    return needed | {name: machine.machine_code([*entry, *modules], name)}


_shared_objects = cache(_objects)


def _returned(kind: Any) -> tuple[int, str]:
    """How many numbers, and the type of the first."""
    kinds = [as_dtype(each).str for each in numbers_in(kind)]
    return len(kinds), kinds[0] if kinds else ""


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Numba makes so many objects that the collector's passes over them would add a sixth."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
