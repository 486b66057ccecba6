"""Name an entry's machine code after everything that it depends on."""

import functools
import hashlib
import importlib.util
import os
import sys
from types import FunctionType

from stagewise.native import linker

# Kernels call only into their own folder and those before it.
_KERNEL_FOLDERS = (
    "native/compiler",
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
_SETTINGS = "BOUNDSCHECK", "ENABLE_AVX", "OPT", "LOOP_VECTORIZE", "SLP_VECTORIZE"
_PACKAGE = os.path.dirname(os.path.dirname(__file__))


def of_source(function: FunctionType) -> str:
    """Tells a function from all others, and from itself after an edit to anything it may call."""
    folder = "/".join(function.__module__.split(".")[1:-1])
    reach = _KERNEL_FOLDERS.index(folder) + 1 if folder in _KERNEL_FOLDERS else None
    try:
        own = _of_file(function.__globals__["__file__"])
    except (KeyError, OSError):  # Typed at a prompt, so no other process can know it.
        own = os.urandom(16).hex()
    folders = (_of_folder(f"{_PACKAGE}/{name}") for name in _KERNEL_FOLDERS[:reach])
    return f"{function.__qualname__}:{function.__code__.co_firstlineno} {own} {''.join(folders)}"


def symbol(name: str, *parts: str) -> str:
    """The name of the code that this process would compile from the given parts."""
    digest = hashlib.sha256("\n".join([_of_target(), *parts]).encode()).hexdigest()
    return f"{name.strip('_<>')}_{digest[:32]}"


@functools.cache
def _of_target() -> str:
    """The compiler, its settings, and the processor that it compiles for."""
    triple, host, host_features = linker.host()
    processor = os.environ.get("NUMBA_CPU_NAME", host)
    features = os.environ.get("NUMBA_CPU_FEATURES", "" if processor == "generic" else host_features)
    settings = [os.environ.get(f"NUMBA_{name}") for name in _SETTINGS]
    versions = sys.version, _of_release("numba"), _of_release("llvmlite")
    return repr([versions, triple, processor, features, settings])


def _of_release(package: str) -> str:
    """A package's top files hold its version, and are far quicker to read than its metadata."""
    spec = importlib.util.find_spec(package)
    return _of_folder(os.path.dirname(spec.origin)) if spec and spec.origin else ""


@functools.cache
def _of_folder(folder: str) -> str:
    names = sorted(os.listdir(folder)) if os.path.isdir(folder) else []
    files = (_of_file(f"{folder}/{name}") for name in names if name.endswith(".py"))
    return hashlib.sha256("".join(files).encode()).hexdigest()


def _of_file(path: str) -> str:
    with open(path, "rb", buffering=0) as file:
        return hashlib.sha256(file.read()).hexdigest()
