"""From text to a table. NumPy reads one of plain numbers whole; any other is divided into cells."""

from __future__ import annotations

import re
from dataclasses import replace

from gpusolve.io.errors import FormatError, Warn, quoted
from gpusolve.io.limits import check_memory
from gpusolve.io.text import dialect
from gpusolve.io.text.dialect import FILLED_LINE, Columns
from gpusolve.io.text.header import find_top, names_in
from gpusolve.io.text.names import NO_QUANTITIES, Role
from gpusolve.io.text.numbers import QUANTITY, parse, with_points
from gpusolve.io.text.table import Table

IN_NUMBERS = '0123456789+-−.,;()" \t\neEdDijnNaAIfFtTyY'.encode()  # with inf, nan and 1+2j
EMPTY_CELL = re.compile(rb'^[ \t]*"[ \t]*"[ \t,;]*$', re.MULTILINE)
# At the peak of reading a graph, which takes most.
BYTES_PER_NUMBER, BYTES_PER_WORD = 64, 200


def read_table(
    text: bytes, columns: Columns, decimal: str | None, warn: Warn, rows: int | None = None
) -> Table:
    """Passes over comments and a title, and finds the header. `rows` is the length expected."""
    bare = dialect.without_comments(text)
    top = find_top(text, bare)
    body = bare.split(b"\n", top.length)[-1]
    unread = Table(body, top.length + 1, top.separator, decimal, top=top)
    table = _of_numbers(unread, columns)
    if table is None or _hides_empty_column(table):
        if len(bare) < len(text):
            body = dialect.without_comments_between_words(text, top.separator)
            body = body.split(b"\n", top.length)[-1]
        table = _of_words(replace(unread, body=body))
    if table.width == 1 and b'"' in body and (empty := EMPTY_CELL.search(body)):
        raise FormatError(f"line {table.line_at(empty.start())[0]}: value 1 is missing")
    if len(table) != rows:
        _check_first_row(table, warn)
    return _headed(table)


def read_rows(body: bytes, first_line: int, columns: Columns, decimal: str | None) -> Table:
    """For numbers with no header and no comments."""
    table = Table(body, first_line, dialect.separator_of_words(body), decimal)
    if not FILLED_LINE.search(body):
        return table
    table = _of_numbers(table, columns) or _of_words(table)
    return replace(table, cells=table.numbers(range(table.width)))


def _check_first_row(table: Table, warn: Warn) -> None:
    for line in table.top.unknown if table.width == 1 else ():
        if line.text.strip(' \t,;"') in ("-", "--"):
            raise FormatError(
                f"line {line.number}: value 1 is missing. If {quoted(line.text)} is a unit, set "
                "rows= to the number of values below it, as the command does from the matrix"
            )
    if doubtful := table.top.doubtful:
        warn(
            f"line {doubtful.number}: {quoted(doubtful.text)} was passed over as a header. If it "
            "is a row, correct it; if not, start it with #"
        )


def _headed(table: Table) -> Table:
    """With the names in its header line, or else in a comment that the rows bear out."""

    def named(line: str, separator: str | None) -> Table:
        names = names_in(line, separator, table.width) if line else []
        if len(names) == table.width - 1 and line[:1] == '"' and table.body[:1] == b'"':
            names.insert(0, "")  # R's write.table
        is_like_rows = separator and f"{separator} ".encode() in table.first_row
        is_prose = len(names) > 1 and not (is_like_rows or re.search(r'"|\t|  |[,;]\S', line))
        return replace(table, header=names, may_be_title=is_prose)

    headed = named(table.top.header, table.separator)
    if not table.top.comments or _is_borne_out(headed):
        return headed
    marks = (table.separator, None)
    commented = (named(line, mark) for line in table.top.comments for mark in marks)
    return next(filter(_is_borne_out, commented), headed)


def _is_borne_out(table: Table) -> bool:
    """Whether the names tell of vertices, row numbers or notes that are there."""
    if any(re.fullmatch(QUANTITY, name) for name in table.names):
        return False
    if table.pair and not any(map(table.fractions, table.pair.columns)):
        return True
    if table.may_be_title and table.width <= 3:  # as `# weighted edge list` is
        keys = table.called(Role.VERTEX) + [0] * (table.role(0) is Role.COUNTER)
        return any(map(table.is_distinct, keys))
    return bool(table.called(*NO_QUANTITIES))


def _of_numbers(table: Table, columns: Columns) -> Table | None:
    has_words = table.body.translate(None, IN_NUMBERS) or b'""' in table.body
    if has_words or dialect.quotes_guard_commas(table.body):
        return None
    _check_size(table, BYTES_PER_NUMBER)
    unquoted = replace(table, body=table.body.replace(b'"', b""))
    plain, header, place = unquoted.body, table.top.header, unquoted.place
    separator = dialect.separator_of_numbers(plain, columns, header, table.decimal, place)
    if separator is None and b"," in plain:
        plain = dialect.LOOSE_COMMA.sub(b" ", plain)
    if separator != ",":
        plain = with_points(plain, table.decimal, separator, place)
    values = parse(plain, separator)
    return None if values is None else replace(table, separator=separator, cells=values)


def _hides_empty_column(table: Table) -> bool:
    """NumPy's reader does not see one at the end of the lines, or between two tabs."""
    mark = table.separator or "\t"
    named = table.top.header.rstrip(mark + " ").count(mark) + 1
    return table.width < named == table.first_row.count(mark.encode()) + 1


def _of_words(table: Table) -> Table:
    _check_size(table, BYTES_PER_WORD)
    return replace(table, cells=table.words)


def _check_size(table: Table, bytes_per_cell: int) -> None:
    body, row = table.body, table.first_row[: dialect.SAMPLED_BYTES]
    width = 1 + max(row.count(b","), row.count(b";"), len(row.split()) - 1)
    cells = min(body.count(b"\n") * width * len(table.first_row) // len(row), len(body))
    check_memory(3 * len(body) + bytes_per_cell * cells, f"reading its {cells:,} cells")
