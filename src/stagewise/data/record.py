"""Reading one record, a mapping from column names to values, without making a table of it."""

import datetime as dt
import math
import struct
from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from stagewise.data.column import EXACT_INTEGERS
from stagewise.data.derived.record_cells import FIELD
from stagewise.data.encoders import Categories, Dates, Encoder, LargeIntegers
from stagewise.data.objects import number_text
from stagewise.data.readers import parse_as, read_column
from stagewise.data.schema import Schema
from stagewise.data.table import FrameTable, Table

_NAMES_SHOWN = 10
_ONE_CELL = struct.Struct("=d").pack
_EPOCH = dt.datetime(1970, 1, 1)
_DAY = 86_400
_CALENDAR: dict[str, Callable[[dt.datetime], int]] = {
    "weekday": dt.datetime.weekday,
    "month": lambda moment: moment.month,
    "hour": lambda moment: moment.hour,
}
# What reading raises for a record that needs the closer look that a table gets.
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
    """A record's cells are each column's features in turn, and after a category's, its slot."""

    def __init__(self, schema: Schema, names: list[str]) -> None:
        encoders = list(map(schema.encoders.get, range(len(names))))
        has_slot = np.array([isinstance(encoder, Categories) for encoder in encoders])
        widths = has_slot + [len(encoder.suffixes) if encoder else 1 for encoder in encoders]
        slots = (np.cumsum(widths) - 1)[has_slot]
        self.feature_cells = np.delete(np.arange(widths.sum()), slots)
        self.slot_cells = dict(zip(np.flatnonzero(has_slot).tolist(), slots.tolist(), strict=True))
        # The fields hold only these objects' addresses, so they must live as long as this does.
        self._names, self._readers = tuple(names), tuple(map(_reader, encoders))
        self.fields = fields = np.zeros(len(names), FIELD)
        fields["name"], fields["reader"] = list(map(id, names)), list(map(id, self._readers))
        fields["width"], fields["is_number"] = widths, [encoder is None for encoder in encoders]
        fields["is_dict"] = [isinstance(reader, dict) for reader in self._readers]


def _reader(encoder: Encoder | None) -> Any:
    if encoder is None:
        return _Numbers()
    if isinstance(encoder, Categories):
        return _Levels(encoder)
    return _Dates(encoder) if isinstance(encoder, Dates) else _Encoded(encoder)


class _Numbers:
    def __getitem__(self, value: Any) -> bytes:
        if value is not None and type(value) is not bool:
            value = parse_as(value, "number")
        return _ONE_CELL(math.nan if value is None else value)


class _Encoded:
    def __init__(self, encoder: Any) -> None:
        self._encoder = encoder

    def __getitem__(self, value: Any) -> bytes:
        is_integer = type(value) is int and -(2**63) <= value < 2**64
        if is_integer and isinstance(self._encoder, LargeIntegers):
            return _ONE_CELL(value - self._encoder.origin)
        return bytes(self._encoder.encode(read_column([value])).astype(np.float64).tobytes())


class _Dates(_Encoded):
    def __init__(self, encoder: Dates) -> None:
        super().__init__(encoder)
        self._origin, self._parts = float(encoder.origin), [_CALENDAR[p] for p in encoder.parts]
        self._pack = struct.Struct(f"={len(encoder.suffixes)}d").pack
        self._missing = super().__getitem__(None)

    def __getitem__(self, value: Any) -> bytes:
        if type(value) is str and "_" not in value:
            value = dt.datetime.fromisoformat(value)
        if type(value) is not dt.datetime:
            return self._missing if value is None else super().__getitem__(value)
        if value.tzinfo is not None:
            value = value.astimezone(dt.UTC).replace(tzinfo=None)
        since = value - _EPOCH
        elapsed = since.days * _DAY + since.seconds - self._origin + since.microseconds / 1e6
        return self._pack(elapsed, *[part(value) for part in self._parts])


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
