"""Scalar operations that Numba lacks: atomics, prefetch, raw reads, calls by address, locks."""

import platform
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from stagewise.native.primitive import Site, primitive
from stagewise.native.span import WORD

_INT, _VOID = ir.IntType(32), ir.VoidType()


@primitive(lambda cells, index: types.int64)
def atomic_read(site: Site, cells: Any, index: Any) -> Any:
    return site.builder.load_atomic(site.element(cells, index), "seq_cst", 8)


@primitive(lambda cells, index, amount: types.int64)
def atomic_add(site: Site, cells: Any, index: Any, amount: Any) -> Any:
    """Add to a cell and return what it held before."""
    return site.builder.atomic_rmw("add", site.element(cells, index), amount, "seq_cst")


@primitive(lambda cells, index, value: types.int64)
def atomic_swap(site: Site, cells: Any, index: Any, value: Any) -> Any:
    return site.builder.atomic_rmw("xchg", site.element(cells, index), value, "seq_cst")


@primitive(lambda: types.none)
def pause(site: Site) -> None:
    """Tell the processor that this loop is only waiting."""
    if platform.machine() in ("x86_64", "AMD64"):
        site.call("llvm.x86.sse2.pause", _VOID)
    elif platform.machine() in ("aarch64", "arm64"):
        site.call("llvm.aarch64.isb", _VOID, _INT(15))


@primitive(lambda lock: types.none)
def acquire(site: Site, lock: Any) -> None:
    """Sleep until one of CPython's portable locks is free. The interpreter lock is not needed."""
    site.call("PyThread_acquire_lock", _INT, lock, _INT(1))


@primitive(lambda lock: types.none)
def release(site: Site, lock: Any) -> None:
    site.call("PyThread_release_lock", _VOID, lock)


@primitive(lambda function, work, task, worker: types.none)
def call_task(site: Site, function: Any, *args: Any) -> None:
    """Call the entry at address `function` on the bundle at address `work`."""
    signature = ir.FunctionType(_VOID, [WORD] * 3)
    site.builder.call(site.builder.inttoptr(function, signature.as_pointer()), args)


@primitive(lambda span, index: types.none)
def prefetch(site: Site, span: Any, index: Any) -> None:
    address = site.builder.bitcast(site.element(span, index), cgutils.voidptr_t)
    site.call("llvm.prefetch.p0", _VOID, address, _INT(0), _INT(3), _INT(1))


@primitive(lambda address: types.none)
def prefetch_at(site: Site, address: Any) -> None:
    """A hint for the second-level cache. The address need not be valid."""
    pointer = site.builder.inttoptr(address, cgutils.voidptr_t)
    site.call("llvm.prefetch.p0", _VOID, pointer, _INT(0), _INT(2), _INT(1))


@primitive(lambda address, dtype: dtype.instance_type)
def read_at(site: Site, address: Any, dtype: Any) -> Any:
    """The number at a raw address, so that one kernel reads arrays of any strides."""
    pointer = site.context.get_value_type(site.result).as_pointer()
    return site.builder.load(site.builder.inttoptr(address, pointer), align=1)


@primitive(lambda value: types.int64)
def float_bits(site: Site, value: Any) -> Any:
    return site.builder.bitcast(value, WORD)


@primitive(lambda bits: types.float64)
def bits_float(site: Site, bits: Any) -> Any:
    return site.builder.bitcast(bits, ir.DoubleType())
