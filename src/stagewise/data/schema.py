"""How each column of a table becomes features, learned once and applied to any later table."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from stagewise.data.column import Array, Column, exceeds_float64, naming
from stagewise.data.doubts import warn_of_values_in_text
from stagewise.data.encoders import ENCODERS, Categories, Dates, Encoder, LargeIntegers
from stagewise.data.matching import categorical_positions, match_columns
from stagewise.data.objects import kind_of
from stagewise.data.readers import read_as
from stagewise.data.state import State, require, saved_array, saved_field, saved_list
from stagewise.data.table import DenseTable, Features, SparseTable, Table
from stagewise.data.target_statistics import Evidence, Guide
from stagewise.sharing import Share
from stagewise.sharing.caching import cached_property

_ADVICE = "Correct it, or list it in categorical."


@dataclass(frozen=True)
class ColumnReading:
    """How a column was read. `kind` is number, boolean, date, duration, time or category."""

    name: str
    kind: str
    detail: str


class Schema:
    """The columns of a training table. Only those that are not plain numbers have an encoder."""

    def __init__(
        self, names: list[str] | None, booleans: Array, encoders: dict[int, Encoder]
    ) -> None:
        self.names = names
        self.n_columns = len(booleans)
        self.is_plain = not encoders
        self._booleans = booleans
        self.encoders = dict(sorted(encoders.items()))
        widths = np.ones(self.n_columns, np.intp)
        for position, encoder in encoders.items():
            widths[position] = len(encoder.suffixes)
        self.feature_columns: Array = np.repeat(np.arange(self.n_columns), widths)
        self.n_features = len(self.feature_columns)

    @classmethod
    def fit(cls, table: Table, guide: Guide, categorical: Any = None) -> tuple[Schema, Features]:
        """Learn the columns, and give features that are safe to train on."""
        if isinstance(table, EncodedTable):
            return table.schema, table.features
        declared = categorical_positions(categorical, table)
        if not isinstance(table, DenseTable):
            if declared:
                raise ValueError(
                    "categorical cannot be used with sparse input. Pass a data frame, "
                    "or one-hot encode those columns."
                )
            schema = cls(table.names, np.zeros(table.n_columns, bool), {})
            return schema, schema.encode(table)

        evidence, share = Evidence(guide), guide.share
        unknown, booleans = table.survey()
        encoders: dict[int, Encoder] = {}
        blocks: dict[int, Array] = {}
        for position in sorted(share.combine(declared.union(unknown), operator.or_)):
            with naming(table.subject(position)):
                column = table.column(position)
                if position not in declared:
                    column = _undeclared(column, table.holds_only_text)
                    warn_of_values_in_text(column, table.subject(position))
                kinds = share.combine({column.kind} - {"empty"}, operator.or_)
                if position not in declared and len(kinds) > 1 and kinds != {"number", "boolean"}:
                    raise ValueError(f"it mixes {' and '.join(sorted(kinds))} values. {_ADVICE}")
                if position in declared or not kinds or share.any(column.codes is not None):
                    encoders[position], block = Categories.fit(column, evidence)
                elif encoder := _fit_encoder(column, kinds, share):
                    encoders[position], block = encoder, encoder.encode(column)
                if position in encoders:
                    again = partial(encoders[position].encode_training, evidence=evidence)
                    blocks[position] = table.keep(partial(_applied, again, table, position), block)
                booleans[position] = kinds == {"boolean"}
        schema = cls(table.names, booleans, encoders)
        return schema, schema._lay_out(table, np.arange(table.n_columns), blocks)

    def encode(self, table: Table) -> Features:
        """The features of new rows."""
        return self.encode_with(table, lambda encoder, column: encoder.encode(column))

    def encode_training(self, table: Table, guide: Guide) -> Features:
        """Features that are safe to train on, on the scale of the first fit."""
        evidence = Evidence(guide)
        return self.encode_with(
            table, lambda encoder, part: encoder.encode_training(part, evidence)
        )

    def identities(self, table: DenseTable) -> Iterator[Array]:
        """One training column at a time, as floats that are equal where the values are."""
        sources = match_columns(self.names, self.n_columns, table)
        for position, source in enumerate(sources.tolist()):
            if position in self.encoders:
                with naming(table.subject(source)):
                    values = self.encoders[position].identify(table.column(source))
                yield values[:, None]
            else:
                yield from map(np.asarray, table.numbers(sources[position : position + 1]))

    @cached_property
    def feature_names(self) -> list[str]:
        return [
            name + suffix
            for position, name in enumerate(self._column_names())
            for suffix in (self.encoders[position].suffixes if position in self.encoders else [""])
        ]

    def credit(self, values: Array) -> Array:
        """Amounts by feature, on the last axis, as amounts by column with the same sum."""
        firsts = np.searchsorted(self.feature_columns, np.arange(self.n_columns))
        return np.add.reduceat(values, firsts, axis=-1) if not self.is_plain else values

    def describe(self) -> list[ColumnReading]:
        readings = []
        for position, name in enumerate(self._column_names()):
            if encoder := self.encoders.get(position):
                readings.append(ColumnReading(name, encoder.kind, encoder.detail))
            else:
                kind = "boolean" if self._booleans[position] else "number"
                readings.append(ColumnReading(name, kind, ""))
        return readings

    def to_state(self) -> State:
        """A header for JSON, and arrays that need no pickle."""
        entries, arrays = [], {"booleans": self._booleans}
        for position, encoder in self.encoders.items():
            header, own = encoder.to_state()
            entries.append({"column": position, "kind": encoder.kind, **header})
            arrays |= {f"column_{position}_{key}": array for key, array in own.items()}
        return {"names": self.names, "encoders": entries}, arrays

    @classmethod
    def from_state(cls, header: Any, arrays: Mapping[str, Array]) -> Schema:
        """The inverse of `to_state`. Anything inconsistent raises ValueError."""
        entries = saved_list(header, "encoders", dict)
        booleans = saved_array(arrays, "booleans", np.bool_, 1)
        names = None if header.get("names", []) is None else saved_list(header, "names", str)
        require(len(booleans) and (names is None or len(names) == len(booleans)), "column count")
        by_owner: dict[str, dict[str, Array]] = {}
        for key, array in arrays.items():
            owner, _, part = key.rpartition("_")
            by_owner.setdefault(owner, {})[part] = array
        encoders: dict[int, Encoder] = {}
        for entry in entries:
            position, kind = saved_field(entry, "column", int), saved_field(entry, "kind", str)
            require(0 <= position < len(booleans) and position not in encoders, "column")
            require(kind in ENCODERS, "column kind")
            own = by_owner.get(f"column_{position}", {})
            encoders[position] = ENCODERS[kind].from_state(entry, own)
        return cls(names, booleans, encoders)

    def _column_names(self) -> list[str]:
        return self.names or [f"x{position}" for position in range(self.n_columns)]

    def encode_with(self, table: Table, apply: Callable[[Encoder, Column], Array]) -> Features:
        if isinstance(table, EncodedTable):
            return table.features
        sources = match_columns(self.names, self.n_columns, table)
        if isinstance(table, SparseTable):
            for position, encoder in self.encoders.items():
                raise ValueError(
                    f"Column {self._column_names()[position]!r} was fitted as a {encoder.kind} "
                    f"({encoder.detail}), which sparse input cannot hold."
                )
            return table.select(sources)
        assert isinstance(table, DenseTable)
        blocks = {}
        for position, encoder in self.encoders.items():
            make = partial(_applied, partial(apply, encoder), table, int(sources[position]))
            blocks[position] = table.keep(make, make())
        return self._lay_out(table, sources, blocks)

    def _lay_out(self, table: DenseTable, sources: Array, encoded: dict[int, Array]) -> list[Array]:
        """Put the encoded blocks among the plain columns, in the order of the training table."""
        blocks, start = [], 0
        for stop in [*encoded, self.n_columns]:
            if start < stop:
                blocks += table.numbers(sources[start:stop])
            if stop in encoded:
                blocks.append(encoded[stop])
            start = stop + 1
        return blocks


class EncodedTable(Table):
    """Rows whose features are known already, so that several fits can share them."""

    def __init__(self, schema: Schema, features: Features) -> None:
        n_rows = len(features[0]) if isinstance(features, list) else features.shape[0]
        super().__init__((n_rows, schema.n_features), None)
        self.schema, self.features = schema, features

    def take(self, row_indices: Array) -> Table:
        if not isinstance(self.features, list):
            return EncodedTable(self.schema, self.features[row_indices])
        return EncodedTable(self.schema, [block.take(row_indices, 0) for block in self.features])


def _applied(encode: Callable[[Column], Array], table: DenseTable, position: int) -> Array:
    with naming(table.subject(position)):
        return encode(table.column(position))


def features_of(table: Table) -> Features:
    assert isinstance(table, EncodedTable)
    return table.features


def _undeclared(column: Column, from_text_array: bool) -> Column:
    """Keep numbers and dates from becoming categories by accident."""
    if from_text_array:  # NumPy turns the numbers into text when it stacks them beside text.
        with suppress(ValueError):
            return read_as(column, "number")
    if column.kind == "mixed":
        examples = {kind_of(level): level for level in column.coded()[0][::-1]}
        found = " and ".join(f"the {kind} {str(value)[:80]!r}" for kind, value in examples.items())
        if len(examples) > 1:
            raise ValueError(f"it mixes {found}. {_ADVICE}")
        for kind in examples.keys() - {"text"}:  # The odd values were in rows that are left out.
            return read_as(column, kind)
    return column


def _fit_encoder(column: Column, kinds: set[Any], share: Share) -> Encoder | None:
    """The encoder for a column without levels, or None if its values are features already."""
    for kind in kinds & {"duration", "time"}:
        return ENCODERS[kind]()
    if "date" in kinds:
        return Dates.fit(column.values[~column.missing()], share)
    if share.any(exceeds_float64(column.values)):
        present = column.values[~column.missing()]
        # With a fraction in any row, the whole column counts as floats.
        if share.any(exceeds_float64(present)) and not share.any(
            present.dtype.kind == "f" and len(present)
        ):
            signed = not share.any(present.dtype == np.uint64)
            return LargeIntegers.fit(present.astype(np.int64 if signed else np.uint64), share)
    return None
