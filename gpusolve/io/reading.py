"""Tells a file's format from its content, and gives what it holds the shape that was asked for."""

from __future__ import annotations

import math
import os
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike

from gpusolve.io.binary import read_variables
from gpusolve.io.content import as_text, read_content, suffix
from gpusolve.io.errors import FormatError, Warn, quoted
from gpusolve.io.limits import check_memory
from gpusolve.io.market import BANNER, read_market
from gpusolve.io.text.matrix import LAYOUTS, Reading, read_text_matrix
from gpusolve.io.text.numbers import DECIMALS
from gpusolve.io.text.vectors import as_labels, read_text_vectors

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
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    layout: str | None = None,
    weight: str | None = None,
    decimal: str | None = None,
) -> sp.csr_array:
    """The matrix in a Matrix Market, .npz, .npy, .mat or text file.

    name: which variable of a .mat or .npz file; by default `A`, or the only square one.
    layout: what a text table lists, where it is not plain: "edges" of a graph, which is read as
        its Laplacian, "triplets" of row, column and value, or "dense" rows.
    weight: the column of a list's weights or values, by name or by number from 1, or "none".
    decimal: the decimal mark of a text, "." or ",". The other may then stand between thousands.
    """
    return matrix_in(Path(path), name, layout, weight, decimal).matrix


def read_graph(
    path: str | os.PathLike[str], *, weight: str | None = None, decimal: str | None = None
) -> tuple[sp.csr_array, np.ndarray]:
    """The Laplacian of an edge list, and the label of the vertex in each of its rows.

    Labels are the file's numbers, or its names in the order in which they first appear.
    `weight` and `decimal` are as in `read_matrix`.
    """
    reading = matrix_in(Path(path), None, "edges", weight, decimal)
    assert reading.labels is not None
    return reading.matrix, reading.labels


def read_vectors(
    path: str | os.PathLike[str],
    *,
    name: str | None = None,
    rows: int | None = None,
    labels: ArrayLike | None = None,
    decimal: str | None = None,
) -> np.ndarray:
    """The right-hand sides in a file: shape (n,) for one row or column, and otherwise (n, k).

    name: which variable of a .mat or .npz file; by default `b`, or the only one that fits.
    rows: the n that is needed. It settles some doubts, and any other size is refused.
    labels: a graph's, from `read_graph`. A table that is keyed by them is put in their order.
    decimal: as in `read_matrix`.
    """
    labels = None if labels is None else as_labels(labels, rows)
    return vectors_in(Path(path), name, rows, labels, decimal)[0]


def matrix_in(
    path: Path, name: str | None, layout: str | None, weight: str | None, decimal: str | None
) -> Reading:
    """`read_matrix`, with an account of how the file was read."""
    if layout not in (None, *LAYOUTS):
        raise ValueError(f"layout is {layout!r}; use one of {LAYOUTS}")
    with _naming(path) as warn:
        found = _read(path, name, "A", _is_square, decimal)
        if isinstance(found, bytes):
            implied = "edges" if suffix(path) in EDGE_SUFFIXES else None
            reading = read_text_matrix(found, layout or implied, weight, decimal, warn)
            return reading._replace(matrix=sp.csr_array(reading.matrix))
        if layout is not None or weight is not None:
            raise FormatError(
                "it holds a matrix with its own layout and values, not an edge list or another "
                "text table; read it as a matrix, and leave those out"
            )
        if found.ndim != 2:
            raise FormatError(f"it holds an array of shape {found.shape}, not a matrix")
        return Reading(sp.csr_array(found))


def vectors_in(
    path: Path, name: str | None, rows: int | None, labels: np.ndarray | None, decimal: str | None
) -> tuple[np.ndarray, bool]:
    """`read_vectors`, and whether the rows were placed by their labels."""
    rows = rows if labels is None else len(labels)

    def fits(shape: tuple[int, ...]) -> bool:
        is_oblong = len(shape) == 1 or (len(shape) == 2 and shape[0] != shape[1])
        return is_oblong and (rows is None or shape[0] == rows or shape == (1, rows))

    with _naming(path) as warn:
        found, is_keyed = _read(path, name, "b", fits, decimal), False
        if isinstance(found, bytes):
            found, is_keyed = read_text_vectors(found, rows, labels, decimal, warn)
        if found.ndim not in (1, 2):
            raise FormatError(f"it holds an array of shape {found.shape}, not vectors")
        is_one = found.shape[1:] in ((), (1,)) or (found.shape[0] == 1 != rows)
        shape = (math.prod(found.shape),) if is_one else found.shape
        if rows is not None and shape[0] != rows:
            raise FormatError(_wrong_size(shape, rows))
        if not isinstance(found, np.ndarray):
            check_memory(found.dtype.itemsize * math.prod(shape), f"a dense array of shape {shape}")
            found = found.toarray()
        return found.reshape(shape), is_keyed


def _is_square(shape: tuple[int, ...]) -> bool:
    return len(shape) == 2 and shape[0] == shape[1] > 1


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


def _read(
    path: Path, name: str | None, usual: str, fits: Callable[[Any], bool], decimal: str | None
) -> Any:
    """An array, or the text of a table."""
    if decimal not in (None, *DECIMALS):
        raise ValueError(f"decimal is {decimal!r}; use '.' or ','")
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
    if banner := BANNER.search(text, 0, 10_000):
        return read_market(text, banner, decimal)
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
    cause = f"it has no {quoted(name)}" if name else f"it is not clear which variable is {usual}"
    raise FormatError(f"{cause}; give the name of one of {listed}")


@contextmanager
def _naming(path: Path) -> Iterator[Warn]:
    """Puts the file's name before each doubt, or before an error, which the doubts may explain."""
    doubts: list[str] = []
    try:
        yield doubts.append
    except FormatError as error:
        error.args = (f"{path}: {error}" + "".join(f" ({doubt})" for doubt in doubts),)
        raise
    for doubt in doubts:
        warnings.warn(f"{path}: {doubt}", stacklevel=5)
