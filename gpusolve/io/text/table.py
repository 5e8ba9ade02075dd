"""A table in text: its cells, what its columns hold, and the line of each row for a message."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, compress, islice

import numpy as np

from gpusolve.io.errors import FormatError, quoted
from gpusolve.io.text import dialect
from gpusolve.io.text.dialect import FILLED_LINE
from gpusolve.io.text.header import Top, names_in
from gpusolve.io.text.names import NO_QUANTITIES, Pair, Role, find_pair, role
from gpusolve.io.text.numbers import MISSING, NUMBER, QUANTITY, is_whole, parse, with_points

TOTAL = re.compile(r"(?:grand )?totals?:?|sum(?:me)?:?|gesamt:?", re.IGNORECASE)


@dataclass(frozen=True)
class Table:
    body: bytes  # the text of the rows
    first_line: int  # of the body
    separator: str | None = None
    decimal: str | None = None
    cells: np.ndarray = field(default_factory=lambda: np.empty((0, 0)))  # numbers, or strings
    header: Sequence[str] = ()  # the cells of the line above, however many
    may_be_title: bool = False  # as that line is divided like a sentence
    top: Top = field(default_factory=Top)

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def width(self) -> int:
        return self.cells.shape[1]

    @cached_property
    def names(self) -> list[str]:
        """One for each column, or none at all."""
        return list(self.header) if len(self.header) == self.width else []

    @cached_property
    def pair(self) -> Pair | None:
        return find_pair(self.names)

    @cached_property
    def _roles(self) -> list[Role]:
        """By name. But an `index` with a fraction, or a `label` of mostly such, is a quantity."""
        first, *others = self.names
        roles = [Role.COUNTER if first.lower() == "i" else role(first), *map(role, others)]
        for k, each in enumerate(roles):
            most = 0 if each is Role.COUNTER else (len(self) - 1) // 2
            if each in NO_QUANTITIES and self.fractions(k) > most:
                roles[k] = Role.UNKNOWN
        return roles if first else [Role.COUNTER, *roles[1:]]  # as pandas and R write it

    def role(self, column: int) -> Role:
        return self._roles[column] if self.names else Role.UNKNOWN

    def called(self, *roles: Role) -> list[int]:
        """The columns with one of these roles, unless they are empty."""
        named = range(len(self.names))
        return [k for k in named if self.role(k) in roles and not self.is_empty(k)]

    def title(self, column: int) -> str:
        """For a message."""
        return quoted(self.names[column]) if self.names and self.names[column] else str(column + 1)

    def is_empty(self, column: int) -> bool:
        return self.cells.dtype == object and not any(self.cells[:, column])

    def is_text(self, column: int) -> bool:
        """One number among words makes it a column of numbers, whose words are faults."""
        if self.cells.dtype != object or re.fullmatch(QUANTITY, self.cells[0, column]):
            return False
        cells = "\n".join(set(self.cells[:, column]) - {""})
        is_blank = bool(re.fullmatch(rf"(?:{MISSING}\n)++", cells + "\n"))
        return not is_blank and not re.search(rf"(?m)^{QUANTITY}$", cells)

    def is_distinct(self, column: int) -> bool:
        return len(set(self.cells[:, column].tolist())) == len(self)

    def counts_rows(self, column: int) -> bool:
        """From 0 or from 1."""
        cells = self.cells[:, column]
        if cells.dtype == object:
            if not all(map(str.isdecimal, cells)):
                return False
            cells = cells.astype(float)
        return bool((cells == np.arange(len(cells)) + (cells[0] == 1)).all())

    def fractions(self, column: int) -> int:
        """How many of its cells are numbers that are not whole."""
        cells = self.cells[:, column]
        if cells.dtype != object:
            return int((~is_whole(cells)).sum())
        return len(re.findall(r"(?m)^[-+]?\d*+[.,]0*+[1-9][\deE+-]*+$", "\n".join(cells)))

    def non_numbers(self, column: int) -> int:
        """How many of its cells are filled with something else."""
        cells = self.cells[:, column] if self.cells.dtype == object else ()
        return len(re.findall(rf"(?m)^(?!{NUMBER}$).", "\n".join(cells)))

    @cached_property
    def words(self) -> np.ndarray:
        """The cells as they were written."""
        return self.cells if self.cells.dtype == object else _divided(self)

    def numbers(self, columns: Sequence[int]) -> np.ndarray:
        """A cell that is not a number is refused."""
        cells = self.cells if columns == range(self.width) else self.cells.take(columns, axis=1)
        return _converted(self, cells, columns) if cells.dtype == object else cells

    def indices(
        self, columns: Sequence[int], first: int, lasts: tuple[float, ...], noun: str
    ) -> np.ndarray:
        """The columns as rows of integers, once checked to lie between `first` and `lasts`."""
        values = self.numbers(columns)
        fits = is_whole(values) & (values.real >= first) & (values.real <= lasts)
        if not fits.all():
            row, column = np.argwhere(~fits)[0]
            value = values[row, column]
            raise self.error(
                row,
                f"{value if value.imag else value.real:.15g} is not {noun}, "
                f"which must be a whole number from {first} to {lasts[column]:,}",
            )
        return values.real.T.astype(np.int32, order="C")

    def check_top(self, labels: Collection[str]) -> None:
        """A damaged first row that starts with a name looks like a header."""
        for line in self.top.unknown:
            if any(cell in labels for cell in line.cells[:2]):
                raise FormatError(
                    f"line {line.number}: {quoted(line.text)} names a vertex, but is not like the "
                    "rows below. If it is a row, correct it; if not, start it with #"
                )

    def check_total(self, used: Iterable[int | None]) -> None:
        """Only the cells that are passed over tell a spreadsheet's sums from a row."""
        if self.cells.dtype != object:
            return
        for column in set(range(self.width)).difference(used):
            *others, last = self.cells[:, column]
            if TOTAL.fullmatch(last) and others and last not in others:
                cause = "this seems to sum up the rows above; remove it, or move it up if it is one"
                raise self.error(len(self) - 1, cause, quote=True)

    def start(self, row: int) -> int:
        return next(islice(FILLED_LINE.finditer(self.body), row, None)).start()

    @cached_property
    def first_row(self) -> bytes:
        return self.body[(start := self.start(0)) : self.body.index(b"\n", start)]

    def line_at(self, position: int) -> tuple[int, str]:
        """The number and the text of the line that holds a position in the body."""
        start, end = self.body.rfind(b"\n", 0, position) + 1, self.body.index(b"\n", position)
        return self.first_line + self.body.count(b"\n", 0, position), quoted(self.body[start:end])

    def place(self, position: int) -> str:
        return "line {}: {}".format(*self.line_at(position))

    def error(self, row: int, cause: str, *, quote: bool = False) -> FormatError:
        line, written = self.line_at(self.start(row))
        return FormatError(f"line {line}: {cause}" + f": {written}" * quote)


def _divided(table: Table) -> np.ndarray:
    lines = b"".join(FILLED_LINE.findall(table.body)).decode().split("\n")  # and an empty one
    rows = dialect.split(lines, table.separator)
    if len(rows) < len(lines):
        row = [len(dialect.split([line, ""], table.separator)) for line in lines].index(1)
        raise table.error(row, "a quote opens and does not close on this line", quote=True)
    rows.pop()
    widths = np.fromiter(map(len, rows), int)
    width = widths.min()
    for longer in compress(rows, widths > width):
        if any(map(str.strip, longer[width:])):
            row = int((widths != widths[0]).argmax())
            first = table.line_at(table.start(0))[0]
            cause = f"the number of values is {widths[row]}, but on line {first} it is {widths[0]}"
            raise table.error(row, cause, quote=True)
        del longer[width:]  # separators that end the line
    cells = np.fromiter(map(str.strip, chain.from_iterable(rows)), object).reshape(-1, width)
    named = len(names_in(table.top.header, table.separator, width))
    while cells.shape[1] > max(named, 1) and not any(cells[:, -1]):
        cells = cells[:, :-1]
    return cells


def _converted(table: Table, cells: np.ndarray, columns: Sequence[int]) -> np.ndarray:
    """All cells are read as one column, so that they share their decimal mark."""

    def place(position: int) -> str:
        return table.place(table.start(text.count(b"\n", 0, position) // len(columns)))

    def parsed(start: int, stop: int) -> np.ndarray | None:
        values = parse(b"\n".join(lines[start:stop]), "|")
        return values if values is not None and values.shape == (stop - start, 1) else None

    text = "\n".join(cells.flat).encode()
    lines = with_points(text, table.decimal, table.separator, place).split(b"\n")
    if (values := parsed(0, len(lines))) is not None:
        return values.reshape(cells.shape)
    start, stop = 0, len(lines)
    while (middle := (start + stop) // 2) > start:  # NumPy's own message counts rows, not lines
        start, stop = (start, middle) if parsed(start, middle) is None else (middle, stop)
    row, k = divmod(start, len(columns))
    cause = "is not a number (a remark must start with #)" if cells[row, k] else "is missing"
    raise table.error(row, f"value {columns[k] + 1} {cause}", quote=True)
