"""Which columns of a list hold the two ends and the value. The header decides, then the order."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from gpusolve.io.errors import FormatError, quoted
from gpusolve.io.text.names import NO_QUANTITIES, QUANTITIES, Pair, Role, find_pair, words
from gpusolve.io.text.table import Table

NO_WEIGHT = "none"


class Listing(NamedTuple):
    ends: tuple[int, int]
    value: int | None

    def describe(self, table: Table) -> str:
        """What became of the other columns, where the header had a say."""
        if not table.names:
            return ""
        others = [table.title(k) for k in range(table.width) if k not in (*self.ends, self.value)]
        value = "no weights" if self.value is None else f"values from {table.title(self.value)}"
        return value + f", passing over {', '.join(others)}" * bool(others)


def numeric_columns(table: Table) -> Sequence[int]:
    """Those that hold numbers, or whose names promise them. One row is too few to tell words."""
    if table.cells.dtype != object:
        return range(table.width)
    return [
        k
        for k in range(table.width)
        if not table.is_text(k)
        or table.role(k) in QUANTITIES
        or (len(table) == 1 and k > 1 and table.role(k) is Role.UNKNOWN)
    ]


def aligned(table: Table) -> Table:
    """Makes sense of a header that names the ends, but not as many columns as there are."""
    header, pair = table.header, find_pair(table.header)
    if table.names or not pair or not pair.is_plain or (pair.is_apart and table.may_be_title):
        return table
    lacks_one = len(header) == table.width - 1
    is_row_name = table.separator in (None, "\t") and (table.counts_rows(0) or table.is_text(0))
    if lacks_one and len(header) > 2 and is_row_name:
        return replace(table, header=["", *header])  # R's write.table
    is_title = len(header) > table.width + 1 and not pair.layout
    if is_title or (max(pair.columns) == 1 and table.width <= 3):
        return table
    raise table.error(
        0,
        f"the header {quoted(table.top.header)} names {len(header)} columns, but the rows have "
        f"{table.width}; give each column one name",
    )


def listing(table: Table, weight: str | None) -> Listing:
    chosen, pair = _chosen(table, weight), table.pair
    # Three words above three columns, such as `Weights of edges`, need not be their names.
    plain = Listing((0, 1), None if weight == NO_WEIGHT else 2)
    is_unsure = not pair or (pair.is_apart and table.role(1) is Role.UNKNOWN)
    is_three_words = table.may_be_title and table.width == 3
    may_be_plain = is_three_words and is_unsure and chosen in (None, 2) and not table.is_text(2)
    if may_be_plain and table.is_text(0) == table.is_text(1) and (chosen or table.fractions(2)):
        return plain
    ends = _named_ends(table, pair) if pair else _leading_ends(table, chosen)
    found = Listing(ends, _value(table, ends) if weight is None else chosen)
    if may_be_plain and found != plain and not any(map(table.fractions, (0, 1))):
        doubt = f"{quoted(' '.join(table.names))} may be a title, or name the columns"
        raise _unclear_weights(table, doubt, "the number of their column")
    return found


def _chosen(table: Table, weight: str | None) -> int | None:
    if weight in (None, NO_WEIGHT):
        return None
    numbers = [str(k + 1) for k in range(table.width)]
    for known in (table.names, [name.lower() for name in table.names], numbers):
        if str(weight) in known:
            return known.index(str(weight))
    choices = "one of " + _titles(table, range(table.width))
    raise _unclear_weights(table, f"it has no column {quoted(str(weight))}", choices)


def _named_ends(table: Table, pair: Pair) -> tuple[int, int]:
    ends, names = pair.columns, [words(name) for name in table.names]
    unknown_before = sum(table.role(k) is Role.UNKNOWN for k in range(min(ends)))
    if any(names.count(names[k]) > 1 for k in ends) or (unknown_before > 1 and not pair.is_plain):
        raise _unclear_ends(table)
    # Only rows and columns say which comes first.
    is_ordered = {"row", "rows", "i"}.intersection(names[ends[0]])
    return ends if is_ordered else (min(ends), max(ends))


def _leading_ends(table: Table, chosen: int | None) -> tuple[int, int]:
    """The first two columns, unless the header or their content speaks against it."""
    free = [k for k in range(table.width) if k != chosen and not table.is_empty(k)]
    values = [k for k in table.called(*QUANTITIES)[::-1] if k != chosen]
    spare = set((values + [0] * (table.names[:1] == [""]))[: max(len(free) - 2, 0)])
    free, has_value = [k for k in free if k not in spare], chosen is not None or spare & {*values}
    if len(free) < 2:
        raise table.error(0, "a list has at least two vertices, or a row and a column, on a line")
    ends, rest = free[:2], free[2:]
    are_names = table.is_text(ends[0])
    alike = [k for k in rest if table.is_text(k) == are_names and not table.fractions(k)]
    rivals = [k for k in alike if table.role(k) is not Role.NOTE]
    unknown = [k for k in rest if table.role(k) is Role.UNKNOWN and not table.is_text(k)]
    is_suspect = any(_may_be_no_vertex(table, k) for k in ends)
    if (
        are_names != table.is_text(ends[1])
        or (rivals and (are_names or is_suspect))
        or (is_suspect and len(rest) > 1)
        or (table.names and len(unknown) > (0 if has_value else 1))
    ):
        may_weigh = len(rest) == 1 and rivals and not (has_value or are_names)
        raise _unclear_ends(table, rest[0] if may_weigh else None)
    return ends[0], ends[1]


def _may_be_no_vertex(table: Table, column: int) -> bool:
    if not table.names:  # R's write.table names the two ends, but not the row numbers before them
        is_pair = len(table.header) == 2 and find_pair(table.header) is not None
        return column == 0 and is_pair and table.is_distinct(0)
    if table.role(column) is Role.COUNTER:
        return table.is_distinct(column)
    return table.role(column) is Role.NOTE or (len(table) > 2 and table.counts_rows(column))


def _value(table: Table, ends: tuple[int, int]) -> int | None:
    numeric = [k for k in numeric_columns(table) if k not in ends]
    rest = [k for k in numeric if table.role(k) not in NO_QUANTITIES]
    called_so = [k for k in rest if table.names and table.names[k].lower() == "weight"]
    candidates = called_so or [k for k in rest if table.role(k) is Role.WEIGHT] or rest
    if len(candidates) > 1:
        doubt = f"the weights or values may be in any of the columns {_titles(table, candidates)}"
        raise _unclear_weights(table, doubt, "one of them")
    for k in (candidates or numeric) if table.names else ():
        if candidates:
            is_open = table.role(k) is Role.UNKNOWN and len(table) > 3 and table.counts_rows(k)
        else:  # a `number` may say which, or how many
            is_open = table.names[k].lower() in ("num", "number") and not table.counts_rows(k)
        if is_open:
            doubt = f"column {table.title(k)} may be an index or the weights"
            raise _unclear_weights(table, doubt, table.title(k))
    return candidates[0] if candidates else None


def _unclear_weights(table: Table, doubt: str, choices: str) -> FormatError:
    return table.error(0, f"{doubt}; set weight= (--weight) to {choices}, or to '{NO_WEIGHT}'")


def _unclear_ends(table: Table, value: int | None = None) -> FormatError:
    cause = (
        "it is not clear which two columns hold the vertices; name them 'source' and 'target', "
        "once each, in a header that names every column"
    )
    if value is not None:
        cause += f". If they are the first two, set weight= (--weight) to {table.title(value)}"
    return table.error(0, cause, quote=True)


def _titles(table: Table, columns: Sequence[int]) -> str:
    return ", ".join([table.title(k) for k in columns[:8]] + ["..."] * (len(columns) > 8))
