"""Scalar operations that Numba lacks: atomics, prefetch, raw reads, calls by address, threads."""

from typing import Any

from stagewise.native.jit import primitive


@primitive
def atomic_read(cells: Any, index: int) -> Any:
    """What a cell holds now."""


@primitive
def atomic_add(cells: Any, index: int, amount: int) -> Any:
    """Add to a cell and return what it held before."""


@primitive
def atomic_swap(cells: Any, index: int, value: int) -> Any:
    """Set a cell and return what it held before."""


@primitive
def pause() -> None:
    """Tell the processor that this loop is only waiting."""


@primitive
def start_thread(function: int, work: int) -> Any:
    """Call an entry with no integers in a new thread, unknown to Python. Gives -1 if it fails.

    The caller must hold the interpreter lock.
    """


@primitive
def new_lock() -> Any:
    """One of CPython's portable locks, none of whose operations needs the interpreter lock."""


@primitive
def free_lock(lock: int) -> None:
    """Destroy a lock, unless it is 0."""


@primitive
def acquire(lock: int) -> None:
    """Sleep until the lock is open, and take it."""


@primitive
def release(lock: int) -> None:
    """Open a lock, from any thread."""


@primitive
def call_task(function: int, work: int, task: int, worker: int) -> None:
    """Call the entry at address `function` on the bundle at address `work`."""


@primitive
def prefetch(span: Any, index: int) -> None:
    """A hint for the first-level cache."""


@primitive
def prefetch_at(address: int) -> None:
    """A hint for the second-level cache. The address need not be valid."""


@primitive
def read_at(address: int, dtype: Any) -> Any:
    """The number at a raw address, so that one kernel reads arrays of any strides."""


@primitive
def item_at(address: int, index: int, dtype: Any) -> Any:
    """An item of the contiguous array at a raw address. Unlike `read_at`, it can be vectorised."""


@primitive
def float_bits(value: float) -> Any:
    """The bit pattern of a float64, as an integer."""


@primitive
def bits_float(bits: int) -> Any:
    """The float64 with a bit pattern."""


@primitive
def interleave() -> None:
    """As a loop's last statement: run four vectors of turns together, to overlap long chains."""
