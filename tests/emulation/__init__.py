"""A GPU made of g++ and NumPy: it runs the real kernel source and the real launch code.

It cannot see races between blocks, missing fences or faults of CUDA graphs; the same tests run
on a real GPU for those. Every instance that it runs is also compiled with NVRTC.
"""

import ctypes
import hashlib
import importlib.util
import itertools
import os
import subprocess
import tempfile
import threading
from functools import cache
from pathlib import Path

import numpy as np

from gpusolve.runtime.cache import PACKAGE, cache_folder
from gpusolve.runtime.cuda.compiler import compile_kernel, headers
from gpusolve.runtime.cuda.gpu import Card, Gpu
from gpusolve.runtime.cuda.signature import Barrier

HERE = Path(__file__).parent
STAND_INS = [HERE / "cuda.h", HERE / "blas" / "dense" / "instructions.cuh"]
HAS_NVRTC = importlib.util.find_spec("cupy") is not None


class DeviceArray(np.ndarray):
    """Stands in for a CuPy array, so that mixing up host and device memory is noticed."""

    def get(self):
        return np.array(self)


class DeviceNumpy:
    """NumPy, returning device arrays."""

    def __getattr__(self, name):
        def call(*args, **kwargs):
            result = getattr(np, name)(*args, **kwargs)
            if isinstance(result, tuple):
                return tuple(part.view(DeviceArray) for part in result)
            return result.view(DeviceArray) if isinstance(result, np.ndarray) else result

        return call

    def empty(self, shape, dtype):
        """Poisoned, so that reading memory that nothing wrote shows."""
        array = np.empty(shape, dtype)
        kind = array.dtype.kind
        array.fill(np.nan if kind in "fc" else kind == "b" or np.iinfo(dtype).max - 1)
        return array.view(DeviceArray)


def shared_library(code, included=(), depends_on=""):
    digest = hashlib.sha256(repr((code, included, depends_on)).encode()).hexdigest()
    path = cache_folder() / "emulation" / f"{digest}.so"
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            for name, text in included:
                Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
                Path(folder, name).write_text(text, encoding="utf-8")
            flags = ["-std=c++17", "-O1", "-shared", "-fPIC", "-fno-gnu-unique", "-w"]
            flags += ["-fno-strict-aliasing", f"-I{HERE}", f"-I{folder}"]
            command = ["g++", *flags, "-o", f"{folder}/built.so", "-x", "c++", "-"]
            subprocess.run(command, input=code.encode(), check=True)
            os.replace(f"{folder}/built.so", path)
    return str(path)


@cache
def load_fibers():
    return ctypes.CDLL(shared_library((HERE / "fibers.cpp").read_text()), ctypes.RTLD_GLOBAL)


class Emulated(Gpu):
    name = "cuda:0"
    card = Card("Emulated", 90, 2, 227 * 1024, 228 * 1024, 65536, 2048)
    reduction_blocks = 3  # few, so that small tests go round the grid-stride loops

    def __init__(self):
        super().__init__()
        self.xp = DeviceNumpy()
        self._lock = threading.Lock()
        self._seen = set()
        if HAS_NVRTC:  # as a real card does: threads must not race to load the library
            importlib.import_module("cupy").cuda.nvrtc.getVersion()

    @staticmethod
    def address(array):
        assert isinstance(array, DeviceArray), "a host array reached a kernel"
        return array.ctypes.data

    def upload(self, array):
        assert not isinstance(array, DeviceArray)
        return np.array(array, order="C").view(DeviceArray)

    def download(self, array):
        return array.get()

    def copy(self, source, target):
        assert source.flags.c_contiguous
        assert (target.flags.c_contiguous, target.dtype) == (True, source.dtype)
        target[...] = source

    def _prepare(self, kernel, n, arguments):
        if isinstance(arguments[-1], Barrier):  # on a card, a grid of another size would hang
            assert arguments[-1].fields[0] == 0, "a barrier serves one launch"
        return super()._prepare(kernel, n, arguments)

    def load(self, kernel, expression):
        if HAS_NVRTC:
            compile_kernel(kernel.source, expression, self.card.architecture)
            if (kernel.source, kernel.name) not in self._seen:
                compile_kernel(kernel.source, expression, 75)
        self._seen.add((kernel.source, kernel.name))
        load_fibers()
        code = f"""
            #include "cuda.h"
            #include "{kernel.source.relative_to(PACKAGE)}"
            extern "C" int launch(void** table, int blocks, bool backwards) {{
                followed = false, dynamic_shared_bytes = {kernel.shared_bytes};
                auto thread = [](void** t) {{ call({expression}, t); }};
                run_grid(thread, table, blocks, {kernel.threads}, backwards);
                return followed;
            }}"""
        name, text = kernel.source.relative_to(PACKAGE).as_posix(), kernel.source.read_text()
        included = [(name, text), *headers(kernel.source).items()]
        stand_ins = repr([*map(Path.read_text, STAND_INS)])
        launch = ctypes.CDLL(shared_library(code, included, stand_ins)).launch
        launch.argtypes = [ctypes.c_void_p, ctypes.c_int, ctypes.c_bool]
        # A kernel's threads and blocks run forwards and backwards in turn.
        return (launch, itertools.cycle([False, True]), kernel.overlaps), self.reduction_blocks

    def launch(self, handle, blocks, table_address, mode):
        with self._lock:
            launch, backwards, waits = handle
            assert launch(table_address, blocks, next(backwards)) or not waits
