"""Python's objects by address, for entries that are called with the interpreter lock held.

A call that fails gives 0 and leaves its exception set, to be raised when the entry returns.
"""

from typing import Any

from llvmlite import ir
from numba import types

from stagewise.native.primitive import Site, primitive
from stagewise.native.span import WORD

TYPE_OFFSET = object.__basicsize__ - 8  # Where an object holds the address of its type.


@primitive(lambda container, key: types.int64)
def get_item(site: Site, container: Any, key: Any) -> Any:
    """`container[key]`, which the caller must `let_go`."""
    return site.call("PyObject_GetItem", WORD, container, key)


@primitive(lambda value: types.none)
def let_go(site: Site, value: Any) -> None:
    site.call("Py_DecRef", ir.VoidType(), value)


@primitive(lambda value: types.float64)
def from_float(site: Site, value: Any) -> Any:
    return site.call("PyFloat_AsDouble", ir.DoubleType(), value)


@primitive(lambda value: types.float64)
def from_int(site: Site, value: Any) -> Any:
    """Gives -1 if it fails."""
    return site.call("PyLong_AsDouble", ir.DoubleType(), value)


@primitive(lambda value: types.int64)
def bytes_address(site: Site, value: Any) -> Any:
    return site.call("PyBytes_AsString", WORD, value)


@primitive(lambda: types.int64)
def has_failed(site: Site) -> Any:
    return site.call("PyErr_Occurred", WORD)
