"""The classes of shapes, and the tiling that each gets on a card that has not been tuned."""

from __future__ import annotations

from functools import cache

from gpusolve.blas.compute import Arithmetic
from gpusolve.blas.tiling import Tiling
from gpusolve.runtime.gpu import Card

NARROW = 64

# The rows, columns and depth at which the tuner times each class.
SHAPES = {
    "small": (512, 512, 512),
    "medium": (1600, 1600, 1600),
    "large": (4096, 4096, 4096),
    "narrow": (16384, NARROW, 1024),
}

_ORDINARY = {
    "small": Tiling(32, 64, 16, 32, 16, 3),
    "medium": Tiling(64, 128, 16, 64, 32, 3),
    "large": Tiling(128, 128, 16, 64, 32, 3),
    "narrow": Tiling(64, 64, 16, 32, 32, 3),
}
_ORDINARY_DOUBLE = {
    "small": Tiling(32, 64, 16, 32, 16, 3),
    "medium": Tiling(64, 64, 16, 32, 32, 3),
    "large": Tiling(128, 128, 16, 64, 32, 3),
    "narrow": Tiling(64, 64, 16, 32, 32, 3),
}
_TENSOR = {
    "small": Tiling(32, 64, 8, 32, 16, 3),
    "medium": Tiling(64, 128, 4, 64, 32, 3),
    "large": Tiling(128, 128, 4, 64, 64, 3),
    "narrow": Tiling(64, 64, 8, 32, 32, 3),
}
_TENSOR_DOUBLE = {
    "small": Tiling(32, 64, 4, 32, 16, 3),
    "medium": Tiling(64, 64, 4, 32, 32, 3),
    "large": Tiling(128, 128, 4, 64, 32, 3),
    "narrow": Tiling(64, 64, 4, 32, 32, 3),
}


def shape_class(rows: int, columns: int) -> str:
    if min(rows, columns) <= NARROW and max(rows, columns) > 1024:
        return "narrow"
    return "small" if rows * columns < 900**2 else "medium" if rows * columns < 2800**2 else "large"


@cache
def default_tiling(card: Card, arithmetic: Arithmetic, shape: str) -> Tiling:
    """The best on an H200, cut down if the card has less shared memory."""
    single, double = (
        (_TENSOR, _TENSOR_DOUBLE) if arithmetic.tensor else (_ORDINARY, _ORDINARY_DOUBLE)
    )
    tiling = (double if arithmetic.sum.itemsize == 8 else single)[shape]
    while not tiling.resident(arithmetic, card):
        if tiling.stages > 2:
            tiling = tiling._replace(stages=tiling.stages - 1)
        else:
            tiling = tiling._replace(layers=tiling.layers // 2)
    return tiling
