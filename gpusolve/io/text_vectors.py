"""Right-hand sides as a table, which may have row numbers and column numbers around it."""

from __future__ import annotations

import re

import numpy as np

from gpusolve.io.table import Table, read_table

INDEX_NAMES = {"", "unnamed: 0", "index", "idx", "id", "i", "row", "node", "vertex"}
BARE_INTEGER_FIRST = re.compile(rb'\s*"?\d+"?(?:[ \t;]|,(?=.*[.,]))')


def read_text_vectors(text: bytes, rows: int | None) -> np.ndarray:
    table = _without_index(read_table(text, "unknown"))
    values = table.values
    if len(values) - 1 == rows and not table.names and (values[0] == range(table.width)).all():
        return values[1:]  # pandas names its columns 0, 1, ...
    return values


def _without_index(table: Table) -> Table:
    if table.width == 1:
        return table
    first = table.values[:, 0]
    expected = np.arange(len(first)) + (first[0] == 1)
    counts_rows = bool((first == expected).all())
    if table.names and table.names[0] in INDEX_NAMES:
        if not counts_rows:
            raise table.error(
                int((first != expected).argmax()),
                "the first column is named as an index, but does not count the rows from 0 or 1. "
                "List every row in order, or remove that column",
            )
        return table.without_first_column()
    if counts_rows and len(first) > 2 and not table.names and BARE_INTEGER_FIRST.match(table.body):
        raise table.error(
            0,
            "the first column counts the rows, so it may be an index or a right-hand side. Add a "
            "first line that names the columns, and call it 'index' if it is one",
        )
    return table
