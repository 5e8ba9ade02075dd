"""A matrix as a table with no banner: an edge list, triplets, or all its rows."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from gpusolve.io.coordinates import indices, is_whole
from gpusolve.io.errors import FormatError
from gpusolve.io.limits import check_shape
from gpusolve.io.table import Table, read_table
from gpusolve.sparse.ingest import LARGEST_INDEX

LAYOUTS = ("edges", "triplets", "dense")
SOURCES, TARGETS = {"source", "src", "from"}, {"target", "dst", "to"}
NETWORKX_WEIGHT = re.compile(rb"\{.*?'weight': (?:np\.\w+\()?([^,)}\n]+).*\}")
NETWORKX_OTHER = re.compile(rb"\{.*\}")


def read_text_matrix(text: bytes, layout: str | None) -> tuple[sp.sparray | np.ndarray, str]:
    """The matrix, and the layout that it was read in."""
    if re.search(rb"^\d+[ \t,;]\d+[ \t,;]\{", text[:10_000], re.MULTILINE):
        text = NETWORKX_OTHER.sub(b"1", NETWORKX_WEIGHT.sub(rb"\1", text))
        layout = layout or "edges"
    table = read_table(text, "several")
    if table.names[:1] == [""] and table.width > 1:
        table = table.without_first_column()
    if layout in (None, "edges") and (ends := _named_ends(table)):
        table, layout = replace(table, values=table.values[:, ends]), "edges"
    layout = layout or _layout(table)
    if layout == "dense":
        return table.values[1:] if _has_numbered_header(table) else table.values, layout
    if table.width not in ((2, 3) if layout == "edges" else (3,)):
        needs = (
            "two vertices and perhaps a weight" if layout == "edges" else "row, column and value"
        )
        raise table.error(0, f"a list of {layout} has {needs} on a line, not {table.width} values")
    return (_laplacian if layout == "edges" else _triplets)(table), layout


def _named_ends(table: Table) -> list[int] | None:
    """The columns of the two ends and of any weight, if the header says which they are."""
    sources, targets, weights = (
        [k for k, name in enumerate(table.names) if name in known]
        for known in (SOURCES, TARGETS, {"weight"})
    )
    if not len(sources) == len(targets) == 1:
        return None
    if not weights and table.width == 3 and 2 not in sources + targets:
        weights = [2]  # under any name
    return sources + targets + weights[:1]


def _has_numbered_header(table: Table) -> bool:
    """As pandas writes over a square matrix."""
    rows, width = table.values.shape
    header = "[,;\t]".join(map(str, range(width))).encode() + b"\n"
    return rows == width + 1 and bool(re.match(header, table.body))


def _layout(table: Table) -> str:
    ends = table.values[:, :2]
    is_square = len(ends) == table.width or _has_numbered_header(table)
    if table.width not in (2, 3):
        if is_square:
            return "dense"
        raise table.error(
            0,
            f"a table of {len(ends):,} x {table.width:,} values is neither a square matrix nor a "
            "list of edges or triplets, which has 2 or 3 columns",
        )
    if is_square and not (is_whole(ends) & (ends.real >= 0)).all():
        return "dense"
    if len(ends) == table.width or (is_square and table.width == 3):
        raise table.error(
            0, "this may be a small matrix or a list; set the layout to dense, edges or triplets"
        )
    if table.width == 3 and (loops := ends[:, 0] == ends[:, 1]).any():
        raise table.error(
            int(loops.argmax()),
            "this may be a diagonal entry of a matrix or a loop in a graph; "
            "set the layout to triplets or edges",
        )
    return "edges"


def _ends(table: Table, noun: str) -> tuple[np.ndarray, np.ndarray, int]:
    """The first two columns counted from 0, and the size of the matrix."""
    ends = indices(table, 0, (LARGEST_INDEX - 1,) * 2, noun)
    (*sizes, count), largest = table.values[0], ends[:, 1:].max(initial=0)
    is_size = len(set(sizes)) == 1 and sizes[0] in (largest, largest + 1)
    if is_size and count == len(table.values) - 1 > 1 and not table.names:
        raise table.error(
            0,
            "this may give the size and the number of lines that follow. If so, start it with #; "
            "if it is an entry like the others, move it down",
        )
    ends -= min(ends.min(), 1)
    n = int(ends.max()) + 1
    try:
        check_shape((n, n), "this number makes")
    except FormatError as error:
        raise table.error(int(ends.max(axis=0).argmax()), f"{error}; renumber from 0") from None
    return ends[0], ends[1], n


def _triplets(table: Table) -> sp.coo_array:
    rows, columns, n = _ends(table, "an index")
    return sp.coo_array((table.values[:, 2], (rows, columns)), shape=(n, n))


def _laplacian(table: Table) -> sp.csr_array:
    first, second, n = _ends(table, "a vertex")
    weights = table.values[:, 2] if table.width == 3 else np.ones(len(first))
    if (bad := ~np.isfinite(weights) | (weights.imag != 0)).any():
        raise table.error(int(bad.argmax()), "a weight must be real and finite")
    weights = np.where(first == second, 0, weights.real)  # a loop carries no flow
    links = sp.csr_array((weights, (first, second)), shape=(n, n))
    links.eliminate_zeros()
    if table.width == 2:
        links.data[:] = 1
    back = links.T.tocsr()
    # An edge that is listed from both ends counts once, so both must give the same weight.
    twice, twice_back = links.multiply(back != 0), back.multiply(links != 0)
    if (conflicts := (abs(twice - twice_back) > 1e-12 * abs(twice)).tocoo()).nnz:
        row = np.argmax((first == conflicts.row[0]) & (second == conflicts.col[0]))
        raise table.error(
            int(row),
            "this edge is also listed the other way with another weight, so the graph is "
            "directed. List each edge once, or set the layout to triplets if this is a matrix",
        )
    links = (links - twice / 2) + (back - twice_back / 2)
    with np.errstate(over="ignore", invalid="ignore"):  # the solver refuses what is not finite
        return sp.csr_array(sp.diags_array(links.sum(axis=1)) - links)
