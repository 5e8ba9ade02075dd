"""LLVM's part: optimises linked code once, and loads the machine code into this process."""

from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba.core.registry import cpu_target

_loaded: set[str] = set()


@cache
def _codegen() -> Any:
    """Numba's choice of processor and of code model. It also tells LLVM of Numba's C helpers."""
    return cpu_target.target_context.codegen()


def processor() -> tuple[str, ...]:
    return tuple(_codegen().magic_tuple())


def machine_code(modules: list[Any], exported: str) -> bytes:
    """An object file with the functions whose names begin with `exported`."""
    whole = llvm.parse_assembly(str(modules[0]))
    for module in modules[1:]:
        whole.link_in(module, preserve=True)
    for each in (*whole.functions, *whole.global_variables):
        if not each.is_declaration and not each.name.startswith((exported, "llvm.")):
            each.linkage = "internal"
    options = llvm.create_pipeline_tuning_options(speed_level=3)
    options.loop_vectorization, options.slp_vectorization = True, False
    builder = llvm.create_pass_builder(_codegen()._tm, options)
    builder.getModulePassManager().run(whole, builder)
    return bytes(_codegen()._tm.emit_object(whole))


def load(objects: dict[str, bytes], names: list[str]) -> list[int]:
    """The addresses of these functions. Each object is loaded once in a process."""
    engine = _codegen()._engine._ee
    for name, code in objects.items():
        if name not in _loaded:
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            _loaded.add(name)
    engine.finalize_object()
    return [engine.get_function_address(name) for name in names]
