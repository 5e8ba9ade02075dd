"""Where compiled code and tuning results are kept. All of it is safe to delete."""

import hashlib
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

PACKAGE = Path(__file__).parents[1]


def cache_folder() -> Path:
    if folder := os.environ.get("GPUSOLVE_CACHE_DIR"):
        return Path(folder)
    return Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "gpusolve"


def cpu_cache_folder() -> Path:
    """One for each version of the source, since a twin holds helpers from other files."""
    return Path(os.environ.get("NUMBA_CACHE_DIR") or cache_folder()) / "cpu" / SOURCE_DIGEST


def write_whole(path: Path, content: bytes) -> None:
    """No other process sees half of the file."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        Path(folder, path.name).write_bytes(content)
        os.replace(Path(folder, path.name), path)


def store_checked(path: Path, content: bytes) -> None:
    with suppress(OSError):  # without a cache, the next process only compiles again
        write_whole(path, hashlib.sha256(content).digest() + content)


def load_checked(path: Path) -> bytes | None:
    """None if the file is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    checksum, content = stored[:32], stored[32:]
    return content if hashlib.sha256(content).digest() == checksum else None


def digest_of(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"\0".join(map(Path.read_bytes, sorted(files)))).hexdigest()[:16]


# Taken on import, since the files may change under a running program.
SOURCE_DIGEST = digest_of(PACKAGE.rglob("*.py"))
