"""Copies between the host and a card, by way of pinned memory.

The driver would stage ordinary memory itself, but on one thread only.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator

import numpy as np

from gpusolve.runtime.device import Array, Device
from gpusolve.runtime.threads import pool

LARGEST_REPORT, SMALLEST_STAGED, PIECE_BYTES, STAGING_THREADS = 2**12, 2**21, 2**24, 16

_reports = threading.local()


def upload(device: Device, array: np.ndarray) -> Array:
    copy, host = device.empty(array.shape, array.dtype), np.require(array, requirements="C")
    if host.nbytes < SMALLEST_STAGED:
        copy.set(host)
        return copy
    source, target = host.reshape(-1), copy.reshape(-1)
    for span, staging in _pieces(device, source):
        _copy_on_threads(source[span], staging)
        device.synchronize()  # the piece before has arrived meanwhile
        device.store(staging, target[span])
    device.synchronize()
    return copy


def download(device: Device, array: Array) -> np.ndarray:
    if not array.flags.c_contiguous or LARGEST_REPORT < array.nbytes < SMALLEST_STAGED:
        return array.get()
    if array.nbytes <= LARGEST_REPORT:
        return _report(device, array)
    host = np.empty(array.shape, array.dtype)
    source, target = array.reshape(-1), host.reshape(-1)
    for span, staging in _pieces(device, target):
        device.fetch(source[span], staging)
        device.synchronize()
        _copy_on_threads(staging, target[span])
    return host


def _report(device: Device, array: Array) -> np.ndarray:
    """Set-up waits for a few numbers many times, so each thread keeps a place for them."""
    if not hasattr(_reports, "room"):
        _reports.room = device.pinned(LARGEST_REPORT, np.uint8)
        _reports.address = _reports.room.ctypes.data
    array.data.copy_to_host_async(_reports.address, array.nbytes)
    device.synchronize()
    return np.ndarray(array.shape, array.dtype, _reports.room).copy()


def _pieces(device: Device, host: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Parts of `host`, each with pinned memory that the part before does not use."""
    length = PIECE_BYTES // host.itemsize
    rooms = [device.pinned(min(length, host.size), host.dtype) for _ in range(2)]
    for number, first in enumerate(range(0, host.size, length)):
        yield slice(first, first + length), rooms[number % 2][: host.size - first]


def _copy_on_threads(source: np.ndarray, target: np.ndarray) -> None:
    length = -(-source.size // STAGING_THREADS)

    def copy(k: int) -> None:
        target[k * length : (k + 1) * length] = source[k * length : (k + 1) * length]

    pool().map(copy, STAGING_THREADS)
