"""The calls of CPython for the primitives in `native/python.py`."""

from typing import Any

from llvmlite import ir
from numba import types

from stagewise.native import python
from stagewise.native.compiler.site import Site, emits
from stagewise.native.compiler.span import WORD


@emits(python.get_item, lambda container, key: types.int64)
def _get_item(site: Site, container: Any, key: Any) -> Any:
    return site.call("PyObject_GetItem", WORD, container, key)


@emits(python.list_item, lambda items, index: types.int64)
def _list_item(site: Site, items: Any, index: Any) -> Any:
    return site.call("PyList_GetItem", WORD, items, index)


@emits(python.stored_item, lambda dictionary, key: types.int64)
def _stored_item(site: Site, dictionary: Any, key: Any) -> Any:
    return site.call("PyDict_GetItemWithError", WORD, dictionary, key)


@emits(python.let_go, lambda value: types.none)
def _let_go(site: Site, value: Any) -> None:
    site.call("Py_DecRef", ir.VoidType(), value)


@emits(python.from_float, lambda value: types.float64)
def _from_float(site: Site, value: Any) -> Any:
    return site.call("PyFloat_AsDouble", ir.DoubleType(), value)


@emits(python.from_int, lambda value: types.float64)
def _from_int(site: Site, value: Any) -> Any:
    return site.call("PyLong_AsDouble", ir.DoubleType(), value)


@emits(python.bytes_address, lambda value: types.int64)
def _bytes_address(site: Site, value: Any) -> Any:
    return site.call("PyBytes_AsString", WORD, value)


@emits(python.has_failed, lambda: types.int64)
def _has_failed(site: Site) -> Any:
    return site.call("PyErr_Occurred", WORD)
