"""Right-hand sides as a table, whose rows may be numbered, or keyed by a graph's vertices."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress, count, repeat
from numbers import Integral
from unicodedata import normalize

import numpy as np
from numpy.typing import ArrayLike

from gpusolve.io.errors import Warn, quoted
from gpusolve.io.text.columns import numeric_columns
from gpusolve.io.text.dialect import defused
from gpusolve.io.text.names import KEYS, NO_QUANTITIES, QUANTITIES, Role, role
from gpusolve.io.text.numbers import is_whole
from gpusolve.io.text.scanning import read_table
from gpusolve.io.text.table import Table

BARE_INTEGER_FIRST = re.compile(rb'\s*"?\d+"?(?:[ \t;]|,(?=.*[.,]))')
NAME_OF_A_VECTOR = re.compile(r"[bfuvxy]|.*\d", re.IGNORECASE)
LABEL_COLUMN = "vertex"  # as it is written


def as_labels(labels: ArrayLike, rows: int | None) -> np.ndarray:
    """Integers, or else strings in an array of objects."""
    given = np.asarray(labels, None if isinstance(labels, np.ndarray) else object)
    if given.ndim != 1 or rows not in (None, len(given)):
        raise ValueError(f"labels has shape {given.shape}; pass one for each of the rows")
    if given.dtype.kind in "iu" or all(isinstance(each, Integral) for each in given):
        found = given.astype(np.int64)
    else:
        found = np.array([normalize("NFC", str(each)) for each in given], object)
    if len(set(found.tolist())) < len(found):
        raise ValueError("labels has repeats; give each row its own")
    return found


def read_text_vectors(
    text: bytes, rows: int | None, labels: np.ndarray | None, decimal: str | None, warn: Warn
) -> tuple[np.ndarray, bool]:
    """The values, and whether they were placed by their keys rather than line by line."""
    table = read_table(text, "unknown", decimal, warn, rows)
    _check_header(table, warn)
    by_name = labels is not None and labels.dtype == object
    key = _key(table, labels) if table.width > 1 and (table.names or by_name) else None
    if table.may_be_title and not by_name and _is_title(table, key, labels is not None):
        title = quoted(" ".join(table.names))
        warn(f"{title} was taken for a title, and each column below it for a right-hand side")
        table, key = replace(table, header=()), None
    columns = _value_columns(table, key)
    values = table.numbers(columns)
    if labels is None and table.names[:1] != [LABEL_COLUMN]:  # which may have any names
        table.check_total(columns)
    is_counter = key is not None and table.role(key) is Role.COUNTER
    if key is None:
        _check_unnamed_index(table, columns, values, labels is not None, warn)
        if len(values) - 1 == rows and not table.names and (values[0] == range(len(columns))).all():
            values = values[1:]  # pandas names its columns 0, 1, ...
    elif labels is None:
        _check_order(table, key)
    elif len(table) != rows or not table.counts_rows(key) or (by_name and not is_counter):
        return _placed(table, key, values, labels, warn), True
    if by_name:
        warn(
            "it names no vertices, so its rows are taken in the order in which the vertices first "
            "appear in the graph's file. To be sure, add a column 'vertex' with their names"
        )
    return values, False


def _is_title(table: Table, key: int | None, has_labels: bool) -> bool:
    """`Bus data` and `Load type` over two columns of numbers divide like a header."""
    if not table.called(*NO_QUANTITIES) or any(map(table.non_numbers, range(table.width))):
        return False
    if key is None or not (has_labels or table.counts_rows(key) or table.called(*QUANTITIES)):
        return True
    keys = table.numbers([key])
    return not (is_whole(keys) & (keys.real >= 0)).all()


def _check_order(table: Table, key: int) -> None:
    """Without a graph, names are passed over, and numbers must count the rows."""
    words = table.non_numbers(key)
    if table.counts_rows(key) or 2 * words >= len(table) or (words and table.body[:1] == b'"'):
        return
    numbers = table.numbers([key])[:, 0]
    raise table.error(
        int((numbers != np.arange(len(table)) + (numbers[0] == 1)).argmax()),
        f"{'the first column' if key == 0 else f'column {key + 1}'} is named as an index, but "
        "does not count the rows from 0 or 1. List every row in order, or remove that column",
    )


def _check_header(table: Table, warn: Warn) -> None:
    names = table.header
    if table.separator and 1 < len(names) < table.width:
        cause = (
            f"the header names {len(names)} columns, but the rows have {table.width}; give each "
            "column one name, and put numbers with commas in quotes"
        )
        if role(names[0]) in KEYS:
            raise table.error(0, cause)
        if table.separator == "," and all(names) and not table.may_be_title:
            warn(cause)


def _key(table: Table, labels: np.ndarray | None) -> int | None:
    """The column that says which row of the system each line belongs to."""
    by_name = labels is not None and labels.dtype == object
    keys = table.called(Role.COUNTER)
    if labels is not None:
        keys += [k for k in table.called(Role.NOTE) if re.search("(?i)name|label", table.names[k])]
    keys = [k for k in keys if by_name or not table.is_text(k)]
    if by_name:
        others = (k for k in range(table.width) if table.role(k) not in QUANTITIES)
        keys = list(dict.fromkeys([*filter(table.non_numbers, others), *keys]))
    keys = table.called(Role.VERTEX) or keys
    if labels is None or len(keys) < 2:
        return keys[0] if keys else None
    known = {*map(str, labels), *map(defused, labels if by_name else ())}
    hits = {k: len(known.intersection(table.words[:, k])) for k in keys}
    first, second, *_ = sorted(keys, key=lambda k: -hits[k])
    if hits[first] == hits[second] > 0 and (table.words[:, first] != table.words[:, second]).any():
        both = f"the columns {table.title(first)} and {table.title(second)}"
        raise table.error(0, f"{both} both name vertices; call only one of them 'vertex'")
    return first


def _value_columns(table: Table, key: int | None) -> Sequence[int]:
    found = numeric_columns(table)
    numeric = found if key is None else [k for k in found if k != key]
    if table.names:
        quantities = [k for k in numeric if table.role(k) not in NO_QUANTITIES]
        return quantities or numeric or [table.width - 1]
    # With no header to say otherwise, a word after a number may be part of it, as in `2 million`.
    columns = range(numeric[0] if numeric else table.width - 1, table.width)
    return columns if key is None else [k for k in columns if k != key] or [key]


def _check_unnamed_index(
    table: Table, columns: Sequence[int], values: np.ndarray, has_labels: bool, warn: Warn
) -> None:
    if min(values.shape) < 2:
        return
    if table.names:
        unknown = set(columns if table.may_be_title else table.called(Role.UNKNOWN))
        is_open = (k in unknown and not NAME_OF_A_VECTOR.fullmatch(table.names[k]) for k in columns)
        suspects = list(compress(count(), is_open))
    elif len(table) > 2 and BARE_INTEGER_FIRST.match(table.body) and table.counts_rows(0):
        raise table.error(
            0,
            "the first column counts the rows, so it may be an index or a right-hand side. Add a "
            "first line that names the columns, and call it 'index' if it is one",
        )
    else:
        suspects = [0] * bool(re.match(rb'[\s,;]*"?\d+"?[ \t,;]', table.body))
    # A few small whole numbers count the rows by chance.
    if len(table) > 3 - bool(table.names) or has_labels or not is_whole(values).all():
        order = np.sort(values[:, suspects], axis=0).T - np.arange(len(table))
        for at in np.compress((order == 0).all(axis=1) | (order == 1).all(axis=1), suspects)[:1]:
            doubt = (
                f"column {table.title(columns[at])} may number the rows. If it does, call it "
                "'index' or 'vertex' in a header line; if not, 'b1'"
            )
            if has_labels and len(table) > 3 and not table.counts_rows(columns[at]):
                raise table.error(0, doubt)  # which would put every row in the wrong place
            warn(f"{doubt}. It was read as a right-hand side")


def _placed(
    table: Table, key: int, values: np.ndarray, labels: np.ndarray, warn: Warn
) -> np.ndarray:
    """Each line's values in the row of its vertex."""
    if labels.dtype == object:
        keys = table.words[:, key].tolist()
        places = dict(zip(map(defused, labels), count()))
        table.check_top(set(labels))
        if not all(map(places.__contains__, keys)):
            places = dict(zip(labels, count()))
    else:
        keys = table.numbers([key])[:, 0].tolist()
        places = dict(zip(labels.tolist(), count()))
    rows = np.fromiter(map(places.get, keys, repeat(-1)), int)
    times = np.bincount(rows[rows >= 0], minlength=len(labels))
    if (rows < 0).any():
        line = int(rows.argmin())
        raise table.error(line, f"the graph has no vertex {quoted(table.words[line, key])}")
    if times.max() > 1:
        line = int(np.flatnonzero(rows == times.argmax())[1])
        again = quoted(table.words[line, key])
        raise table.error(line, f"vertex {again} is listed again; list it once")
    if left_out := len(labels) - len(rows):
        warn(
            f"it leaves out {left_out:,} of the {len(labels):,} vertices, such as "
            f"{quoted(str(labels[times.argmin()]))}; their values are taken as 0"
        )
    placed = np.zeros((len(labels), values.shape[1]), values.dtype)
    placed[rows] = values
    return placed
