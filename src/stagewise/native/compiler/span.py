"""The array type inside kernels: a pointer and a shape, always contiguous.

A span indexes like a NumPy array, less negative indices and clipped slices, whose checks stop
loops from vectorising. Integers are read as int64. `NUMBA_BOUNDSCHECK=1` checks every access.
"""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

WORD = ir.IntType(64)


class Span(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, ndim: int) -> None:
        self.dtype, self.ndim = dtype, ndim
        super().__init__(f"Span({dtype}, {ndim})")


@register_model(Span)
class _SpanModel(models.StructModel):  # type: ignore[misc]
    def __init__(self, manager: Any, span: Span) -> None:
        members = [("data", types.voidptr), ("shape", types.UniTuple(types.int64, span.ndim))]
        super().__init__(manager, span, members)


def make_span(context: Any, builder: Any, span: Span, data: Any, shape: Sequence[Any]) -> Any:
    return context.make_tuple(builder, span, [data, cgutils.pack_array(builder, shape)])


def locate(
    context: Any, builder: Any, span: Span, value: Any, indices: Sequence[Any], count: Any = None
) -> tuple[Any, list[Any]]:
    """The address of `value[*indices]` and the shape there; `count` items from it must exist."""
    shape = cgutils.unpack_tuple(builder, builder.extract_value(value, 1))
    offset = WORD(0)
    for axis, length in enumerate(shape):
        offset = builder.mul(offset, length)
        if axis < len(indices):
            offset = builder.add(offset, indices[axis])
            if config.BOUNDSCHECK:
                needed = count if count is not None and axis == len(indices) - 1 else WORD(1)
                cgutils.do_boundscheck(context, builder, needed, builder.add(length, WORD(1)))
                room = builder.add(builder.sub(length, needed), WORD(1))
                cgutils.do_boundscheck(context, builder, indices[axis], room)
    item = context.get_data_type(span.dtype)
    start = builder.bitcast(builder.extract_value(value, 0), item.as_pointer())
    return builder.gep(start, [offset], inbounds=True), shape[len(indices) :]


def _indices(context: Any, builder: Any, index_type: Any, index: Any) -> list[Any]:
    if isinstance(index_type, types.Integer):
        return [context.cast(builder, index, index_type, types.int64)]
    parts = zip(cgutils.unpack_tuple(builder, index), index_type, strict=True)
    return [context.cast(builder, part, part_type, types.int64) for part, part_type in parts]


@type_callable(operator.getitem)  # type: ignore[untyped-decorator]
def _type_getitem(_: Any) -> Callable[..., Any]:
    def typer(span: Any, index: Any) -> Any:
        if not isinstance(span, Span):
            return None
        if isinstance(index, types.SliceType):
            return span
        left = span.ndim - (len(index) if isinstance(index, types.BaseTuple) else 1)
        if left:
            return Span(span.dtype, left)
        return types.int64 if isinstance(span.dtype, types.Integer) else span.dtype

    return typer


@lower_builtin(operator.getitem, Span, types.Any)  # type: ignore[untyped-decorator]
def _getitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    (span, index_type), (value, index), result = signature.args, args, signature.return_type
    if isinstance(index_type, types.SliceType):
        bounds = context.make_helper(builder, index_type, index)
        length = builder.extract_value(value, [1, 0])
        open_ended = builder.icmp_signed("==", bounds.stop, WORD(2**63 - 1))
        count = builder.sub(builder.select(open_ended, length, bounds.stop), bounds.start)
        address, shape = locate(context, builder, span, value, [bounds.start], count)
        shape = [count, *shape]
    else:
        indices = _indices(context, builder, index_type, index)
        address, shape = locate(context, builder, span, value, indices)
    if shape:
        data = builder.bitcast(address, cgutils.voidptr_t)
        return make_span(context, builder, result, data, shape)
    item = context.data_model_manager[span.dtype].load_from_data_pointer(builder, address)
    return context.cast(builder, item, span.dtype, result)


@type_callable(operator.setitem)  # type: ignore[untyped-decorator]
def _type_setitem(_: Any) -> Callable[..., Any]:
    return lambda span, index, item: types.none if isinstance(span, Span) else None


@lower_builtin(operator.setitem, Span, types.Any, types.Any)  # type: ignore[untyped-decorator]
def _setitem(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    span, index_type, item_type = signature.args
    indices = _indices(context, builder, index_type, args[1])
    address, _ = locate(context, builder, span, args[0], indices)
    item = context.cast(builder, args[2], item_type, span.dtype)
    context.pack_value(builder, span.dtype, item, address)
    return context.get_dummy_value()


@type_callable(len)  # type: ignore[untyped-decorator]
def _type_len(_: Any) -> Callable[..., Any]:
    return lambda span: types.int64 if isinstance(span, Span) else None


@lower_builtin(len, Span)  # type: ignore[untyped-decorator]
def _len(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_value(args[0], [1, 0])
