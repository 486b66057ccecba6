"""Score a model on rows that it never saw; then certify it, or refit it on all rows; and save."""

import dataclasses
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

import stagewise
from stagewise.automatic import MOST_ROUNDS
from stagewise.automatic.copies import Copies, find_copies
from stagewise.boosting.dataset import Dataset
from stagewise.boosting.holdout import hold_out
from stagewise.cli.labelled import counting_in_file
from stagewise.cli.scoring import show_order_scores, show_scores
from stagewise.cli.settings import ModelSettings, Task
from stagewise.cli.terminal import note, say, say_lines, show_table
from stagewise.cli.training_data import Array, TrainingData
from stagewise.data import as_table
from stagewise.losses import resolve
from stagewise.model.holdout import ClassCodes
from stagewise.report.forecast import Forecast
from stagewise.wording import counted

_STOPPING = {"metric", "patience"}
_EFFORT = {"effort", "time_limit"}
_STOPPING_SHARE = 0.15
_FEW_TO_SCORE_ON = 50


def train(
    data: TrainingData, settings: ModelSettings, holdout: float, output: Path, delta: float | None
) -> None:
    """With ``delta``, the model that was scored is certified and saved as it is."""
    parameters = settings.given()
    if data.categorical:
        parameters["categorical"] = data.categorical
    if data.classes is None and "class_weight" in parameters:
        raise ValueError(f"--class-weight is for classification, but the task is {data.task}.")
    _check_truth(data, parameters.get("loss"))
    if _is_automatic(parameters) and _needs_rounds(data, parameters):
        note(
            "--time fits a plain model, which stops early on the latest rows. --effort balanced "
            "tries automatic mode, which stops on random rows; compare their scores."
        )
    all_rows = np.arange(len(data.truth))
    # A split by time needs no help: copies share their moment.
    if seeks_copies := data.times is None and isinstance(data.inputs, pa.Table):
        warnings.filterwarnings("ignore", ".* rows are copies")  # One note speaks for all fits.
    kept, held = _split_to_score(data, holdout, delta, parameters)
    model = _fit(data, kept, parameters)
    if seeks_copies and (copies := _oversampling(data, model)):
        if delta is not None or settings.certifiable:
            raise ValueError(
                f"A certificate needs independent rows, but {copies}, as in an oversampled class; "
                "give the file as it was before, with --class-weight balanced."
            )
        note(
            f"{copies}, as in an oversampled class, so every split keeps copies together. If new "
            "rows will repeat them too, give --group a column that differs in every row."
        )
        data = dataclasses.replace(data, originals=copies.originals)
        kept, held = _split_to_score(data, holdout, delta, parameters)
        model = _fit(data, kept, parameters)
    if holdout and not len(held):
        note("There are too few rows, groups or moments to hold any out, so there is no score.")
    if _has_weight(data, held):
        _score(data, model, kept, held, settings.levels)
    extent = f"fitted on all {counted(len(all_rows), 'row')}"
    if delta is not None:
        _certify(data, model, kept, held, delta)
        extent = f"fitted on {len(kept):,} rows and certified on the other {len(held):,}"
    elif len(held):
        model, kept, extent = _fit(data, all_rows, parameters), all_rows, f"re{extent}"
    record = data.record
    if not _only_orders(data):
        baseline = _baseline(data, Forecast.of(model, settings.levels), kept)
        record = dataclasses.replace(record, baseline=baseline.tolist())
    record.store(model.metadata_)
    model.save(output)

    if settings.certifiable:
        say()
        say_lines(str(model.certificate_))
    say()
    _show_columns(data, model)
    say()
    if derived := (model.choices_ or {}).get("derived_features"):
        more = f" and {len(derived) - 3} more" if len(derived) > 3 else ""
        say(f"Derived features: {'; '.join(derived[:3])}{more}.")
    if n_sampled := (model.choices_ or {}).get("sampled_rows"):
        extent = f"fitted on a sample of {n_sampled:,} rows to meet --time-limit"
    say(f"Saved {output}: {counted(model.n_estimators_, 'round')}, {extent}.")


def _check_truth(data: TrainingData, loss: Any) -> None:
    """Before any split, so that a complaint is of the file's column and rows."""
    subject, truth, queries = f"Column {data.record.target!r}", data.truth, data.groups
    if data.classes is None:
        with counting_in_file(data.places):
            resolve(loss, data.task.value).read_targets(truth, subject, len(truth))
    if data.task is Task.RANKING and queries is not None:
        one_grade = np.empty(queries.max() + 1)
        one_grade[queries] = truth
        if (one_grade[queries] == truth).all():
            raise ValueError(
                f"{subject} never differs within a query of {data.record.group!r}, so there is no "
                "order to learn; --group names the column that a query's rows share."
            )


def _oversampling(data: TrainingData, model: Any) -> Copies | None:
    """The copies of an oversampled class. Only a model knows how to read rows to compare them."""
    rows = Dataset(as_table(data.inputs), data.truth, groups=data.groups)
    if (copies := find_copies(model.schema_, rows)) and not copies.is_oversampled:
        note(
            f"{copies}, so the model and its scores hold only if new rows will repeat them too. "
            "If they will not, keep one of each and give its count as --weight."
        )
        return None
    return copies


def _split_to_score(
    data: TrainingData, share: float, delta: float | None, parameters: dict[str, Any]
) -> tuple[Array, Array]:
    if delta is not None:
        return _split_to_certify(data, share, parameters)
    rows = np.arange(len(data.truth))
    kept, held = _split(data, rows, share, parameters) if share else (rows, rows[:0])
    return (kept, held) if _has_weight(data, held) else (rows, rows[:0])


def _split_to_certify(
    data: TrainingData, share: float, parameters: dict[str, Any]
) -> tuple[Array, Array]:
    """A plain random split: rows that were drawn class by class would not be independent."""
    if data.classes is None:
        raise ValueError(f"--certify is for classification, but the task is {data.task}.")
    kept, held = hold_out(len(data.truth), share, parameters.get("random_state", 0))
    if not len(held) or np.ptp(data.truth[kept]) == 0:
        raise ValueError("There are too few rows of some class to hold any out for --certify.")
    return kept, held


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
        groups=_at(data.originals if data.groups is None else data.groups, rows),
    )
    return rows[kept], rows[aside]


def _is_automatic(parameters: dict[str, Any]) -> bool:
    return bool(parameters.get("n_estimators", "auto") == "auto")


def _needs_rounds(data: TrainingData, parameters: dict[str, Any]) -> bool:
    """Whether the command must choose the number of rounds."""
    if not _is_automatic(parameters):
        return not _STOPPING.isdisjoint(parameters)
    # The automatic mode stops and refits by itself, but its split knows nothing of time.
    return data.times is not None and _EFFORT.isdisjoint(parameters)


def _has_weight(data: TrainingData, rows: Array) -> bool:
    return bool(len(rows) if data.weights is None else data.weights[rows].any())


def _fit(data: TrainingData, rows: Array, parameters: dict[str, Any]) -> Any:
    """A model of all these rows. The scored model and the saved one are both made this way."""
    if _needs_rounds(data, parameters):
        parameters = _settle_rounds(data, rows, parameters)
    return _fit_once(data, rows, parameters)


def _settle_rounds(data: TrainingData, rows: Array, parameters: dict[str, Any]) -> dict[str, Any]:
    """Replace early stopping by the rounds that it chooses for a model with the same settings."""
    unstopped = {name: value for name, value in parameters.items() if name not in _STOPPING}
    earlier, later = _split(data, rows, _STOPPING_SHARE, parameters)
    has_all_classes = data.classes is None or np.isin(data.truth[later], data.truth[earlier]).all()
    if not (has_all_classes and _has_weight(data, later)):
        note("The rows set aside are too few or have a new class, so they cannot stop training.")
        return parameters if _is_automatic(parameters) else unstopped
    # A plain model, since what the automatic mode chose would not reach the fit that follows.
    plain = parameters | {"n_estimators": MOST_ROUNDS} if _is_automatic(parameters) else parameters
    X, y, weights = _select(data, later)
    validation = {"X_val": X, "y_val": y, "sample_weight_val": weights}
    probe = _fit_once(data, earlier, plain | validation | {"groups_val": _at(data.groups, later)})
    return unstopped | {"n_estimators": max(probe.n_estimators_, 1)}


def _fit_once(data: TrainingData, rows: Array, parameters: dict[str, Any]) -> Any:
    X, y, weights = _select(data, rows)
    options = parameters | {"sample_weight": weights, "groups": _at(data.groups, rows)}
    return stagewise.train(X, y, task=data.task.value, **options)


def _known_truth(data: TrainingData, kept: Array, rows: Array) -> Array:
    """The truth of ``rows`` for a model of the ``kept`` ones, which may lack a class."""
    if data.classes is None:
        return np.asarray(data.truth[rows])
    known = np.unique(data.truth[kept])
    positions = np.full(len(data.classes), len(known))
    positions[known] = np.arange(len(known))
    return np.asarray(positions[data.truth[rows]])


def _only_orders(data: TrainingData) -> bool:
    """Whether predictions mean something only beside those of other rows."""
    return data.task is Task.RANKING or data.record.event is not None


def _baseline(data: TrainingData, forecast: Forecast, kept: Array) -> Array:
    return forecast.best_constant(_known_truth(data, kept, kept), _at(data.weights, kept))


def _score(data: TrainingData, model: Any, kept: Array, held: Array, levels: list[float]) -> None:
    predict = model.predict if data.classes is None else model.predict_proba
    prediction, forecast = np.asarray(predict(_inputs(data, held))), Forecast.of(model, levels)
    which = "held-out row" if data.times is None else "latest row"
    whole_groups = "" if data.groups is None else " (whole groups)"
    say()
    say(
        f"Scores on {counted(len(held), which)}{whole_groups}, "
        f"by a model that saw only the other {len(kept):,}:"
    )
    truth = _known_truth(data, kept, held)
    if _only_orders(data):
        queries = _at(data.groups, held) if data.task is Task.RANKING else None
        show_order_scores(truth, prediction, queries)
    else:
        show_scores(
            forecast, truth, prediction, _at(data.weights, held), _baseline(data, forecast, kept)
        )
        say(f"The baseline gives every row the {forecast.guess} of the training rows.")
    if len(held) < _FEW_TO_SCORE_ON:
        say("So few rows give only a rough score.")


def _certify(data: TrainingData, model: Any, kept: Array, held: Array, delta: float) -> None:
    if data.weights is not None:
        note("The bound is on the unweighted error.")
    labels = ClassCodes(_known_truth(data, kept, held))
    say()
    say_lines(str(model.certify(_inputs(data, held), labels, delta)))


def _inputs(data: TrainingData, rows: Array) -> Any:
    inputs = data.inputs if len(rows) == len(data.inputs) else data.inputs.take(rows)
    return inputs.to_dask() if data.on_cluster else inputs


def _select(data: TrainingData, rows: Array) -> tuple[Any, Array, Array | None]:
    inputs, truth = _inputs(data, rows), data.truth[rows]
    return inputs, truth if data.classes is None else data.classes[truth], _at(data.weights, rows)


def _at(values: Array | None, rows: Array) -> Array | None:
    return None if values is None else values[rows]


def _show_columns(data: TrainingData, model: Any) -> None:
    rows = {name: [name, role, "", ""] for name, role in data.unused.items()}
    stored = data.inputs.null_counts() if hasattr(data.inputs, "null_counts") else None
    for reading, importance in zip(
        model.schema_.describe(), model.feature_importances_, strict=True
    ):
        kind = f"{reading.kind} ({reading.detail})" if reading.detail else reading.kind
        gaps = data.inputs[reading.name].null_count if stored is None else stored[reading.name]
        rows[reading.name] = [reading.name, kind, f"{gaps:,}" if gaps else "", f"{importance:.1%}"]
    show_table(
        ["column", "read as", "missing", "importance"],
        (rows[name] for name in dict.fromkeys(data.record.columns)),
    )
