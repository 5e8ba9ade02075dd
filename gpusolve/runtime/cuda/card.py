"""An NVIDIA card, through CuPy. All work goes to the caller's current stream."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from operator import attrgetter
from typing import Any, cast

import cupy
import numpy as np
from cupy.cuda import driver, get_current_stream, nvrtc, runtime
from numpy.typing import DTypeLike

from gpusolve.runtime.cuda import transfers
from gpusolve.runtime.cuda.ahead import CompilerAhead
from gpusolve.runtime.cuda.gpu import Card, Gpu, Launch, Mode
from gpusolve.runtime.cuda.libcuda import has_context
from gpusolve.runtime.cuda.memory import explained, is_out_of_memory
from gpusolve.runtime.cuda.overlap import can_overlap, launch_overlapping
from gpusolve.runtime.device import Action, Array
from gpusolve.runtime.kernel import BLOCK, Kernel

OLDEST_ARCHITECTURE = 75
MAX_DYNAMIC_SHARED_BYTES = 8  # a CUfunction_attribute


class Cuda(Gpu):
    xp = cupy
    address: Any = attrgetter("data.ptr")

    def __init__(self, index: int) -> None:
        super().__init__()
        count = runtime.getDeviceCount()
        if index >= count:
            raise RuntimeError(f"this machine has {count} GPU(s), numbered from 0")
        runtime.getDevice()  # fails in a child that was forked from a user of the card
        nvrtc.getVersion()  # fails here, not in the first solve, if NVRTC is missing
        card = runtime.getDeviceProperties(index)
        self.index, self.name = index, f"cuda:{index}"
        self.card = Card(
            model=card["name"].decode(),
            architecture=10 * card["major"] + card["minor"],
            multiprocessors=card["multiProcessorCount"],
            shared_bytes_per_block=card["sharedMemPerBlockOptin"],
            shared_bytes=card["sharedMemPerMultiprocessor"],
            registers=card["regsPerMultiprocessor"],
            threads=card["maxThreadsPerMultiProcessor"],
        )
        if self.card.architecture < OLDEST_ARCHITECTURE:
            raise RuntimeError(f"the {self.card.model} is older than Turing (sm_75)")
        if not runtime.deviceGetAttribute(runtime.cudaDevAttrCooperativeLaunch, index):
            raise RuntimeError(f"the {self.card.model} allows no cooperative launches here")
        self._compiler = CompilerAhead(self.card.architecture)
        self.can_overlap = can_overlap(self.card.architecture, runtime.driverGetVersion())
        with self.activate():  # the default stream refuses capture
            self._capture_stream = cupy.cuda.Stream(non_blocking=True)
        self._capture_lock = threading.Lock()
        self.reduction_blocks = self.card.multiprocessors * self.card.threads // BLOCK

    @contextmanager
    def activate(self) -> Iterator[None]:
        previous = runtime.getDevice()
        runtime.setDevice(self.index)
        try:
            runtime.free(0)  # gives a new thread the context that our launches need
            yield
        except BaseException as error:
            with suppress(runtime.CUDARuntimeError):
                self.synchronize()  # the next call may come on another stream
            if is_out_of_memory(error):
                raise explained(error, self.name) from None
            raise
        finally:
            # Going back to a card opens it, as CuPy's `Device` would do to card 0.
            if previous != self.index and has_context(previous):
                runtime.setDevice(previous)

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
        return cupy.ndarray(shape, dtype)

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
        array = cupy.ndarray(shape, dtype)
        array.data.memset_async(0, array.nbytes)
        return array

    def clear(self, array: Array, size: int) -> None:
        array.data.memset_async(0, size)

    def part(self, array: Array, start: int, count: int) -> Array:
        """A little quicker than slicing, and set-up takes dozens of parts."""
        return cupy.ndarray(count, array.dtype, array.data + start * array.itemsize)

    def copy(self, source: Array, target: Array) -> None:
        target.data.copy_from_device_async(source.data, source.nbytes)

    def upload(self, array: np.ndarray) -> Array:
        return transfers.upload(self, [array])[0]

    def upload_all(self, arrays: list[np.ndarray]) -> list[Array]:
        return transfers.upload(self, arrays)

    def download(self, array: Array) -> np.ndarray:
        return transfers.download(self, array)

    def download_later(self, array: Array) -> Callable[[], np.ndarray]:
        self.fetch(array, host := self.pinned(array.size, array.dtype))
        done = get_current_stream(self.index).record()

        def wait() -> np.ndarray:
            done.synchronize()
            return host

        return wait

    def pinned(self, size: int, dtype: DTypeLike) -> np.ndarray:
        memory = cupy.cuda.alloc_pinned_memory(max(size, 1) * np.dtype(dtype).itemsize)
        return np.frombuffer(memory, dtype, size)

    def fetch(self, array: Array, host: np.ndarray) -> None:
        array.data.copy_to_host_async(host.ctypes.data, host.nbytes)

    def store(self, host: np.ndarray, array: Array) -> None:
        array.data.copy_from_host_async(host.ctypes.data, host.nbytes)

    def synchronize(self) -> None:
        get_current_stream(self.index).synchronize()

    def load(self, kernel: Kernel, expression: str) -> tuple[Any, int]:
        name, code = self._compiler.get(kernel.source, expression)
        module = cupy.cuda.Module()
        module.load(code)
        function = module.get_function(name)
        block = (function.ptr, kernel.threads, kernel.shared_bytes)
        if kernel.shared_bytes:
            driver.funcSetAttribute(function.ptr, MAX_DYNAMIC_SHARED_BYTES, kernel.shared_bytes)
        resident = driver.occupancyMaxActiveBlocksPerMultiprocessor(*block)
        return (*block, module), resident * self.card.multiprocessors

    def launch(self, handle: Any, blocks: int, table: int, mode: Mode) -> None:
        function, threads, shared, _ = handle
        stream = get_current_stream(self.index).ptr
        if mode is Mode.PLAIN:
            driver.launchKernel(function, blocks, 1, 1, threads, 1, 1, shared, stream, table, 0)
        elif mode is Mode.OVERLAPPING:
            status = launch_overlapping(function, blocks, threads, shared, stream, table)
            driver.check_status(status)
        else:
            shape = (blocks, 1, 1, threads, 1, 1, shared)
            driver.launchCooperativeKernel(function, *shape, stream, table)

    def replayer(self, actions: list[Action]) -> Action:
        if not self.can_queue(actions):
            return super().replayer(actions)  # a graph cannot call back into Python
        with self._capture_lock, self._capture_stream as stream:
            stream.begin_capture()
            try:
                for launch in cast(list[Launch], actions):
                    launch(self.can_overlap)
            finally:
                graph = stream.end_capture()
        return _Graph(graph, actions)


class _Graph:
    """A CUDA graph, with the launches that keep its arrays alive."""

    def __init__(self, graph: Any, launches: list[Action]) -> None:
        self._graph, self._launches = graph, launches

    def __call__(self) -> None:
        self._graph.launch()
