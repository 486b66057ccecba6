"""Class labels of any type, as small integers and back."""

from __future__ import annotations

import datetime as dt
import re
from collections.abc import Callable
from itertools import count
from typing import Any

import numpy as np

from stagewise.data.column import Array
from stagewise.data.objects import kind_of, level_texts, object_array, positions_in
from stagewise.data.readers import is_instance, read_column
from stagewise.data.state import require, saved_field
from stagewise.data.vectors import read_vector, refuse_missing, sorted_levels

MAX_CLASSES = 1000

_SAVED_DTYPES = re.compile(r"bool|u?int(8|16|32|64)|float(16|32|64)|(datetime|timedelta)64\[\w+\]")
_MICROSECOND = dt.timedelta(microseconds=1)
# How to write and read the labels in an object array. A datetime is a date, so it comes first.
_CODECS: dict[type, tuple[Callable[[Any], str], Callable[[str], Any]]] = {
    str: (str.__str__, str),
    bytes: (bytes.hex, bytes.fromhex),
    dt.datetime: (dt.datetime.isoformat, dt.datetime.fromisoformat),
    dt.date: (dt.date.isoformat, dt.date.fromisoformat),
    dt.time: (dt.time.isoformat, dt.time.fromisoformat),
    dt.timedelta: (lambda span: str(span // _MICROSECOND), lambda text: int(text) * _MICROSECOND),
}


def encode_labels(y: Any) -> tuple[Array, Array]:
    """The sorted classes, and each row's position among them as int16."""
    column = read_vector(y, "y")
    refuse_missing(column, "y")
    if column.kind == "mixed":
        kinds = " and ".join(sorted(set(map(kind_of, column.values))))
        raise ValueError(f"Unknown label type: y mixes {kinds} labels.")
    if column.values.dtype.kind == "f":
        _refuse_continuous(column.values[:MAX_CLASSES])  # Spares the sort of a regression target.
    classes, codes = sorted_levels(column)
    if classes.dtype.kind == "f":
        _refuse_continuous(classes)
    if len(classes) > MAX_CLASSES:
        raise ValueError(
            f"y has {len(classes):,} distinct labels, but the limit is {MAX_CLASSES:,} classes. "
            "If it is a continuous quantity, use a regressor."
        )
    if column.kind not in ("number", "boolean"):
        classes = _as_given(y, classes, codes)
    return classes, codes.astype(np.int16, copy=False)


def label_codes(classes: Array, y: Any, name: str, allow_new: bool = False) -> Array:
    """Each label's position among known classes, as int16; -1 for a new class, if allowed."""
    if (
        type(y) is np.ndarray
        and y.ndim == 1
        and len(y)
        and y.dtype.kind == classes.dtype.kind == "i"
    ):
        if classes.tolist() == [*range(len(classes))] and 0 <= y.min() <= y.max() < len(classes):
            return y.astype(np.int16)
        positions = classes[:-1].searchsorted(y)
        if (classes.take(positions) == y).all():
            return positions.astype(np.int16)
    column, known = read_vector(y, name), read_column(classes).spread()
    refuse_missing(column, name)
    levels, codes = column.coded()
    texts = level_texts(column.kind, levels)
    positions = positions_in(dict(zip(level_texts(known.kind, known.values), count())), texts)
    is_alike = column.kind == known.kind or {column.kind, known.kind} == {"number", "boolean"}
    if positions.min() < 0 and not (allow_new and is_alike):
        raise ValueError(
            f"{name} contains the label {texts[positions.argmin()]!r}, "
            "which is not among the classes seen in training."
        )
    return positions.astype(np.int16).take(codes)


def labels_to_state(classes: Array) -> dict[str, Any]:
    """The classes in a form that JSON can hold."""
    if _SAVED_DTYPES.fullmatch(classes.dtype.name):
        numbers = classes.astype(np.int64) if classes.dtype.kind in "mM" else classes
        return {"dtype": classes.dtype.name, "values": numbers.tolist()}
    values = []
    for label in classes.tolist():
        cls = next((cls for cls in _CODECS if isinstance(label, cls)), None)
        if cls is None or _CODECS[cls][1](text := _CODECS[cls][0](label)) != label:
            raise TypeError(
                f"The label {label!r} of type {type(label).__name__} cannot be saved. "
                "Use text, numbers or dates as labels, or pickle the model."
            )
        values.append([cls.__name__, text])
    return {"dtype": classes.dtype.kind if classes.dtype.kind in "SU" else "O", "values": values}


def labels_from_state(state: Any) -> Array:
    """The inverse of `labels_to_state`. Anything inconsistent raises ValueError."""
    dtype, values = saved_field(state, "dtype", str), saved_field(state, "values", list)
    require(dtype in ("O", "S", "U") or _SAVED_DTYPES.fullmatch(dtype), "label type")
    require(1 <= len(values) <= MAX_CLASSES, "number of classes")
    readers = {cls.__name__: read for cls, (_, read) in _CODECS.items()}
    classes = np.empty(0)
    try:
        if dtype in ("O", "S", "U"):
            classes = object_array(readers[cls](text) for cls, text in values).astype(dtype)
        else:
            classes = np.array(values, dtype)
        is_intact = labels_to_state(classes)["values"] == values
        is_intact = is_intact and classes.ndim == 1 and len(set(classes.tolist())) == len(values)
    except (ValueError, TypeError, KeyError, OverflowError):
        is_intact = False
    require(is_intact, "labels")
    return classes


def _refuse_continuous(values: Array) -> None:
    if np.isinf(values).any():
        raise ValueError("y contains infinity, which cannot be a class label.")
    fractional = values[values != np.trunc(values)]
    if len(fractional):
        raise ValueError(
            f"Unknown label type: continuous. y contains {fractional[0]}, but a classifier needs "
            "whole numbers or names as labels. Use a regressor to predict a quantity."
        )


def _as_given(y: Any, classes: Array, codes: Array) -> Array:
    """The user's own objects for the classes, where reading them changed their type."""
    is_pandas = is_instance(y, "pandas", "Series", "Index")
    if not (is_pandas or isinstance(y, np.ndarray | list | tuple)):
        return classes
    rows = np.empty(len(classes), np.intp)
    rows[codes] = np.arange(len(codes))
    if isinstance(y, list | tuple):
        return np.array([y[row] for row in rows], object).ravel()
    return np.asarray(y.take(rows)).ravel()
