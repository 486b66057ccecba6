"""Define an operation by the LLVM instructions it stands for."""

from collections.abc import Callable
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from stagewise.native.compiler.span import locate

Emit = Callable[..., Any]


class Site(NamedTuple):
    """One use of a primitive: where instructions go, and the Numba types of its operands."""

    context: Any
    builder: Any
    operands: tuple[Any, ...]
    result: Any

    def element(self, span: Any, index: Any, count: int = 1) -> Any:
        """The address of `span[index]`, where the span is the first operand."""
        extent = ir.IntType(64)(count)
        return locate(self.context, self.builder, self.operands[0], span, [index], extent)[0]

    def call(self, name: str, result: ir.Type, *args: Any) -> Any:
        """Call an LLVM intrinsic or a function of the running process."""
        signature = ir.FunctionType(result, [arg.type for arg in args])
        function = cgutils.get_or_insert_function(self.builder.module, signature, name)
        return self.builder.call(function, args)


def emits(primitive: Any, typer: Callable[..., Any]) -> Callable[[Emit], Emit]:
    """Have `emit(site, *values)` generate a primitive; `typer` gives its result's type."""

    def define(emit: Emit) -> Emit:
        type_callable(primitive)(lambda _: typer)
        implement(primitive, emit, types.VarArg(types.Any))
        return emit

    return define


def implement(operation: Any, emit: Emit, *operands: Any) -> None:
    """Have `emit` generate `operation` for operands of the given types."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        value = emit(Site(context, builder, signature.args, signature.return_type), *args)
        return context.get_dummy_value() if value is None else value

    lower_builtin(operation, *operands)(lower)
