"""Numba's compiler without the passes that twins do not need, and with short code for `x[i]`."""

import inspect
from typing import Any

from numba import types
from numba.core import cgutils, compiler, lowering, typed_passes, untyped_passes
from numba.core.compiler_machinery import register_pass

SKIPPED = (
    untyped_passes.WithLifting,
    untyped_passes.RewriteDynamicRaises,
    untyped_passes.InlineInlinables,
    untyped_passes.FindLiterallyCalls,
    typed_passes.NopythonRewrites,  # of expressions on whole arrays, which would allocate
    typed_passes.IRLegalization,  # which ends the lives of variables, to count references
    typed_passes.AnnotateTypes,
)


class Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        manager = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        has_closures = any(map(inspect.iscode, self.state.func_id.code.co_consts))
        skipped = SKIPPED if has_closures else (*SKIPPED, untyped_passes.InlineClosureLikes)
        manager.passes = [
            (_Lowering if each is typed_passes.NativeLowering else each, text)
            for each, text in manager.passes
            if each not in skipped
        ]
        manager.finalize()
        return [manager]


class _Lower(lowering.Lower):
    """Numba copies an array's whole header for each element: over half of a twin's first code."""

    def lower_getitem(self, kind: Any, expression: Any, array: Any, index: Any, call: Any) -> Any:
        if (place := self._element(array, index)) is None:
            return super().lower_getitem(kind, expression, array, index, call)
        element = self.typeof(array.name).dtype
        value = self.context.unpack_value(self.builder, element, place)
        return self.context.cast(self.builder, value, element, kind)

    def lower_setitem(self, array: Any, index: Any, value: Any, call: Any) -> Any:
        if (place := self._element(array, index)) is None:
            return super().lower_setitem(array, index, value, call)
        element = self.typeof(array.name).dtype
        stored = self._cast_var(value, element)
        return self.context.pack_value(self.builder, element, stored, place)

    def _element(self, array: Any, index: Any) -> Any:
        """Its address, if the index is a whole number for each axis."""
        context, builder = self.context, self.builder
        kind, index_kind = self.typeof(array.name), self.typeof(index.name)
        kinds = list(index_kind) if isinstance(index_kind, types.BaseTuple) else [index_kind]
        if not (isinstance(kind, types.Array) and kind.aligned and kind.ndim == len(kinds)):
            return None
        if not all(isinstance(each, types.Integer) for each in kinds):
            return None
        header, model = self.loadvar(array.name), context.data_model_manager[kind]
        data, shape, strides = (model.get(builder, header, f) for f in ("data", "shape", "strides"))
        given = self.loadvar(index.name)
        given = [given] if kinds == [index_kind] else cgutils.unpack_tuple(builder, given)
        shape, places = cgutils.unpack_tuple(builder, shape), []
        for i, each, size in zip(given, kinds, shape, strict=True):
            i = context.cast(builder, i, each, types.intp)
            if each.signed:
                i = builder.select(cgutils.is_neg_int(builder, i), builder.add(i, size), i)
            places.append(i)
        strides = cgutils.unpack_tuple(builder, strides)
        return cgutils.get_item_pointer2(
            context, builder, data, shape, strides, kind.layout, places
        )


@register_pass(mutates_CFG=True, analysis_only=False)
class _Lowering(typed_passes.NativeLowering):
    _name, lowering_class = "gpusolve_lowering", _Lower
