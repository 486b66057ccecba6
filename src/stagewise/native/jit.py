"""Mark Python functions to be compiled to machine code, once per installation.

An `entry` is called from Python or through its address, and is cached on disk. A `kernel` is
called from other compiled code only. Neither can allocate, so no reference is ever counted.
Numba is imported only when an entry is missing from the cache.
"""

import ctypes
import functools
from collections.abc import Callable
from types import FunctionType
from typing import Any, NoReturn, TypeVar, cast

from stagewise.native import cache, keys, linker
from stagewise.native.bundle import Bundle, Layout

Function = TypeVar("Function", bound=Callable[..., Any])


class _Callee:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = cast(FunctionType, function)

    def __call__(self, *_: object) -> NoReturn:
        raise TypeError(f"only compiled code can call {self.function.__name__}")


class Kernel(_Callee):
    def __init__(self, function: Callable[..., Any], inline: bool = False) -> None:
        super().__init__(function)
        self.inline = inline


def kernel(function: Function) -> Function:
    """Compile `function` into each entry that calls it."""
    return cast(Function, Kernel(function))


def inlined(function: Function) -> Function:
    """A kernel for the inside of a hot loop."""
    return cast(Function, Kernel(function, inline=True))


def primitive(declaration: Callable[..., Any]) -> Callable[..., Any]:
    """An operation whose instructions are given in `compiler`, in the file of the same name."""
    return _Callee(declaration)


class Entry:
    """A function of one bundle and some integers, which runs without the interpreter lock."""

    def __init__(self, function: Callable[..., None], **callees: Any) -> None:
        self._function, self._callees = cast(FunctionType, function), callees
        # Read now, since the files may be replaced before the first call.
        self._sources = [keys.of_source(self._function)]
        self._sources += [role + keys.of_source(each.function) for role, each in callees.items()]
        self._compiled: dict[Layout, tuple[int, Callable[..., None]]] = {}

    def __call__(self, work: Bundle, *integers: int) -> None:
        self._for(work.layout)[1](work.address, *integers)

    def using(self, **callees: Callable[..., Any]) -> "Entry":
        """The same function, calling the given kernels in place of the globals of those names."""
        return Entry(self._function, **callees)

    def bind(self, work: Bundle, *integers: int) -> Callable[..., None]:
        """The function with its bundle and its first integers filled in, ready converted."""
        words = map(ctypes.c_int64, [work.address, *integers])
        call = functools.partial(self._for(work.layout)[1], *words)
        vars(call)["keeps_alive"] = work
        return call

    def address(self, work: Bundle) -> int:
        """Where the machine code for bundles laid out like `work` starts."""
        return self._for(work.layout)[0]

    def _for(self, layout: Layout) -> tuple[int, Callable[..., None]]:
        if layout not in self._compiled:
            name = keys.symbol(self._function.__name__, *self._sources, layout.name)
            address = _load(name) or self._compile(name, layout)
            words = [ctypes.c_int64] * self._function.__code__.co_argcount
            self._compiled[layout] = address, ctypes.CFUNCTYPE(None, *words)(address)
        return self._compiled[layout]

    def _compile(self, name: str, layout: Layout) -> int:
        from stagewise.native import compiler

        with compiler.LOCK:
            if address := _load(name):  # Another thread was first.
                return address
            source = self._function
            function = FunctionType(source.__code__, source.__globals__ | self._callees)
            code = compiler.compile_entry(name, function, layout)
            if not (address := linker.link(code)):
                raise RuntimeError(f"{source.__name__} needs {code.needs}, and not all exist")
            cache.write(code)
            return address


entry = Entry


def _load(name: str) -> int | None:
    if address := linker.address_of(name):
        return address
    code = cache.read(name)
    return linker.link(code) if code else None
