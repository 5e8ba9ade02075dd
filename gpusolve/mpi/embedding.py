"""Puts a grid with rows removed, or with long links, back into its box. It works on the host."""

from typing import NamedTuple

import numpy as np

from gpusolve.mpi.coupling import Coupling
from gpusolve.precond.multigrid.grid.embedding.bands import Bands
from gpusolve.precond.multigrid.grid.embedding.box import Embedding
from gpusolve.precond.multigrid.grid.embedding.layout import Layout, layout_of
from gpusolve.precond.multigrid.grid.long_links import LongLinks
from gpusolve.precond.multigrid.grid.stencil import Stencil
from gpusolve.precond.multigrid.laplacian import Laplacian
from gpusolve.precond.multigrid.parameters import ROWS_PER_BAND
from gpusolve.sparse.pattern import row_of_each_entry


class Entries(NamedTuple):
    """Of a rank's rows, by their numbers in the whole matrix."""

    rows: np.ndarray
    columns: np.ndarray
    values: np.ndarray


def share_of_box(
    block: Laplacian, coupling: Coupling, sign: float
) -> tuple[Stencil, np.ndarray] | None:
    """The points from the rank's first row up to the next rank's, and where each rank's start."""
    device, entries = block.pattern.device, _entries(block, coupling)
    found = _all_bands(entries, coupling)
    if not found or not (layout := layout_of(found[0], n := int(coupling.starts[-1]))):
        return None
    grid, starts = layout.grid, _points_of(layout, coupling.starts)
    starts[coupling.starts == n], starts[coupling.starts == 0] = grid.n, 0
    first, last = starts[coupling.ranks.comm.rank :][:2]
    points = (_points_of(layout, np.arange(coupling.first, coupling.last)) - first).astype(np.int32)
    rows, sums = np.full(last - first, -1, np.int32), np.zeros(last - first)
    rows[points], sums[points] = np.arange(block.n), device.download(block.row_sums)

    values, places = np.zeros((grid.diagonals, rows.size)), points[entries.rows - coupling.first]
    offsets = _points_of(layout, entries.columns) - first - places
    for diagonal, offset in zip(values, grid.offsets, strict=True):
        diagonal[places[offsets == offset]] = entries.values[offsets == offset]
    links = LongLinks.between(layout.long_links, found[1][layout.entries], grid, sign)
    embedding = Embedding(layout, device.upload(points), device.upload(rows))
    A = Stencil(device, grid, (), sign, device.upload(values), device.upload(sums))
    return A._replace(long_links=links, embedding=embedding), starts


def _entries(block: Laplacian, coupling: Coupling) -> Entries:
    indptr, indices, values = map(block.pattern.device.download, block.arrays[:3])
    rows, places, outer = coupling.entries()
    return Entries(
        np.concatenate([row_of_each_entry(indptr), rows]) + coupling.first,
        np.concatenate([indices.astype(np.int64) + coupling.first, coupling.halo[places]]),
        np.concatenate([values, outer]),
    )


def _all_bands(entries: Entries, coupling: Coupling) -> tuple[Bands, np.ndarray] | None:
    """As `bands_of`, with their first links' values. A band ends with its rank's rows."""
    comm, first, n = coupling.ranks.comm, coupling.first, int(coupling.starts[-1])
    goes_on = np.zeros(coupling.last - first, bool)
    goes_on[entries.rows[entries.columns == entries.rows - 1] - first] = True
    starts = first + np.flatnonzero(~goes_on)
    if (room := n // ROWS_PER_BAND - comm.allreduce(starts.size)) <= 0:
        return None
    halo_starts = coupling.halo[~coupling.halo_of(goes_on)]
    far = np.flatnonzero(entries.columns < entries.rows - 1)
    far = far[np.lexsort((entries.rows[far], (entries.rows - entries.columns)[far]))]
    rows, columns, values = (each[far] for each in entries)
    repeats = (np.diff(rows, prepend=-2) == 1) & (np.diff(columns, prepend=-2) == 1)
    repeats &= goes_on[rows - first] & ~np.isin(columns, np.concatenate([starts, halo_starts]))
    if comm.allreduce((order := np.flatnonzero(~repeats)).size) >= room:
        return None
    order = order[np.lexsort((-columns[order], rows[order]))]
    ours = starts, rows[order], columns[order], np.roll(repeats, -1)[order], values[order]
    starts, rows, columns, is_wide, values = map(np.hstack, zip(*comm.allgather(ours), strict=True))
    return Bands(starts, rows, columns, np.arange(rows.size), is_wide), values


def _points_of(layout: Layout, rows: np.ndarray) -> np.ndarray:
    return rows + layout.shifts[layout.starts.searchsorted(rows, side="right") - 1]
