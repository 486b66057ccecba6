"""Reading one record, a mapping from column names to values, without making a table of it."""

import datetime as dt
import math
import struct
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from operator import call, itemgetter
from typing import Any

import numpy as np

from stagewise.data.column import EXACT_INTEGERS
from stagewise.data.encoders import Categories, Dates, Encoder, LargeIntegers
from stagewise.data.objects import number_text
from stagewise.data.readers import parse_as, read_column
from stagewise.data.schema import Schema
from stagewise.data.table import FrameTable, Table

_NAMES_SHOWN = 10
_are_numbers = frozenset([float, int, bool]).issuperset
_EPOCH = dt.datetime(1970, 1, 1)
_DAY = 86_400
_CALENDAR: dict[str, Callable[[dt.datetime], int]] = {
    "weekday": dt.datetime.weekday,
    "month": lambda moment: moment.month,
    "hour": lambda moment: moment.hour,
}
UNREADABLE = KeyError, IndexError, TypeError, ValueError, OverflowError, struct.error


def record_table(record: Any, names: list[str]) -> Table:
    """The record as a table of one row, whose reading gives every refusal its words."""
    if not hasattr(record, "keys"):
        raise TypeError(
            f"record must be a dict of column names and values, not {type(record).__name__}."
        )
    if len(set(names)) < len(names):
        shared = Counter(names).most_common(1)[0][0]
        raise ValueError(f"A record cannot hold the columns that share the name {shared!r}.")
    values = {str(key): value for key, value in dict(record).items()}
    if absent := [repr(name) for name in names if name not in values]:
        more = f" and {len(absent) - _NAMES_SHOWN} more" if len(absent) > _NAMES_SHOWN else ""
        raise ValueError(
            f"The record has no {', '.join(absent[:_NAMES_SHOWN])}{more}. "
            "For a missing value, give None (null in JSON)."
        )
    return FrameTable((1, len(names)), names, lambda i: read_column([values[names[i]]]))


class RecordReader:
    """Writes a record as float64 cells: the plain numbers, and then each encoded column's.

    A category's cells are its features and then its slot.
    """

    def __init__(self, schema: Schema, names: list[str]) -> None:
        encoders = schema._encoders
        plain = [position for position in range(len(names)) if position not in encoders]
        self._numbers = _picker([names[position] for position in plain])
        self._encoded = _picker([names[position] for position in encoders])
        self._readers = list(map(_reader, encoders.values()))
        cells = {position: range(cell, cell + 1) for cell, position in enumerate(plain)}
        self.slot_cells: dict[int, int] = {}
        layout, start = f"={len(plain)}d", len(plain)
        for position, encoder in encoders.items():
            cells[position] = range(start, end := start + len(encoder.suffixes))
            if isinstance(encoder, Categories):
                self.slot_cells[position], end = end, end + 1
            layout, start = f"{layout}{8 * (end - start)}s", end
        self.feature_cells = np.array([cell for at in sorted(cells) for cell in cells[at]])
        self._pack = struct.Struct(layout).pack_into

    def write(self, record: Mapping[str, Any], cells: memoryview) -> None:
        """Raises one of UNREADABLE if the record needs the closer look that a table gets."""
        numbers = self._numbers(record)
        if not _are_numbers(map(type, numbers)):
            numbers = map(_number, numbers)
        self._pack(cells, 0, *numbers, *map(call, self._readers, self._encoded(record)))


def _picker(names: list[str]) -> Callable[[Mapping[str, Any]], Any]:
    if len(names) > 1:
        return itemgetter(*names)
    return (lambda record: (record[names[0]],)) if names else lambda _: ()


def _number(value: Any) -> Any:
    if type(value) is float or type(value) is int:
        return value
    return math.nan if value is None else parse_as(value, "number")


def _reader(encoder: Encoder) -> Callable[[Any], bytes]:
    if isinstance(encoder, Categories):
        return _Levels(encoder).__getitem__
    if isinstance(encoder, Dates):
        parts = [_CALENDAR[part] for part in encoder.parts]
        return partial(_date, encoder, parts, struct.Struct(f"={1 + len(parts)}d").pack)
    return partial(_large_integer if isinstance(encoder, LargeIntegers) else _as_column, encoder)


def _as_column(encoder: Any, value: Any) -> bytes:
    return bytes(encoder.encode(read_column([value])).astype(np.float64).tobytes())


def _large_integer(encoder: Any, value: Any) -> bytes:
    if type(value) is int and -(2**63) <= value < 2**64:
        return struct.pack("=d", value - encoder.origin)
    return _as_column(encoder, value)


def _date(encoder: Dates, parts: list[Any], pack: Callable[..., bytes], value: Any) -> bytes:
    if value is None:
        return pack(*[math.nan] * (1 + len(parts)))
    if type(value) is str and "_" not in value:
        value = dt.datetime.fromisoformat(value)
    if type(value) is not dt.datetime:
        return _as_column(encoder, value)
    if value.tzinfo is not None:
        value = value.astimezone(dt.UTC).replace(tzinfo=None)
    since = value - _EPOCH
    elapsed = since.days * _DAY + since.seconds - float(encoder.origin) + since.microseconds / 1e6
    return pack(elapsed, *[part(value) for part in parts])


class _Levels(dict[Any, bytes]):
    """Each level's cells, under the text and the number that stand for it. It never grows."""

    def __init__(self, encoder: Categories) -> None:
        self._encoder = encoder
        cells = np.column_stack([encoder.values, np.arange(len(encoder.values), dtype=np.float64)])
        self._cells = np.ascontiguousarray(cells).view(f"V{cells[0].nbytes}").ravel().tolist()
        numbers = []
        for level in encoder.levels:
            with suppress(ValueError):
                numbers.append(parse_as(number_text(level), "number"))
        for values in [None], encoder.levels, [n for n in numbers if abs(n) < EXACT_INTEGERS]:
            self.update(zip(values, self._look_up(values), strict=True) if values else [])

    def __missing__(self, value: Any) -> bytes:
        unseen: bytes = self._cells[-1]
        if type(value) is str:
            return self.get(number_text(value), unseen) if self._encoder.from_numbers else unseen
        if type(value) in (int, float, bool) and abs(value) < EXACT_INTEGERS:
            return unseen
        return self[None] if type(value) is float and value != value else self._look_up([value])[0]

    def _look_up(self, values: list[Any]) -> list[bytes]:
        slots = self._encoder.slots_of(read_column(values))
        return list(map(self._cells.__getitem__, slots.tolist()))
