"""What threads need to run twins without Python, and Numba lacks: atomics and calls by address."""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WORD, _STATUS = ir.IntType(64), ir.IntType(32)
# An entry calls a twin: (its packed arguments, start, stop, where its result goes) → if it raised.
ENTRY = ir.FunctionType(ir.IntType(1), [WORD] * 4)
ROOM_WORDS = 256  # for a twin's arguments


@intrinsic
def call(typing: Any, entry: Any, room: Any, start: Any, stop: Any, result: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.call(builder.inttoptr(values[0], ENTRY.as_pointer()), values[1:])

    return types.boolean(*[types.int64] * 5), generate


@intrinsic
def call_plain(typing: Any, function: Any) -> Any:
    """Calls a C function that takes nothing."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        prototype = ir.FunctionType(_STATUS, [])
        return builder.call(builder.inttoptr(values[0], prototype.as_pointer()), [])

    return types.int32(types.int64), generate


@intrinsic
def read_clock(typing: Any, clock: Any) -> Any:
    """What the C function `clock(&time, NULL)` leaves in `time`."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        time = cgutils.alloca_once(builder, WORD)
        prototype = ir.FunctionType(_STATUS, [time.type, WORD])
        builder.call(builder.inttoptr(values[0], prototype.as_pointer()), [time, WORD(0)])
        return builder.load(time)

    return types.int64(types.int64), generate


@intrinsic
def pause(typing: Any) -> Any:
    """Tells the processor that this thread is waiting, so that it favours the core's other one."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if platform.machine().lower() in ("x86_64", "amd64"):
            prototype, name = ir.FunctionType(ir.VoidType(), []), "llvm.x86.sse2.pause"
            builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), [])

    return types.none(), generate


@intrinsic
def load(typing: Any, words: Any, index: Any) -> Any:
    """words[index], and all that the thread which set it wrote before."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load_atomic(_place(context, builder, words, values), "acquire", 8)

    return types.int64(words, types.int64), generate


def _atomic(operation: str) -> Any:
    def change(typing: Any, words: Any, index: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            place = _place(context, builder, words, values)
            return builder.atomic_rmw(operation, place, values[2], "acq_rel")

        return types.int64(words, types.int64, types.int64), generate

    return intrinsic(change)


@intrinsic
def compare_and_swap(typing: Any, items: Any, index: Any, old: Any, new: Any) -> Any:
    """Sets items[index] to `new` if it is `old`, and returns what it was."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        place = _place(context, builder, items, values)
        return builder.extract_value(builder.cmpxchg(place, *values[2:], "monotonic"), 0)

    return items.dtype(items, types.int64, items.dtype, items.dtype), generate


def _place(context: Any, builder: Any, words: Any, values: Any) -> Any:
    return builder.gep(context.make_array(words)(context, builder, values[0]).data, [values[1]])


add, exchange = _atomic("add"), _atomic("xchg")  # (words, index, value) → the old word
