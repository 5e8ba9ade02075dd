"""Compiles one instance of a kernel with CuPy's NVRTC, and keeps the result on disk.

CuPy's own kernel cache would not notice a changed header, and its compile call needs a driver
and flushes subnormal numbers to zero.
"""

import hashlib
import os
import re
from functools import cache
from importlib import import_module
from pathlib import Path

from gpusolve.runtime.cache import PACKAGE, cache_folder, load_checked, store_checked
from gpusolve.runtime.notice import compiling

NUMBERS = (int, float)


@cache
def headers(source: Path) -> dict[str, str]:
    """The text of every header that `source` includes, directly or not, by its include name."""
    found: dict[str, str] = {}
    for name in re.findall(r'#include "(.+)"', source.read_text(encoding="utf-8")):
        path = PACKAGE / name
        text = _constants(path) if path.suffix == ".py" else path.read_text(encoding="utf-8")
        found |= {name: text, **headers(path)}
    return found


def _constants(module: Path) -> str:
    """Including a Python module declares the numbers that it assigns to names in capitals."""
    values = vars(import_module(".".join(module.relative_to(PACKAGE.parent).with_suffix("").parts)))
    assigned = re.findall(r"(?m)^[A-Z][A-Z_, =]*=", module.read_text(encoding="utf-8"))
    names = [
        name for name in re.findall(r"\w+", "".join(assigned)) if type(values[name]) in NUMBERS
    ]
    return "#pragma once\n" + "".join(f"constexpr auto {n} = {values[n]!r};\n" for n in names)


def _plan(source: Path, expression: str, architecture: int) -> tuple[str, bool, Path]:
    """NVRTC's target, whether that is machine code or PTX, and where the result is kept."""
    from cupy.cuda import nvrtc

    # For a card that NVRTC does not know, the driver translates PTX, but none of a newer card.
    nearest = max(known for known in nvrtc.getSupportedArchs() if known <= architecture)
    native = nearest == architecture
    target = f"sm_{nearest}" if native else f"compute_{nearest}"
    text = source.read_text(encoding="utf-8")
    recipe = repr((text, headers(source), expression, target, nvrtc.getVersion()))
    return target, native, cache_folder() / "kernels" / hashlib.sha256(recipe.encode()).hexdigest()


def is_compiled(source: Path, expression: str, architecture: int) -> bool:
    return os.path.exists(_plan(source, expression, architecture)[-1])


def compile_kernel(source: Path, expression: str, architecture: int) -> tuple[str, bytes]:
    """The linker's name of the instance `expression`, and its machine code."""
    target, native, path = _plan(source, expression, architecture)
    if (stored := load_checked(path)) is None:
        with compiling():
            store_checked(path, stored := _compile(source, expression, target, native))
    name, _, code = stored.partition(b"\0")
    return name.decode(), code


def _compile(source: Path, expression: str, target: str, native: bool) -> bytes:
    from cupy.cuda import nvrtc

    text, included = source.read_text(encoding="utf-8"), headers(source)
    names, texts = ([each.encode() for each in part] for part in (included, included.values()))
    program = nvrtc.createProgram(text, source.name, texts, names)
    try:
        nvrtc.addNameExpression(program, expression)
        try:
            nvrtc.compileProgram(program, ["-std=c++17", f"-arch={target}"])
        except nvrtc.NVRTCError as error:
            log = nvrtc.getProgramLog(program)
            raise RuntimeError(f"NVRTC could not compile {expression}:\n{log}") from error
        name = nvrtc.getLoweredName(program, expression)
        code = nvrtc.getCUBIN(program) if native else nvrtc.getPTX(program)
    finally:
        nvrtc.destroyProgram(program)
    return name.encode() + b"\0" + code
