"""What every file of row and column numbers needs."""

from __future__ import annotations

import numpy as np

from gpusolve.io.table import Table


def is_whole(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) & (values == np.rint(values.real))


def indices(table: Table, first: int, lasts: tuple[float, ...], noun: str) -> np.ndarray:
    """The leading columns as rows of integers, once checked to lie between `first` and `lasts`."""
    values = table.values[:, : len(lasts)]
    fits = is_whole(values) & (values.real >= first) & (values.real <= lasts)
    if not fits.all():
        row, column = np.argwhere(~fits)[0]
        value = values[row, column]
        raise table.error(
            row,
            f"{value if value.imag else value.real:.15g} is not {noun}, "
            f"which must be a whole number from {first} to {lasts[column]:,}",
        )
    return values.real.T.astype(np.int32, order="C")


def first_mirrored(rows: np.ndarray, columns: np.ndarray) -> int | None:
    """The first entry above the diagonal whose mirror image is listed too."""
    above, below = rows < columns, rows > columns
    if not (above.any() and below.any()):
        return None
    pairs = np.maximum(rows, columns).astype(np.int64) << 32 | np.minimum(rows, columns)
    mirrored = above & np.isin(pairs, pairs[below])
    return int(mirrored.argmax()) if mirrored.any() else None
