"""How lines divide into cells: comments, separators and quotes."""

from __future__ import annotations

import csv
import re
from collections import Counter
from io import BytesIO
from itertools import islice, repeat
from typing import Literal

from gpusolve.io.errors import FormatError
from gpusolve.io.text.numbers import SET_DECIMAL, SPREADSHEET_ERROR, Place, grouped

Columns = Literal["one", "several", "unknown"]  # what the kind of file says of its width

SAMPLED_LINES, SAMPLED_BYTES = 20, 100_000
ADD_HEADER = "add a first line that names the columns, such as 'b' or 'b1,b2'"
# A comment starts a line or follows a space, unlike the marks in 1.#INF, #N/A, 50% and 50 %.
COMMENTS = {
    b"#": rb"#(?<!\S#)(?!%b).*" % SPREADSHEET_ERROR[1:].encode(),
    b"%": rb"%(?:(?<![^\n]%).*|(?<=\s%) *[^\s;,].*|(?<=[^\d][ \t]%).*)",
    b"!": rb"!(?<!\S!).*",
    b"//": rb"//(?<!\S//).*",
}
OUTSIDE_QUOTES = rb'(?:[^"\n]*+"[^"\n]*+")*?[^"\n]*?'
# Between separators, a comment follows a number or a quote, or has a space after its mark.
END_OF_VALUE = (
    rb'(?:(?:(?<![^\n,;\t]) *+[-+.\d][\d.,eEdD+-]{0,40}+|(?<=")) ++|(?<=[,;\t]) ++(?=\S\S?\s))'
)
FILLED_LINE = re.compile(rb'^[ \t,;"]*+.+\n', re.MULTILINE)
SPACED_VALUES = re.compile(rb"[^,\s][ \t]++[^,\s]")
LOOSE_COMMA = re.compile(rb",(?=[,\s])")  # which is in no number
DECIMAL_COLUMN = re.compile(rb"(?:[ \t]*+(?:[-+]?\d++(?:,\d++)?(?:[eEdD][-+]?\d++)?)?[ \t,]*+\n)*+")
# Whole numbers are not written as 05, -0 or 25e3, and rows are not ragged.
ONLY_AS_DECIMAL = re.compile(rb",0\d|-0,|,\d\d+[eEdD]|^[ \t]*+[^,\n]++$", re.MULTILINE)
GROUPED = rf"[-+]?(?:(?:{grouped(',')}|\d++)(?:\.\d++)?|{grouped('.')}(?:,\d++)?)".encode()
GROUPED_COLUMN = re.compile(rb"(?:[ \t]*+(?:(?:%b)[ \t]*+)?\n)*+" % GROUPED)
COMMA_NUMBER = rb" *(?:[-+]?\d+,\d[\deEdD+-]*|(?=[^\",]*,)%b) *" % GROUPED
FORMULA_STARTS = tuple("=+-@\t\r＝＋－＠")


def without_comments(text: bytes) -> bytes:
    for mark, pattern in COMMENTS.items():
        if mark in text:
            text = re.sub(pattern, b"", text)
    return text


def without_comments_between_words(text: bytes, separator: str | None) -> bytes:
    """Slower, but it spares the marks in cells such as `Bus #5`."""
    before = rb"[ \t]*+|" + OUTSIDE_QUOTES + (END_OF_VALUE if separator else b"")
    for mark, pattern in COMMENTS.items():
        if mark in text:
            text = re.sub(rb"(?m)^(?=.*%b)(%b)%b" % (mark, before, pattern), rb"\1", text)
    return text


def separator_of_words(text: bytes) -> str | None:
    """The one that divides most of the first lines alike; None for spaces."""
    bare = (without_comments_between_words(line, ",") for line in BytesIO(text))
    sample = islice(filter(FILLED_LINE.match, bare), SAMPLED_LINES)
    lines = [re.sub(rb'"[^"]*"', b"q", line).partition(b" # ")[0].strip(b" \n") for line in sample]
    votes = {}
    for mark in ";\t,":
        counts = Counter(line.count(mark.encode()) for line in lines)
        votes[mark] = max((times for count, times in counts.items() if count), default=0)
    is_spaced = votes[","] and SPACED_VALUES.search(lines[-1], 0, SAMPLED_BYTES)
    if is_spaced and not re.search(rb",(?:(?!\d)|(?<!\d,))", b"\n".join(lines)):
        votes[","] = 0  # they are decimal commas
    best = max(votes, key=votes.__getitem__)
    return best if any(best.encode() in line for line in lines[-2:]) and votes[best] else None


def separator_of_numbers(
    body: bytes, columns: Columns, header: str, decimal: str | None, place: Place
) -> str | None:
    """For a text without quotes, in which a comma may also be part of a number."""
    if b";" in body:
        return ";"
    if b"," not in body:
        return None
    if SPACED_VALUES.search(body, 0, SAMPLED_BYTES):
        return "," if re.search(rb",[ \t\n]", body) else None  # a decimal comma has a digit next
    if columns == "several" or not re.search(rb",\d", body):
        return ","
    is_one = columns == "one" or bool(re.fullmatch(r"\s*[^\s,]+(?: [(\[][^,]*)?", header))
    is_grouped = bool(GROUPED_COLUMN.fullmatch(body))
    if not DECIMAL_COLUMN.fullmatch(body):
        is_one = is_one or (is_grouped and bool(decimal and ONLY_AS_DECIMAL.search(body)))
        return None if is_grouped and is_one else ","
    is_tidy = columns == "one" or not LOOSE_COMMA.search(body)  # `4,5,` may be either
    is_one = is_tidy and (is_one or bool(ONLY_AS_DECIMAL.search(body)))
    is_two = bool(re.search(r", *[^\s,]" if header.islower() else r",[^\s,]", header))  # `Load, kN`
    if is_one != is_two:
        return None if is_one else ","
    if decimal == "," or (decimal and not is_grouped):
        return None if decimal == "," else ","
    ways = [SET_DECIMAL] * (not decimal) + [ADD_HEADER] * (is_tidy and not is_two)
    raise FormatError(
        f"{place(body.index(b','))} may be one number with "
        f"{'a comma between thousands' if decimal else 'a decimal comma'}, or two whole numbers; "
        + (", or ".join(ways) or "put numbers with commas in quotes")
    )


def quotes_guard_commas(body: bytes) -> bool:
    """As in "1,5". Quotes around whole lines, as in "4,6,2.5", guard nothing."""
    if b'"' not in body or not re.search(rb'"%b"' % COMMA_NUMBER, body):
        return False
    return not re.search(rb'(?m)^"(?!%b")[^",\n]*+,[^"\n]*+"$' % COMMA_NUMBER, body[:SAMPLED_BYTES])


def split(lines: list[str], separator: str | None) -> list[list[str]]:
    """The cells of each line. A quote that stays open joins lines."""
    if separator is None:
        lines = "\n".join(lines).replace("\t", " ").split("\n")
        lines = list(map(str.strip, lines, repeat(" ")))
    try:
        return list(csv.reader(lines, delimiter=separator or " ", skipinitialspace=True))
    except csv.Error as error:
        raise FormatError(f"a cell is too long ({error}); look for an unclosed quote") from None


def defused(label: str) -> str:
    """With the apostrophe that keeps a spreadsheet from running it as a formula."""
    return "'" + label if label.lstrip("' ").startswith(FORMULA_STARTS) else label
