"""Everything that needs Numba. A process whose entries are all cached never imports this."""

import functools
import logging  # noqa: F401  A fork must take our lock before that of logging, which Numba uses.
import sys
import threading
from types import FunctionType

from stagewise.native.bundle import Layout
from stagewise.native.linker import ObjectCode, hold_across_forks

LOCK = threading.RLock()
hold_across_forks(LOCK)


def compile_entry(name: str, function: FunctionType, layout: Layout) -> ObjectCode:
    """`function` as a C function called `name`. The caller holds `LOCK`."""
    _announce()
    # Numba's import is long, so it too happens under the lock.
    from stagewise.native.compiler import entries

    return entries.emit(name, function, layout)


@functools.cache
def _announce() -> None:
    """Tell a person at a terminal, once, why the first call is slow."""
    if sys.stderr is not None and sys.stderr.isatty():
        print("stagewise: compiling for this processor (once, up to 30 s)", file=sys.stderr)
