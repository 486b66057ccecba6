"""Score a model on rows that it never saw, then refit it on all rows and save it."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np

import stagewise
from stagewise.boosting.holdout import hold_out
from stagewise.cli.scoring import best_constant, show_scores
from stagewise.cli.settings import ModelSettings
from stagewise.cli.terminal import counted, note, say, show_table
from stagewise.cli.training_data import Array, TrainingData

_STOPPING = {"metric", "patience"}
_STOPPING_SHARE = 0.15
_FEW_TO_SCORE_ON = 50


def train(data: TrainingData, settings: ModelSettings, holdout: float, output: Path) -> None:
    parameters = settings.given()
    if data.categorical:
        parameters["categorical"] = data.categorical
    if data.classes is None and "class_weight" in parameters:
        raise ValueError("--class-weight is for classification, but the task is regression.")
    n_classes = None if data.classes is None else len(data.classes)
    all_rows = np.arange(len(data.truth))

    kept, held = (
        _split(data, all_rows, holdout, parameters) if holdout else (all_rows, all_rows[:0])
    )
    if holdout and not _has_weight(data, held):
        note("There are too few rows, groups or moments to hold any out, so there is no score.")
        kept, held = all_rows, all_rows[:0]
    is_refitted = bool(len(held)) or _stops_early(parameters)
    model = _fit(data, kept, parameters)
    if len(held):
        _score(data, model, kept, held)
    if is_refitted:
        # With the number of rounds known, no row needs to be set aside.
        final = {name: value for name, value in parameters.items() if name not in _STOPPING}
        model = _fit(data, all_rows, final | {"n_estimators": max(model.n_estimators_, 1)})
    baseline = best_constant(data.truth, data.weights, n_classes).tolist()
    dataclasses.replace(data.record, baseline=baseline).store(model.metadata_)
    model.save(output)

    say()
    _show_columns(data, model)
    say()
    say(
        f"Saved {output}: {counted(model.n_estimators_, 'round')}, "
        f"{'refitted' if is_refitted else 'fitted'} on all {counted(len(all_rows), 'row')}."
    )


def _split(
    data: TrainingData, rows: Array, share: float, parameters: dict[str, Any]
) -> tuple[Array, Array]:
    """Set aside the latest rows, or whole groups, or a stratified sample."""
    if data.times is not None:
        times = data.times[rows]
        # Rows of one moment stay together, and the first moment is never set aside.
        is_late = times >= max(np.quantile(times, 1 - share, method="higher"), times.min() + 1)
        return rows[~is_late], rows[is_late]
    kept, aside = hold_out(
        len(rows),
        share,
        parameters.get("random_state", 0),
        classes=None if data.classes is None else data.truth[rows],
        groups=_at(data.groups, rows),
    )
    return rows[kept], rows[aside]


def _is_automatic(parameters: dict[str, Any]) -> bool:
    return bool(parameters.get("n_estimators", "auto") == "auto")


def _stops_early(parameters: dict[str, Any]) -> bool:
    return _is_automatic(parameters) or not _STOPPING.isdisjoint(parameters)


def _has_weight(data: TrainingData, rows: Array) -> bool:
    return bool(len(rows) if data.weights is None else data.weights[rows].any())


def _fit(data: TrainingData, rows: Array, parameters: dict[str, Any]) -> Any:
    validation: dict[str, Any] = {}
    # The automatic mode has a split of its own, but that knows nothing of time.
    if _stops_early(parameters) and (data.times is not None or not _is_automatic(parameters)):
        earlier, later = _split(data, rows, _STOPPING_SHARE, parameters)
        has_all_classes = (
            data.classes is None or np.isin(data.truth[later], data.truth[earlier]).all()
        )
        if has_all_classes and _has_weight(data, later):
            names = ("X_val", "y_val", "sample_weight_val")
            rows, validation = earlier, dict(zip(names, _select(data, later), strict=True))
        elif data.times is not None:
            note("The latest rows are too few or have a new class, so they cannot stop training.")
    estimator = stagewise.BoostRegressor if data.classes is None else stagewise.BoostClassifier
    X, y, weights = _select(data, rows)
    return estimator(**parameters).fit(X, y, weights, groups=_at(data.groups, rows), **validation)


def _score(data: TrainingData, model: Any, kept: Array, held: Array) -> None:
    inputs = data.inputs.take(held)
    if data.classes is None:
        n_classes, prediction = None, model.predict(inputs)
    else:
        n_classes = len(data.classes)
        # The earlier rows may lack a class.
        prediction = np.zeros((len(held), n_classes))
        prediction[:, np.unique(data.truth[kept])] = model.predict_proba(inputs)

    which = "held-out row" if data.times is None else "latest row"
    whole_groups = "" if data.groups is None else " (whole groups)"
    say()
    say(
        f"Scores on {counted(len(held), which)}{whole_groups}, "
        f"by a model that saw only the other {len(kept):,}:"
    )
    baseline = best_constant(data.truth[kept], _at(data.weights, kept), n_classes)
    show_scores(data.truth[held], prediction, _at(data.weights, held), baseline)
    guess = "mean" if n_classes is None else "class shares"
    say(f"The baseline gives every row the {guess} of the training rows.")
    if len(held) < _FEW_TO_SCORE_ON:
        say("So few rows give only a rough score.")


def _select(data: TrainingData, rows: Array) -> tuple[Any, Array, Array | None]:
    inputs = data.inputs if len(rows) == len(data.inputs) else data.inputs.take(rows)
    truth = data.truth[rows]
    return inputs, truth if data.classes is None else data.classes[truth], _at(data.weights, rows)


def _at(values: Array | None, rows: Array) -> Array | None:
    return None if values is None else values[rows]


def _show_columns(data: TrainingData, model: Any) -> None:
    rows = {name: [name, role, "", ""] for name, role in data.unused.items()}
    for reading, importance in zip(
        model.schema_.describe(), model.feature_importances_, strict=True
    ):
        kind = f"{reading.kind} ({reading.detail})" if reading.detail else reading.kind
        gaps = data.inputs[reading.name].null_count
        rows[reading.name] = [reading.name, kind, f"{gaps:,}" if gaps else "", f"{importance:.1%}"]
    show_table(
        ["column", "read as", "missing", "importance"],
        (rows[name] for name in dict.fromkeys(data.record.columns)),
    )
