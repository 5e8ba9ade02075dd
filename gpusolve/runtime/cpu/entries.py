"""The ways into a compiled function: from Python, and from a thread that has no GIL."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from gpusolve.runtime.cpu.lowering import context
from gpusolve.runtime.cpu.native import ENTRY, ROOM_WORDS, WORD

FAILURE = "a CPU kernel failed; this is a fault in gpusolve, please report it"
_OBJECT = ir.IntType(8).as_pointer()


def numbers_in(result: Any) -> list[Any]:
    """The types of the numbers that a function returns, which is all that an entry can pass on."""
    is_tuple = isinstance(result, types.Tuple | types.UniTuple)
    kinds = list(result) if is_tuple else [] if result == types.none else [result]
    if not all(isinstance(each, types.Number | types.Boolean) for each in kinds):
        raise TypeError(f"compiled code returns {result}, but only numbers can leave it")
    return [types.unliteral(each) for each in kinds]


def for_python(compiled: Any, name: str) -> ir.Module:
    """`name(arguments)` takes a Python tuple, frees the GIL meanwhile, and returns an object."""
    module, parameters = context().create_module(name), types.Tuple(compiled.signature.args)
    builder = _begin(module, name, ir.FunctionType(_OBJECT, [_OBJECT]))
    python = context().get_python_api(builder)
    room = cgutils.alloca_once(builder, context().get_value_type(parameters))
    pack = _pack(module, f"{name}_pack", parameters)
    builder.call(pack, [builder.function.args[0], builder.ptrtoint(room, WORD)])
    thread = python.save_thread()
    failed, result = _call(builder, compiled, cgutils.unpack_tuple(builder, builder.load(room)))
    python.restore_thread(thread)
    with builder.if_then(failed):
        python.err_set_string("PyExc_RuntimeError", FAILURE)
        builder.ret(python.get_null_object())
    builder.ret(python.from_native_value(compiled.signature.return_type, result))
    return module


def for_team(compiled: Any, name: str) -> ir.Module:
    """`name_pack(arguments, room)` stores a tuple, for `name(room, start, stop, result)`."""
    module, parameters = context().create_module(name), types.Tuple(compiled.signature.args[2:])
    layout = context().get_value_type(parameters)
    if context().get_abi_sizeof(layout) > 8 * ROOM_WORDS:
        raise TypeError(f"a twin's arguments do not fit in {ROOM_WORDS} words: {parameters}")
    if len(set(numbers_in(compiled.signature.return_type))) > 1:
        raise TypeError(f"a twin returns {compiled.signature.return_type}, which mixes types")
    _pack(module, f"{name}_pack", parameters)
    builder = _begin(module, name, ENTRY)
    room, start, stop, place = builder.function.args
    packed = builder.load(builder.inttoptr(room, layout.as_pointer()))
    failed, result = _call(builder, compiled, [start, stop, *cgutils.unpack_tuple(builder, packed)])
    if compiled.signature.return_type != types.none:
        builder.store(result, builder.inttoptr(place, result.type.as_pointer()))
    builder.ret(failed)
    return module


def _begin(module: ir.Module, name: str, prototype: ir.FunctionType) -> ir.IRBuilder:
    return ir.IRBuilder(ir.Function(module, prototype, name).append_basic_block())


def _call(builder: ir.IRBuilder, compiled: Any, arguments: list[Any]) -> tuple[Any, Any]:
    """Whether it raised, and what it returned."""
    signature = compiled.signature
    function = context().declare_function(builder.module, compiled.fndesc)
    status, result = context().call_conv.call_function(
        builder, function, signature.return_type, signature.args, arguments
    )
    return status.is_error, result


def _pack(module: ir.Module, name: str, parameters: Any) -> ir.Function:
    builder = _begin(module, name, ir.FunctionType(ir.VoidType(), [_OBJECT, WORD]))
    builder.function.attributes.add("noinline")
    builder.function.attributes.add("optnone")  # it only calls Python's API
    arguments, room = builder.function.args
    place = builder.inttoptr(room, context().get_value_type(parameters).as_pointer())
    _store(builder, parameters, arguments, place)
    builder.ret_void()
    return builder.function


def _store(builder: ir.IRBuilder, kind: Any, value: Any, place: Any) -> None:
    """Stores a Python object, which is known to be of this `kind`, as compiled code holds it."""
    python = context().get_python_api(builder)
    if isinstance(kind, types.UniTuple | types.NamedUniTuple):
        with cgutils.for_range(builder, WORD(kind.count)) as loop:
            get = cgutils.get_or_insert_function(
                builder.module, ir.FunctionType(_OBJECT, [_OBJECT, WORD]), "PyTuple_GetItem"
            )
            item = builder.call(get, [value, loop.index])
            _store(builder, kind.dtype, item, builder.gep(place, [WORD(0), loop.index]))
    elif isinstance(kind, types.BaseTuple):
        for k, each in enumerate(kind):
            _store(builder, each, python.tuple_getitem(value, k), cgutils.gep(builder, place, 0, k))
    elif isinstance(kind, types.Array):
        python.numba_array_adaptor(value, builder.bitcast(place, _OBJECT))
    else:
        builder.store(python.to_native_value(kind, value).value, place)
