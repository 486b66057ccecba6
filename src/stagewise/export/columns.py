"""The graph's inputs, and the columns' own features."""

from collections import Counter
from typing import Any

import numpy as np

from stagewise.data import Schema
from stagewise.data.column import EXACT_INTEGERS, naming
from stagewise.data.encoders import Categories, Dates, Durations, Encoder, LargeIntegers
from stagewise.export.graph import Graph, Value, side_by_side

_NO_INTEGER = -(2**63)
_DAY, _MICROSECONDS = 86_400, 10**6
_MEANINGS = {
    "date": "seconds since 1970-01-01 UTC",
    "duration": "seconds",
    "time": "seconds since midnight",
}


def own_features(
    graph: Graph, schema: Schema, names: list[str], missing_text: str
) -> tuple[Value, dict[int, Value]]:
    """The features as (row, feature), and each category column's slots as (row, 1)."""
    encoders = list(map(schema.encoders.get, range(schema.n_columns)))
    dtypes, matrix = list(map(_input_type, encoders)), None
    if schema.names is None and set(dtypes) == {np.float64}:
        matrix = graph.input("X", np.float64, (schema.n_columns,), "NaN if missing")
        if schema.is_plain:
            return matrix, {}
    blocks, slots, uses = [], {}, Counter(names)
    for position, (name, encoder, dtype) in enumerate(zip(names, encoders, dtypes, strict=True)):
        with naming(f"Column {name!r} cannot be exported"):
            if not name or uses[name] > 1:
                raise ValueError("an input needs a name of its own.")
            if matrix:
                column = matrix.columns([position])
            else:
                gap = {np.float64: "NaN", np.int64: _NO_INTEGER, object: repr(missing_text)}[dtype]
                kind = encoder.kind if encoder else "number"
                meaning = f"{_MEANINGS.get(kind, kind)}; {gap} if missing"
                column = graph.input(name, dtype, (), meaning).along_columns("Unsqueeze")
            if isinstance(encoder, Categories):
                slots[position] = _slots(encoder, column, missing_text)
                values = slots[position].columns(0).rows_of(encoder.values)
                blocks.append(values.cast(np.float64))
            else:
                blocks.append(_encoded(encoder, column))
    return side_by_side(blocks), slots


def _input_type(encoder: Encoder | None) -> Any:
    if isinstance(encoder, Categories):
        is_numeric = encoder.from_numbers and all(map(_is_exact, encoder.levels))
        return np.float64 if is_numeric else object
    return np.int64 if isinstance(encoder, LargeIntegers) else np.float64


def _is_exact(numeral: str) -> bool:
    return not EXACT_INTEGERS <= abs(float(numeral)) < np.inf


def _slots(encoder: Categories, column: Value, missing_text: str) -> Value:
    if column.dtype is not object:
        keys: list[Any] = [*map(float, encoder.levels), np.nan]
    elif missing_text in encoder.levels:
        raise ValueError(
            f"{missing_text!r} is one of its levels, so it cannot stand for a missing value. "
            "Pass another missing_text."
        )
    else:
        keys = [*encoder.levels, missing_text]
    return column.look_up(keys, np.arange(len(keys)), len(encoder.values) - 1)


def _encoded(encoder: Encoder | None, column: Value) -> Value:
    if encoder is None:
        return column
    if isinstance(encoder, LargeIntegers):
        return _from_origin(column, encoder.origin)
    # Seconds are split as a table's are, so that they are rounded alike.
    ticks = (column * _MICROSECONDS).apply("Round")
    seconds = ticks // _MICROSECONDS
    fraction = (ticks - seconds * _MICROSECONDS) / _MICROSECONDS
    if isinstance(encoder, Durations):
        return seconds + fraction
    assert isinstance(encoder, Dates)
    parts = [_calendar(part, seconds) for part in encoder.parts]
    return side_by_side([seconds - float(encoder.origin) + fraction, *parts])


def _from_origin(integers: Value, origin: int) -> Value:
    if origin >= 2**63:
        raise ValueError("its integers are too large for int64.")
    high, low = divmod(origin, 2**32)
    lows = integers.apply("Mod", 2**32)
    highs = (integers - lows) / 2**32
    shifted = (highs - high).cast(np.float64) * 2**32 + (lows - low).cast(np.float64)
    return shifted.replaced(integers.compare("Equal", _NO_INTEGER), np.nan)


def _calendar(part: str, seconds: Value) -> Value:
    if part == "hour":
        return seconds % _DAY // 3600
    days = seconds // _DAY
    if part == "weekday":
        return (days + 3) % 7
    # Counted from 1 March of the year 0, a leap day is the last of its year and of its cycle.
    in_century = ((days + 719_468) * 4 + 3) % 146_097 // 4
    in_year = (in_century * 4 + 3) % 1461 // 4
    return ((in_year * 5 + 2) // 153 + 2) % 12 + 1
