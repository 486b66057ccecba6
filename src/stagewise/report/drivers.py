"""Which columns drive the predictions, and which way."""

from functools import partial
from typing import Any

import numpy as np

from stagewise.data.column import Array
from stagewise.plots import EffectDisplay, ImportanceDisplay, reading
from stagewise.plots.contributions import influence
from stagewise.plots.display import COLOURS
from stagewise.plots.effect import grid_of
from stagewise.report.case import Case, Task
from stagewise.report.charts import chart
from stagewise.report.parts import Section
from stagewise.trees.ensemble import Ensemble
from stagewise.wording import percent, shortened

_HEADING = "What drives it?"
_EFFECTS = 5
_HEIGHT = 3.3
_FEWEST_ROWS, _MOST_ROWS = 50, 1000
_BUDGET = 30_000_000  # Explaining a row reads every leaf value, and writes a part for every column.
_ROWS_TO_NAME = 5  # A rarer category could point to one person.


def can_explain(case: Case) -> bool:
    state = case.model._fitted
    is_median = state.adaboost is not None and case.task is not Task.CLASSES
    return isinstance(state.ensemble, Ensemble) and not is_median


def contributions(case: Case, rows: Array) -> Array:
    """As (row, column, score)."""
    values = case.model.explain(case.table.take(rows), offset=case.offset_at(rows)).values
    return np.asarray(values).reshape(*values.shape[:2], -1)


def drivers(case: Case) -> Section:
    model, names = case.model, reading.column_names(case.model)
    if can_explain(case):
        trees = model._trees
        affordable = _BUDGET // (trees.values.size + model.schema_.n_features * len(trees.base))
        rows = reading.sample_rows(case.n_rows, min(max(affordable, _FEWEST_ROWS), _MOST_ROWS))
        values = contributions(case, rows)
        if case.task is Task.NUMBERS:  # Not a scale, or another target.
            values = values[:, :, case.output or 0]
        shares, measure = influence(values), "influence"
        sample = "these rows" if len(rows) == case.n_rows else f"{len(rows):,} rows drawn at random"
        caption = f"How far each column moves the prediction, on {sample}."
    elif hasattr(model, "feature_importances_"):
        shares, measure = model.feature_importances_, "gain"
        caption = "How much each column helped in training. This flatters columns of many values."
    else:
        return Section(_HEADING, "", ["This model's weak learners do not say what they use."])
    ranked = [int(at) for at in np.argsort(-shares, kind="stable") if shares[at] > 0]
    if not ranked:
        return Section(_HEADING, "Nothing: it uses none of the columns.")

    quoted = [f"“{shortened(names[at], 40)}”" for at in ranked[:3]]
    lead = f"The model leans most on {quoted[0]}, which has {percent(shares[ranked[0]])} of the "
    lead += measure + (f", then on {' and '.join(quoted[1:])}." if quoted[1:] else ".")
    importance = ImportanceDisplay(names, shares, measure, max_columns=9)
    charts = [chart("The columns that matter", caption, importance.plot, _HEIGHT)]
    for at in ranked[:_EFFECTS]:
        if len(grid_of(model, case.table, at, _ROWS_TO_NAME).shown):
            options: dict[str, Any] = {"output": case.output, "min_rows": _ROWS_TO_NAME}
            draw = partial(EffectDisplay.from_estimator, model, case.table, at, **options)
            charts.append(chart(f"The effect of “{shortened(names[at], 40)}”", "", draw, _HEIGHT))
    paragraphs = [
        "Each effect chart sets one column to each value in turn, leaves the others as they are, "
        "and shows the average prediction"
        + ", without the offset"
        * (case.offset is not None)
        + ". It shows what the model does, not what causes what. Columns that go together share "
        "their credit."
    ]
    if case.task is Task.CLASSES and case.prediction.shape[1] > len(COLOURS):
        paragraphs.append("Each chart shows the classes that its column moves most.")
    if unused := len(names) - len(ranked):
        paragraphs.append(f"Of its {len(names):,} columns, {unused:,} had no {measure}.")
    return Section(_HEADING, lead, paragraphs, charts=charts)
