"""A file's bytes, unpacked; and for text, in one encoding with one kind of line end."""

from __future__ import annotations

import codecs
import unicodedata
from io import BytesIO, IncrementalNewlineDecoder
from pathlib import Path
from typing import BinaryIO

from charset_normalizer import from_bytes
from xopen import xopen

from gpusolve.io import limits
from gpusolve.io.errors import FormatError, as_damage

PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")
COPIES = 3  # of a file's content that parsing holds at once
PIECE = 1 << 24
ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252", "latin_1"]  # the last fits any bytes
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
    packed = BytesIO(content)  # which has no name for xopen to go by
    with as_damage("compressed file"), xopen(packed, "rb", threads=0) as unpacked:
        return content if unpacked is packed else _read_all(unpacked)


def _read_all(file: BinaryIO) -> bytes:
    content = BytesIO()
    while piece := file.read(PIECE):
        content.write(piece)
        limits.check_memory(COPIES * content.tell(), "reading it")
    return content.getvalue()


def as_text(content: bytes) -> bytes:
    """In UTF-8, with accents joined to their letters and a line feed at the end of each line."""
    for magic, description in FOREIGN.items():
        if content.startswith(magic):
            raise FormatError(f"this is {description}")
    if content[257:262] == b"ustar":
        raise FormatError("this is a tar archive; unpack it, and pass the file inside")
    # The first encoding that fits is taken. A table is not prose, so no sample of it is judged.
    decoded = from_bytes(
        content.removeprefix(codecs.BOM_UTF8),
        steps=1,
        chunk_size=0,
        cp_isolation=ENCODINGS,
        preemptive_behaviour=False,
    )[0]
    lines = IncrementalNewlineDecoder(None, translate=True).decode(str(decoded), final=True)
    text = unicodedata.normalize("NFC", lines).encode()
    if b"\0" in text:
        raise FormatError(
            "this is neither text nor a .npy, .npz or .mat file, as it holds zero bytes; "
            "save it as one of those"
        )
    for space in ODD_SPACES:
        text = text.replace(bytes([space]), b" ")
    return text if text.endswith(b"\n") else text + b"\n"
