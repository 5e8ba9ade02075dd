"""Writes a file whole or not at all."""

from __future__ import annotations

import errno
import os
import secrets
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike
from scipy.io import mmwrite, savemat

from gpusolve.io.text.dialect import defused
from gpusolve.io.text.vectors import LABEL_COLUMN, as_labels
from gpusolve.runtime import CPU, as_array, float_type, move, native

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": " "}


def _write_text(file: BinaryIO, x: np.ndarray, separator: str) -> None:
    columns = _columns(x)
    form = "%.16e%+.16ej" if x.dtype.kind == "c" else "%.16e"
    np.savetxt(file, columns, [form] * columns.shape[1], separator)


def _write_labelled(file: BinaryIO, x: np.ndarray, labels: np.ndarray, separator: str) -> None:
    names = ["x"] if x.ndim == 1 else [f"x{k + 1}" for k in range(x.shape[1])]
    file.write(separator.join([LABEL_COLUMN, *names]).encode() + b"\n")
    _write_text(rows := BytesIO(), x, separator)
    for label, row in zip(labels.tolist(), rows.getvalue().splitlines(True), strict=True):
        cell = '"' + defused(label).replace('"', '""') + '"' if isinstance(label, str) else label
        file.write(f"{cell}{separator}".encode() + row)


def _columns(x: np.ndarray) -> np.ndarray:
    return x[:, None] if x.ndim == 1 else x


WRITERS: dict[str, Callable[[BinaryIO, np.ndarray], None]] = {
    ".npy": np.save,
    ".mtx": lambda file, x: mmwrite(file, _columns(x), symmetry="general"),
    ".mat": lambda file, x: savemat(file, {"x": _columns(x)}),
    **{suffix: partial(_write_text, separator=mark) for suffix, mark in SEPARATORS.items()},
}


def write_vectors(path: str | os.PathLike[str], x: Any, *, labels: ArrayLike | None = None) -> None:
    """Saves `x` to the last bit, as .npy, .mtx, .mat, .csv, .tsv or .txt.

    labels: one for each row, from `read_graph`. A text file then has a header, and them first.

    If that fails, a file that was already there stays as it was.
    """
    write = writer_for(Path(path))
    x = as_array(native(x))
    if x.ndim not in (1, 2):
        raise ValueError(f"x has shape {x.shape}; pass (n,) or (n, k)")
    x = move(x, CPU, float_type(x.dtype, "x"))
    if labels is not None:
        if (separator := SEPARATORS.get(Path(path).suffix.lower())) is None:
            raise ValueError(f"{path}: only {', '.join(SEPARATORS)} files can hold labels")
        write = partial(_write_labelled, labels=as_labels(labels, len(x)), separator=separator)
    with replacing(Path(path)) as file:
        write(file, x)


def writer_for(path: Path) -> Callable[[BinaryIO, np.ndarray], None]:
    if path.suffix.lower() not in WRITERS:
        raise ValueError(f"{path}: the name must end in one of {', '.join(WRITERS)}")
    return WRITERS[path.suffix.lower()]


def check_writable(path: Path) -> None:
    target = Path(os.path.realpath(path))
    if not target.parent.is_dir():
        raise FileNotFoundError(errno.ENOENT, "its folder does not exist", str(path))
    if target.exists() and not target.is_file():
        raise FileExistsError(errno.EEXIST, "it is not an ordinary file", str(path))
    if not all(os.access(each, os.W_OK) for each in (target.parent, target) if each.exists()):
        raise PermissionError(errno.EACCES, "it or its folder is read-only", str(path))


@contextmanager
def replacing(path: Path) -> Iterator[BinaryIO]:
    """A new file that takes `path`'s place once it is complete. A link keeps pointing to it."""
    check_writable(path)
    target = Path(os.path.realpath(path))
    draft = target.with_name(f".gpusolve-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as file:  # unlike tempfile's, it gets the usual permissions
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
