"""The product of two block matrices, on a pattern that is already known."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from gpusolve.runtime import Array, Gpu, kernel
from gpusolve.sparse.formats.blocks import fixed_sizes
from gpusolve.sparse.pattern import Entries, Pattern, entries_of, find_entry, rows_within


class Bsr(NamedTuple):
    """A block matrix during set-up."""

    pattern: Pattern
    blocks: Array  # of shape (count, height, width)
    sources: Array = None  # if given, block k is the transpose of blocks[sources[k]]


def block_product(
    X: Bsr,
    Y: Bsr,
    pattern: Pattern,
    dtype: DTypeLike,
    scale: float = 1.0,
    shift: float = 0.0,
    is_symmetric: bool = False,
) -> Bsr:
    """(scale·X + shift·I)·Y. The rows of Y and of `pattern` are sorted.

    For a `shift`, X has a diagonal and no `sources`.
    If the product `is_symmetric`, only half of it is worked out.
    """
    device, (inner, width) = pattern.device, Y.blocks.shape[1:]
    height = X.blocks.shape[1 if X.sources is None else 2]
    blocks = device.empty((pattern.size, height, width), dtype)
    team = 2 ** (width - 1).bit_length() if isinstance(device, Gpu) else 1
    entries = device.struct(pattern.entries())
    device.run(
        multiply_blocks,
        pattern.size * team,
        *(fixed_sizes(device, height, width, inner), is_symmetric),
        *(scale, shift, X.pattern.indptr, X.pattern.indices, X.blocks.reshape(-1), X.sources),
        *(Y.pattern.indptr, Y.pattern.indices, Y.blocks.reshape(-1)),
        *(entries, blocks.reshape(-1)),
    )
    if is_symmetric:
        device.run(mirror_blocks, pattern.size, fixed_sizes(device, height, width), entries, blocks)
    return Bsr(pattern, blocks)


@kernel()
def multiply_blocks(
    start: int,
    stop: int,
    sizes: Any,
    only_upper: bool,
    scale: float,
    shift: float,
    x_indptr: Array,
    x_indices: Array,
    x: Array,
    sources: Array | None,
    y_indptr: Array,
    y_indices: Array,
    y: Array,
    pattern: Entries,
    out: Array,
) -> None:
    h, w, inner = np.uint64(len(sizes[0])), np.uint64(len(sizes[1])), np.uint64(len(sizes[2]))
    for i in rows_within(pattern.indptr, start, stop):
        first, least = np.uint64(pattern.indptr[i]), np.int64(i) if only_upper else 0
        for place in range(first * h * w, np.uint64(pattern.indptr[i + np.uint64(1)]) * h * w):
            out[place] = 0
        for k in entries_of(x_indptr, i):
            j, target = np.uint64(x_indices[k]), first
            left, down, across = k * h * inner, inner, np.uint64(1)
            if sources is not None:
                left, down, across = np.uint64(sources[k]) * h * inner, np.uint64(1), h
            for entry in entries_of(y_indptr, j):
                if y_indices[entry] < least:
                    continue
                while pattern.indices[target] != y_indices[entry]:
                    target += np.uint64(1)
                right, own = entry * inner * w, target * h * w
                for r in range(h):
                    for c in range(w):
                        total = 0.0
                        for s in range(inner):
                            total += x[left + r * down + s * across] * y[right + s * w + c]
                        out[own + r * w + c] += scale * total
                if shift != 0 and j == i:
                    for place in range(h * w):
                        out[own + place] += shift * y[right + place]


@kernel()
def mirror_blocks(start: int, stop: int, sizes: Any, pattern: Entries, blocks: Array) -> None:
    for i in rows_within(pattern.indptr, start, stop):
        for k in entries_of(pattern.indptr, i):
            if pattern.indices[k] < np.int64(i):
                j, row = pattern.indices[k], np.int64(i)
                mirror = find_entry(pattern.indptr, pattern.indices, j, row, True)
                for r in range(len(sizes[0])):
                    for c in range(len(sizes[1])):
                        blocks[k, r, c] = blocks[mirror, c, r] if mirror >= 0 else 0
