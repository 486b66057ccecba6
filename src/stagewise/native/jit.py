"""Compile Python functions to machine code, once per installation.

An `entry` is called from Python or through its address, and is cached on disk. A `kernel` is
called from other compiled code only. Neither can allocate, so no reference is ever counted.
"""

import ctypes
import functools
import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import FunctionType
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from stagewise.native.bundle import Bundle

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "_nrt": False, "no_rewrites": True}
# Kernels call only into their own folder and those before it.
_KERNEL_FOLDERS = (
    "native",
    "data/derived",
    "losses",
    "binning",
    "trees",
    "boosting/steps",
    "boosting/leaves",
    "automatic",
    "explanation",
)


class _Kernel(CPUDispatcher):  # type: ignore[misc]
    def get_call_template(self, args: Any, kws: Any) -> Any:
        # Numba would compile one copy for each constant that a caller passes or starts from.
        return super().get_call_template(tuple(map(numba.types.unliteral, args)), kws)


def kernel(function: Function, inline: bool = False) -> Function:
    """Compile `function` into each entry that calls it."""
    options = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "forceinline": inline}
    return cast(Function, _Kernel(function, targetoptions=_OPTIONS | options | {"nopython": True}))


def inlined(function: Function) -> Function:
    """A kernel for the inside of a hot loop."""
    return kernel(function, inline=True)


class Entry:
    """A function of one bundle and some integers, which runs without the interpreter lock."""

    def __init__(self, function: Callable[..., None], **callees: Callable[..., Any]) -> None:
        self._function, self._callees = cast(FunctionType, function), callees
        self._n_integers = function.__code__.co_argcount - 1
        self._compiled: dict[str, tuple[Any, Callable[..., None]]] = {}

    def __call__(self, work: Bundle, *integers: int) -> None:
        self._for(work)[1](work.address, *integers)

    def using(self, **callees: Callable[..., Any]) -> "Entry":
        """The same function, calling the given kernels in place of the globals of those names."""
        return Entry(self._function, **callees)

    def bind(self, work: Bundle) -> Callable[..., None]:
        """The function with its bundle filled in."""
        call = functools.partial(self._for(work)[1], work.address)
        vars(call)["keeps_alive"] = work
        return call

    def address(self, work: Bundle) -> int:
        """Where the machine code for bundles laid out like `work` starts."""
        return int(self._for(work)[0].address)

    def _for(self, work: Bundle) -> tuple[Any, Callable[..., None]]:
        name = work.layout.name
        if name not in self._compiled:
            with global_compiler_lock:
                if name not in self._compiled:
                    code = self._compile(work)
                    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_int64] * (1 + self._n_integers))
                    self._compiled[name] = code, prototype(code.address)
        return self._compiled[name]

    def _compile(self, work: Bundle) -> Any:
        # Numba's cache does not see changes to callees in other files, and two processes that add
        # signatures to one index can swap them. A name per source state and layout cures both.
        source = self._function
        function = FunctionType(source.__code__, source.__globals__ | self._callees)
        variant = repr([work.layout.name, *(callee.__name__ for callee in self._callees.values())])
        reach = max(map(_reach, [source, *self._callees.values()]))
        key = hashlib.sha256(_build_key(reach) + variant.encode()).hexdigest()[:16]
        function.__qualname__ = f"{source.__name__}_{key}"
        signature = (work.layout, *[numba.int64] * self._n_integers), numba.void
        code = CFunc(function, signature, locals={}, options=_OPTIONS)
        with suppress(RuntimeError, OSError):  # No folder can hold the cache.
            code._cache = _Cache(function)
        with event.install_listener("numba:compile", _NOTICE):
            code.compile()
        return code


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads machine code without first readying the compiler, which takes most of a second."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(OSError):
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


entry = Entry


def _reach(function: object) -> int:
    """How many of the kernel folders a function can depend on."""
    folder = "/".join(function.__module__.split(".")[1:-1])
    return _KERNEL_FOLDERS.index(folder) + 1 if folder in _KERNEL_FOLDERS else len(_KERNEL_FOLDERS)


@functools.cache
def _build_key(reach: int) -> bytes:
    package, folders = Path(__file__).parents[1], _KERNEL_FOLDERS[:reach]
    files = sorted(file for name in folders for file in (package / name).glob("*.py"))
    target = (numba.config.BOUNDSCHECK, numba.config.CPU_NAME, numba.config.CPU_FEATURES)
    return hashlib.sha256(b"".join(map(Path.read_bytes, files)) + repr(target).encode()).digest()


class _CompileNotice(event.Listener):  # type: ignore[misc]
    """Tells a person at a terminal, once, why the first call is slow."""

    given = False

    def on_start(self, _: Any) -> None:
        if not self.given and sys.stderr is not None and sys.stderr.isatty():
            print("stagewise: compiling for this processor (once, up to 30 s)", file=sys.stderr)
        self.given = True

    def on_end(self, _: Any) -> None:
        pass


_NOTICE = _CompileNotice()
