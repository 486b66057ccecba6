"""How the model was built, for the reader who wants to know."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np

from stagewise.plots import LossDisplay, MarginDisplay
from stagewise.plots.reading import sample_rows
from stagewise.report.case import Case, Task
from stagewise.report.charts import chart
from stagewise.report.parts import Chart, Grid, Section
from stagewise.trees.ensemble import Ensemble
from stagewise.wording import counted, shortened

_HEIGHT = 3.3
_MARGIN_ROWS = 5000


def facts(case: Case) -> Section:
    model, state = case.model, case.model._fitted
    method = f"AdaBoost ({state.adaboost.variant})" if state.adaboost else "Gradient boosting"
    kinds = Counter(column.kind for column in model.schema_.describe())
    rows = [["Method", method]]
    rows += [["Loss", state.loss]] * bool(state.loss)
    rows.append(["Rounds", f"{model.n_estimators_:,}"])
    if isinstance(state.ensemble, Ensemble):
        trees, leaves = len(state.ensemble.trees), len(state.ensemble.leaves)
        rows.append(["Trees", f"{trees:,}, with {leaves:,} leaves in all"])
    rows.append(["Inputs", ", ".join(counted(n, f"{kind} column") for kind, n in kinds.items())])
    if choices := model.choices_:
        kinds = Counter(
            f"{member['growth']} trees with {member.get('leaves')} leaves"
            for member in choices["members"]
            if "growth" in member
        )
        rows += [["Kinds of tree", "; ".join(kinds)]] if kinds else []
        if derived := choices["derived_features"]:
            rows.append(["Derived from the inputs", shortened("; ".join(derived), 240)])

    # With several classes, the loss of AdaBoost can rise while its vote improves.
    charts = _margins(case) if state.adaboost else _learning(model)
    about = "Boosting adds up many simple rules, each aimed at the errors of those before it."
    grid = Grid("", [], rows, is_narrow=True)
    return Section("How was it built?", "", [about], grids=[grid], charts=charts)


def _learning(model: Any) -> list[Chart]:
    caption = "The loss is the error that training works to lower."
    if model.validation_loss_ is not None:
        caption += " Rows that were kept apart from training chose where to stop."
    curve = LossDisplay(model.train_loss_, model.validation_loss_)
    return [chart("Learning, round by round", caption, curve.plot, _HEIGHT)]


def _margins(case: Case) -> list[Chart]:
    if case.task is not Task.CLASSES:
        return []
    classes = case.model.classes_
    known = np.flatnonzero(case.truth < len(classes))
    shown = known[sample_rows(len(known), _MARGIN_ROWS)]
    labelled = case.table.take(shown), classes[case.truth[shown]]
    caption = "A margin is the right answer's lead in the vote, from −1 to 1."
    draw = partial(MarginDisplay.from_estimator, case.model, *labelled)
    return [chart("How clear are its votes?", caption, draw, _HEIGHT)]
