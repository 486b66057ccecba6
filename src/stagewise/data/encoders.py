"""Turning the columns that are not plain numbers into features."""

from __future__ import annotations

import math
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import compress, count, groupby, repeat
from typing import Any, ClassVar, Self

import numpy as np

from stagewise.data.column import Array, Column, Kind, as_floats, recode, split_seconds
from stagewise.data.objects import level_texts, number_text, positions_in
from stagewise.data.readers import read_as
from stagewise.data.state import State, require, saved_array, saved_field, saved_list
from stagewise.data.target_statistics import MAX_CHANNELS, Evidence
from stagewise.sharing import Share
from stagewise.sharing.caching import cached_property
from stagewise.sharing.selection import value_at

_Levels = tuple[set[str], set[str]]  # Those seen, and those seen more than once.
_NUMERIC = ("number", "boolean")
_DAY = 86_400
_CALENDAR: dict[str, Callable[[Array], Array]] = {
    "weekday": lambda seconds: (seconds // _DAY + 3) % 7,  # Monday is 0.
    "month": lambda seconds: seconds.view("M8[s]").astype("M8[M]").view(np.int64) % 12 + 1,
    "hour": lambda seconds: seconds % _DAY // 3600,
}


class Encoder(ABC):
    """What was learned about one column."""

    kind: ClassVar[str]

    @property
    @abstractmethod
    def detail(self) -> str: ...

    @property
    def suffixes(self) -> list[str]:
        """For each feature, what its name adds to the column's."""
        return [""]

    @abstractmethod
    def encode(self, column: Column) -> Array:
        """An (n_rows, n_features) float block."""

    def encode_training(self, column: Column, evidence: Evidence) -> Array:
        return self.encode(column)

    def identify(self, column: Column) -> Array:
        """A float for each row that stands for its value, and owes nothing to the target."""
        return self.encode(column)[:, 0]

    def to_state(self) -> State:
        return dict(vars(self)), {}

    @classmethod
    def from_state(cls, header: Any, arrays: Mapping[str, Array]) -> Self:
        return cls()


@dataclass(frozen=True)
class LargeIntegers(Encoder):
    """Integers too large for float64, counted from an origin among them."""

    kind = "number"
    origin: int

    @classmethod
    def fit(cls, present: Array, share: Share) -> Self:
        # An origin that float64 holds exactly gives the same features for floats and integers.
        return cls(int(float(_middle(present, share))))

    @property
    def detail(self) -> str:
        return f"counted from {self.origin}"

    def encode(self, column: Column) -> Array:
        column = read_as(column, "number")
        if column.values.dtype.kind in "iu" and column.values.itemsize == 8:
            # In halves, so that the difference can neither overflow nor round twice.
            high, low = divmod(self.origin, 2**32)
            shifted = ((column.values >> 32) - float(high)) * 2.0**32
            shifted += (column.values & (2**32 - 1)) - float(low)
        else:
            shifted = column.values.astype(np.float64) - float(self.origin)
        return as_floats(shifted, column.mask)[:, None]

    @classmethod
    def from_state(cls, header: Any, arrays: Mapping[str, Array]) -> Self:
        return cls(_saved_origin(header))


@dataclass(frozen=True)
class Dates(Encoder):
    """Seconds since an origin, and the calendar parts that varied in training."""

    kind = "date"
    origin: int
    parts: list[str]

    @classmethod
    def fit(cls, present: Array, share: Share) -> Self:
        if not share.any(len(present)):
            return cls(0, [])
        seconds = split_seconds(present)[0] if len(present) else np.zeros(0, np.int64)
        values = ((name, part(seconds)) for name, part in _CALENDAR.items())
        parts = [name for name, own in values if share.min(own) < share.max(own)]
        return cls(_middle(seconds, share), parts)

    @property
    def detail(self) -> str:
        return ", ".join(["elapsed time", *self.parts])

    @property
    def suffixes(self) -> list[str]:
        return ["", *(f" ({part})" for part in self.parts)]

    def encode(self, column: Column) -> Array:
        column = read_as(column, "date")
        block = np.full((1 + len(self.parts), len(column)), np.nan)
        if column.kind != "empty":
            seconds, fraction = split_seconds(column.values)
            block[0] = seconds - float(self.origin) + fraction
            for row, name in enumerate(self.parts, 1):
                block[row] = _CALENDAR[name](seconds)
            block[:, column.missing()] = np.nan
        return block.T

    @classmethod
    def from_state(cls, header: Any, arrays: Mapping[str, Array]) -> Self:
        parts = saved_list(header, "parts", str)
        require(parts == [name for name in _CALENDAR if name in parts], "calendar parts")
        return cls(_saved_origin(header), parts)


class Durations(Encoder):
    """Lengths of time in seconds."""

    kind: ClassVar[Kind] = "duration"
    detail = "seconds"

    def encode(self, column: Column) -> Array:
        column = read_as(column, self.kind)
        seconds = column.values if column.kind == "empty" else np.add(*split_seconds(column.values))
        return as_floats(seconds, column.mask)[:, None]


class TimesOfDay(Durations):
    """Times of day, as the time since midnight."""

    kind = "time"
    detail = "seconds since midnight"


@dataclass(frozen=True, eq=False)
class Categories(Encoder):
    """Target statistics of the levels seen more than once.

    `values` and `shared` have a row for each level, then one for missing values if training had
    any, then one for everything else.
    """

    kind = "category"
    levels: list[str]
    values: Array
    shared: Array
    scale: float
    from_numbers: bool

    @classmethod
    def fit(cls, column: Column, evidence: Evidence) -> tuple[Self, Array]:
        """The encoder and the training rows' features."""
        distinct, codes = column.coded()
        texts = level_texts(column.kind, distinct)
        counts = np.bincount(np.add(codes, 1, dtype=np.intp), minlength=len(texts) + 1)
        share, repeated = evidence.share, compress(texts, (counts[1:] > 1).tolist())
        if share.peers:
            levels = sorted(share.combine((set(texts), set(repeated)), _merge_levels)[1])
        else:  # Unlike a set, this keeps whatever order the levels have already.
            levels = [level for level, _ in groupby(sorted(repeated))]
        n_slots = len(levels) + 1 + share.any(counts[0])
        slots = _slots(dict(zip(levels, count())), n_slots, texts, codes)
        values, shared = evidence.level_values(slots, n_slots)
        features = evidence.training_values(slots, values, shared, evidence.scale)
        from_numbers = share.any(column.kind in _NUMERIC)
        from_numbers &= not share.any(column.kind not in (*_NUMERIC, "empty"))
        return cls(levels, values, shared, evidence.scale, from_numbers), features

    @property
    def detail(self) -> str:
        if not self.levels:
            return "no value occurs twice"
        return f"{len(self.levels):,} level{'s' * (len(self.levels) > 1)}"

    @property
    def suffixes(self) -> list[str]:
        width = self.values.shape[1]
        return [""] if width == 1 else [f" (ordering {i + 1})" for i in range(width)]

    @cached_property
    def _lookup(self) -> dict[str, int]:
        return dict(zip(self.levels, count()))

    @cached_property
    def _texts_by_number(self) -> dict[str, str]:
        """The level that a number stands for, such as "007" for 7, where only one level can be."""
        numbers = list(map(number_text, self.levels))
        counts = Counter(numbers)
        return {n: level for n, level in zip(numbers, self.levels, strict=True) if counts[n] == 1}

    def _spell(self, column: Column) -> tuple[list[str], Array]:
        """The column's levels as training would have spelt them, and each row's code."""
        distinct, codes = column.values, column.codes
        if codes is None or len(distinct) > len(codes):  # Else unused levels cost next to nothing.
            distinct, codes = column.coded()
        texts = level_texts(column.kind, distinct)
        # A file reader may give numbers for a column that was text in training, or the reverse.
        if self.from_numbers and column.kind not in _NUMERIC:
            texts = list(map(number_text, texts))
        elif column.kind in _NUMERIC and not self.from_numbers:
            texts = list(map(self._texts_by_number.get, texts, texts))
        return texts, codes

    def slots_of(self, column: Column) -> Array:
        return _slots(self._lookup, len(self.values), *self._spell(column))

    def identify(self, column: Column) -> Array:
        texts, codes = self._spell(column)
        spellings = map(str.encode, texts, repeat("utf-8"), repeat("replace"))
        return recode(codes, np.fromiter(map(zlib.crc32, spellings), np.float32, len(texts)))

    def encode(self, column: Column) -> Array:
        return self.values.take(self.slots_of(column), axis=0)

    def encode_training(self, column: Column, evidence: Evidence) -> Array:
        slots = self.slots_of(column)
        return evidence.training_values(slots, self.values, self.shared, self.scale)

    def to_state(self) -> State:
        header = {"levels": self.levels, "scale": self.scale, "from_numbers": self.from_numbers}
        return header, {"values": self.values, "shared": self.shared}

    @classmethod
    def from_state(cls, header: Any, arrays: Mapping[str, Array]) -> Self:
        levels, scale = saved_list(header, "levels", str), saved_field(header, "scale", float)
        values = saved_array(arrays, "values", np.float32, 2)
        shared = saved_array(arrays, "shared", np.bool_, 1)
        require(len(set(levels)) == len(levels), "levels")
        require(len(values) == len(shared) and len(values) - len(levels) in (1, 2), "level count")
        require(1 <= values.shape[1] <= MAX_CHANNELS and np.isfinite(values).all(), "level values")
        require(0 < scale < np.inf, "scale")
        return cls(levels, values, shared, scale, saved_field(header, "from_numbers", bool))


ENCODERS: dict[str, type[Encoder]] = {
    cls.kind: cls for cls in (LargeIntegers, Dates, Durations, TimesOfDay, Categories)
}


def _slots(lookup: dict[str, int], n_slots: int, texts: list[str], codes: Array) -> Array:
    # Missing values follow the levels: in a slot of their own if there is one, else in the last.
    return recode(codes, positions_in(lookup, texts, n_slots - 1), missing=len(lookup))


def _merge_levels(first: _Levels, second: _Levels) -> _Levels:
    return first[0] | second[0], first[1] | second[1] | (first[0] & second[0])


def _middle(integers: Array, share: Share) -> int:
    """The median, which a sentinel at either end of the range cannot drag away."""
    return int(value_at(integers, 0.5, share, math.ceil))


def _saved_origin(header: Any) -> int:
    origin = saved_field(header, "origin", int)
    require(abs(origin) <= 2**64, "origin")
    return origin
