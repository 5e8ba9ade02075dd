"""The matrix as a stencil on its whole box. A point that has no row is a fixed one."""

from typing import Any, NamedTuple

import numpy as np

from gpusolve.precond.multigrid.grid.embedding.bands import bands_of
from gpusolve.precond.multigrid.grid.embedding.layout import Layout, layout_of
from gpusolve.precond.multigrid.grid.long_links import LongLinks
from gpusolve.precond.multigrid.grid.stencil import Stencil
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.runtime import Array, kernel
from gpusolve.sparse.formats.diagonals import Diagonals, padded
from gpusolve.sparse.pattern import Pattern, entries_of, lower_bound


class Embedding(NamedTuple):
    layout: Layout
    points: Array  # of each row
    rows: Array  # at each point, or -1


def embedding_of(pattern: Pattern) -> Embedding | None:
    """The pattern is as `bands_of` takes it."""
    device, n = pattern.device, pattern.shape[0]
    if not (bands := bands_of(pattern)) or not (layout := layout_of(bands, n)):
        return None
    runs = device.upload(np.stack([layout.starts, layout.shifts]).astype(np.int32))
    points, rows = device.empty(n, np.int32), device.xp.full(layout.grid.n, -1, np.int32)
    device.run(place_rows, n, layout.starts.size, *runs, points, rows)
    return Embedding(layout, points, rows)


def in_its_box(A: Laplacian, embedding: Embedding, sign: float) -> Stencil:
    device, (grid, _, _, ends, entries) = A.pattern.device, embedding.layout
    values, row_sums = device.zeros((grid.diagonals, grid.n), float), device.zeros(grid.n, float)
    box = device.struct(Diagonals(values, None, row_sums, padded(grid.offsets)))
    device.run(fill_box, A.n, *A.arrays, embedding.points, grid.n, box)
    links = None
    if entries.size:
        links = LongLinks.between(
            ends, device.download(A.values[device.upload(entries)]), grid, sign
        )
    stencil = Stencil(device, grid, (), sign, values, row_sums, finest=A, long_links=links)
    return stencil._replace(embedding=embedding)


@kernel()
def place_rows(
    start: int, stop: int, runs: int, starts: Array, shifts: Array, points: Array, rows: Array
) -> None:
    run = lower_bound(starts, 0, runs, np.int64(start) + 1) - 1
    for i in range(np.int64(start), np.int64(stop)):
        run += run + 1 < runs and starts[run + 1] == i
        points[i] = i + shifts[run]
        rows[points[i]] = i


@kernel()
def fill_box(
    start: int,
    stop: int,
    indptr: Array,
    indices: Array,
    values: Array,
    row_sums: Array,
    points: Array,
    size: int,
    box: Any,
) -> None:
    for i in range(start, stop):
        point = np.uint64(points[i])
        box.row_sums[point] = row_sums[i]
        diagonal, last = np.uint64(0), np.uint64(len(box.values) - 1)
        for k in entries_of(indptr, i):  # in the order of the diagonals
            offset = points[np.uint64(indices[k])] - points[i]
            while diagonal < last and box.offsets[diagonal] < offset:
                diagonal += np.uint64(1)
            if offset == box.offsets[diagonal]:
                box.values[diagonal, point] = values[k]
