"""Numbers as people write them, on NumPy's reader. No step adds or removes a line end."""

from __future__ import annotations

import re
from collections.abc import Callable
from io import BytesIO

import numpy as np

from gpusolve.io.errors import FormatError

DECIMALS = (".", ",")
SET_DECIMAL = "set decimal='.' or decimal=',' (--decimal)"
NUMBER = r"[-+−]?(?:(?:\d++[.,]?+\d*+|[.,]\d++)(?:[eEdD]?[-+]\d++|[eEdD]\d++)?|(?i:inf|nan))"
SPREADSHEET_ERROR = (
    r"#(?:N/A|DIV/0!|VALUE!|REF!|NUM!|NAME\?"
    r"|(?:[^\sa-z#,;!?]{3,20}[!?]|N/?[VDB]|GETTING_DATA)(?=[ \t]*(?:[,;\t\n\"]|$)))"
)
MISSING = (
    rf"(?:{SPREADSHEET_ERROR}|NA|na|<NA>|Err:\d+|--?|[–—?.%]"
    r"|(?i:n/a|n\.a\.?|nan|null|none|nil|missing|error|tbd))"
)
# Meant as a number, though perhaps not one that can be read: $5, <0.1, 1'000, 1/2, 50%, 2.5 kN.
QUANTITY = (
    r"(?:[-+−($€£<>~'= ]*+[.,]?\d[\d.,'’ \u00a0\u202f]*+(?:[eEdD][-+]?\d++|/\d++)?"
    rf"(?:[-+][\d.eE+-]++[ij]\)?|[^\d\s]{{0,8}})|{NUMBER})"
)
REPAIRS = [
    (rb"(\.\d++)([-+]\d{3})(?![\w.])", rb"\1e\2"),  # Fortran's 1.0-100
    (rb"i(?<=[\d.]i)\b", b"j"),  # MATLAB's 1+2i
]

Place = Callable[[int], str]  # names the line of the file that holds a position in a text


def is_whole(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values) & (values == np.rint(values.real))


def parse(plain: bytes, separator: str | None) -> np.ndarray | None:
    """The rows of a text that has decimal points and no quotes, if it is all numbers."""
    if (values := _load(plain, separator, float)) is not None:
        return values
    plain = _repaired(plain)
    return _load(plain, separator, complex if b"j" in plain else float)


def _load(plain: bytes, separator: str | None, dtype: type) -> np.ndarray | None:
    if not plain or plain.isspace():
        return None
    try:
        return np.loadtxt(
            BytesIO(plain), dtype, comments=None, delimiter=separator, ndmin=2, encoding="ascii"
        )
    except ValueError:
        return None


def _repaired(plain: bytes) -> bytes:
    """Each costs a pass, so they are made only once the text has failed as it is."""
    plain = plain.replace("−".encode(), b"-").translate(bytes.maketrans(b"dD", b"ee"))  # 1.0D+00
    for pattern, replacement in REPAIRS:
        plain = re.sub(pattern, replacement, plain)
    # Separators that end a line go too. Backwards, the search can skip from line to line.
    return re.sub(rb"\n[ \t,;]+", b"\n", plain[::-1])[::-1]


def with_points(text: bytes, decimal: str | None, separator: str | None, place: Place) -> bytes:
    """Decimal points, and no marks between thousands. Every comma in `text` is inside a number."""
    if b"," not in text:
        is_grouped = decimal == "," and not _stray_mark(text, ".")
        return text.replace(b".", b"") if is_grouped else text
    if decimal is None:
        _check_decimal_commas(text, separator, place)
        return text.replace(b",", b".")
    thousands = "," if decimal == "." else "."
    if stray := _stray_mark(text, thousands) or re.search(
        rf"[{decimal}]\d++[{decimal}]".encode(), text
    ):
        raise FormatError(
            f"{place(stray.start())} has a number that cannot have '{decimal}' as its decimal "
            f"mark and '{thousands}' between its thousands. "
            "Correct it, or decimal= (--decimal)"
        )
    return text.replace(thousands.encode(), b"").replace(b",", b".")


def grouped(thousands: str) -> str:
    """The pattern of a whole number with marks between its thousands."""
    return rf"[1-9]\d{{0,2}}(?:[{thousands}]\d{{3}})++(?![\deEdD{thousands}])"


def _stray_mark(text: bytes, mark: str) -> re.Match[bytes] | None:
    """The first number in which `mark` cannot stand between thousands."""
    other = "," if mark == "." else "."
    proper = rf"{grouped(mark)}(?:[{other}]\d*+)?+(?![.,])"
    return re.search(rf"(?<![\d.,])(?!{proper})[\d{other}]*+[{mark}]".encode(), text)


def _check_decimal_commas(text: bytes, separator: str | None, place: Place) -> None:
    comma = text.index(b",")
    if b"." in text:
        other = place(text.index(b".")).partition(":")[0]
        raise FormatError(
            f"{place(comma)} seems to have a comma inside a number, but {other} has a point. Use "
            f"one decimal mark, one separator and no marks between thousands, or {SET_DECIMAL}"
        )
    twice = re.search(rb",\d++,", text)
    if twice or (separator != ";" and not _stray_mark(text, ",")):
        raise FormatError(
            f"{place(twice.start() if twice else comma)} may have a decimal comma or a comma "
            f"between thousands; {SET_DECIMAL} to say which is the decimal mark"
        )
