"""Refuses what memory cannot hold, before anything is allocated for it."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

from gpusolve.io.errors import FormatError
from gpusolve.sparse.ingest import LARGEST_INDEX

BYTES_PER_ROW = 48  # even the leanest solve holds six vectors
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory() -> int:
    """The machine's or the container's, in bytes, where the system tells."""
    limits = [sys.maxsize]
    with suppress(AttributeError, OSError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text()))
    return min(limits)


def check_memory(size: int, what: str) -> None:
    if size > (limit := memory()):
        raise FormatError(
            f"{what} would need {size / 1e9:,.1f} GB, but the memory holds {limit / 1e9:,.1f} GB"
        )


def check_shape(shape: tuple[int, ...], source: str) -> None:
    """For a sparse matrix, whose file can be tiny however many rows it claims."""
    what = f"{source} a {' x '.join(f'{side:,}' for side in shape)} matrix"
    if max(shape) > LARGEST_INDEX:
        raise FormatError(f"{what}, but at most {LARGEST_INDEX:,} rows and columns are supported")
    check_memory(BYTES_PER_ROW * max(shape), f"{what}, which")
