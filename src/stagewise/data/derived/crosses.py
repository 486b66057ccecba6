"""Features that are looked up by the levels of one or more columns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.data.column import Array
from stagewise.data.derived.cells import NUMBER, number_cells, place_of
from stagewise.data.state import State, require, saved_array, saved_field, saved_list
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.sharing.caching import cached_property

MOST_KEYS = 3


class Key(NamedTuple):
    """A feature's levels: its category's slots, or else the stretches between `edges`."""

    feature: int
    size: int
    edges: tuple[float, ...] = ()

    def levels(self, values: Array) -> NDArray[np.int64]:
        """For a key with edges. Missing values come last."""
        return np.searchsorted(np.append(self.edges, np.inf), values)


def combine(keys: Sequence[Key], levels: Mapping[Key, Array]) -> NDArray[np.int64]:
    """One code for each combination of levels."""
    codes = levels[keys[0]]
    for key in keys[1:]:
        codes = codes * key.size + levels[key]
    return codes


class _Looking(Bundle):
    table: NDArray[np.int64]
    values: NDArray[np.float32]  # (feature, 0 and then each cell's value)
    codes: NDArray[np.int64]
    lines: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Cross:
    """Values for the combinations of levels that training saw more than once; 0 for the rest."""

    keys: tuple[Key, ...]
    cells: NDArray[np.int64]
    values: NDArray[np.float32]  # (feature, cell): target statistics, and then perhaps a count.
    has_count: bool

    @property
    def suffixes(self) -> list[str]:
        width = len(self.values) - self.has_count
        means = ["mean"] if width == 1 else [f"mean {i + 1}" for i in range(width)]
        return means + ["count"] * self.has_count

    def look_up(self, levels: Mapping[Key, Array]) -> NDArray[np.float32]:
        """The features, as (feature, row)."""
        codes = combine(self.keys, levels)
        lines = np.empty((len(self.values), len(codes)), np.float32)
        _look_up(_Looking(*self.table, codes, lines))
        return lines

    @cached_property
    def table(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        """The hash table of the cells, and the values by its numbers."""
        return number_cells(self.cells, len(self.cells))[2], np.pad(self.values, ((0, 0), (1, 0)))

    def to_state(self) -> State:
        header = {"keys": [key._asdict() for key in self.keys], "has_count": self.has_count}
        return header, {"cells": self.cells, "values": self.values}

    @classmethod
    def from_state(cls, header: Any, arrays: Mapping[str, Array]) -> "Cross":
        keys = tuple(map(_saved_key, saved_list(header, "keys", dict)))
        cells = np.ascontiguousarray(saved_array(arrays, "cells", np.int64, 1))
        values = np.ascontiguousarray(saved_array(arrays, "values", np.float32, 2))
        require(1 <= len(keys) <= MOST_KEYS and np.all(cells[1:] > cells[:-1]), "cross")
        require(len(values) and values.shape[1] == len(cells), "cross")
        require(np.isfinite(values).all(), "cross")
        return cls(keys, cells, values, saved_field(header, "has_count", bool))


def _saved_key(header: Any) -> Key:
    size, edges = saved_field(header, "size", int), saved_list(header, "edges", float)
    require(0 < size < 2**62 and np.all(np.diff([-np.inf, *edges]) >= 0), "key")
    return Key(saved_field(header, "feature", int), size, tuple(edges))


@entry
def _look_up(work: _Looking) -> None:
    for row in range(len(work.codes)):
        number = place_of(work.table, work.codes[row])[NUMBER]
        for line in range(len(work.lines)):
            work.lines[line, row] = work.values[line, number]
