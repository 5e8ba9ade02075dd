"""A table of numbers in text, on NumPy's reader. No step adds or removes a line end."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import islice

import numpy as np

from gpusolve.io.dialect import (
    FILLED_LINE,
    Columns,
    names_in,
    plain_numbers,
    split_header,
    without_comments,
)
from gpusolve.io.errors import FormatError, quoted

LINES_PER_SEARCH = 2000
REPAIRS = [
    (rb"(\.\d++)([-+]\d{3})(?![\w.])", rb"\1e\2"),  # Fortran's 1.0-100
    (rb"i(?<=[\d.]i)\b", b"j"),  # MATLAB's 1+2i
]


@dataclass(frozen=True)
class Table:
    values: np.ndarray  # two-dimensional
    names: list[str]  # in lower case, if a header line names each column
    body: bytes  # the text of the rows
    first_line: int  # of the body

    @property
    def width(self) -> int:
        return self.values.shape[1]

    def error(self, row: int, cause: str) -> FormatError:
        start = next(islice(FILLED_LINE.finditer(self.body), row, None)).start()
        line = self.first_line + self.body.count(b"\n", 0, start)
        return FormatError(f"line {line}: {cause}")

    def without_first_column(self) -> Table:
        return replace(self, values=self.values[:, 1:], names=self.names[1:])


def read_table(text: bytes, columns: Columns) -> Table:
    """Passes over comments, a title and a header line."""
    header, body, first_line = split_header(without_comments(text))
    return read_rows(body, first_line, columns, header)


def read_rows(body: bytes, first_line: int, columns: Columns, header: bytes = b"") -> Table:
    if not FILLED_LINE.search(body):
        return Table(np.empty((0, 0)), [], body, first_line)
    plain, separator = plain_numbers(body, first_line, columns, header)
    if (values := _parse(plain, separator)) is None:
        plain = _repaired(plain)
        dtype = complex if b"j" in plain else float
        if (values := _parse(plain, separator, dtype)) is None:
            raise _first_fault(body, plain, separator, dtype, first_line)
    return Table(values, names_in(header, body, separator, values.shape[1]), body, first_line)


def _repaired(plain: bytes) -> bytes:
    """Each costs a pass, so they are made only once the text has failed as it is."""
    plain = plain.replace("−".encode(), b"-").translate(bytes.maketrans(b"dD", b"ee"))  # 1.0D+00
    for pattern, replacement in REPAIRS:
        plain = re.sub(pattern, replacement, plain)
    # Separators that end a line go too. Backwards, the search can skip from line to line.
    return re.sub(rb"\n[ \t,;]+", b"\n", plain[::-1])[::-1]


def _parse(plain: bytes, separator: str | None, dtype: type = float) -> np.ndarray | None:
    try:
        return np.loadtxt(
            BytesIO(plain), dtype, comments=None, delimiter=separator, ndmin=2, encoding="ascii"
        )
    except ValueError:
        return None


def _first_fault(
    body: bytes, plain: bytes, separator: str | None, dtype: type, first_line: int
) -> FormatError:
    """NumPy's own message counts rows, not lines."""
    lines = plain.split(b"\n")
    filled = [k for k, line in enumerate(lines) if line]
    mark = separator.encode() if separator else None
    width = len(lines[filled[0]].split(mark))
    for start in range(0, len(filled), LINES_PER_SEARCH):
        batch = filled[start : start + LINES_PER_SEARCH]
        values = _parse(b"\n".join(lines[k] for k in batch), separator, dtype)
        if values is not None and values.shape[1] == width:
            continue
        for k in batch:
            cause = _fault(lines[k].split(mark), dtype, width, first_line + filled[0])
            if cause is not None:
                written = quoted(body.split(b"\n", k + 1)[k])
                return FormatError(f"line {first_line + k}: {cause}: {written}")
    return FormatError(f"line {first_line}: the rows from here on are not a table of numbers")


def _fault(cells: list[bytes], dtype: type, width: int, first_line: int) -> str | None:
    for column, cell in enumerate(cells, 1):
        if not cell.strip():
            return f"value {column} is missing"
        if _parse(cell, ";", dtype) is None:
            return f"value {column} is not a number (a remark must start with #)"
    if len(cells) != width:
        return f"the number of values is {len(cells)}, but on line {first_line} it is {width}"
    return None
