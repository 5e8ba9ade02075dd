"""A matrix as a table with no banner: an edge list, triplets, or all its rows."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

from gpusolve.io.errors import FormatError, Warn
from gpusolve.io.text.columns import Listing, aligned, listing, numeric_columns
from gpusolve.io.text.graph import numbered, read_laplacian
from gpusolve.io.text.names import KEYS, Role, find_pair
from gpusolve.io.text.numbers import is_whole
from gpusolve.io.text.scanning import read_table
from gpusolve.io.text.table import Table

LAYOUTS = ("edges", "triplets", "dense")
SET_LAYOUT = "set layout= (--layout) to"
NETWORKX_LINE = re.compile(rb"(?m)^(?:(?:\d+[ \t,;]){2}\{|(?:[^\s,;]+[ \t,;]){2}\{['}])")
NETWORKX_WEIGHT = re.compile(rb"(?m)^([^{\n]*+)\{(?>.*?'weight': (?:np\.\w+\()?([^,)}\n]+)).*\}")
NETWORKX_OTHER = re.compile(rb"(?m)^([^{\n]*+)\{.*\}")


class Reading(NamedTuple):
    matrix: Any
    layout: str | None = None  # of a text table
    labels: np.ndarray | None = None  # of a graph's vertices
    columns: str = ""  # what became of them, in words


def read_text_matrix(
    text: bytes, layout: str | None, weight: str | None, decimal: str | None, warn: Warn
) -> Reading:
    if NETWORKX_LINE.search(text, 0, 10_000):
        text = NETWORKX_OTHER.sub(rb"\g<1>1", NETWORKX_WEIGHT.sub(rb"\1\2", text))
        layout = layout or "edges"
    table = read_table(text, "several", decimal, warn)
    if layout == "dense" or (layout is None and weight is None and _is_dense(table)):
        if weight is not None:
            raise FormatError("dense rows have no column of weights; leave that out")
        values = table.numbers(_dense_columns(table))
        return Reading(values[1:] if _has_numbered_header(table) else values, "dense")
    table = aligned(table)
    columns = listing(table, weight)
    if columns.value in columns.ends:
        raise FormatError(f"column {table.title(columns.value)} holds vertices, not weights")
    table.check_total([*columns.ends, columns.value])
    layout = layout or _kind_of_list(table, columns)
    if layout == "triplets":
        return Reading(_triplets(table, columns, warn), layout, None, columns.describe(table))
    L, labels = read_laplacian(table, columns, warn)
    return Reading(L, layout, labels, columns.describe(table))


def _dense_columns(table: Table) -> Sequence[int]:
    """All numbers but the labels of the rows."""
    columns = numeric_columns(table)
    if table.width > 1 and table.names[:1] == [""]:
        return [k for k in columns if k] or columns
    is_key = table.role(0) in KEYS and table.counts_rows(0)
    return columns[1:] if is_key and len(columns) > len(table) else columns or [0]


def _has_numbered_header(table: Table) -> bool:
    """As pandas writes over a square matrix."""
    cells = re.split(rb"[,;\t]", table.first_row.replace(b'"', b""))
    return len(table) == table.width + 1 and cells == [b"%d" % k for k in range(table.width)]


def _is_dense(table: Table) -> bool:
    pair = table.pair
    has_weight = any(table.names[k].lower() != "w" for k in table.called(Role.WEIGHT))
    is_title = pair and pair.is_apart and table.may_be_title
    if pair and (pair.layout or has_weight) and pair.is_plain and not is_title:
        return False
    first, second = pair.columns if pair else (0, 1)
    if table.width > 1 and table.is_text(first) and table.is_text(second):
        return False
    columns = _dense_columns(table)
    width = len(columns)
    if len(table) != width and not _has_numbered_header(table):
        is_unnamed = width > 3 and not table.names and not find_pair(table.header)
        if is_unnamed or table.width == 1:
            raise table.error(
                0,
                f"a table of {len(table):,} x {width:,} values is neither a square matrix nor a "
                "list of edges or triplets, which has 2 or 3 columns or a header that names them",
            )
        return False
    roles = {table.role(k) for k in range(columns[0], table.width)}
    if width not in (2, 3) and not pair and len(roles) == 1 and columns[0] + width == table.width:
        return True
    ends = table.numbers(pair.columns if pair else columns[:2])
    if not (is_whole(ends) & (ends.real >= 0)).all():
        return True
    if len(table) == width or width > 2:
        doubt = "this may be a small matrix or a list"
        raise table.error(0, f"{doubt}; {SET_LAYOUT} dense, edges or triplets")
    return False


def _kind_of_list(table: Table, columns: Listing) -> str:
    implied = table.pair.layout if table.pair else None
    if implied == "edges" or columns.value is None or table.is_text(columns.ends[0]):
        return "edges"
    loops = np.equal(*table.cells[:, columns.ends].T)
    if loops.any() == (implied == "triplets"):
        return implied or "edges"
    doubt = "this may be a diagonal entry of a matrix or a loop in a graph"
    if implied:
        doubt = "rows and columns with no diagonal may be a matrix, or the edges of a graph"
    raise table.error(int(loops.argmax()), f"{doubt}; {SET_LAYOUT} triplets or edges")


def _triplets(table: Table, columns: Listing, warn: Warn) -> sp.coo_array:
    if columns.value is None:
        raise table.error(0, "a list of triplets has row, column and value on a line, not 2 values")
    (i, j), labels = numbered(table, columns, "an index")
    values = table.numbers([columns.value])[:, 0]
    if (below := (i > j).any()) != (i < j).any():
        warn(
            f"it lists only the {'lower' if below else 'upper'} triangle, so the matrix is "
            "triangular. If it stands for a symmetric one, list both triangles, or save it as "
            "Matrix Market with 'symmetric' in the banner"
        )
    return sp.coo_array((values, (i, j)), shape=(len(labels),) * 2)
