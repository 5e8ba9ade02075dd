"""A file's bytes, unpacked; and for text, in one encoding with one kind of line end."""

from __future__ import annotations

import bz2
import codecs
import gzip
import lzma
from collections.abc import Callable
from io import BytesIO
from pathlib import Path
from typing import Any

from gpusolve.io import limits
from gpusolve.io.errors import FormatError, as_damage

UNPACKERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
}
PACKED_SUFFIXES = (".gz", ".bz2", ".xz")
COPIES = 3  # of a file's content that parsing holds at once
PIECE = 1 << 24
ENCODINGS = {  # UTF-32's first mark begins like UTF-16's
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
}
ODD_SPACES = b"\v\f\x1a\x1c\x1d\x1e\x1f"  # with DOS's mark for the end of a file
FOREIGN = {
    b"\x89HDF": "an HDF5 file, which is not supported; save it as .npz, or from MATLAB with -v7",
    b"\x80": "a pickle, which is never loaded because it can run code; "
    "save it with scipy.sparse.save_npz or numpy.save",
    b"# Created by Octave": "in Octave's own text format; save it from Octave with -v7",
}


def suffix(path: Path) -> str:
    """In lower case, and from under that of the compression."""
    return (Path(path.stem) if path.suffix.lower() in PACKED_SUFFIXES else path).suffix.lower()


def read_content(path: Path) -> bytes:
    """Reads once from start to end, so a pipe will do."""
    with path.open("rb") as file:
        limits.check_memory(COPIES * path.stat().st_size, "reading it")
        content = file.read() if path.is_file() else _read_all(file)
    for magic, unpack in UNPACKERS.items():
        if content.startswith(magic):
            with as_damage("compressed file"), unpack(BytesIO(content)) as file:
                return _read_all(file)
    return content


def _read_all(file: Any) -> bytes:
    content = BytesIO()
    while piece := file.read(PIECE):
        content.write(piece)
        limits.check_memory(COPIES * content.tell(), "reading it")
    return content.getvalue()


def as_text(content: bytes) -> bytes:
    """Numbers are ASCII in all that is left, so the rest need not be decoded."""
    for magic, description in FOREIGN.items():
        if content.startswith(magic):
            raise FormatError(f"this is {description}")
    if content[257:262] == b"ustar":
        raise FormatError("this is a tar archive; unpack it, and pass the file inside")
    for mark, encoding in ENCODINGS.items():
        if content.startswith(mark):
            content = content.decode(encoding, errors="replace").encode()
            break
    if b"\0" in content:
        raise FormatError(
            "this is neither text nor a .npy, .npz or .mat file, as it holds zero bytes; "
            "save it as one of those"
        )
    text = content.removeprefix(codecs.BOM_UTF8)
    if b"\r" in text:
        text = text.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    for space in ODD_SPACES:
        if space in text:
            text = text.replace(bytes([space]), b" ")
    return text if text.endswith(b"\n") else text + b"\n"
