"""Ramps, formulas and crosses in the graph."""

import numpy as np
from numpy.typing import NDArray

from stagewise.data.derived.crosses import Key
from stagewise.data.derived.formulas import FLOOR, GRID, Formulas
from stagewise.data.derived.schema import DerivedSchema
from stagewise.export.graph import Value, side_by_side


def ramp_values(ramps: NDArray[np.void], features: Value) -> Value:
    """As (row, ramp)."""
    values = (features.columns(ramps["feature"]) - ramps["centre"]) / ramps["scale"]
    bounded = values.apply("Max", ramps["least"]).apply("Min", ramps["greatest"])
    return bounded.replaced(values.compare("IsNaN"), 0.0)


def with_derived(schema: DerivedSchema, own: Value, slots: dict[int, Value]) -> Value:
    """All the features, from the columns' own and their categories' slots."""
    blocks = [_formulas(schema.formulas, own)] if len(schema.formulas) else []
    levels = {
        key: _levels(key, own) if key.edges else slots[schema.feature_columns[key.feature]]
        for key in schema.keys
    }
    for cross in schema.crosses:
        codes = levels[cross.keys[0]]
        for key in cross.keys[1:]:
            codes = codes * key.size + levels[key]
        # The code that no cell has keeps the list from being empty.
        numbers = codes.look_up(np.append(-1, cross.cells), np.arange(1 + len(cross.cells)), 0)
        blocks.append(numbers.columns(0).rows_of(cross.table[1].T))
    return side_by_side([own, side_by_side(blocks).cast(np.float64)]) if blocks else own


def _formulas(formulas: Formulas, own: Value) -> Value:
    ramps, pairs = ramp_values(formulas.ramps, own), formulas.pairs
    results = [ramps.apply("MatMul", formulas.weights.T)] if len(formulas.weights) else []
    if len(pairs):
        heights = ramps - (formulas.ramps["least"] - FLOOR)
        firsts, seconds = heights.columns(pairs["first"]), heights.columns(pairs["second"])
        is_ratio = own.graph.constant(pairs["is_ratio"], bool)
        results.append((firsts * seconds).replaced(is_ratio, firsts / seconds))
    return ((side_by_side(results) * GRID).apply("Round") / GRID).cast(np.float32)


def _levels(key: Key, own: Value) -> Value:
    values = own.columns([key.feature])
    levels = values.compare("Greater", key.edges).cast(np.int64).along_columns("ReduceSum")
    return levels.replaced(values.compare("IsNaN"), len(key.edges) + 1)
