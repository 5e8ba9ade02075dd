"""What an algorithm may ask of a device: memory, launches, and recordings of launches."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from gpusolve.runtime.kernel import Kernel

Array: TypeAlias = Any  # a NumPy array on the CPU, a CuPy array on a GPU
Action: TypeAlias = Callable[[], None]

_recording: ContextVar[list[Action] | None] = ContextVar("recording", default=None)


class Device(ABC):
    name: str  # "cpu" or "cuda:N"
    xp: Any  # the array library, for set-up utilities such as sorting
    reduction_blocks: int  # partial results that a reduction needs room for

    @property
    def home(self) -> "Device":
        """Where its arrays live."""
        return self

    def empty(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
        return self.xp.empty(shape, dtype)

    def zeros(self, shape: int | tuple[int, ...], dtype: DTypeLike) -> Array:
        return self.xp.zeros(shape, dtype)

    def part(self, array: Array, start: int, count: int) -> Array:
        """A view of `count` elements of a contiguous vector."""
        return array[start : start + count]

    @abstractmethod
    def upload(self, array: np.ndarray) -> Array:
        """A contiguous copy of a host array."""

    def upload_all(self, arrays: list[np.ndarray]) -> list[Array]:
        return [self.upload(array) for array in arrays]

    @abstractmethod
    def download(self, array: Array) -> np.ndarray:
        """The array on the host, once pending work is done. The CPU does not copy it."""

    def download_later(self, array: Array) -> Callable[[], np.ndarray]:
        """What gives a small vector on the host. It need not wait for any work after this call."""
        host = self.download(array)
        return lambda: host

    @abstractmethod
    def copy(self, source: Array, target: Array) -> None:
        """Between contiguous arrays of one type on this device."""

    def pinned(self, size: int, dtype: DTypeLike) -> np.ndarray:
        """Host memory for `fetch` and `store`."""
        return np.empty(size, dtype)

    def fetch(self, array: Array, host: np.ndarray) -> None:
        """Copies to the host. The copy is there after `synchronize`."""
        host[...] = array

    def store(self, host: np.ndarray, array: Array) -> None:
        """Copies from the host, which must not change before `synchronize`."""
        array[...] = host

    def struct(self, fields: Any) -> Any:
        """A named tuple as one kernel argument: on a GPU, the CUDA struct of its name."""
        return fields

    def activate(self) -> AbstractContextManager[Any]:
        """Every entry point works inside this, so that memory comes from the right card."""
        return nullcontext()

    def synchronize(self) -> None:  # noqa: B027  (the CPU has nothing to wait for)
        """Waits for pending work."""

    def run(self, kernel: Kernel, n: int, *arguments: Any) -> None:
        """Runs a primitive over `n` items."""
        self.perform(self._prepare(kernel, n, arguments))
        self._share(arguments[-1])

    def _share(self, last_argument: Any) -> None:
        if peers := getattr(last_argument, "peers", None):
            last_argument.share(peers)

    def perform(self, *actions: Action) -> None:
        """Does `actions` now, or adds them to the recording in progress."""
        recording = _recording.get()
        if recording is None:
            for action in actions:
                action()
        else:
            recording += actions

    def record(self, algorithm: Action) -> list[Action]:
        """The actions that `algorithm` would perform. They keep its arrays alive.

        While it is recorded, `algorithm` may call `run`, `perform` and `empty`, but not read.
        """
        actions: list[Action] = []
        token = _recording.set(actions)
        try:
            algorithm()
        finally:
            _recording.reset(token)
        return actions

    def can_queue(self, actions: list[Action]) -> bool:
        """Whether the host can issue `actions` without waiting for their results."""
        return False

    def replayer(self, actions: list[Action]) -> Action:
        """The fastest way to perform `actions` again and again."""

        def replay() -> None:
            for action in actions:
                action()

        return replay

    @abstractmethod
    def _prepare(self, kernel: Kernel, n: int, arguments: tuple[Any, ...]) -> Action: ...
