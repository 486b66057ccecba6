"""All the derived features of a few rows, in one kernel."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data.derived.cells import NUMBER, place_of
from stagewise.data.derived.formulas import Formulas, evaluate
from stagewise.data.derived.schema import DerivedSchema
from stagewise.data.schema import Schema
from stagewise.native.bundle import Bundle
from stagewise.native.columns import locate_columns
from stagewise.native.jit import inlined
from stagewise.native.machine import call_task
from stagewise.native.team import Job

_KEY = np.dtype([(name, "i8") for name in ("cell", "size", "first_edge", "n_edges")])
_CROSS = np.dtype([(name, "i8") for name in ("n_keys", "n_places", "n_lines", "n_values")])


class Crossing(Bundle):
    """The crosses' keys, edges, hash tables and values, each laid end to end."""

    crosses: NDArray[np.void]
    keys: NDArray[np.void]
    edges: NDArray[np.float64]
    tables: NDArray[np.int64]
    values: NDArray[np.float32]


class Deriving(Bundle):
    """Rows are written to `cells`, which hold the columns' own features and categories' slots."""

    cells: NDArray[np.float64]  # (row, cell)
    formulas: Job
    n_formulas: int
    crossing: Crossing
    lines: NDArray[np.float32]  # (derived feature, row)
    places: NDArray[np.int64]  # Of all the features.


class Derivation:
    """How a schema's features follow from a row of cells.

    Each own feature has an item in `feature_cells`, and each category column in `slot_cells`.
    """

    def __init__(
        self, schema: Schema, feature_cells: NDArray[np.int64], slot_cells: Mapping[int, int]
    ) -> None:
        self.n_cells = len(feature_cells) + len(slot_cells)
        self._feature_cells, self._n_derived = feature_cells, schema.n_features - len(feature_cells)
        self._formulas = schema.formulas if isinstance(schema, DerivedSchema) else Formulas()
        sizes, keys, edges = [], [], list[float]()
        tables, values = [np.zeros((0, 2), np.int64)], [np.zeros(0, np.float32)]
        for cross in schema.crosses if isinstance(schema, DerivedSchema) else []:
            for key in cross.keys:
                column = schema.feature_columns[key.feature]
                cell = feature_cells[key.feature] if key.edges else slot_cells[column]
                keys.append((cell, key.size, len(edges), len(key.edges)))
                edges += key.edges
            table, own = cross.table
            sizes.append((len(cross.keys), len(table), *own.shape))
            tables.append(table)
            values.append(own.ravel())
        self._crossing = Crossing(
            np.array(sizes, _CROSS),
            np.array(keys, _KEY),
            np.array(edges, np.float64),
            np.concatenate(tables),
            np.concatenate(values),
        )

    @classmethod
    def none(cls, n_features: int) -> "Derivation":
        """For rows whose cells are all their features."""
        return cls(Schema(None, np.zeros(n_features, bool), {}), np.arange(n_features), {})

    def for_rows(self, n_rows: int) -> Deriving:
        cells = np.zeros((n_rows, self.n_cells))
        lines = np.zeros((self._n_derived, n_rows), np.float32)
        own, job = locate_columns([cells])[self._feature_cells], Job(0, 0)
        if n_formulas := len(self._formulas):
            job = Job.of(evaluate, self._formulas.evaluating(own, lines[:n_formulas]))
        places = np.concatenate([own, locate_columns([lines.T])])
        return Deriving(cells, job, n_formulas, self._crossing, lines, places)


@inlined
def derive(work: Deriving, n_rows: int) -> None:
    if work.n_formulas:
        call_task(work.formulas.function, work.formulas.work, n_rows, 0)
    crossing = work.crossing
    keys, tables, values = crossing.keys, crossing.tables, crossing.values
    lines = work.lines[work.n_formulas :]
    for index in range(len(crossing.crosses)):
        cross = crossing.crosses[index]
        for row in range(n_rows):
            code = 0
            for position in range(cross.n_keys):
                key = keys[position]
                code = code * key.size + _level(key, crossing.edges, work.cells[row, key.cell])
            number = place_of(tables[: cross.n_places], code)[NUMBER]
            for line in range(cross.n_lines):
                lines[line, row] = values[line * cross.n_values + number]
        keys, tables, lines = keys[cross.n_keys :], tables[cross.n_places :], lines[cross.n_lines :]
        values = values[cross.n_lines * cross.n_values :]


@inlined
def _level(key: Any, edges: Any, value: float) -> Any:
    if not key.n_edges:
        return np.int64(value)
    level = 0
    for edge in range(key.n_edges):
        level += edges[key.first_edge + edge] < value
    return level if value == value else key.n_edges + 1
