"""Python's objects by address, for entries that are called with the interpreter lock held.

A call that fails gives 0 and leaves its exception set, to be raised when the entry returns.
"""

from typing import Any

from stagewise.native.jit import primitive

TYPE_OFFSET = object.__basicsize__ - 8  # Where an object holds the address of its type.


@primitive
def get_item(container: int, key: int) -> Any:
    """`container[key]`, which the caller must `let_go`."""


@primitive
def list_item(items: int, index: int) -> Any:
    """An item of a list, without a reference of its own."""


@primitive
def stored_item(dictionary: int, key: int) -> Any:
    """What a dict itself holds, without a reference of its own; 0 if nothing, or if it fails."""


@primitive
def let_go(value: int) -> None:
    """Drop a reference."""


@primitive
def from_float(value: int) -> Any:
    """The number in a float."""


@primitive
def from_int(value: int) -> Any:
    """The number in an int, as a float64. Gives -1 if it fails."""


@primitive
def bytes_address(value: int) -> Any:
    """Where the contents of a bytes object start."""


@primitive
def has_failed() -> Any:
    """Not zero if an exception is set."""
