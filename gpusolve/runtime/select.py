"""Finds the device that a name or an array stands for."""

import os
import re
import sys
import warnings
from functools import cache
from typing import Any

from gpusolve.runtime.cpu import CPU
from gpusolve.runtime.cuda.libcuda import cuda_version
from gpusolve.runtime.device import Device
from gpusolve.runtime.forks import IMPORTING

SMALLEST_FOR_GPU = 2_500  # stored entries; below this, launches cost more than the CPU's work


class NoGpuError(RuntimeError):
    """A GPU was asked for and cannot be used."""


def gpu(index: int | None = None) -> Device:
    """Card `index`, or CuPy's current one."""
    found = _open(_current_card() if index is None else index)
    if isinstance(found, str):
        raise NoGpuError(f"{found}; or pass device='cpu'")
    return found


def card_count() -> int:
    """It opens none of them."""
    try:
        with IMPORTING:
            import cupy

        return int(cupy.cuda.runtime.getDeviceCount())
    except Exception:  # _open says why
        return 0


def _current_card() -> int:
    try:
        return int(sys.modules["cupy"].cuda.runtime.getDevice())
    except Exception:  # CuPy is not imported yet, or cannot work; _open says why
        return 0


@cache
def _open(index: int) -> Device | str:
    """The card, or what is missing."""
    install = 'install gpusolve with the extra for your driver: pip install ".[cuda13]" (or cuda12)'
    try:
        with IMPORTING:
            from gpusolve.runtime.cuda.card import Cuda
    except Exception as error:  # a broken install or cache folder raises more than ImportError
        return f"CuPy cannot be imported ({error}): {install}"
    try:
        return Cuda(index)
    except Exception as error:
        if "InitializationError" in str(error):
            return f"GPU {index} cannot be used after a fork ({error}): start workers with 'spawn'"
        return (
            f"GPU {index} cannot be used ({error}): check that nvidia-smi lists it, and {install}"
        )


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_open.cache_clear)  # a child cannot use its parent's card


def device_of(array: Any) -> Device:
    """Where an array lives. Whatever is not a CuPy array counts as host data."""
    if issubclass(type(array), getattr(sys.modules.get("cupy"), "ndarray", ())):
        return gpu(array.device.id)
    return CPU


def meaning_of(name: str) -> tuple[str, str]:
    """The name that counts, and where it came from."""
    if name == "auto":
        return os.environ.get("GPUSOLVE_DEVICE") or "auto", "GPUSOLVE_DEVICE"
    return name, "device"


def choose_device(name: str, home: Device, entries: int, rank: int | None = None) -> Device:
    """The device called `name`, for a system of `entries` stored entries that lives on `home`.

    Processes that give their `rank` on this machine take its cards in turn, and open no other.
    """
    name, origin = meaning_of(name)
    if not isinstance(name, str) or not re.fullmatch(r"auto|cpu|cuda(:\d+)?", name):
        raise ValueError(f"{origin} is {name!r}; use 'auto', 'cpu', 'cuda' or 'cuda:N'")
    if name == "cpu":
        return CPU
    if name.startswith("cuda:"):
        return gpu(int(name.removeprefix("cuda:")))
    if home is not CPU:
        return home
    if name == "auto" and (entries < SMALLEST_FOR_GPU or not _may_have_gpu()):
        return CPU
    try:
        return gpu(None if rank is None else rank % max(card_count(), 1))
    except NoGpuError as error:
        if name == "cuda":
            raise
        if card_count() > (1 if rank is None else 0):  # another card, or another rank's, may work
            warnings.warn(f"solving on the CPU, because {error}", RuntimeWarning, stacklevel=2)
        return CPU


def _may_have_gpu() -> bool:
    """Without a driver, importing CuPy would only waste most of a second."""
    return "cupy" in sys.modules or cuda_version() > 0
