"""Matrix Market files.

SciPy's reader is the fastest, but takes 1,5 for 1 and 1.5D+02 for 1.5 without a word, and some
headers crash it. So it gets only lines that are proved plain, and NumPy's reader gets the rest.
"""

from __future__ import annotations

import re
from io import BytesIO
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.io import mmread

from gpusolve.io.errors import FormatError, quoted
from gpusolve.io.limits import check_memory, check_shape
from gpusolve.io.text.dialect import FILLED_LINE, without_comments
from gpusolve.io.text.numbers import is_whole
from gpusolve.io.text.scanning import read_rows
from gpusolve.io.text.table import Table

BANNER = re.compile(
    rb"^[ \t\"]*%+[ \t]*matrix ?market(?=[ \t,;]+(?:matrix|vector)\b)(.*)", re.I | re.M
)
SIZE_LINE = re.compile(rb"^[ \t,;\"]*+[^%#!\n].*\n", re.MULTILINE)
REAL_FIELDS = ("real", "double", "integer", "unsigned-integer")
NUMBERS_PER_VALUE = dict.fromkeys(REAL_FIELDS, 1) | {"complex": 2, "pattern": 0}
MIRRORS = {"symmetric": np.positive, "skew-symmetric": np.negative, "hermitian": np.conjugate}
WORDS = (("matrix", "vector"), ("coordinate", "array"), NUMBERS_PER_VALUE, ("general", *MIRRORS))
PLAIN_NUMBER = rb"[ \t]++-?+[0-9]*+\.?+[0-9]*+(?:[eE][-+]?+[0-9]++)?+"
BYTES_PER_ENTRY = 80  # with its mirror image, as coordinates and then in rows
LARGEST_EXACT = 2**53


class Header(NamedTuple):
    is_vector: bool
    is_sparse: bool
    field: str
    symmetry: str
    shape: tuple[int, int]
    entries: int  # that the file lists
    size_line: int
    decimal: str | None = None  # as the caller gave it

    @property
    def index_columns(self) -> int:
        return 0 if not self.is_sparse else 1 if self.is_vector else 2


def read_market(
    text: bytes, banner: re.Match[bytes], decimal: str | None
) -> sp.coo_array | np.ndarray:
    header, body = _read_header(text, banner)
    header = header._replace(decimal=decimal)
    if header.entries > len(body) // 2:
        raise FormatError(
            f"line {header.size_line}: it claims {header.entries:,} entries, but only "
            f"{len(body):,} bytes follow; the file is cut short, or that line is wrong"
        )
    check_shape(header.shape, f"line {header.size_line}: it claims")
    check_memory(3 * len(body) + BYTES_PER_ENTRY * header.entries, "reading its entries")
    return _coordinates(header, body) if header.is_sparse else _array(header, body)


def _read_header(text: bytes, banner: re.Match[bytes]) -> tuple[Header, bytes]:
    def error(position: int, cause: str) -> FormatError:
        return FormatError(f"line {line_at(position)}: {cause}")

    def line_at(position: int) -> int:
        return 1 + text.count(b"\n", 0, position)

    given = re.findall(r'[^\s,;"]+', banner[1].decode(errors="replace").lower())
    words = [*given, *["", "", "real", "general"][len(given) :]][:4]
    for word, known in zip(words, WORDS, strict=True):
        if word not in known:
            cause = f"the banner has {quoted(word)} where it needs one of {', '.join(known)}"
            raise error(banner.start(), cause)
    is_vector, is_sparse, (field, symmetry) = words[0] == "vector", words[1] != "array", words[2:]
    if field == "pattern" and not is_sparse:
        raise error(banner.start(), "an array lists values, so it cannot be a pattern")

    if not (size := SIZE_LINE.search(text, banner.end())):
        raise error(banner.start(), "no line of sizes follows the banner; the file is cut short")
    names = ["rows", *["columns"] * (not is_vector), *["entries"] * is_sparse]
    sizes = re.findall(rb'[^\s,;"]+', without_comments(size[0]))
    if len(sizes) != len(names) or not all(re.fullmatch(rb"\+?\d{1,30}", s) for s in sizes):
        cause = f"{quoted(size[0])} should be the numbers of {' and '.join(names)}"
        raise error(size.start(), cause)
    rows, columns = int(sizes[0]), 1 if is_vector else int(sizes[1])
    if symmetry != "general" and rows != columns:
        raise error(size.start(), f"a {symmetry} matrix must be square, not {rows} x {columns}")
    triangle = rows * (rows + (-1 if symmetry == "skew-symmetric" else 1)) // 2
    count = int(sizes[-1]) if is_sparse else rows * columns if symmetry == "general" else triangle
    facts = (is_vector, is_sparse, field, symmetry, (rows, columns), count, line_at(size.start()))
    return Header(*facts), text[size.end() :]


def _coordinates(header: Header, body: bytes) -> sp.coo_array:
    rows, columns, values = _plain_entries(header, body) or _any_entries(header, body)
    values = _typed(header, values)
    if header.symmetry != "general":
        lines = Table(without_comments(body), header.size_line + 1)
        off = rows != columns
        if (k := _first_mirrored(rows, columns)) is not None:
            raise lines.error(
                k,
                f"({rows[k] + 1}, {columns[k] + 1}) and its mirror image are both listed, but a "
                f"{header.symmetry} file lists one triangle. If it lists all, call it general",
            )
        if header.symmetry == "skew-symmetric" and (stray := ~off & (values != 0)).any():
            raise lines.error(int(stray.argmax()), "a skew-symmetric matrix has a zero diagonal")
        rows, columns = np.append(rows, columns[off]), np.append(columns, rows[off])
        values = np.append(values, MIRRORS[header.symmetry](values[off]))
    return sp.coo_array((values, (rows, columns)), shape=header.shape)


def _first_mirrored(rows: np.ndarray, columns: np.ndarray) -> int | None:
    """The first entry above the diagonal whose mirror image is listed too."""
    above, below = rows < columns, rows > columns
    if not (above.any() and below.any()):
        return None
    pairs = np.maximum(rows, columns).astype(np.int64) << 32 | np.minimum(rows, columns)
    mirrored = above & np.isin(pairs, pairs[below])
    return int(mirrored.argmax()) if mirrored.any() else None


def _plain_entries(header: Header, body: bytes) -> tuple[np.ndarray, ...] | None:
    numbers = NUMBERS_PER_VALUE[header.field]
    line = rb"[ \t]*+[0-9]++[ \t]++[0-9]++" + PLAIN_NUMBER * numbers + rb"[ \t]*+\n"
    if header.is_vector or not header.entries or not re.fullmatch(rb"(?:%b)*+\n*+" % line, body):
        return None
    field, (rows, columns) = ("pattern", "real", "complex")[numbers], header.shape
    start = f"%%MatrixMarket matrix coordinate {field} general\n{rows} {columns} {header.entries}\n"
    try:
        entries = mmread(BytesIO(start.encode() + body), spmatrix=False)
    except (ValueError, OverflowError):  # the slower reader will name the cause
        return None
    return entries.row, entries.col, entries.data


def _any_entries(header: Header, body: bytes) -> tuple[np.ndarray, ...]:
    table = _table(header, body)
    count = header.index_columns
    rows, *columns = table.indices(range(count), 1, header.shape[:count], "an index") - 1
    return rows, columns[0] if columns else np.zeros_like(rows), _values(header, table)


def _array(header: Header, body: bytes) -> np.ndarray:
    values = _typed(header, _values(header, _table(header, body)))
    if header.symmetry == "general":
        return values.reshape(header.shape, order="F")
    array = np.zeros(header.shape, values.dtype)
    columns, rows = np.triu_indices(len(array), int(header.symmetry == "skew-symmetric"))
    array[columns, rows] = MIRRORS[header.symmetry](values)
    array[rows, columns] = values
    return array


def _table(header: Header, body: bytes) -> Table:
    width = header.index_columns + NUMBERS_PER_VALUE[header.field]
    body, first_line = without_comments(body), header.size_line + 1
    if not header.entries and not FILLED_LINE.search(body):
        return Table(body, first_line, cells=np.empty((0, width)))
    decimal = header.decimal if b"," in body else None  # the format's own mark is the point
    table = read_rows(body, first_line, "one" if width == 1 else "several", decimal)
    if table.cells.size and (table.width != width or table.cells.dtype.kind == "c"):
        layout = "coordinate" if header.is_sparse else "array"
        raise table.error(
            0,
            f"the banner says {layout} {header.field}, so each line needs {width} real "
            f"number(s), not {table.width} of type {table.cells.dtype}; correct the banner",
        )
    if len(table) != header.entries:
        raise FormatError(
            f"line {header.size_line}: it claims {header.entries:,} entries, but "
            f"{len(table):,} follow; the file is cut short, or that line is wrong"
        )
    return table


def _values(header: Header, table: Table) -> np.ndarray:
    numbers = np.ascontiguousarray(table.cells[:, header.index_columns :])
    if header.field == "pattern":
        return np.ones(len(numbers))
    return (numbers.view(complex) if header.field == "complex" else numbers)[:, 0]


def _typed(header: Header, values: np.ndarray) -> np.ndarray:
    """Integers where the banner says so and the values agree."""
    if "integer" in header.field and (is_whole(values) & (abs(values) < LARGEST_EXACT)).all():
        return values.astype(np.int64)
    return values
