"""Where each run of rows lies in a box, from the bands that join the runs."""

from typing import NamedTuple

import numpy as np

from gpusolve.precond.multigrid.grid.embedding.bands import Bands
from gpusolve.precond.multigrid.grid.geometry import Axis, Grid
from gpusolve.precond.multigrid.parameters import LARGEST_BOX, MOST_LONG_LINKS, MOST_UNEVEN

Y, Z = 2**24, 2**46  # a place is x + y·Y + z·Z; one that overflows fails the checks like any other


class Layout(NamedTuple):
    grid: Grid
    starts: np.ndarray  # of the runs
    shifts: np.ndarray  # from a run's rows to their points
    long_links: np.ndarray  # the points at their two ends
    entries: np.ndarray  # of those links


def layout_of(bands: Bands, n: int) -> Layout | None:
    """None unless the rows are points of a box, in its usual order."""
    starts, rows, columns, entries, is_wide = bands
    ends = np.array([rows, columns])
    runs = starts.searchsorted(ends, side="right") - 1
    # A link between planes passes over links between lines, which pass over none.
    passed = np.full(rows.size, -1)
    np.maximum.accumulate(np.where(is_wide, columns, -1)[:-1], out=passed[1:])
    is_far = passed >= columns
    steps = columns - rows + np.where(is_far, Z, Y)
    # A long link is never wide, and one that closes a ring of lines looks like one between planes.
    kinds = is_wide & ~is_far, is_wide & is_far, ~is_wide
    if (origins := _joined(starts.size, runs, steps, kinds)) is None:
        return None
    z, rest = np.divmod(origins + starts + Y // 2 + Z // 2, Z)
    x, y, z = (each - each.min() for each in (rest % Y, rest // Y, z))
    lengths = np.concatenate([starts[1:], [n]]) - starts
    line, lines, planes = (int(each.max()) for each in (x + lengths, y + 1, z + 1))
    if min(line, lines) < 2 or line * lines * planes > min(LARGEST_BOX * n, 2**28):
        return None
    firsts = (z * lines + y) * line + x
    ends += (firsts - starts)[runs]
    distances = ends[0] - ends[1]
    grid = _box((line, lines, planes), distances, is_wide)
    is_long = (distances[:, None] != grid.offsets[grid.diagonals // 2 + 2 :]).all(axis=1)
    is_in_order = (firsts[1:] >= (firsts + lengths)[:-1]).all()
    if not is_in_order or is_long.sum() > MOST_LONG_LINKS or is_wide[is_long].any():
        return None
    return Layout(grid, starts, firsts - starts, ends[:, is_long], entries[is_long])


def _box(sizes: tuple[int, int, int], distances: np.ndarray, is_wide: np.ndarray) -> Grid:
    """An axis is periodic if more than a few links join its ends."""
    axes, stride = [], 1
    for size in sizes:
        closing = is_wide[distances == (size - 1) * stride]
        axes.append(Axis(size, int(size > 2 and (closing.any() or closing.size > MOST_UNEVEN))))
        stride *= size
    return Grid.of(axes)


def _joined(
    count: int, runs: np.ndarray, steps: np.ndarray, kinds: tuple[np.ndarray, ...]
) -> np.ndarray | None:
    """Numbers for the runs, so that those at a band's ends differ by its step, along some tree.

    Trees hook onto each other, and are flattened by pointer jumping. The `kinds` of band are used
    in turn. None if the runs do not hang together.
    """
    roots, offsets = np.arange(count), np.zeros(count, np.int64)
    for is_used in kinds:
        (later, earlier), differences = runs.compress(is_used, axis=1), steps[is_used]
        while (apart := np.flatnonzero(roots[later] != roots[earlier])).size:
            later, earlier, differences = later[apart], earlier[apart], differences[apart]
            first, second = roots[later], roots[earlier]
            gaps = (differences + offsets[earlier] - offsets[later]) * np.sign(first - second)
            hooked, by = np.unique(np.maximum(first, second), return_index=True)
            roots[hooked], offsets[hooked] = np.minimum(first, second)[by], gaps[by]
            while not np.array_equal(further := roots[roots], roots):
                offsets, roots = offsets + offsets[roots], further
        if not roots.any():
            return offsets
    return None
