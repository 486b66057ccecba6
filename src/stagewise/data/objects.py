"""Reading arrays of Python objects, and writing any level as canonical text."""

from __future__ import annotations

import datetime as dt
import numbers
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from itertools import count, repeat
from typing import Any

import numpy as np

from stagewise.data.column import (
    EXACT_INTEGERS,
    Array,
    Column,
    Kind,
    empty_column,
    split_seconds,
)

COMPLEX_REFUSAL = "Complex data not supported; give the real and imaginary parts separately."

_LONGEST_DURATION = dt.timedelta(days=10**8)  # About all that int64 microseconds hold.
_NULL_TYPES = {"NoneType", "NAType", "NaTType", "MaskedConstant"}
_KINDS: tuple[tuple[Kind, type | tuple[type, ...]], ...] = (
    ("text", (str, bytes)),
    ("boolean", (bool, np.bool_)),
    ("date", (dt.date, np.datetime64)),
    ("duration", (dt.timedelta, np.timedelta64)),  # Before numbers: timedelta64 is an integer.
    ("time", dt.time),
    ("number", (numbers.Real, Decimal)),
)


def object_array(items: Iterable[Any]) -> Array:
    return np.fromiter(items, object)


def positions_in(lookup: dict[Any, int], keys: Iterable[Any], absent: int = -1) -> Array:
    return np.fromiter(map(lookup.get, keys, repeat(absent)), np.intp)


def read_objects(values: Array) -> Column:
    """Find out what an object array holds. Text, and a mix of kinds, come back coded."""
    # A sample usually shows that there is text, and then only the levels need a closer look.
    if "text" in _kinds_in(values[:: 1 + len(values) // 32]) or "text" in _kinds_in(values):
        levels, codes = _factorize(values)
        return _read_values(levels).as_levels_of(codes)
    column = _read_values(values)
    return column.as_levels_of(np.arange(len(values))) if column.kind == "mixed" else column


def kind_of(value: Any) -> Kind:
    return _kind_of_type(type(value))


def level_texts(kind: Kind, levels: Array) -> list[str]:
    """One spelling for each value: 1, 1.0 and True are all "1", and dates lose their unit."""
    if kind == "mixed":
        singles = (_read_values(levels[i : i + 1]) for i in range(len(levels)))
        return [level_texts(single.kind, single.values)[0] for single in singles]
    if kind == "text":
        texts = levels
    elif kind == "date":
        texts = np.datetime_as_string(levels, unit="auto")
    elif kind in ("duration", "time"):
        return level_texts("number", np.add(*split_seconds(levels)))
    elif levels.dtype.kind == "f":
        whole = np.isfinite(levels) & (levels == np.trunc(levels))
        texts = levels.astype(str).astype(object)
        texts[whole] = object_array(map(str, map(int, levels[whole].tolist())))
    else:
        texts = (levels.astype(np.uint8) if kind == "boolean" else levels).astype(str)
    return list(texts.tolist())


def number_text(text: str) -> str:
    """The spelling that `level_texts` gives the number or boolean in this text, if it is one."""
    value = {"true": "1", "false": "0"}.get(text.lower(), text)
    if "_" not in value:
        with suppress(ValueError):
            return str(int(value))
        with suppress(ValueError):
            number = float(value)
            return str(int(number) if number.is_integer() else number)
    return text


def _kind_of_type(cls: type) -> Kind:
    if cls.__name__ in _NULL_TYPES:
        return "empty"
    for kind, bases in _KINDS:
        if issubclass(cls, bases):
            return kind
    if issubclass(cls, numbers.Complex):
        raise ValueError(COMPLEX_REFUSAL)
    # Values with a spelling of their own, such as UUIDs, enums and intervals, make good levels.
    if cls.__hash__ is not None and cls.__str__ is not object.__str__:
        return "text"
    raise TypeError(
        f"every value in the argument must be a string, a date or a number, not {cls.__name__}."
    )


def _kinds_in(values: Array) -> set[Kind]:
    return set(map(_kind_of_type, set(map(type, values))))


def _factorize(values: Array) -> tuple[Array, Array]:
    lookup: dict[Any, int] = defaultdict(count().__next__)
    try:
        codes = np.fromiter(map(lookup.__getitem__, values), np.intp, len(values))
    except TypeError:
        _kinds_in(values)  # Explains which value is unusable.
        raise
    return object_array(lookup), codes


def _read_values(values: Array) -> Column:
    nulls = {cls for cls in set(map(type, values)) if cls.__name__ in _NULL_TYPES}
    gaps = np.fromiter(map(nulls.__contains__, map(type, values)), bool)
    others = values[~gaps]
    gaps[~gaps] = others != others  # NaN and NaT, of any type.
    present = values[~gaps]
    kinds = _kinds_in(present)
    if not kinds:
        return empty_column(len(values))
    if kinds == {"number", "boolean"}:
        kinds = {"number"}
    kind = kinds.pop() if len(kinds) == 1 else "mixed"
    converted = _convert(kind, present)
    filled = np.zeros(len(values), converted.dtype)
    filled[~gaps] = converted
    return Column(kind, filled, gaps)


def _convert(kind: Kind, present: Array) -> Array:
    if kind == "mixed":
        return present
    if kind == "boolean":
        return present.astype(bool)
    if kind == "number":
        return _convert_numbers(present)
    if kind == "text":
        is_plain = set(map(type, present)) == {str}
        return present if is_plain else object_array(map(_as_text, present))
    levels, codes = _factorize(present)
    scalars = [_as_numpy_time(level) for level in levels]
    microseconds = np.array(scalars, "M8[us]" if kind == "date" else "m8[us]")
    # One value in nanoseconds would make a far one, such as the year 9999, wrap around.
    is_far = np.abs(microseconds.view(np.int64)).max() >= 2**63 // 1000
    return (microseconds if is_far else np.array(scalars)).take(codes)


def _convert_numbers(present: Array) -> Array:
    floats = present.astype(np.float64)
    all_integers = all(issubclass(cls, numbers.Integral) for cls in set(map(type, present)))
    if all_integers or EXACT_INTEGERS <= np.abs(floats).max() < np.inf:
        for dtype in (np.int64, np.uint64) if floats.min() >= 0 else (np.int64,):
            with suppress(OverflowError):
                integers = present.astype(dtype)
                if (integers == present).all():
                    return integers
    return floats


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str.__str__(value) if isinstance(value, str) else str(value)


def _as_numpy_time(value: Any) -> Any:
    if hasattr(value, "to_numpy"):  # The scalars of pandas, which keep nanoseconds.
        return value.to_numpy()
    if isinstance(value, dt.time):
        value = dt.datetime.combine(dt.date.min, value, None) - dt.datetime.min
    if isinstance(value, dt.datetime) and value.tzinfo is not None:
        value = value.astimezone(dt.UTC).replace(tzinfo=None)
    if isinstance(value, dt.timedelta):
        value = max(-_LONGEST_DURATION, min(value, _LONGEST_DURATION))
    is_duration = isinstance(value, dt.timedelta | np.timedelta64)
    return np.timedelta64(value) if is_duration else np.datetime64(value)
