"""Launching kernels: pick the template instance, size the grid, encode the arguments."""

from __future__ import annotations

import ctypes
import struct
import threading
from abc import abstractmethod
from enum import Enum, auto
from itertools import accumulate, repeat
from operator import call
from typing import Any, NamedTuple

from gpusolve.runtime.cuda.signature import Barrier, instantiate, pack
from gpusolve.runtime.device import Action, Array, Device
from gpusolve.runtime.kernel import Kernel
from gpusolve.runtime.reduction import Reduction

_DTYPE, _NONE = repeat("dtype"), repeat(None)  # a set-up spends its time in preparing launches


class Card(NamedTuple):
    """A GPU's limits. The last three are those of one multiprocessor."""

    model: str
    architecture: int  # 90 for sm_90
    multiprocessors: int
    shared_bytes_per_block: int
    shared_bytes: int
    registers: int
    threads: int


class Mode(Enum):
    PLAIN = auto()
    COOPERATIVE = auto()  # see phases.cuh
    OVERLAPPING = auto()  # see overlap.py


class Function:
    """A loaded kernel, and the table of parameter addresses through which it is launched."""

    def __init__(self, device: Gpu, kernel: Kernel, arguments: tuple[Any, ...]) -> None:
        instance = instantiate(kernel, arguments, device.address)
        self._launch = device.launch
        self._handle, resident = device.load(kernel, instance.expression)
        # Phases need all their blocks on the card at once, and a reduction's cost grows with its
        # blocks. They get just enough to fill the card.
        mode = Mode.COOPERATIVE if isinstance(arguments[-1], Barrier) else Mode.PLAIN
        bounded = kernel.loops or isinstance(arguments[-1], Barrier | Reduction)
        self._max_blocks = min(resident, device.reduction_blocks) if bounded else 2**31 - 1
        self._items_per_block = int(kernel.threads * kernel.items_per_thread)
        self._modes = (mode, Mode.OVERLAPPING if kernel.overlaps else mode)
        formats, self._getters = zip(*instance.encoders, strict=True)
        self._pack = struct.Struct("=" + "".join(formats)).pack
        sizes = [struct.calcsize("=" + each) for each in formats]
        self._parameters = ctypes.create_string_buffer(sum(sizes))
        starts = accumulate(sizes[:-1], initial=ctypes.addressof(self._parameters))
        self._table = (ctypes.c_void_p * len(sizes))(*starts)
        self._table_address = ctypes.addressof(self._table)
        self._lock = threading.Lock()

    def encode(self, arguments: tuple[Any, ...]) -> tuple[int, bytes]:
        """The blocks and the parameters of a launch."""
        blocks = min(-(-arguments[0] // self._items_per_block) or 1, self._max_blocks)
        return blocks, self._pack(*map(call, self._getters, arguments))

    def launch(self, blocks: int, parameters: bytes, may_overlap: bool) -> None:
        with self._lock:
            self._parameters.raw = parameters
            self._launch(self._handle, blocks, self._table_address, self._modes[may_overlap])


class Launch:
    """One kernel launch, ready to go. It holds its arguments, as a CUDA graph does not."""

    __slots__ = ("_arguments", "_blocks", "_function", "_parameters", "overlaps")

    def __init__(self, function: Function, arguments: tuple[Any, ...]) -> None:
        self._function, self._arguments = function, arguments
        self._blocks, self._parameters = function.encode(arguments)
        self.overlaps = False  # outside a graph too

    def __call__(self, may_overlap: bool = False) -> None:
        self._function.launch(self._blocks, self._parameters, may_overlap or self.overlaps)


class Gpu(Device):
    """A device that runs the `.cu` files. `Cuda` connects it to a card."""

    card: Card
    can_overlap = False

    def __init__(self) -> None:
        self._functions: dict[tuple[Any, ...], Function] = {}

    def struct(self, fields: Any) -> Any:
        return pack(fields, self.address)

    def clear(self, array: Array, size: int) -> None:
        """Zeroes the first `size` bytes of a vector."""
        array.view("u1")[:size] = 0

    def run_overlapping(self, kernel: Kernel, n: int, *arguments: Any) -> None:
        """`run`, right after a launch that writes nothing which `kernel` reads early."""
        launch = self._prepare(kernel, n, arguments)
        launch.overlaps = self.can_overlap
        self.perform(launch)
        self._share(arguments[-1])

    def can_queue(self, actions: list[Action]) -> bool:
        return all(isinstance(action, Launch) for action in actions)

    def _prepare(self, kernel: Kernel, n: int, arguments: tuple[Any, ...]) -> Launch:
        key = (kernel, *map(getattr, arguments, _DTYPE, _NONE))
        arguments = (n, *arguments)
        function = self._functions.get(key)
        if function is None:
            function = self._functions[key] = Function(self, kernel, arguments)
        return Launch(function, arguments)

    @staticmethod
    @abstractmethod
    def address(array: Array) -> int: ...

    @abstractmethod
    def load(self, kernel: Kernel, expression: str) -> tuple[Any, int]:
        """A handle of the compiled instance, and how many of its blocks the card holds at once."""

    @abstractmethod
    def launch(self, handle: Any, blocks: int, table_address: int, mode: Mode) -> None: ...
