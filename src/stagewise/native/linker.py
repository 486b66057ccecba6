"""Put object code into this process's memory, with LLVM's loader and without Numba."""

import ctypes
import functools
import os
import threading
from typing import Any, NamedTuple

REPORT_FAILURE = "stagewise_report_failure"
_LOCK = threading.RLock()
_addresses: dict[str, int] = {}


class ObjectCode(NamedTuple):
    """One entry, with all its kernels."""

    name: str
    needs: list[str]  # The symbols that it takes from the process.
    image: bytes


def hold_across_forks(lock: Any) -> None:
    """Have a fork wait for `lock`, so that no child inherits work that is half done."""
    if hasattr(os, "register_at_fork"):
        release = lock.release
        os.register_at_fork(before=lock.acquire, after_in_parent=release, after_in_child=release)


hold_across_forks(_LOCK)


def host() -> tuple[str, str, str]:
    """LLVM's names for this platform, its processor and the processor's features."""
    with _LOCK:
        from llvmlite import binding as llvm

        try:
            features = llvm.get_host_cpu_features().flatten()
        except RuntimeError:  # LLVM cannot list them on every platform.
            features = ""
        return llvm.get_process_triple(), llvm.get_host_cpu_name(), features


def address_of(name: str) -> int | None:
    """Where code that was linked earlier starts."""
    return _addresses.get(name)


def link(code: ObjectCode) -> int | None:
    """Where the code starts; None if it needs a symbol that is missing, such as one of Numba's."""
    with _LOCK:
        from llvmlite import binding as llvm

        engine = _engine()
        # LLVM would end the process at a missing symbol.
        if code.name not in _addresses and all(map(llvm.address_of_symbol, code.needs)):
            engine.add_object_file(llvm.ObjectFileRef.from_data(code.image))
            engine.finalize_object()
            _addresses[code.name] = engine.get_function_address(code.name)
        return address_of(code.name)


@ctypes.CFUNCTYPE(None, ctypes.c_char_p)  # type: ignore[untyped-decorator]
def _report_failure(name: bytes) -> None:
    """An entry cannot raise, so this goes to `sys.unraisablehook`."""
    raise IndexError(f"an index or a range is out of bounds in {name.decode()}")


@functools.cache
def _engine() -> Any:
    from llvmlite import binding as llvm

    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.add_symbol(REPORT_FAILURE, ctypes.cast(_report_failure, ctypes.c_void_p).value)
    module = llvm.parse_assembly("")
    module.triple = llvm.get_process_triple()
    machine = llvm.Target.from_triple(module.triple).create_target_machine(jit=True)
    return llvm.create_mcjit_compiler(module, machine)
