"""How a table was written: its comments, header, separator and decimal mark."""

from __future__ import annotations

import re
from itertools import islice
from typing import Literal

from gpusolve.io.errors import FormatError, quoted

Columns = Literal["one", "several", "unknown"]  # what the kind of file says of its width

MOST_HEADER_LINES = 3
# A comment starts a line or follows a space, unlike the marks in 1.#INF, #N/A, 50% and 50 %.
COMMENTS = {
    b"#": rb"#(?<!\S#)(?!N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?).*",
    b"%": rb"%(?:(?<![^\n]%).*|(?<=\s%) *[^\s;,].*|(?<=[^\d][ \t]%).*)",
    b"!": rb"!(?<!\S!).*",
    b"//": rb"//(?<!\S//).*",
}
FILLED_LINE = re.compile(rb'^[ \t,;"]*+.+\n', re.MULTILINE)
NUMBER = re.compile(rb"\(?[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:[ed]?[-+]\d+|[ed]\d+)?|inf|nan)", re.I)
SPACED_VALUES = re.compile(rb"[^,\s][ \t]++[^,\s]")
QUOTED_DECIMAL = re.compile(rb'"( *[-+]?\d+),(\d[\deEdD+-]* *)"')
DECIMAL_COLUMN = re.compile(rb"(?:[ \t]*+(?:[-+]?\d++(?:,\d++)?(?:[eEdD][-+]?\d++)?[ \t]*+)?\n)*+")
# Whole numbers are not written as 05, -0 or 25e3, and rows are not ragged.
ONLY_AS_DECIMAL = re.compile(rb",0\d|-0,|,\d\d+[eEdD]|^[ \t]*+[^,\n]++$", re.MULTILINE)


def without_comments(text: bytes) -> bytes:
    for mark, pattern in COMMENTS.items():
        if mark in text:
            text = re.sub(pattern, b"", text)
    return text


def split_header(text: bytes) -> tuple[bytes, bytes, int]:
    """The last line of words above the numbers, what follows it, and the line where that starts."""
    header, start = b"", 0
    lines = list(islice(FILLED_LINE.finditer(text), MOST_HEADER_LINES + 1))
    for line in lines:
        if _is_row(line[0]) and not _names_unnamed_index(line[0], text, line.end()):
            return header, text[start:], 1 + text.count(b"\n", 0, start)
        header, start = line[0].rstrip(), line.end()
    if not lines:
        raise FormatError("it holds no rows of numbers, only comments")
    number, written = _line_at(text, lines[0].start(), 1)
    raise FormatError(
        f"line {number}: no rows of numbers begin at or just below {written}. Vertices and "
        f"values must be numbers, and the lines of a long title must start with #"
    )


def _is_row(line: bytes) -> bool:
    """A damaged first row counts, so that it is reported and not dropped as a title."""
    cells = re.findall(rb'[^\s,;"]+', line[:1000].replace("−".encode(), b"-"))
    starts = [NUMBER.match(cell) for cell in cells]
    numbers = [start and start[0] == start.string for start in starts]
    digits_first = [start and not start[0][-1:].isalpha() for start in starts]
    return all(digits_first) or bool(numbers[0])


def _names_unnamed_index(line: bytes, text: bytes, end: int) -> bool:
    """pandas and R write `,0,1` over a table that has no names of its own."""
    labelled_below = text[end : end + 1].isdigit() or text[end : end + 1] == b'"'
    return labelled_below and bool(re.fullmatch(rb'(?:"")?(?:[,;\t]"?\d+"?)+\n', line))


def names_in(header: bytes, body: bytes, separator: str | None, width: int) -> list[str]:
    """A name for each column, or none at all. A column of row labels has an empty name."""
    line = header.decode(errors="replace").lower()
    cells = line.split(separator or ("\t" if "\t" in line else None))
    if len(cells) == width - 1 and header.startswith(b'"') and body.startswith(b'"'):
        cells.insert(0, "")  # R's write.table
    return [cell.strip(' "') for cell in cells] if header and len(cells) == width else []


def plain_numbers(
    body: bytes, first_line: int, columns: Columns, header: bytes
) -> tuple[bytes, str | None]:
    """`body` with decimal points and no quotes, and its separator: None for spaces and tabs."""
    if b'"' in body:
        if b"." in body and (comma := QUOTED_DECIMAL.search(body)):
            raise _mixed_marks(body, comma.start(), first_line)
        body = QUOTED_DECIMAL.sub(rb"\1.\2", body).replace(b'"', b"")
    separator = ";" if b";" in body else None
    if b"," not in body:
        return body, separator
    if separator is None and _commas_separate(body, first_line, columns, header):
        return body, ","
    if b"." in body:
        raise _mixed_marks(body, body.index(b","), first_line)
    return body.replace(b",", b"."), separator


def _commas_separate(body: bytes, first_line: int, columns: Columns, header: bytes) -> bool:
    if (b" " in body or b"\t" in body) and SPACED_VALUES.search(body, 0, 100_000):
        return bool(re.search(rb",[ \t\n]", body))  # a decimal comma has a digit after it
    if columns == "several" or not DECIMAL_COLUMN.fullmatch(body):
        return True
    if columns == "one" or ONLY_AS_DECIMAL.search(body) or re.fullmatch(rb"\s*[^\s,]+", header):
        return False
    if re.fullmatch(rb"[^,]*,[^,]+", header):
        return True
    line, written = _line_at(body, body.index(b","), first_line)
    raise FormatError(
        f"line {line}: {written} may be one number with a decimal comma, or two whole numbers. "
        "Add a first line that names the columns, such as 'b' or 'b1,b2'"
    )


def _mixed_marks(body: bytes, comma: int, first_line: int) -> FormatError:
    line, written = _line_at(body, comma, first_line)
    other, _ = _line_at(body, body.index(b"."), first_line)
    return FormatError(
        f"line {line}: {written} seems to have a comma inside a number, but line {other} has a "
        "point. Use one decimal mark, one separator, and no marks between thousands"
    )


def _line_at(body: bytes, position: int, first_line: int) -> tuple[int, str]:
    start, end = body.rfind(b"\n", 0, position) + 1, body.index(b"\n", position)
    return first_line + body.count(b"\n", 0, position), quoted(body[start:end])
