"""Launching kernels: pick the template instance, size the grid, encode the arguments."""

from __future__ import annotations

import ctypes
import threading
from abc import abstractmethod
from itertools import accumulate
from typing import Any

from gpusolve.runtime.device import Action, Array, Device
from gpusolve.runtime.kernel import Kernel
from gpusolve.runtime.reduction import Reduction
from gpusolve.runtime.signature import Instance, instantiate, pack

BLOCK = 256  # as in common.cuh
WARP = 32


class Function:
    """A loaded kernel, and the table of parameter addresses through which it is launched."""

    def __init__(
        self, instance: Instance, arguments: tuple[Any, ...], handle: Any, max_blocks: int
    ) -> None:
        self.encoders, self.handle, self.max_blocks = instance.encoders, handle, max_blocks
        sizes = [len(encode(a)) for encode, a in zip(self.encoders, arguments, strict=True)]
        self.parameters = ctypes.create_string_buffer(sum(sizes))
        starts = accumulate(sizes[:-1], initial=ctypes.addressof(self.parameters))
        self._table = (ctypes.c_void_p * len(sizes))(*starts)
        self.table_address = ctypes.addressof(self._table)
        self.lock = threading.Lock()


class Launch:
    """One kernel launch, ready to go. It holds its arguments, as a CUDA graph does not."""

    __slots__ = ("_arguments", "_blocks", "_device", "_encoded", "_function")

    def __init__(self, device: Gpu, function: Function, blocks: int, arguments: tuple) -> None:
        self._device, self._function, self._blocks = device, function, blocks
        self._arguments = arguments
        pairs = zip(function.encoders, arguments, strict=False)
        self._encoded = b"".join([encode(argument) for encode, argument in pairs])

    def __call__(self) -> None:
        function = self._function
        with function.lock:
            function.parameters.raw = self._encoded
            self._device.launch(function.handle, self._blocks, function.table_address)


class Gpu(Device):
    """A device that runs the `.cu` files. `Cuda` connects it to a card."""

    def __init__(self) -> None:
        self._functions: dict[tuple[Any, ...], Function] = {}

    def struct(self, fields: Any) -> Any:
        return pack(fields, self.address)

    def can_queue(self, actions: list[Action]) -> bool:
        return all(isinstance(action, Launch) for action in actions)

    def _prepare(self, kernel: Kernel, n: int, arguments: tuple[Any, ...]) -> Action:
        key = (kernel, *[getattr(argument, "dtype", None) for argument in arguments])
        arguments = (n, *arguments)
        function = self._functions.get(key)
        if function is None:
            instance = instantiate(kernel, arguments, self.address)
            handle, resident_blocks = self.load(kernel, instance.expression)
            # A reduction's cost grows with its blocks, so it gets just enough to fill the card.
            reduces = isinstance(arguments[-1], Reduction)
            max_blocks = min(resident_blocks, self.reduction_blocks) if reduces else 2**31 - 1
            function = self._functions[key] = Function(instance, arguments, handle, max_blocks)
        blocks = -(-n // (BLOCK * kernel.items_per_thread)) or 1
        return Launch(self, function, min(blocks, function.max_blocks), arguments)

    @staticmethod
    @abstractmethod
    def address(array: Array) -> int: ...

    @abstractmethod
    def load(self, kernel: Kernel, expression: str) -> tuple[Any, int]:
        """A handle of the compiled instance, and how many of its blocks the card holds at once."""

    @abstractmethod
    def launch(self, handle: Any, blocks: int, table_address: int) -> None: ...
