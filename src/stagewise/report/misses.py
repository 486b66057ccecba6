"""The rows that the model gets most wrong."""

from functools import partial

import numpy as np

from stagewise.boosting.metrics import likeliest
from stagewise.data.column import Array
from stagewise.plots import ExplanationDisplay, reading
from stagewise.plots.contributions import row_cells
from stagewise.report.case import Case, Task
from stagewise.report.charts import chart
from stagewise.report.drivers import can_explain, contributions
from stagewise.report.parts import Grid, Section
from stagewise.wording import percent, rounded, shortened

_HEADING = "Where is it most wrong?"
_SHOWN = 10
_REASONS = 3
_VALUES = 30


def misses(case: Case, show_values: bool) -> Section:
    badness = _badness(case)
    if case.weights is not None:
        badness = np.where(case.weights > 0, badness, 0)
    rows = np.argsort(-badness, kind="stable")[:_SHOWN]
    rows = rows[badness[rows] > 0]
    if not len(rows):
        return Section(_HEADING, "It gets none of these rows wrong.")

    names = reading.column_names(case.model)
    meaning, columns, numeric = _described(case, rows)
    columns = {"Row": [f"{number:,}" for number in case.row_numbers[rows]]} | columns
    charts = []
    if can_explain(case):
        columns["Columns that misled it most"] = [
            _reasons(case, names, row, pushes, show_values)
            for row, pushes in zip(rows, _pushes(case, rows), strict=True)
        ]
        options = {"output": case.output, "show_values": show_values, "offset": case.offset}
        draw = partial(ExplanationDisplay.from_estimator, case.model, case.table, **options)
        caption = "Starting from the average, each column moves the score up or down."
        for row, number in zip(rows[:2].tolist(), columns["Row"], strict=False):
            title = f"How it reached its answer for row {number}"
            outcome = ""
            if case.task is Task.CLASSES:
                outcome = f" This score makes a chance of {percent(case.prediction[row].max())}."
            charts.append(chart(title, caption + outcome, partial(draw, row=row, max_columns=6)))
    caption = "The first row of data is row 1."
    table = list(zip(*columns.values(), strict=True))
    grids = [Grid("", list(columns), table, [0, *numeric], caption)]
    if show_values:
        first = range(min(len(names), _VALUES))
        cells = [row_cells(case.model, case.table, row, first) for row in rows]
        lines = [[shortened(names[at]), *(own[at] for own in cells)] for at in first]
        caption = f"The first {_VALUES} columns." * (len(names) > _VALUES)
        grids.append(Grid("Their values", ["Row", *columns["Row"]], lines, (), caption))
    advice = f"{meaning} Look at them first: some may be slips in the data, and not in the model."
    return Section(_HEADING, "", [advice], grids=grids, charts=charts)


def _reasons(case: Case, names: list[str], row: int, pushes: Array, show_values: bool) -> str:
    columns = [at for at in np.argsort(-pushes, kind="stable")[:_REASONS] if pushes[at] > 0]
    texts = [shortened(names[at]) for at in columns]
    if show_values:
        cells = row_cells(case.model, case.table, row, columns).values()
        texts = [f"{name} = {shortened(cell)}" for name, cell in zip(texts, cells, strict=True)]
    return ", ".join(texts) or "–"


def _true_chances(case: Case) -> Array:
    padded = np.pad(case.prediction, [(0, 0), (0, 1)])
    return np.asarray(padded[np.arange(case.n_rows), case.truth])


def _shares_below(values: Array) -> Array:
    return np.searchsorted(np.sort(values), values) / len(values)


def _badness(case: Case) -> Array:
    """Above 0 for a row that is wrong, and higher for a worse one."""
    truth = case.truth
    if case.task is Task.CLASSES:
        surprise = 1 - np.log(np.maximum(_true_chances(case), np.finfo(float).tiny))
        return np.where(likeliest(case.prediction) == truth, 0, surprise)
    if case.task is Task.SURVIVAL:  # An early event despite a low risk.
        return np.asarray(truth[:, 1] * (_shares_below(-truth[:, 0]) - _shares_below(case.centre)))
    if case.task is Task.QUANTILES:
        return case.forecast.pinball_losses(truth, case.prediction)
    return np.asarray(abs(truth - case.centre))


def _described(case: Case, rows: Array) -> tuple[str, dict[str, list[str]], list[int]]:
    """What makes these rows the worst, the table's columns, and which of them are numbers."""
    truth, prediction = case.truth[rows], case.prediction[rows]
    if case.task is Task.CLASSES:
        labels = [shortened(label) for label in case.labels]
        columns = {
            "Truly": [labels[code] for code in truth],
            "Said": [labels[code] for code in likeliest(prediction)],
            "Chance of the truth": list(map(percent, _true_chances(case)[rows])),
        }
        return "On these rows, the model was wrong and surest of itself.", columns, [3]
    if case.task is Task.SURVIVAL:
        columns = {
            "Time of the event": [rounded(time, 4) for time in truth[:, 0]],
            "Rows given a higher risk": list(map(percent, _shares_below(-case.centre)[rows])),
        }
        return "These rows had an early event despite a low predicted risk.", columns, [1, 2]
    values = {"True value": truth, "Predicted": case.centre[rows]}
    if prediction.shape[1] > 1 and case.task is Task.QUANTILES:
        names = reading.output_names(case.model)
        values = {"True value": truth, names[0]: prediction[:, 0], names[-1]: prediction[:, -1]}
    else:
        values["Miss"] = case.centre[rows] - truth
    columns = {name: [rounded(each, 4) for each in own] for name, own in values.items()}
    return "These rows have the largest misses.", columns, [1, 2, 3]


def _pushes(case: Case, rows: Array) -> Array:
    """How far each column moved each row's score away from the truth, as (row, column)."""
    values, each = contributions(case, rows), np.arange(len(rows))
    if case.task is Task.SURVIVAL:
        return -values[:, :, 0]
    if case.task is not Task.CLASSES:
        towards = np.sign(case.centre[rows] - case.truth[rows])[:, None]
        return np.asarray(values[:, :, case.output or reading.main_output(case.model)] * towards)
    if values.shape[2] == 1:
        values = np.concatenate([-values, values], axis=2)
    values = np.pad(values, [(0, 0), (0, 0), (0, 1)])
    said, truth = likeliest(case.prediction[rows]), case.truth[rows]
    return np.asarray(values[each, :, said] - values[each, :, truth])
