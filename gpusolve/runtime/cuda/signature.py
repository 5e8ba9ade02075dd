"""Reads a kernel's declaration, to instantiate its template and to encode its arguments.

The driver copies whatever bytes it is given. Checking each argument against the declaration
turns a mismatch into a TypeError instead of corrupt memory.
"""

import re
import struct
from array import array
from collections.abc import Callable
from functools import cache
from operator import attrgetter
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from gpusolve.runtime.kernel import Kernel
from gpusolve.runtime.reduction import Reduction

Encoder: TypeAlias = tuple[str, Callable[[Any], Any]]  # a `struct` format, and what to pack with it

KERNEL_MACRO = r"KERNEL(?:_OF\([^)]*\))?"

_CUDA_TYPES = {
    np.dtype("float16"): "Half",
    np.dtype("float32"): "float",
    np.dtype("float64"): "double",
    np.dtype("complex64"): "Complex<float>",
    np.dtype("complex128"): "Complex<double>",
    np.dtype("bool"): "bool",
    np.dtype("int8"): "signed char",
    np.dtype("uint8"): "unsigned char",
    np.dtype("uint16"): "unsigned short",
    np.dtype("int32"): "int",
    np.dtype("uint32"): "unsigned",
    np.dtype("int64"): "Index",
    np.dtype("uint64"): "unsigned long long",
}
_SCALARS: dict[str, Encoder] = {
    "Index": ("q", int),
    "bool": ("?7x", bool),
    "float": ("f4x", float),
    "double": ("d", float),
    "Complex<float>": ("8s", lambda z: struct.pack("ff", z.real, z.imag)),
    "Complex<double>": ("16s", lambda z: struct.pack("dd", z.real, z.imag)),
}


def cuda_type(value: Any) -> str:
    """The CUDA name of an array's elements, or of a named tuple.

    A tuple without a `cuda_type` of its own is a template over the type of its first member.
    """
    if not isinstance(value, tuple):
        return _CUDA_TYPES[value.dtype]
    return getattr(value, "cuda_type", "") or f"{type(value).__name__}<{cuda_type(value[0])}>"


class Struct(NamedTuple):
    """A CUDA struct whose members are all pointers and `Index` values."""

    dtype: str  # its CUDA type
    encoded: bytes
    fields: Any  # keeps the arrays alive


class Barrier(Struct):
    """The last argument of a kernel with several phases: see phases.cuh."""


def pack(fields: Any, address: Callable[[Any], int]) -> Struct:
    return Struct(cuda_type(fields), words(_members(fields, address)), fields)


def _members(fields: Any, address: Callable[[Any], int]) -> list[int]:
    members: list[int] = []
    for field in fields:
        if isinstance(field, int):
            members.append(field)
        elif isinstance(field, tuple):
            members += _members(field, address) if hasattr(field, "_fields") else field
        else:
            members.append(0 if field is None else address(field))
    return members


def template(name: str, *arguments: int | str) -> str:
    """The CUDA type `name<arguments>`."""
    return f"{name}<{', '.join(map(str, arguments))}>"


@cache
def constants(name: str, *arguments: int | str) -> Struct:
    """An empty struct, whose type carries numbers that a kernel must know as it is compiled."""
    return Struct(template(name, *arguments), words([0]), None)


def words(members: list[int]) -> bytes:
    return array("q", members).tobytes()


class Instance(NamedTuple):
    """A kernel template with its types filled in."""

    expression: str
    encoders: list[Encoder]


@cache
def _declaration(kernel: Kernel) -> tuple[list[str], list[tuple[str, bool]]]:
    """The template's type names, and each parameter's type and whether it is a pointer."""
    match = re.search(
        rf"(?:template <([^>]*)>\s*)?{KERNEL_MACRO}\s+{kernel.name}\(([^)]*)\)",
        kernel.source.read_text(encoding="utf-8"),
    )
    if match is None:
        raise TypeError(f"{kernel.source} declares no kernel {kernel.name}")
    declared = re.sub(r"\b(const|__restrict__)\b", "", match[2])
    parameters = [text.strip().rsplit(None, 1)[0] for text in re.split(r",(?![^<]*>)", declared)]
    names = re.findall(r"class (\w+)", match[1] or "")
    return names, [(text.strip("* "), "*" in text) for text in parameters]


def instantiate(
    kernel: Kernel, arguments: tuple[Any, ...], address: Callable[[Any], int]
) -> Instance:
    """Deduces the template's types from the arguments. `None` stands for a null pointer."""
    names, parameters = _declaration(kernel)
    if len(parameters) != len(arguments):
        raise TypeError(f"{kernel.name} takes {len(parameters)} arguments, not {len(arguments)}")
    bound: dict[str, str] = {}

    def unify(declared: str, actual: str) -> None:
        if declared in names:
            declared = bound.setdefault(declared, actual)
        if declared != actual:
            raise TypeError(f"{kernel.name} takes {declared} where it was given {actual}")

    def encoder(declared: str, is_pointer: bool, argument: Any) -> Encoder | None:
        if is_pointer and argument is None:
            return "q", lambda _: 0
        if is_pointer:
            unify(declared, cuda_type(argument))
            return "q", address
        if not isinstance(argument, Struct | Reduction):
            return None  # a scalar, whose type the arrays may decide
        if isinstance(argument, Struct):
            actual = argument.dtype
        else:
            totals = argument.totals
            actual = f"{type(argument).__name__}<{cuda_type(totals)}, {totals.size}>"
        if declared in names:
            unify(declared, actual)
        else:
            for wanted, given in zip(_parts(declared), _parts(actual), strict=True):
                unify(wanted, given)
        if isinstance(argument, Struct):
            return f"{len(argument.encoded)}s", attrgetter("encoded")
        return "q", lambda reduction: address(reduction.totals)

    found = [encoder(*p, argument) for p, argument in zip(parameters, arguments, strict=True)]
    encoders = [
        known or _SCALARS[bound.get(declared, declared)]
        for known, (declared, _) in zip(found, parameters, strict=True)
    ]
    types = ", ".join(bound.get(name, "double") for name in names)
    return Instance(f"{kernel.name}<{types}>" if names else kernel.name, encoders)


def _parts(cuda_name: str) -> list[str]:
    """`Sum<T, 2>` as `["Sum", "T", "2"]`."""
    head, _, rest = cuda_name.partition("<")
    return [head, *rest[:-1].split(", ")] if rest else [head]
