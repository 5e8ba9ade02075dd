"""How far from zero rounding can have left the row sums of an exact Laplacian."""

from decimal import Decimal
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike

DOUBLE, SINGLE = float(np.finfo(np.float64).eps), float(np.finfo(np.float32).eps)
FEWEST_DIGITS, MOST_DIGITS = 6, 15  # with more, an entry is as good as its type
LONG_SUM = 64.0  # beyond this many equal terms, rounding errors pile up instead of cancelling


class Rounding(NamedTuple):
    """With m entries of absolute sum s, a row's bound adds these up, each times its factor."""

    entries: float  # s: each was rounded
    scattered: float = 0.0  # s·√m: so was each step of the diagonal's sum
    piled_up: float = 0.0  # s·(m − LONG_SUM): always the same way
    decimals: float = 0.0  # m: each was cut at one decimal place

    @property
    def is_at_last_digit(self) -> bool:
        """Of MOST_DIGITS. A ground that it could hide would leave no digit of x's mean right."""
        return 10.0**-MOST_DIGITS < self.entries < 10.0 ** (1 - MOST_DIGITS)

    @classmethod
    def of_type(cls, dtype: DTypeLike, roundings: int = 1) -> Self:
        """What computing in `dtype` usually leaves. In single precision, a pile-up could hide
        a real ground, so that needs more evidence."""
        epsilon = roundings * float(np.finfo(dtype).eps)
        return cls(2 * epsilon, epsilon, DOUBLE / 2)

    @classmethod
    def of_digits(cls, diagonal: list[float], links: list[float], dtype: np.dtype) -> Self | None:
        """The most that a matrix with these entries can have suffered, if that is more than usual.

        Links that use far fewer digits than the diagonal, as in L + 1e-13·I, were not rounded.
        """
        is_single = np.finfo(dtype).bits == 32
        if not is_single and any(map(_is_full_double, diagonal + links)):  # spares counting digits
            return None
        own, others = ([_written(x, is_single) for x in each if x] for each in (diagonal, links))
        if not others:
            return None
        digits, link_digits = (max(map(_digits, each)) for each in (own + others, others))
        places, link_places = (max(map(_places, each)) for each in (own + others, others))
        if link_digits >= 8 and not is_single:  # it may have been single precision before
            is_single = all(_is_single(float(x), digits) for x in own + others)
        usual = cls(2 * SINGLE, SINGLE, SINGLE / 2) if is_single else cls.of_type(np.float64)
        fills_them = link_digits >= max(digits - 2, 4) or (
            link_digits >= 4 and link_places == places
        )
        if digits > MOST_DIGITS or not fills_them:
            return usual if is_single else None
        entries = usual.entries + 5 * 10.0 ** -max(digits, FEWEST_DIGITS)
        return usual._replace(entries=entries, decimals=0.5 * 10.0**-places)


def _written(x: float, is_single: bool) -> Decimal:
    """The shortest decimal that reads back as x."""
    return Decimal(str(np.float32(x)) if is_single else repr(x)).normalize()


def _is_full_double(x: float) -> bool:
    is_long = _digits(_written(x, False)) > MOST_DIGITS
    return is_long and not (_is_single(x, MOST_DIGITS + 1) or _is_single(x, MOST_DIGITS + 2))


def _is_single(x: float, digits: int) -> bool:
    with np.errstate(over="ignore"):
        return float(f"{float(np.float32(x)):.{digits - 1}e}") == x


def _digits(x: Decimal) -> int:
    return len(x.as_tuple().digits)


def _places(x: Decimal) -> int:
    return -int(x.as_tuple().exponent)
