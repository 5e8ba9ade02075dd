"""Where a matrix has entries, and what follows from that alone."""

from __future__ import annotations

import copy
from typing import Any, NamedTuple

import numpy as np

from gpusolve.runtime import Array, Device, Gpu, gpu_kernel, jit, kernel, numpy_form
from gpusolve.runtime.forks import cached_property

LONG_ROW = 256  # entries; so many would hold up a warp
PIECE = 64  # the entries of a long row that one warp takes: see csr.cuh
LARGEST_INDEX = 2**31 - 1024  # a loop may step a little past its end
SCRAMBLER = 0x45D9F3B  # odd, so that no two numbers scramble alike

list_pieces = gpu_kernel(__file__, "list_pieces")


class Pattern:
    """CSR's row pointers and column indices, known to be in range."""

    def __init__(
        self, device: Device, columns: int, indptr: Array, indices: Array, short_rows: bool = False
    ) -> None:
        self.device, self.indptr, self.indices = device, indptr, indices
        self.shape = (indptr.size - 1, columns)
        self.size = indices.size
        self.offsets: list[int] | None = None  # of its diagonals, once stencil.py has looked
        self.embedding: Any = None  # of its rows in a box, once multigrid has found one
        self.blocks: Pattern | None = None  # if its rows are sorted and make full square blocks
        self.short_rows = short_rows or self.size < LONG_ROW
        self.was_canonical = True  # the caller's CSR needed no sorting or summing

    @cached_property
    def pieces(self) -> Array | None:
        """The pieces into which a GPU cuts long rows, as (row, piece); None if none."""
        if self.short_rows or not isinstance(self.device, Gpu):
            return None
        found = self.device.zeros((1 + self.size // PIECE, 2), np.uint32)
        self.device.run(list_pieces, self.shape[0], self.indptr, found)
        count, any_long = self.device.download(found[0]).tolist()
        return found[1 : 1 + count] if any_long else None

    def entries(self) -> Entries:
        """The pattern for kernels that work entry by entry."""
        rows = self.rows() if isinstance(self.device, Gpu) else None
        return Entries(self.indptr, self.indices, rows)

    def rows(self) -> Array:
        """The row of each entry."""
        rows = self.device.empty(self.size, np.int32)
        self.device.run(expand_rows, self.shape[0], self.indptr, rows)
        return rows


class Entries(NamedTuple):
    """A GPU thread takes one entry and looks up its row; a twin takes `rows_within` a chunk."""

    indptr: Array
    indices: Array
    rows: Array  # None on the CPU, unless a twin needs it

    @property
    def cuda_type(self) -> str:
        return "Entries"


@jit
def rows_within(indptr: Array, start: int, stop: int) -> range:
    """The rows whose first entry is among entries `start` to `stop`."""
    return range(_first_row_from(indptr, start), _first_row_from(indptr, stop))


@jit
def groups_within(start: int, stop: int, size: int) -> range:
    """The groups of `size` items whose first is among items `start` to `stop`."""
    return range(-(-np.int64(start) // size), -(-np.int64(stop) // size))


@jit
def _first_row_from(indptr: Array, entry: int) -> np.uint64:
    return np.uint64(lower_bound(indptr, 0, len(indptr) - 1, np.int64(entry)))


@jit
def lower_bound(ascending: Array, low: int, high: int, value: int) -> int:
    """The first position in low..high that holds `value` or more, or else `high`."""
    while low < high:
        middle = (np.int64(low) + high) >> 1
        if ascending[np.uint64(middle)] < value:
            low = middle + 1
        else:
            high = middle
    return low


@jit
def find_entry(indptr: Array, indices: Array, i: int, j: int, is_sorted: bool) -> int:
    """Where entry [i, j] is, or -1."""
    k, end = np.int64(indptr[np.uint64(i)]), np.int64(indptr[np.uint64(i) + np.uint64(1)])
    if is_sorted and end - k > 16:
        k = lower_bound(indices, k, end, j)
    while k < end and indices[np.uint64(k)] != j:
        k = end if is_sorted and indices[np.uint64(k)] > j else k + 1
    return k if k < end else -1


@jit
def entries_of(indptr: Array, i: int) -> range:
    return range(np.uint64(indptr[i]), np.uint64(indptr[i + np.uint64(1)]))


@jit
def scramble(x: int) -> int:
    """Mixes the bits of a number."""
    x &= 0xFFFFFFFF
    for _ in range(2):
        x = (x ^ x >> 16) * SCRAMBLER & 0xFFFFFFFF
    return x ^ x >> 16


@kernel()
def expand_rows(start: int, stop: int, indptr: Array, rows: Array) -> None:
    for i in range(start, stop):
        for k in entries_of(indptr, i):
            rows[k] = i


def row_of_each_entry(indptr: np.ndarray) -> np.ndarray:
    return np.arange(len(indptr) - 1).repeat(indptr[1:] - indptr[:-1])


def places(order: np.ndarray) -> np.ndarray:
    """The inverse of a permutation."""
    place = np.empty(len(order), int)
    place[order] = np.arange(len(order))
    return place


def with_values(A: Any, values: np.ndarray) -> Any:
    """A SciPy matrix that shares A's indices, without a constructor's slow checks."""
    other = copy.copy(A)
    other.data = values
    return other


@numpy_form(expand_rows)
def _(n: int, indptr: Array, rows: Array) -> None:
    rows[:] = row_of_each_entry(indptr)
