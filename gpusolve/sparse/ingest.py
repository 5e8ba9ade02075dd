"""Turns whatever matrix the caller has into checked CSR on a device. The original is only read."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpusolve.runtime import CPU, UNCOMPILED, Array, Device, as_array, float_type, move, select
from gpusolve.sparse.formats.blocks import LARGEST_BLOCK, unpacked
from gpusolve.sparse.matrix import Matrix
from gpusolve.sparse.pattern import LARGEST_INDEX, Pattern
from gpusolve.sparse.validate import has_pattern, out_of_range_error, validate


def is_sparse(A: Any) -> bool:
    return hasattr(A, "tocsr") and hasattr(A, "format")


def home_of(A: Any) -> Device:
    """Where the caller's matrix lives."""
    if isinstance(A, Matrix):
        return A.device
    return select.device_of(getattr(A, "data", None) if is_sparse(A) else A)


def entry_count(A: Any) -> int:
    """Roughly how many numbers the caller's matrix stores."""
    if isinstance(A, Matrix):
        return A.pattern.size
    return int(A.nnz if is_sparse(A) else as_array(A).size)


def dense(b: Any) -> Array:
    """`b` as a dense array where it lives, by way of the host: CuPy's `toarray` needs cuSPARSE."""
    if not is_sparse(b):
        return as_array(b)
    if (home := home_of(b)) is CPU:
        return b.toarray()
    with home.activate():
        return move(b.get().toarray(), home)


def read_matrix(
    A: Any,
    device: Device,
    *,
    keep: bool = True,
    borrow: bool = False,
    expected: Pattern | None = None,
    timing: AbstractContextManager[Any] | None = None,
) -> Matrix:
    """`A` on `device`, which is active.

    To `keep` it is to copy it, with sorted rows, no duplicates and 32-bit indices. Otherwise it
    may share the caller's arrays, and is only fit for products. To `borrow` it is to get the kept
    form, in the caller's arrays if they have it. It gets the `expected` pattern if that is its
    own. `timing` is entered while arrays change device.
    """
    with home_of(A).activate():
        if keep and is_sparse(A):
            _check_size(A.shape, A.nnz)  # before a conversion that could take minutes
        shape, indptr, indices, values = _compressed_rows(A, as_blocks=device is not UNCOMPILED)
    if keep:
        _check_size(shape, indices.size)
    index_type = np.result_type(indptr.dtype, indices.dtype, np.int32)
    narrows = keep and index_type != np.int32  # only once checked, or a bad index could wrap
    wanted = [(indptr, index_type), (indices, index_type), (values, float_type(values.dtype, "A"))]
    if select.device_of(values) is device.home:
        # The CPU would compile each kernel again for values that are read-only or unaligned.
        borrows_values = borrow and getattr(values.flags, "behaved", True)
        copies = [keep and not (narrows or borrow)] * 2
        copies.append(keep and values.ndim == 1 and not borrows_values)
        indptr, indices, values = (
            move(array, device, dtype, copy=copy)
            for (array, dtype), copy in zip(wanted, copies, strict=True)
        )
    else:
        with timing or nullcontext():
            on_host = [move(array, CPU, dtype) for array, dtype in wanted]
            indptr, indices, values = on_host if device is CPU else device.upload_all(on_host)
    blocks = None
    if values.ndim == 3:
        blocks, (indptr, indices, values) = _from_blocks(device, shape, indptr, indices, values)
    if expected and expected.shape == shape and has_pattern(expected, indptr, indices, values):
        return Matrix.csr(expected, values)
    layout = validate(device, shape, indptr, indices, values)
    if narrows:
        indptr, indices = indptr.astype(np.int32), indices.astype(np.int32)
    if keep and not layout.canonical:
        values = values.copy() if borrow else values
        indptr, indices, values = _canonical(device, shape, indptr, indices, values)
        validate(device, shape, indptr, indices, values)  # a sum of duplicates may overflow
    pattern = Pattern(device, shape[1], indptr, indices, layout.short_rows)
    pattern.was_canonical = layout.canonical
    pattern.blocks = blocks if keep and layout.canonical and layout.short_rows else None
    return Matrix.csr(pattern, values)


def _from_blocks(
    device: Device, shape: tuple[int, int], indptr: Array, indices: Array, blocks: Array
) -> tuple[Pattern | None, tuple[Array, Array, Array]]:
    """Checked BSR as CSR, after the pattern of its blocks if products would gain from that."""
    count, height, width = blocks.shape
    _check_size((indptr.size - 1, shape[1] // width), count)
    narrow = (each.astype(np.int32, copy=False) for each in (indptr, indices))
    graph = Pattern(device, shape[1] // width, *narrow)
    rows, columns = graph.rows(), graph.indices
    if bool(((rows[1:] == rows[:-1]) & (columns[1:] < columns[:-1])).any()):  # as from `tobsr`
        _, graph.indices, blocks = _by_rows(device, graph.shape, rows, columns, blocks)
    index_type = np.dtype(np.int32 if max(*shape, blocks.size) <= LARGEST_INDEX else np.int64)
    is_of_use = count and 1 < height == width <= LARGEST_BLOCK and blocks.dtype.kind == "f"
    return graph if is_of_use else None, unpacked(graph, blocks, index_type)


def _check_size(shape: tuple[int, ...], entries: int) -> None:
    if max(*shape, entries) > LARGEST_INDEX:
        raise ValueError(
            f"A has shape {shape} and {entries:,} entries, but at most {LARGEST_INDEX:,} rows and "
            "entries are supported; split the problem"
        )


def _compressed_rows(A: Any, as_blocks: bool) -> tuple[tuple[int, int], Array, Array, Array]:
    """The shape, and CSR's arrays of consistent lengths where `A` lives; or BSR's, `as_blocks`."""
    if isinstance(A, Matrix):
        return A.shape, A.pattern.indptr, A.pattern.indices, A.values
    A = A if is_sparse(A) else as_array(A)
    if len(A.shape) != 2:
        raise ValueError(f"A has shape {A.shape}; pass a sparse matrix or a two-dimensional array")
    home, shape = home_of(A), (int(A.shape[0]), int(A.shape[1]))
    dtype = float_type(A.dtype, "A")
    if not is_sparse(A):
        rows, columns = home.xp.nonzero(A)
        return shape, *_by_rows(home, shape, rows, columns, A[rows, columns])
    if A.format == "dia" and home is not CPU:  # CuPy's conversions need cuSPARSE
        return shape, *_by_rows(home, shape, *_on_diagonals(home, A))
    if A.format == "csr":
        return shape, *_compressed(home, A, shape[0])
    # SciPy's and CuPy's conversions trust the indices, so those are checked first.
    if A.format == "coo":
        if not A.row.shape == A.col.shape == A.data.shape:
            raise ValueError("A's row, col and data arrays differ in length; rebuild A")
        _check_range(home, A.row, shape[0])
        _check_range(home, A.col, shape[1])
        if home is not CPU:
            return shape, *_by_rows(home, shape, A.row, A.col, A.data)
    elif A.format in ("csc", "bsr"):
        height, width = getattr(A, "blocksize", (1, 1))
        major, minor = shape[::-1] if A.format == "csc" else (shape[0] // height, shape[1] // width)
        if shape[0] % height or shape[1] % width:
            raise ValueError(f"A's blocks of {height} x {width} do not fit its shape; rebuild A")
        indptr, indices, values = _compressed(home, A, major)
        if bool((indptr[1:] < indptr[:-1]).any() | (indptr[0] != 0)):
            raise ValueError("A.indptr must start at 0 and never fall, and it does not; rebuild A")
        _check_range(home, indices, minor)
        if A.format == "bsr" and as_blocks:
            return shape, indptr, indices, values
        if home is not CPU:
            return shape, *_by_rows(home, shape, indices, _expand(home, indptr, indices), values)
    if A.format == "coo" and A.dtype != dtype:  # a sum of duplicates could overflow an integer
        A = sp.coo_array((A.data.astype(dtype), (A.row, A.col)), shape=shape)
    return shape, *_compressed(home, A.tocsr(), shape[0])


def _compressed(home: Device, A: Any, major: int) -> tuple[Array, Array, Array]:
    if A.indptr.shape != (major + 1,) or {A.indptr.dtype.kind, A.indices.dtype.kind} != {"i"}:
        raise ValueError(f"A needs signed integer indices and {major + 1} in indptr; rebuild A")
    size = home.download(A.indptr[-1:]).item()
    if not 0 <= size <= min(len(A.indices), len(A.data)):
        raise ValueError(
            f"A.indptr ends at {size}, but A holds {len(A.indices)} indices and "
            f"{len(A.data)} values; rebuild A"
        )
    return A.indptr, *(each if len(each) == size else each[:size] for each in (A.indices, A.data))


def _on_diagonals(home: Device, A: Any) -> tuple[Array, Array, Array]:
    """The rows, columns and values of a DIA matrix's entries, without its padding and zeros."""
    values = A.data[:, : A.shape[1]]
    rows = home.xp.arange(values.shape[1]) - A.offsets[:, None]
    diagonals, columns = home.xp.nonzero((rows >= 0) & (rows < A.shape[0]) & (values != 0))
    return rows[diagonals, columns], columns, values[diagonals, columns]


def _check_range(home: Device, indices: Array, limit: int) -> None:
    if indices.size and not 0 <= int(indices.min()) <= int(indices.max()) < limit:
        raise out_of_range_error(home.download(indices), limit)


def _expand(device: Device, indptr: Array, indices: Array) -> Array:
    """The row of each entry."""
    return device.xp.searchsorted(indptr, device.xp.arange(indices.size), side="right") - 1


def _by_rows(
    device: Device, shape: tuple[int, int], rows: Array, columns: Array, values: Array
) -> tuple[Array, Array, Array]:
    """Coordinates as CSR with sorted rows. Duplicates stay, in their order."""
    xp = device.xp
    order = xp.argsort(rows.astype(np.int64) * shape[1] + columns, kind="stable")
    indptr = xp.searchsorted(rows[order], xp.arange(shape[0] + 1))
    return indptr, columns[order], values[order]


def _canonical(
    device: Device, shape: tuple[int, int], indptr: Array, indices: Array, values: Array
) -> tuple[Array, Array, Array]:
    """Sorts the rows and adds up duplicates. It may overwrite `values`."""
    if device.home is CPU:
        matrix = sp.csr_array((values, indices.copy(), indptr.copy()), shape=shape)
        matrix.sum_duplicates()
        return matrix.indptr.astype(np.int32), matrix.indices.astype(np.int32), matrix.data
    xp, rows = device.xp, _expand(device, indptr, indices)
    _, indices, values = _by_rows(device, shape, rows, indices, values)
    changes = (rows[1:] != rows[:-1]) | (indices[1:] != indices[:-1])
    edge = xp.ones(1, bool)
    starts = xp.concatenate([edge, changes, edge])
    # As flatnonzero, whose CuPy kernel does not pass compute-sanitizer's racecheck.
    runs = xp.argsort((~starts).view(np.uint8), kind="stable")[: int(starts.sum())].astype(np.int32)
    sums = device.empty(runs.size - 1, values.dtype)
    each_run = Pattern(device, values.size, runs, xp.arange(values.size, dtype=np.int32))
    Matrix.csr(each_run, None).apply(values, sums)
    return xp.searchsorted(runs, indptr).astype(np.int32), indices[runs[:-1]], sums
