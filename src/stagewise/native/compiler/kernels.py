"""Have Numba turn a kernel into optimised LLVM code, and stop there."""

import functools
from typing import Any

from numba import types
from numba.core.codegen import JITCPUCodegen
from numba.core.compiler import Compiler
from numba.core.registry import CPUDispatcher
from numba.extending import typeof_impl

from stagewise.native.jit import Kernel

_OPTIONS = {
    "nopython": True,
    "error_model": "numpy",
    "_nrt": False,
    "no_rewrites": True,
    "no_cpython_wrapper": True,
    "no_cfunc_wrapper": True,
}


class _Optimiser(JITCPUCodegen):  # type: ignore[misc]
    """Makes no machine code: a kernel runs only as part of an entry, which is emitted whole."""

    def _add_module(self, module: Any) -> None:
        pass

    def set_env(self, name: str, environment: Any) -> None:
        pass


OPTIMISER = _Optimiser("stagewise")


class _Pipeline(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = OPTIMISER.create_library(function.__name__)
        return super().compile_extra(function)


class _Dispatcher(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile one copy for each constant that a caller passes or starts from.
        return super().get_call_template(tuple(map(types.unliteral, args)), kws)


@functools.cache
def dispatcher(kernel: Kernel) -> Any:
    options = _OPTIONS | {"forceinline": kernel.inline}
    return _Dispatcher(kernel.function, targetoptions=options, pipeline_class=_Pipeline)


@typeof_impl.register(Kernel)  # type: ignore[untyped-decorator]
def _type_kernel(kernel: Kernel, _: Any) -> Any:
    return types.Dispatcher(dispatcher(kernel))
