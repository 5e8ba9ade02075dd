"""Numba's front end alone: from a Python function to LLVM code that is not yet optimised.

Numba's own `jit` would optimise each helper, make machine code and a Python wrapper for it, and do
that again in each caller, and for each constant that it is called with.
"""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate

from gpusolve.runtime.cpu.pipeline import Pipeline

Function = Callable[..., Any]


class _Unlinked(JITCodeLibrary):
    """One function's code, and the libraries of those that it calls."""

    symbol = ""  # of a function that is compiled apart, and not into each of its callers

    def _optimize_functions(self, module: Any) -> None:
        pass

    def finalize(self) -> None:
        pass

    def _get_module_for_linking(self) -> Any:
        return self._final_module


@cache
def context() -> Any:
    codegen = copy.copy(cpu_target.target_context.codegen())
    codegen._library_class = _Unlinked
    # No twin allocates, and threads would fight over reference counts.
    own = cpu_target.target_context.subtarget(_internal_codegen=codegen, enable_nrt=False)
    own.get_abi_sizeof = cache(own.get_abi_sizeof)  # or LLVM parses a module for each argument
    return own


@cache
def _typing() -> Any:
    """It remembers what each operator gives, which Numba looks up afresh among all its types."""
    own = copy.copy(cpu_target.typing_context)
    afresh = own.resolve_function_type
    remembered = cache(lambda function, parameters: afresh(function, parameters, {}))

    def resolve(function: Any, parameters: Any, named: Any) -> Any:
        if named or not all(isinstance(each, types.Type) for each in parameters):
            return afresh(function, parameters, named)
        return remembered(function, tuple(parameters))

    own.resolve_function_type = resolve
    return own


@cache
def lowered(function: Function, parameters: tuple[Any, ...], reorder: bool = False) -> Any:
    """Numba's `CompileResult`. With `reorder`, sums may be regrouped."""
    options = {
        "nopython": True,
        "error_model": "numpy",
        "fastmath": {"reassoc", "nsz", "contract"} if reorder else {"contract"},
        "forceinline": True,  # passing an array to a helper costs more than a short row
        "no_cfunc_wrapper": True,
        "no_cpython_wrapper": True,
        "_nrt": False,
    }
    flags = cpu_target.options.parse_as_flags(compiler.Flags(), options)
    flags.no_compile = True
    result = compiler.compile_extra(
        _typing(), context(), function, parameters, None, flags, {}, None, Pipeline
    )
    context().insert_user_function(result.fndesc, result.fndesc, [result.library])
    return result


def called_by(library: Any) -> tuple[list[Any], list[Any]]:
    """The LLVM modules of its function and the helpers in it; the libraries that stay apart."""
    found, apart = [library], list[Any]()
    for each in found:
        for other in each._linking_libraries if isinstance(each, _Unlinked) else []:
            if other not in found + apart:
                (apart if getattr(other, "symbol", "") else found).append(other)
    # Numba's own come last, since the linker keeps only what is needed so far of those.
    found.sort(key=lambda each: not isinstance(each, _Unlinked))
    return [each._get_module_for_linking() for each in found], apart


def helper_type(function: Function, by_type: bool, apart: bool) -> Any:
    """How compiled code calls `function`, or the body that it returns `by_type`."""
    declared, body_for = inspect.signature(function), cache(function)
    code: dict[Any, Any] = {}

    class Template(AbstractTemplate):
        key = function

        def generic(self, positional: Any, named: Any) -> Any:
            given = declared.bind(*positional, **named).arguments
            parameters = tuple(
                given[name] if name in given else types.Omitted(each.default)
                for name, each in declared.parameters.items()
            )
            result = lowered(body_for(*parameters) if by_type else function, parameters)
            if apart:
                result.library.symbol = result.fndesc.mangled_name
            code[parameters] = result.fndesc
            return result.signature.replace(pysig=declared)

        def get_impl_key(self, signature: Any) -> Any:
            return code[signature.args]

    return types.Function(Template)
