"""Named arrays and numbers that Python and kernels share through one pointer."""

import array
import functools
import hashlib
import math
import struct
from dataclasses import dataclass
from typing import Any, dataclass_transform

import numpy as np
from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_getattr_generic, models, register_model

from stagewise.native.span import WORD, Span, make_span

_FIELD = struct.Struct("=4q")  # An address and up to three lengths, or one number.
_literal = functools.cache(types.literal)


class Constant(int):
    """An integer field that kernels are compiled for, so that it can set a vector's width."""


class Layout(types.Type):  # type: ignore[misc]
    """The type that kernels see for a bundle."""

    def __init__(self, name: str, fields: dict[str, Any]) -> None:
        self.fields = fields
        super().__init__(f"{name}_{hashlib.sha256(repr(fields).encode()).hexdigest()[:12]}")


register_model(Layout)(models.OpaqueModel)


@dataclass_transform(frozen_default=True)
class Bundle:
    """Base for frozen records of contiguous arrays, numbers and other bundles.

    Kernels read the fields by name, and may write into the arrays.
    """

    layout: Layout
    address: int

    def __init_subclass__(cls) -> None:
        dataclass(frozen=True, eq=False, repr=False)(cls)

    def __post_init__(self) -> None:
        own = vars(self)
        kinds, words = zip(*map(_describe, own.values()), strict=True)
        memory = array.array("q", b"".join(words))
        layout = _layout(type(self).__name__, tuple(own), kinds)
        own["layout"], own["address"], own["_memory"] = layout, memory.buffer_info()[0], memory

    def __reduce__(self) -> tuple[Any, ...]:
        # Addresses mean nothing in a copy, so it is built afresh.
        return type(self), tuple(getattr(self, name) for name in self.layout.fields)


def _describe(value: Any) -> tuple[Any, bytes]:
    """A field's kind, and its bytes in the bundle's memory."""
    if isinstance(value, np.ndarray):
        flags = value.flags
        if not (flags.c_contiguous and flags.aligned):
            raise ValueError("kernels take contiguous, aligned arrays only")
        shape = (*value.shape, 0, 0)[:3]
        return (value.dtype, value.ndim), _FIELD.pack(value.ctypes.data, *shape)
    if isinstance(value, Bundle):
        return value.layout, _FIELD.pack(value.address, 0, 0, 0)
    if isinstance(value, float):
        return types.float64, struct.pack("=d24x", value)
    kind = _literal(int(value)) if isinstance(value, Constant) else types.int64
    return kind, _FIELD.pack(value, 0, 0, 0)


@functools.cache
def _layout(name: str, fields: tuple[str, ...], kinds: tuple[Any, ...]) -> Layout:
    typed = [Span(from_dtype(k[0]), k[1]) if isinstance(k, tuple) else k for k in kinds]
    return Layout(name, dict(zip(fields, typed, strict=True)))


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = Layout

    def generic_resolve(self, layout: Layout, name: str) -> Any:
        return layout.fields.get(name)


@lower_getattr_generic(Layout)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, layout: Layout, bundle: Any, name: str) -> Any:
    first = list(layout.fields).index(name) * _FIELD.size

    def word(position: int, kind: ir.Type) -> Any:
        address = builder.gep(bundle, [WORD(first + 8 * position)])
        value = builder.load(builder.bitcast(address, kind.as_pointer()))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    field = layout.fields[name]
    if isinstance(field, types.IntegerLiteral):
        return WORD(field.literal_value)
    if isinstance(field, Span):
        shape = [word(1 + axis, WORD) for axis in range(field.ndim)]
        return make_span(context, builder, field, word(0, cgutils.voidptr_t), shape)
    return word(0, context.get_value_type(field))


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + 64, np.uint8)
    start = -memory.ctypes.data % 64
    return np.ndarray(shape, dtype, memory, start)
