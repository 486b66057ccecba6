"""The type that kernels see for a bundle: a pointer, from which fields are read by name."""

from typing import Any

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import lower_getattr_generic, models, register_model

from stagewise.native.bundle import FIELD_SIZE, Layout
from stagewise.native.compiler.span import WORD, Span, make_span


class BundleType(types.Type):  # type: ignore[misc]
    def __init__(self, layout: Layout) -> None:
        self.fields = {name: _type_of(kind) for name, kind in layout.kinds.items()}
        super().__init__(layout.name)


def _type_of(kind: Any) -> Any:
    if isinstance(kind, tuple):
        return Span(from_dtype(kind[0]), kind[1])
    if isinstance(kind, Layout):
        return BundleType(kind)
    if isinstance(kind, int):
        return types.literal(kind)
    return types.float64 if kind is float else types.int64


register_model(BundleType)(models.OpaqueModel)


@infer_getattr
class _Fields(AttributeTemplate):  # type: ignore[misc]
    key = BundleType

    def generic_resolve(self, owner: BundleType, name: str) -> Any:
        return owner.fields.get(name)


@lower_getattr_generic(BundleType)  # type: ignore[untyped-decorator]
def _read_field(context: Any, builder: Any, owner: BundleType, bundle: Any, name: str) -> Any:
    first = list(owner.fields).index(name) * FIELD_SIZE

    def word(position: int, kind: ir.Type) -> Any:
        address = builder.gep(bundle, [WORD(first + 8 * position)])
        value = builder.load(builder.bitcast(address, kind.as_pointer()))
        value.set_metadata("invariant.load", builder.module.add_metadata([]))
        return value

    field = owner.fields[name]
    if isinstance(field, types.IntegerLiteral):
        return WORD(field.literal_value)
    if isinstance(field, Span):
        shape = [word(1 + axis, WORD) for axis in range(field.ndim)]
        return make_span(context, builder, field, word(0, cgutils.voidptr_t), shape)
    return word(0, context.get_value_type(field))
