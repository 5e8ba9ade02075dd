"""Where the rows of a table begin, and which line above them names the columns."""

from __future__ import annotations

import re
from io import BytesIO
from itertools import islice
from typing import NamedTuple

from gpusolve.io.errors import FormatError, quoted
from gpusolve.io.text import dialect
from gpusolve.io.text.names import KEYS, LONGEST_NAME, MOST_COLUMNS, Role, find_pair, role, words
from gpusolve.io.text.numbers import MISSING, NUMBER, QUANTITY

MOST_HEADER_LINES = 3
LEADING_NUMBER = re.compile(rf"\(?{NUMBER}")
IS_VALUE = re.compile(f"{QUANTITY}|{MISSING}").fullmatch
IS_RULE_OR_UNIT = re.compile(r"[(\[].*[)\]]|[-=_ ]*").fullmatch
SPACED_NAME = re.compile(r"(?i)\S+(?: (?:node|vertex|bus|id|\([^(]*?\)|\[[^[]*?\])(?!\S))*")


class Line(NamedTuple):
    number: int
    text: str
    cells: list[str]


class Top(NamedTuple):
    """What stands above the rows."""

    separator: str | None = None  # of the rows, if they hold words
    header: str = ""
    comments: tuple[str, ...] = ()  # below that, last first; NumPy and SNAP name the columns in one
    unknown: tuple[Line, ...] = ()  # lines that are passed over with nothing to prove them words
    doubtful: Line | None = None  # one of them, which may be a damaged first row
    length: int = 0  # in lines


def find_top(text: bytes, bare: bytes) -> Top:
    """`bare` is `text` without its comments."""
    numbered = enumerate(zip(BytesIO(text), BytesIO(bare), strict=True), 1)
    filled = ((k, line) for k, (line, rest) in numbered if dialect.FILLED_LINE.match(rest))
    if not (sample := dict(islice(filled, dialect.SAMPLED_LINES))):
        raise FormatError("it holds no rows of numbers, only comments")
    separator = dialect.separator_of_words(b"".join(sample.values()))
    lines = [_line(k, line, separator) for k, line in sample.items()]
    known = [line for line in lines[:MOST_HEADER_LINES] if _is_header(line, lines, text)]
    width = len(lines[-1].cells)
    paired = [line for line in known if find_pair(line.cells) and len(line.cells) == width]
    if paired and _has_words(lines[-1:]):  # below the names of the ends, `load` is a vertex
        known = paired[:1]
    count = _count_above(lines, known, separator)
    above, row = lines[:count], lines[count]
    named = [Line(0, "", []), *(line for line in above if not _is_rule(line))]
    if len(named) > 2 and named[-1] not in known and _gives_units(named[-1], named[-2]):
        named.pop()
    between = b"".join(islice(BytesIO(text), named[-1].number, row.number - 1)).decode()
    comments = (*re.findall(r"(?m)^[ \t]*+[#%!/]++ *+(.*\S)", between)[::-1][:MOST_HEADER_LINES],)
    unknown = tuple(line for line in above if line not in known)
    doubtful = named[-1] if named[-1] in unknown and _is_nearly(named, row, known) else None
    return Top(separator, named[-1].text, comments, unknown, doubtful, count and above[-1].number)


def names_in(header: str, separator: str | None, width: int) -> list[str]:
    """A name for each column if the line can be divided so, and otherwise just its cells."""
    header = header[: LONGEST_NAME * (width + MOST_COLUMNS)]
    marks = [separator] if separator else [m for m in ("\t", None, ",", ";") if (m or "") in header]
    ways = [[cell.strip(' "') for cell in dialect.split([header], mark)[0]] for mark in marks]
    ways.append(header.strip('"').split(separator))
    if separator is None:
        ways += [SPACED_NAME.findall(header), re.split(r"\s\s+", header.strip())]
    for names in ways:
        while len(names) > width and not names[-1]:
            names.pop()
    return next((names for names in ways if len(names) == width), max(ways[: len(marks)], key=len))


def _line(number: int, written: bytes, separator: str | None) -> Line:
    text = dialect.without_comments_between_words(written, separator).decode().rstrip()
    cells = dialect.split([text[: LONGEST_NAME * MOST_COLUMNS]], separator)[0][:MOST_COLUMNS]
    return Line(number, text, [cell.strip() for cell in cells])


def _is_rule(line: Line) -> bool:
    """Or a line of units in brackets."""
    return all(map(IS_RULE_OR_UNIT, line.cells))


def _is_header(line: Line, lines: list[Line], text: bytes) -> bool:
    """Whether its names prove it one."""
    if _starts_with_number(line) or any(re.fullmatch(NUMBER, cell) for cell in line.cells):
        return False
    pair = find_pair(line.cells)
    if pair and pair.layout and pair.is_plain:
        return True
    if _has_values(lines[1:]):
        is_title = len(line.cells) == 1 and len(words(line.cells[0])) > 1
        names = [cell for cell in line.cells if not cell[-1:].isdigit()]
        if not is_title and any(role(name) is not Role.UNKNOWN for name in names):
            return True
    elif not (pair and pair.is_plain) or line.cells[pair.columns[0]] in ("a", "A"):
        return False
    if pair is None or _starts_with_number(lines[-1]):
        return pair is not None
    # `node1,node2` and `u,v` are edges if such vertices come again.
    ends = "|".join(re.sub(r"\d+", r"\\d+", re.escape(line.cells[k])) for k in pair.columns)
    cells = re.finditer(rf'(?<![^\s,;"])(?:{ends})(?![^\s,;"])'.encode(), text)
    return len(list(islice(cells, 3))) < 3


def _has_values(lines: list[Line]) -> bool:
    return any(IS_VALUE(cell) for line in lines for cell in line.cells)


def _has_words(lines: list[Line]) -> bool:
    return any(cell and not IS_VALUE(cell) for line in lines for cell in line.cells)


def _count_above(lines: list[Line], known: list[Line], separator: str | None) -> int:
    rows = lines[min(MOST_HEADER_LINES, len(lines) - 1) :]
    for k, line in enumerate(lines[: MOST_HEADER_LINES + 1]):
        if _starts_with_number(line):
            is_row = not _names_unnamed_index(line, lines[:k], lines[k + 1 :])
        elif _is_rule(line) and (len(line.cells) > 1 or "-" in line.text):
            is_row = False
        elif all(IS_VALUE(cell) for cell in line.cells if cell):
            is_row = True
        else:
            is_title = bool(known) and line.number <= known[-1].number
            is_row = not is_title and _is_like(line, rows, bool(known), separator)
        if is_row:
            return k
    raise FormatError(
        f"line {lines[0].number}: no rows of numbers begin at or just below "
        f"{quoted(lines[0].text)}. The lines of a long title must start with #"
    )


def _starts_with_number(line: Line) -> bool:
    """A damaged first row counts, so that it is reported and not dropped as a title."""
    cells = re.findall(r'[^\s,;"]+', line.text[:1000])
    starts = [LEADING_NUMBER.match(cell) for cell in cells]
    digits_first = [start and not start[0][-1:].isalpha() for start in starts]
    return all(digits_first) or bool(starts[0] and starts[0][0] == cells[0])


def _names_unnamed_index(line: Line, above: list[Line], below: list[Line]) -> bool:
    """pandas and R write `,0,1` over a table that has no names of its own."""
    is_first = all(len(each.cells) != len(line.cells) or not each.cells[-1] for each in above)
    is_labelled = bool(below and re.match(r'"?[^\s,;"]', below[0].text))
    is_numbers = bool(re.fullmatch(r'(?:"")?(?:[,;\t]"?\d+"?)+', line.text))
    return is_numbers and is_labelled and (is_first or line.cells[1:] == ["0"])


def _is_like(line: Line, rows: list[Line], below_header: bool, separator: str | None) -> bool:
    """Whether a line that starts with a word is a row like these."""
    cells, width = line.cells, len(rows[0].cells)
    if sum(map(bool, cells)) < 2 or (len(cells) != width and not below_header):
        return False
    has_names = not any(map(_starts_with_number, rows))
    values = [cell for cell in cells if IS_VALUE(cell) and cell not in ("-", "%")]
    if below_header:
        return bool(values) or _has_words(rows)
    if not _has_values(rows):
        return True
    are_counts = all(map(str.isdigit, values))
    if not values or (are_counts and role(cells[0]) in KEYS and cells[0].isalpha()):
        return False
    return has_names or (not are_counts and (separator is not None or len(values) > 1))


def _gives_units(line: Line, header: Line) -> bool:
    """Units repeat, unlike names, and a vertex or a row's number has none."""
    if len(line.cells) != len(header.cells):
        return False
    pair, units = find_pair(header.cells), list(filter(None, line.cells))
    keys = [k for k, name in enumerate(header.cells) if role(name) in KEYS]
    has_gap = any(IS_RULE_OR_UNIT(line.cells[k]) for k in (pair.columns if pair else keys))
    return has_gap or "-" in units or len(set(units)) < len(units)


def _is_nearly(above: list[Line], row: Line, known: list[Line]) -> bool:
    """Whether the last is like the row but for its first cell, or like `about 1.5` below names."""
    before, line = above[-2:]
    first, *others = line.cells
    if len(before.cells) == len(row.cells) and re.search(r"\d[.,]\d", line.text):
        return True
    if not others:  # a second name for the only column
        return bool(known) and len(known[-1].cells) == 1 and " " not in first
    is_word = bool(first) and role(first) is Role.UNKNOWN
    return is_word and len(line.cells) == len(row.cells) and all(map(IS_VALUE, others))
