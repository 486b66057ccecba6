"""The instructions for the primitives in `native/machine.py`."""

import ctypes
import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from stagewise.native import machine
from stagewise.native.compiler.site import Site, emits
from stagewise.native.compiler.span import WORD

_INT, _VOID = ir.IntType(32), ir.VoidType()


@emits(machine.atomic_read, lambda cells, index: types.int64)
def _atomic_read(site: Site, cells: Any, index: Any) -> Any:
    return site.builder.load_atomic(site.element(cells, index), "seq_cst", 8)


@emits(machine.atomic_add, lambda cells, index, amount: types.int64)
def _atomic_add(site: Site, cells: Any, index: Any, amount: Any) -> Any:
    return site.builder.atomic_rmw("add", site.element(cells, index), amount, "seq_cst")


@emits(machine.atomic_swap, lambda cells, index, value: types.int64)
def _atomic_swap(site: Site, cells: Any, index: Any, value: Any) -> Any:
    return site.builder.atomic_rmw("xchg", site.element(cells, index), value, "seq_cst")


@emits(machine.pause, lambda: types.none)
def _pause(site: Site) -> None:
    if platform.machine() in ("x86_64", "AMD64"):
        site.call("llvm.x86.sse2.pause", _VOID)
    elif platform.machine() in ("aarch64", "arm64"):
        site.call("llvm.aarch64.isb", _VOID, _INT(15))


@emits(machine.start_thread, lambda function, work: types.int64)
def _start_thread(site: Site, function: Any, work: Any) -> Any:
    c_long = ir.IntType(8 * ctypes.sizeof(ctypes.c_long))
    return site.builder.sext(site.call("PyThread_start_new_thread", c_long, function, work), WORD)


@emits(machine.new_lock, lambda: types.int64)
def _new_lock(site: Site) -> Any:
    return site.call("PyThread_allocate_lock", WORD)


@emits(machine.free_lock, lambda lock: types.none)
def _free_lock(site: Site, lock: Any) -> None:
    with site.builder.if_then(site.builder.icmp_unsigned("!=", lock, WORD(0))):
        site.call("PyThread_free_lock", _VOID, lock)


@emits(machine.acquire, lambda lock: types.none)
def _acquire(site: Site, lock: Any) -> None:
    site.call("PyThread_acquire_lock", _INT, lock, _INT(1))


@emits(machine.release, lambda lock: types.none)
def _release(site: Site, lock: Any) -> None:
    site.call("PyThread_release_lock", _VOID, lock)


@emits(machine.call_task, lambda function, work, task, worker: types.none)
def _call_task(site: Site, function: Any, *args: Any) -> None:
    signature = ir.FunctionType(_VOID, [WORD] * 3)
    site.builder.call(site.builder.inttoptr(function, signature.as_pointer()), args)


@emits(machine.prefetch, lambda span, index: types.none)
def _prefetch(site: Site, span: Any, index: Any) -> None:
    address = site.builder.bitcast(site.element(span, index), cgutils.voidptr_t)
    site.call("llvm.prefetch.p0", _VOID, address, _INT(0), _INT(3), _INT(1))


@emits(machine.prefetch_at, lambda address: types.none)
def _prefetch_at(site: Site, address: Any) -> None:
    pointer = site.builder.inttoptr(address, cgutils.voidptr_t)
    site.call("llvm.prefetch.p0", _VOID, pointer, _INT(0), _INT(2), _INT(1))


@emits(machine.read_at, lambda address, dtype: dtype.instance_type)
def _read_at(site: Site, address: Any, dtype: Any) -> Any:
    pointer = site.context.get_value_type(site.result).as_pointer()
    return site.builder.load(site.builder.inttoptr(address, pointer), align=1)


@emits(machine.item_at, lambda address, index, dtype: dtype.instance_type)
def _item_at(site: Site, address: Any, index: Any, dtype: Any) -> Any:
    pointer = site.context.get_value_type(site.result).as_pointer()
    item = site.builder.gep(site.builder.inttoptr(address, pointer), [index], inbounds=True)
    return site.builder.load(item, align=1)


@emits(machine.float_bits, lambda value: types.int64)
def _float_bits(site: Site, value: Any) -> Any:
    return site.builder.bitcast(value, WORD)


@emits(machine.bits_float, lambda bits: types.float64)
def _bits_float(site: Site, bits: Any) -> Any:
    return site.builder.bitcast(bits, ir.DoubleType())


@emits(machine.interleave, lambda: types.none)
def _interleave(site: Site) -> None:
    builder, module = site.builder, site.builder.module
    loop = ir.values.MDValue(module, [], str(len(module.metadata)))
    # LLVM tells loops apart by a note that starts with itself.
    loop.operands = loop, module.add_metadata(["llvm.loop.interleave.count", _INT(4)])

    def close_loop(target: Any) -> Any:
        del builder.branch
        (jump := builder.branch(target)).set_metadata("llvm.loop", loop)
        return jump

    builder.branch = close_loop  # The note belongs on the jump back, which comes next.
