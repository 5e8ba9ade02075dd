"""A few links that a grid's stencil has no place for. Each level has them at its nearest points."""

from typing import NamedTuple, Self

import numpy as np

from gpusolve.precond.multigrid.grid.geometry import Grid
from gpusolve.precond.multigrid.parameters import CELL_RESISTANCE


class LongLinks(NamedTuple):
    """On the host."""

    places: np.ndarray  # on the finest grid, by axis, end and link
    values: np.ndarray

    @classmethod
    def between(cls, ends: np.ndarray, values: np.ndarray, grid: Grid, sign: float) -> Self | None:
        """A value of the diagonal's `sign` is left out, lest a coarse level become indefinite."""
        places = np.array(np.unravel_index(ends, [axis.size for axis in grid], order="F"))
        return cls(places, values.astype(float) * (sign * values < 0)) if values.size else None

    def coarser(self, conductance: float) -> "LongLinks":
        """Each is put in series with the cells at its ends, which the next level cannot resolve.

        `conductance` is the sum of this level's usual links.
        """
        resistance = 2 * CELL_RESISTANCE / conductance
        return self._replace(values=self.values / (1 + resistance * abs(self.values)))

    def on(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """The ends and values of those that stay long, and share no end with an earlier one."""
        sizes, periodic, _, spacings, _ = np.array(grid).T[:, :, None, None]
        places = np.minimum((self.places + spacings // 2) // spacings, sizes - 1)
        ends = np.ravel_multi_index(tuple(places), sizes.ravel(), order="F")
        is_first = np.zeros(ends.size, bool)
        is_first[np.unique(ends.T, return_index=True)[1]] = True
        apart = abs(places[:, :1] - places[:, 1:])
        apart = np.where(periodic, np.minimum(apart, sizes - apart), apart)
        kept = is_first.reshape(-1, 2).all(axis=1) & (apart.sum(axis=(0, 1)) > 1)
        return ends[:, kept], self.values[kept]
