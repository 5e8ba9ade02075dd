"""A list of edges or entries: its vertices, by number or by name, and a graph's Laplacian."""

from __future__ import annotations

import re
from itertools import count
from unicodedata import normalize

import numpy as np
import scipy.sparse as sp

from gpusolve.io.errors import FormatError, Warn, quoted
from gpusolve.io.limits import check_shape
from gpusolve.io.text.columns import Listing
from gpusolve.io.text.names import find_pair
from gpusolve.io.text.numbers import MISSING, NUMBER
from gpusolve.io.text.table import Table
from gpusolve.sparse.ingest import LARGEST_INDEX

DOUBTFUL_NAME = re.compile(rf"(?m)^(?:{MISSING}|(?:[#%!]|//).*|.*\s(?:[#%!]|//)\s.*)$")


def read_laplacian(table: Table, columns: Listing, warn: Warn) -> tuple[sp.csr_array, np.ndarray]:
    """And the label of each row."""
    ends, labels = _named(table, columns) or numbered(table, columns, "a vertex")
    if labels.dtype == object:
        _check_spelling(labels, warn)
        is_alone = len(labels) < ends.size and ends[:, 1:].min(initial=2) > 1
        if is_alone and not (table.header or table.separator):  # as `Run no 7` would be
            warn(f"{table.place(table.start(0))} was read as an edge; start a title with #")
    if columns.value is None:
        return _laplacian(table, ends, None, len(labels)), labels
    weights = table.numbers([columns.value])[:, 0]
    if (bad := ~np.isfinite(weights) | (weights.imag != 0)).any():
        raise table.error(int(bad.argmax()), "a weight must be real and finite")
    return _laplacian(table, ends, weights.real, len(labels)), labels


def numbered(table: Table, columns: Listing, noun: str) -> tuple[np.ndarray, np.ndarray]:
    """The two ends counted from 0, and the number that the file gives to each row."""
    ends = table.indices(columns.ends, 0, (LARGEST_INDEX - 1,) * 2, noun)
    if not table.names and table.cells.dtype != object:
        (*sizes, length), largest = table.cells[0], ends[:, 1:].max(initial=0)
        if set(sizes) in ({largest}, {largest + 1}) and length == len(table) - 1 > 1:
            doubt = "this may give the size and the number of lines that follow"
            raise table.error(
                0, f"{doubt}. If so, start it with #; if it is an entry, move it down"
            )
    first = min(int(ends.min()), 1)
    n = int(ends.max()) + 1 - first
    try:
        check_shape((n, n), "this number makes")
    except FormatError as error:
        raise table.error(int(ends.max(axis=0).argmax()), f"{error}; renumber from 0") from None
    return ends - first, np.arange(first, first + n)


def _named(table: Table, columns: Listing) -> tuple[np.ndarray, np.ndarray] | None:
    """The two ends as places in the order in which the names first appear, and the names."""
    if table.cells.dtype != object:
        return None
    cells = table.cells[:, columns.ends].ravel()
    places = dict(zip(dict.fromkeys(cells), count()))
    words = re.findall(rf"(?m)^(?!{NUMBER}$).+", "\n".join(places))
    if not words:
        return None
    ends = np.fromiter(map(places.__getitem__, cells), np.int32).reshape(-1, 2).T
    _check_names(table, columns, places, words, ends)
    return ends, np.fromiter(places, object)


def _check_names(
    table: Table, columns: Listing, places: dict[str, int], words: list[str], ends: np.ndarray
) -> None:
    """Any cell would do as a name, so damage must be told in other ways."""

    def error(name: str, cause: str) -> FormatError:
        return table.error(int((ends == places[name]).any(axis=0).argmax()), cause)

    table.check_top(places)
    if "" in places:
        raise error("", "a vertex is missing")
    among_numbers = 2 * len(words) <= len(places)
    missing = DOUBTFUL_NAME.findall("\n".join(words))
    if doubtful := words if among_numbers else missing:
        in_quotes = set(re.findall(r'"((?:[^"\n]|"")*+)"', table.body.decode()))
        if among_numbers and not in_quotes.isdisjoint(places.keys() - set(words)):
            in_quotes -= set(missing)  # where all is quoted, quotes say nothing
        cause = "may be a missing value or a comment"
        if among_numbers:
            cause = "is not a number like the other vertices"
        for name in doubtful:
            if name.replace('"', '""') not in in_quotes:
                raise error(name, f"{quoted(name)} {cause}; if it is a name, put it in quotes")
    if table.names:
        first, second = (places.get(table.names[k], -1) for k in columns.ends)
        if (again := (ends[0] == first) & (ends[1] == second)).any() and columns.value is None:
            raise table.error(int(again.argmax()), "this repeats the header; remove it")
    elif columns.value is None and _may_begin_with_header(list(places), ends):
        cause = "this may be a header or an edge; let the first line be 'source,target'"
        raise table.error(0, cause, quote=True)


def _check_spelling(names: np.ndarray, warn: Warn) -> None:
    """`Bonn`, `BONN` and `Bonn.` are three vertices, which is seldom meant."""
    text = normalize("NFKC", "\n".join(names) + "\n").casefold()
    folded = text.replace(" ", "").replace(".\n", "\n").split("\n")[:-1]
    if len(set(folded)) < len(names):
        last = dict(zip(folded, names, strict=True))
        one, other = next((a, last[k]) for a, k in zip(names, folded, strict=True) if a != last[k])
        warn(f"{quoted(one)} and {quoted(other)} are two vertices; if they are one, spell it so")


def _may_begin_with_header(names: list[str], ends: np.ndarray) -> bool:
    """`u,v` is an edge among other letters, and `node1,node2` among other nodes."""
    if not np.isin(ends[:, 1:], ends[:, 0]).any():
        return True
    stems = set(re.sub(r"(?m)\d+|^.$", "", "\n".join(names)).split("\n"))
    return len(stems) > 1 and find_pair(names[:2]) is not None


def _laplacian(table: Table, ends: np.ndarray, weights: np.ndarray | None, n: int) -> sp.csr_array:
    first, second = ends
    flows = np.where(first == second, 0, 1.0 if weights is None else weights)  # none in a loop
    links = sp.csr_array((flows, (first, second)), shape=(n, n))
    links.eliminate_zeros()
    if weights is None:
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
    del back, twice, twice_back
    with np.errstate(over="ignore", invalid="ignore"):  # the solver refuses what is not finite
        return sp.csr_array(sp.diags_array(links.sum(axis=1)) - links)
