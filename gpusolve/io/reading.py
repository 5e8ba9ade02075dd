"""Tells a file's format from its content, and gives what it holds the shape that was asked for."""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp

from gpusolve.io.binary import read_variables
from gpusolve.io.content import as_text, read_content, suffix
from gpusolve.io.errors import FormatError, quoted
from gpusolve.io.limits import check_memory
from gpusolve.io.market import find_banner, read_market
from gpusolve.io.text_matrix import LAYOUTS, read_text_matrix
from gpusolve.io.text_vectors import read_text_vectors

EDGE_SUFFIXES = (".edges", ".edgelist", ".el")
NEEDS_MORE_THAN_A_TABLE = {
    ".mtx": "line 1: the banner is missing; it should be like "
    "'%%MatrixMarket matrix coordinate real general'",
    ".npy": "it does not begin as a .npy file does; save it again with numpy.save",
    ".npz": "it does not begin as a .npz file does; save it again",
    **dict.fromkeys(
        (".rb", ".hb", ".rua", ".rsa"),
        "Harwell-Boeing and Rutherford-Boeing files are not supported; use Matrix Market",
    ),
    ".graph": "METIS adjacency lists are not supported; use an edge list or Matrix Market",
}
MOST_NAMES_SHOWN = 8


def read_matrix(
    path: str | os.PathLike[str], *, name: str | None = None, layout: str | None = None
) -> sp.csr_array:
    """The matrix in a Matrix Market, .npz, .npy, .mat or text file.

    name: which variable of a .mat or .npz file; by default `A`, or the only square one.
    layout: what a text table lists, where it is not plain: "edges" of a graph, which is read as
        its Laplacian, "triplets" of row, column and value, or "dense" rows.
    """
    return read_matrix_and_layout(Path(path), name, layout)[0]


def read_matrix_and_layout(
    path: Path, name: str | None, layout: str | None
) -> tuple[sp.csr_array, str | None]:
    """The layout is None unless the file is a text table."""
    if layout not in (None, *LAYOUTS):
        raise ValueError(f"layout is {layout!r}; use one of {LAYOUTS}")
    with _naming(path):
        found = _read(path, name, "A", lambda shape: len(shape) == 2 and shape[0] == shape[1] > 1)
        if isinstance(found, bytes):
            implied = "edges" if suffix(path) in EDGE_SUFFIXES else None
            found, layout = read_text_matrix(found, layout or implied)
        elif layout is not None:
            raise FormatError("it is not a text table, so it has its own layout; leave that out")
        if found.ndim != 2:
            raise FormatError(f"it holds an array of shape {found.shape}, not a matrix")
        return sp.csr_array(found), layout


def read_vectors(
    path: str | os.PathLike[str], *, name: str | None = None, rows: int | None = None
) -> np.ndarray:
    """The right-hand sides in a file: shape (n,) for one row or column, and otherwise (n, k).

    name: which variable of a .mat or .npz file; by default `b`, or the only one that fits.
    rows: the n that is needed. It settles some doubts, and any other size is refused.
    """

    def fits(shape: tuple[int, ...]) -> bool:
        is_oblong = len(shape) == 1 or (len(shape) == 2 and shape[0] != shape[1])
        return is_oblong and (rows is None or shape[0] == rows or shape == (1, rows))

    with _naming(Path(path)):
        found = _read(Path(path), name, "b", fits)
        if isinstance(found, bytes):
            found = read_text_vectors(found, rows)
        if found.ndim not in (1, 2):
            raise FormatError(f"it holds an array of shape {found.shape}, not vectors")
        is_one = found.shape[1:] in ((), (1,)) or (found.shape[0] == 1 != rows)
        shape = (math.prod(found.shape),) if is_one else found.shape
        if rows is not None and shape[0] != rows:
            raise FormatError(_wrong_size(shape, rows))
        if not isinstance(found, np.ndarray):
            check_memory(found.dtype.itemsize * math.prod(shape), f"a dense array of shape {shape}")
            found = found.toarray()
        return found.reshape(shape)


def _wrong_size(shape: tuple[int, ...], rows: int) -> str:
    hint = ""
    if shape[1:] == (rows,):
        hint = "; transpose it, so that each right-hand side is a column"
    elif math.prod(shape) == rows:
        hint = "; if these are one vector, put one value on each line"
    elif shape[0] == rows + 1:
        hint = "; if the first line is a count or a title, start it with #"
    size = " x ".join(f"{side:,}" for side in shape)
    return f"it holds {size} values, but the matrix has {rows:,} rows{hint}"


def _read(path: Path, name: str | None, usual: str, fits: Callable[[Any], bool]) -> Any:
    """An array, or the text of a table."""
    content = read_content(path)
    variables = read_variables(content, suffix(path))
    if variables is not None and list(variables) != [""]:
        return _choose(variables, name, usual, fits)
    if name is not None:
        raise FormatError(f"it has no named variables; leave out the name {quoted(name)}")
    if variables is not None:
        return variables[""]
    text = as_text(content)
    del content
    if text.isspace():
        raise FormatError("it is empty")
    if banner := find_banner(text):
        return read_market(text, banner)
    if cause := NEEDS_MORE_THAN_A_TABLE.get(suffix(path)):
        raise FormatError(cause)
    return text


def _choose(
    variables: dict[str, Any], name: str | None, usual: str, fits: Callable[[Any], bool]
) -> Any:
    if name is not None:
        candidates = [name] if name in variables else []
    else:
        called_so = [each for each in variables if each.rpartition(".")[2] == usual]
        fitting = [each for each, value in variables.items() if fits(value.shape)]
        # A lone variable may be of any shape, unless its name says that it is the other operand.
        lone = [each for each in variables if len(variables) == 1 and each not in ("A", "b")]
        candidates = called_so or fitting or lone
    if len(candidates) == 1:
        return variables[candidates[0]]
    held = [f"{quoted(each)} {value.shape}" for each, value in variables.items()]
    listed = ", ".join(held[:MOST_NAMES_SHOWN] + ["..."] * (len(held) > MOST_NAMES_SHOWN))
    cause = (
        f"it is not clear which variable is {usual}"
        if name is None
        else f"it has no {quoted(name)}"
    )
    raise FormatError(f"{cause}; give the name of one of {listed}")


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except FormatError as error:
        error.args = (f"{path}: {error}",)
        raise
