"""NumPy's, SciPy's and MATLAB's files. Sizes and indices are checked before they are trusted."""

from __future__ import annotations

import math
import zipfile
from collections.abc import Iterator
from io import BytesIO
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.lib import format as npy
from scipy.io import loadmat, whosmat

from gpusolve.io.errors import FormatError, as_damage
from gpusolve.io.limits import check_memory, check_shape


def read_variables(content: bytes, suffix: str) -> dict[str, Any] | None:
    """The arrays of numbers in a binary file, by name; None if the file is of another kind."""
    if content.startswith(npy.MAGIC_PREFIX):
        variables = {"": _read_npy(content)}
    elif content.startswith((b"PK\3\4", b"PK\5\6")):
        variables = _read_npz(content)
    elif _is_mat(content, suffix):
        variables = _read_mat(content)
    else:
        return None
    numeric = {name: each for name, each in variables.items() if each.dtype.kind in "biufc"}
    if not numeric:
        raise FormatError("it holds no plain array of numbers")
    return numeric


def _is_mat(content: bytes, suffix: str) -> bool:
    is_version_4 = suffix == ".mat" and b"\0\0" in content[:4]  # which has no signature
    return is_version_4 or (content[126:128] in (b"IM", b"MI") and b"\0" in content[124:126])


def _read_npy(content: bytes) -> np.ndarray:
    file = BytesIO(content)
    with as_damage(".npy file"):
        is_first_version = npy.read_magic(file) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(file)
        if dtype.hasobject:
            raise FormatError(
                "it holds pickled objects, which are never loaded because they can run code; "
                "save a sparse matrix with scipy.sparse.save_npz"
            )
        size, held = math.prod(shape) * dtype.itemsize, len(content) - file.tell()
        if size > held:
            raise FormatError(
                f"its header claims {size:,} bytes, but {held:,} follow; the file is cut short"
            )
        array = npy.read_array(BytesIO(content), allow_pickle=False)
        native = dtype.newbyteorder("=")  # SciPy's matrices need that, and have no float16
        return array.astype(np.float32 if native == np.float16 else native, copy=False)


def _read_npz(content: bytes) -> dict[str, Any]:
    with as_damage(".npz file"), zipfile.ZipFile(BytesIO(content)) as archive:
        members = [each for each in archive.infolist() if each.filename.endswith(".npy")]
        if not members:
            raise FormatError(
                "this is a zip archive with no NumPy arrays in it; unpack it, or if it is a "
                "spreadsheet or PyTorch's, save the data as CSV or .npz"
            )
        check_memory(2 * sum(each.file_size for each in members), "unpacking it")
        arrays = {each.filename[:-4]: _read_npy(archive.read(each)) for each in members}
        if {"format", "shape", "data"} <= arrays.keys():
            return {"": _sparse(arrays)}
    if {"data", "indices", "indptr"} <= arrays.keys():
        raise FormatError(
            "it holds a sparse matrix's arrays, but does not say whether by rows or by columns; "
            "save the matrix with scipy.sparse.save_npz"
        )
    return arrays


def _sparse(arrays: dict[str, np.ndarray]) -> sp.sparray:
    """As `scipy.sparse.load_npz`, which would unpack the file a second time."""
    form = arrays["format"].astype(str).item()
    shape = arrays["shape"].tolist()
    data = arrays["data"]
    check_shape(shape, "it claims")
    if form == "coo":
        coordinates = arrays["coords"] if "coords" in arrays else (arrays["row"], arrays["col"])
        return sp.coo_array((data, tuple(coordinates)), shape=shape)
    if form == "dia":
        return sp.dia_array((data, arrays["offsets"]), shape=shape)
    kind = {"csr": sp.csr_array, "csc": sp.csc_array, "bsr": sp.bsr_array}[form]
    return _checked(kind((data, arrays["indices"], arrays["indptr"]), shape=shape))


def _checked(matrix: sp.sparray) -> sp.sparray:
    """SciPy's conversions would write wherever bad indices point."""
    check_shape(matrix.shape, "it claims")
    if matrix.format != "coo":
        matrix.check_format(full_check=True)
        if (matrix.indptr[1:] < matrix.indptr[:-1]).any():  # unchecked if there are no entries
            raise ValueError("indptr must never fall")
    return matrix


def _read_mat(content: bytes) -> dict[str, Any]:
    if content.startswith(b"MATLAB 7.3"):
        raise FormatError("MATLAB's version 7.3 is not supported; save it with -v7")
    with as_damage(".mat file"):
        for _, shape, kind in whosmat(BytesIO(content)):
            if kind != "sparse" and kind != "logical":  # which may be sparse too
                check_memory(8 * math.prod(shape), f"an array of shape {shape}")
        return dict(_flattened(loadmat(BytesIO(content), spmatrix=False), ""))


def _flattened(variables: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    """Looks inside structures, as the SuiteSparse collection keeps its matrix in `Problem.A`."""
    for name, value in variables.items():
        if sp.issparse(value):
            yield prefix + name, _checked(value)
        elif isinstance(value, np.ndarray) and not name.startswith("__"):
            if value.dtype.names and value.size == 1:
                fields = dict(zip(value.dtype.names, value.item(), strict=True))
                yield from _flattened(fields, f"{prefix}{name}.")
            else:
                yield prefix + name, value.astype(value.dtype.newbyteorder("="), copy=False)
