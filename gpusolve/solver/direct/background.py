"""Work that cannot be interrupted, in a thread of its own, so that Ctrl-C returns at once."""

import ctypes
import threading
import weakref
from collections.abc import Callable
from typing import Any

POLL = 0.1  # seconds; on Windows no signal ends a wait
_thread_state = ctypes.PYFUNCTYPE(ctypes.c_void_p)(("PyThreadState_GetDict", ctypes.pythonapi))


class Kept:
    """The `value` of a call, which its thread keeps for as long as this object lives.

    SciPy lists SuperLU's memory by thread: another thread cannot free it, and it does not outlive
    its own. After an interrupt the call runs on, and its value is dropped.
    """

    def __init__(self, make: Callable[[], Any]) -> None:
        self._box: dict[str, Any] = {"make": make}
        made, dropped = threading.Event(), threading.Event()
        drop = weakref.finalize(self, dropped.set)
        drop.atexit = False
        try:
            threading.Thread(
                target=_keep, args=(self._box, made, dropped), name="gpusolve-lu", daemon=True
            ).start()
            while not made.wait(POLL):
                pass
            if "error" in self._box:
                raise self._box.pop("error")
        except BaseException:
            drop()
            raise

    @property
    def value(self) -> Any:
        """If it holds SuperLU's factors, use it but do not keep it."""
        return self._box["value"]


def _keep(box: dict[str, Any], made: threading.Event, dropped: threading.Event) -> None:
    # SciPy's list is in there. At exit Python would clear it, and if it still lists any memory,
    # that leaves an error behind, which ends the program with status 120.
    _held = ctypes.cast(_thread_state(), ctypes.py_object).value
    try:
        box["value"] = box.pop("make")()
    except BaseException as error:
        box["error"] = error
    made.set()
    dropped.wait()
    box.clear()
