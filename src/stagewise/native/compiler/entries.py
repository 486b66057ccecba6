"""Emit an entry as object code that runs without Numba."""

import functools
from types import FunctionType
from typing import Any

from llvmlite import binding as llvm
from numba import config, types

from stagewise.native.bundle import Layout
from stagewise.native.compiler import lanes, machine, python  # noqa: F401  They register themselves.
from stagewise.native.compiler.bundle import BundleType
from stagewise.native.compiler.kernels import OPTIMISER, dispatcher
from stagewise.native.jit import Kernel
from stagewise.native.linker import REPORT_FAILURE, ObjectCode

# Numba's functions take places for a result and an exception, and return 0, or -2 for None, when
# all is well. Its own C wrapper would need its runtime to report a failure.
_WRAPPER = """
@label = private constant [{length} x i8] c"{name}\\00"
declare void @{report}(ptr)
declare i32 @"{body}"(ptr, ptr, {parameters})

define void @"{name}"({parameters}) {{
  %result = alloca ptr
  %exception = alloca ptr
  %status = call i32 @"{body}"(ptr %result, ptr %exception, {parameters})
  switch i32 %status, label %failed [i32 0, label %done  i32 -2, label %done]
failed:
  call void @{report}(ptr @label)
  br label %done
done:
  ret void
}}
"""


def emit(name: str, function: FunctionType, layout: Layout) -> ObjectCode:
    integers = range(1, function.__code__.co_argcount)
    arguments = BundleType(layout), *(types.int64 for _ in integers)
    compiled = dispatcher(Kernel(function))
    # A user may set NUMBA_DISABLE_JIT to debug other code, but kernels cannot run uncompiled.
    is_disabled, config.DISABLE_JIT = config.DISABLE_JIT, False
    try:
        compiled.compile(types.void(*arguments))
    finally:
        config.DISABLE_JIT = is_disabled
    module = llvm.parse_assembly(compiled.inspect_llvm(arguments))
    wrapper = _WRAPPER.format(
        name=name,
        body=compiled.overloads[arguments].fndesc.llvm_func_name,
        parameters=", ".join(["ptr %work", *(f"i64 %integer{number}" for number in integers)]),
        report=REPORT_FAILURE,
        length=len(name) + 1,
    )
    module.link_in(llvm.parse_assembly(wrapper))
    _keep_only(name, module)
    if any(map(_is_python_object, module.global_variables)):
        raise TypeError(f"{function.__name__} uses Python objects, which no other process has")
    declared = (each.name for each in module.functions if each.is_declaration)
    needs = [symbol for symbol in declared if not symbol.startswith("llvm.")]
    return ObjectCode(name, needs, _machine().emit_object(module))


def _is_python_object(variable: Any) -> bool:
    name = variable.name
    return bool(variable.is_declaration) or "NumbaEnv" in name or name.startswith("numba.dynamic")


def _keep_only(name: str, module: Any) -> None:
    """Hide the other symbols, which entries could take from each other, and drop the unused."""
    for each in *module.functions, *module.global_variables:
        if not each.is_declaration and each.name != name:
            each.linkage = "internal"
    passes = llvm.create_new_module_pass_manager()
    passes.add_global_dead_code_eliminate_pass()
    passes.run(module, llvm.create_pass_builder(_machine(), llvm.create_pipeline_tuning_options()))


@functools.cache
def _machine() -> Any:
    """The processor that Numba optimises for, with the settings of its own loader."""
    triple, processor, features = OPTIMISER.magic_tuple()
    target = llvm.Target.from_triple(triple)
    relocation = {"x86": "static", "ppc": "pic"}.get(target.name[:3], "default")
    return target.create_target_machine(processor, features, int(config.OPT), relocation, jit=True)
