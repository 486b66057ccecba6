"""What plots ask of a model and its rows."""

from __future__ import annotations

import numbers
from typing import Any

import numpy as np

from stagewise.data import Table, as_numbers
from stagewise.data.column import Array, Column, split_seconds
from stagewise.data.matching import match_columns
from stagewise.data.objects import level_texts
from stagewise.data.table import DenseTable, SparseTable
from stagewise.wording import rounded

_SCORES = {
    "logistic": "log odds",
    "share": "log odds",
    "half_logistic": "half the log odds",
    "exp": "logarithm of the prediction",
}


def is_classifier(model: Any) -> bool:
    return model._fitted.classes is not None


def require_classifier(model: Any, what: str) -> None:
    if not is_classifier(model):
        raise ValueError(f"{what} needs a classifier, but this model predicts numbers")


def position(name: str, value: Any, count: int) -> int:
    if not isinstance(value, numbers.Integral) or not 0 <= int(value) < count:
        raise ValueError(f"{name} must be a whole number from 0 to {count - 1}, not {value!r}")
    return int(value)


def sample_rows(n_rows: int, most: int) -> Array:
    """All positions, or the same random `most` of them every time."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(most, n_rows), replace=False))


def column_names(model: Any) -> list[str]:
    return [reading.name for reading in model.schema_.describe()]


def sources(model: Any, table: Table) -> list[int]:
    """Where the table has each of the model's columns."""
    return list(map(int, match_columns(model.schema_.names, model.schema_.n_columns, table)))


def column_at(table: Table, source: int) -> Column:
    if isinstance(table, SparseTable):
        return Column("number", table.matrix[:, [source]].toarray().ravel())
    assert isinstance(table, DenseTable)
    return table.column(source)


def cell_text(column: Column, row: int) -> str:
    cell = column.take(np.array([row])).spread()
    if cell.missing()[0]:
        return "missing"
    if cell.kind == "boolean":
        return str(bool(cell.values[0])).lower()
    if cell.kind in ("duration", "time"):
        return clock(float(np.add(*split_seconds(cell.values))[0]))
    if cell.values.dtype.kind == "f":
        return rounded(cell.values[0], 5)
    return level_texts(cell.kind, cell.values)[0]


def clock(seconds: float) -> str:
    minutes, rest = divmod(round(abs(seconds)), 60)
    return f"{'−' * (seconds < 0)}{minutes // 60:,}:{minutes % 60:02}:{rest:02}"


def predictions(model: Any, X: Any, offset: Any = None) -> Array:
    """Probabilities or values, as (row, output)."""
    values = (model.predict_proba if is_classifier(model) else model.predict)(X, offset=offset)
    return np.asarray(values).reshape(len(values), -1)


def offset_at(model: Any, offset: Any, n_rows: int, rows: Array) -> Any:
    """The part of an offset for `n_rows` rows that belongs to these."""
    if offset is None or isinstance(offset, numbers.Real):
        return offset
    width = len(model._fitted.ensemble.base)
    return np.asarray(as_numbers(offset, "offset", n_rows, width if width > 1 else None)[rows])


def output_names(model: Any) -> list[str]:
    """What each column of `predictions` stands for."""
    state = model._fitted
    if is_classifier(model):
        return list(map(str, model.classes_))
    if state.link == "mean_and_scale":
        return ["mean", "scale"]
    by_level = [f"{100 * level:g}% quantile" for level in state.quantiles]
    return by_level or [f"output {place}" for place in range(len(state.ensemble.base))]


def output_position(model: Any, output: Any) -> int:
    """A classifier's outputs go by label, and any other model's by position."""
    if is_classifier(model):
        labels = model.classes_.tolist()
        if output not in labels:
            raise ValueError(f"output must be one of the classes {labels}, not {output!r}")
        return int(labels.index(output))
    return position("output", output, len(output_names(model)))


def main_output(model: Any) -> int:
    """The mean, or the quantile nearest the median."""
    levels = np.array(model._fitted.quantiles or [0.5])
    return int(abs(levels - 0.5).argmin())


def score_name(model: Any, output: int) -> str:
    """What the raw score in favour of an output means."""
    state, name = model._fitted, output_names(model)[output]
    if state.link == "mean_and_scale":
        return ["predicted mean", "logarithm of the scale"][output]
    if len(state.ensemble.base) > 1:
        return f"score for {name}"
    if is_classifier(model):
        return f"{_SCORES.get(state.link, 'score')} of {name}"
    if state.is_survival:
        return "logarithm of the relative risk"
    is_prediction = state.link == "identity" and not state.is_ranking
    return "prediction" if is_prediction else _SCORES.get(state.link, "score")
