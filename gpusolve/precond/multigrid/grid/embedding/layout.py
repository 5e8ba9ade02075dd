"""Where each run of rows lies in a box, from the bands that join the runs."""

from typing import NamedTuple

import numpy as np

from gpusolve.precond.multigrid.grid.embedding.bands import Bands
from gpusolve.precond.multigrid.grid.geometry import Axis, Grid
from gpusolve.precond.multigrid.parameters import LARGEST_BOX, MOST_LONG_LINKS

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
    runs = np.searchsorted(starts, np.stack([rows, columns]), side="right") - 1
    # A link between planes passes over links between lines, which pass over none.
    passed = np.maximum.accumulate(np.r_[-1, np.where(is_wide, columns, -1)])[:-1]
    steps = columns - rows + np.where(passed >= columns, Z, Y)
    if (origins := _joined(starts.size, runs, steps, is_wide)) is None:
        return None
    z, rest = np.divmod(origins + starts + Y // 2 + Z // 2, Z)
    x, y, z = (each - each.min() for each in (rest % Y, rest // Y, z))
    lengths = np.diff(starts, append=n)
    line, lines, planes = (int(each.max()) for each in (x + lengths, y + 1, z + 1))
    if min(line, lines) < 2 or line * lines * planes > min(LARGEST_BOX * n, 2**28):
        return None
    firsts = (z * lines + y) * line + x
    ends = np.stack([rows, columns]) + (firsts - starts)[runs]
    is_long = ~np.isin(ends[0] - ends[1], (line, line * lines))
    is_in_order = (np.diff(firsts) >= lengths[:-1]).all()
    if not is_in_order or is_long.sum() > MOST_LONG_LINKS or is_wide[is_long].any():
        return None
    grid = Grid.of([Axis(line), Axis(lines), Axis(planes)])
    return Layout(grid, starts, firsts - starts, ends[:, is_long], entries[is_long])


def _joined(
    count: int, runs: np.ndarray, steps: np.ndarray, is_wide: np.ndarray
) -> np.ndarray | None:
    """Numbers for the runs, so that those at a band's ends differ by its step, along some tree.

    Trees hook onto each other, and are flattened by pointer jumping. Wide bands go first, since a
    long link is never one. None if the runs do not hang together.
    """
    roots, offsets = np.arange(count), np.zeros(count, np.int64)
    for is_used in (is_wide, ~is_wide):
        ends, differences = runs[:, is_used], steps[is_used]
        while (apart := roots[ends[0]] != roots[ends[1]]).any():
            ends, differences = ends[:, apart], differences[apart]
            first, second = roots[ends]
            gaps = (differences + offsets[ends[1]] - offsets[ends[0]]) * np.sign(first - second)
            chosen = np.full(count, -1)
            np.maximum.at(chosen, np.maximum(first, second), np.arange(first.size))
            hooked, by = np.flatnonzero(chosen >= 0), chosen[chosen >= 0]
            roots[hooked], offsets[hooked] = np.minimum(first, second)[by], gaps[by]
            while ((further := roots[roots]) != roots).any():
                offsets, roots = offsets + offsets[roots], further
    return None if roots.any() else offsets
