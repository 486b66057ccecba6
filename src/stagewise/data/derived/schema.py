"""A schema whose features go on after the columns' own: first formulas, then crosses."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from stagewise.data.column import Array, Column
from stagewise.data.derived.crosses import Cross, Key
from stagewise.data.derived.formulas import Formulas
from stagewise.data.encoders import Categories, Encoder
from stagewise.data.schema import EncodedTable, Schema
from stagewise.data.state import State, require, saved_list
from stagewise.data.table import Features, Table
from stagewise.sharing.caching import cached_property


class DerivedSchema(Schema):
    def __init__(self, own: Schema, formulas: Formulas, crosses: list[Cross]) -> None:
        super().__init__(own.names, own._booleans, own.encoders)
        self.own, self.formulas, self.crosses = own, formulas, crosses
        self.keys = list(dict.fromkeys(key for cross in crosses for key in cross.keys))
        # (derived feature, column): who gets the credit for it.
        self._shares = np.zeros((len(formulas), self.n_columns))
        np.add.at(self._shares.T, own.feature_columns[formulas.ramps["feature"]], formulas.shares.T)
        for cross in crosses:
            columns = own.feature_columns[[key.feature for key in cross.keys]]
            shares = np.bincount(columns, minlength=self.n_columns) / len(columns)
            self._shares = np.vstack([self._shares, *[shares] * len(cross.values)])
        self.feature_columns = np.append(own.feature_columns, self._shares.argmax(axis=1))
        self.n_features = len(self.feature_columns)

    def encode(self, table: Table) -> Features:
        if isinstance(table, EncodedTable):
            return table.features
        blocks, levels = encode_with_levels(self.own, table, self.keys)
        lines = [self.formulas.evaluate(blocks), *(cross.look_up(levels) for cross in self.crosses)]
        return blocks + [part.T for part in lines if len(part)]

    def credit(self, values: Array) -> Array:
        own, derived = values[..., : self.own.n_features], values[..., self.own.n_features :]
        return np.asarray(self.own.credit(own) + np.einsum("...d,dc->...c", derived, self._shares))

    @cached_property
    def feature_names(self) -> list[str]:
        own, columns = self.own.feature_names, self._column_names()
        names = own + self.formulas.names(own)
        for cross in self.crosses:
            parts = (
                own[key.feature] if key.edges else columns[self.feature_columns[key.feature]]
                for key in cross.keys
            )
            joined = " & ".join(parts)
            names += [f"{joined} ({suffix})" for suffix in cross.suffixes]
        return names

    def to_state(self) -> State:
        header, arrays = self.own.to_state()
        arrays |= {f"formulas_{name}": array for name, array in vars(self.formulas).items()}
        header["crosses"] = []
        for number, cross in enumerate(self.crosses):
            entry, own = cross.to_state()
            header["crosses"].append(entry)
            arrays |= {f"cross_{number}_{name}": array for name, array in own.items()}
        return header, arrays


def schema_from_state(header: Any, arrays: Mapping[str, Array]) -> Schema:
    """The inverse of either kind of schema's `to_state`."""
    own = Schema.from_state(header, arrays)
    if "crosses" not in header:
        return own

    def part(prefix: str) -> dict[str, Array]:
        return {name[len(prefix) :]: a for name, a in arrays.items() if name.startswith(prefix)}

    entries = enumerate(saved_list(header, "crosses", dict))
    crosses = [Cross.from_state(entry, part(f"cross_{number}_")) for number, entry in entries]
    for key in (key for cross in crosses for key in cross.keys):
        require(0 <= key.feature < own.n_features, "key")
        require(key.edges or category_of(own, key.feature), "key")
    return DerivedSchema(own, Formulas.from_state(part("formulas_"), own.n_features), crosses)


def category_of(schema: Schema, feature: int) -> Categories | None:
    encoder = schema.encoders.get(int(schema.feature_columns[feature]))
    return encoder if isinstance(encoder, Categories) else None


def feature_values(blocks: list[Array], feature: int) -> Array:
    for block in blocks:
        if feature < block.shape[1]:
            break
        feature -= block.shape[1]
    return block[:, feature]


def encode_with_levels(
    schema: Schema, table: Table, keys: Iterable[Key]
) -> tuple[list[Array], dict[Key, Array]]:
    """A table's own features, dense, and each row's level for every key."""
    slots: dict[int, Array] = {}

    def encode(encoder: Encoder, column: Column) -> Array:
        if not isinstance(encoder, Categories):
            return encoder.encode(column)
        slots[id(encoder)] = encoder.slots_of(column).astype(np.int64, copy=False)
        return encoder.values.take(slots[id(encoder)], axis=0)

    features = schema.encode_with(table, encode)
    blocks = features if isinstance(features, list) else [features.toarray()]
    levels = {
        key: key.levels(feature_values(blocks, key.feature))
        if key.edges
        else slots[id(category_of(schema, key.feature))]
        for key in keys
    }
    return blocks, levels
