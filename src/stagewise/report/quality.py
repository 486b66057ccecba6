"""How good the model is, beside a guess that ignores the inputs."""

from dataclasses import replace
from functools import partial

import numpy as np

from stagewise import losses
from stagewise.boosting.metrics import likeliest
from stagewise.data.column import Array
from stagewise.plots import CalibrationDisplay
from stagewise.plots.reading import sample_rows
from stagewise.report.case import Case, Seen, Task
from stagewise.report.charts import Scatter, Survival, chart
from stagewise.report.parts import Chart, Grid, Section, Tile
from stagewise.wording import counted, percent, rounded, shortened, with_minus

_HEADING = "How good is it?"
_HEIGHT = 3.7
_DOTS = 1500
_FEW_CLASSES = 8
_LOPSIDED = 0.85
_ROBUST = "Absolute", "Huber", "LogCosh", "Quantile"
_SCORES = {
    "accuracy": ("Accuracy", "The share of rows that get the right answer."),
    "auc": (
        "Ranking (AUC)",
        "How often it puts two rows of different classes in the right order.",
    ),
    "log_loss": ("Log loss", "The surprise at what happened. Being sure and wrong costs most."),
    "rmse": ("Typical miss (RMSE)", "The size of a miss, with large ones counting extra."),
    "mae": ("Average miss (MAE)", "The distance from the true value, on average."),
    "r2": ("Variation explained (R²)", "1 is perfect, and 0 is as good as the average."),
    "pinball": ("Quantile miss (pinball)", "The miss, weighted by the side on which it falls."),
}


def quality(case: Case) -> Section:
    build = {Task.CLASSES: _classes, Task.SURVIVAL: _survival}.get(case.task, _numbers)
    section = build(case)
    notes = ["Scores and shares count each row by its weight."] * (case.weights is not None)
    if case.model._fitted.loss == "Custom":
        notes.append("The model was trained for a loss of its own, which these scores do not use.")
    return replace(section, paragraphs=[*section.paragraphs, *notes])


def _classes(case: Case) -> Section:
    shares = case.forecast.best_constant(case.truth, case.weights)
    predicted, commonest = likeliest(case.prediction), likeliest(shares[None])[0]
    right, guessed = predicted == case.truth, case.truth == commonest
    answer, own, theirs = shortened(case.labels[commonest], 40), *map(case.mean, (right, guessed))
    lead = (
        f"The model is right on {percent(own)} of {_these(case)}. "
        f"Always answering “{answer}” would be right on {percent(theirs)}."
    )
    tiles = [
        Tile(_model(case), percent(own), "of rows are right"),
        Tile("Baseline", percent(theirs), f"by always answering “{answer}”"),
    ]
    calibration = _calibration(
        case,
        "Can its chances be taken at face value?",
        "Each dot is a group of rows with similar predictions. On the dashed line, things happen "
        "as often as the model says.",
    )
    verdict = _verdict(case, 1.0 * right - guessed, "accuracy")
    if theirs >= _LOPSIDED:
        verdict.append(
            "One answer is so common that accuracy says little. The other scores below show "
            "whether the model can tell which rows are likeliest to differ."
        )
    grids = [_scores(case, shares), _confusion(case, predicted)]
    return Section(_HEADING, lead, verdict, tiles, grids=grids, charts=[calibration])


def _confusion(case: Case, predicted: Array) -> Grid:
    labels = [shortened(label, 24) for label in case.labels]
    size = len(labels)
    pairs = case.truth.astype(np.intp) * size + predicted
    counts = np.bincount(pairs, minlength=size**2).reshape(size, size)[:, :-1]
    present = [code for code in range(size) if code < size - 1 or counts[code].any()]
    totals = np.bincount(case.truth, case.weights, size)
    hits = np.bincount(case.truth, (predicted == case.truth) * _weights(case), size)
    found = [percent(hits[code] / totals[code]) if totals[code] else "–" for code in present]
    if size - 1 <= _FEW_CLASSES:
        header = ["Truly", *(f"Said {label}" for label in labels[:-1]), "Right"]
        rows = [[labels[at], *(f"{n:,}" for n in counts[at]), found[at]] for at in present]
        caption = "Numbers of rows. The shaded cells are the right answers."
        looks = {"marks_diagonal": True, "is_narrow": len(header) <= 5}
        return Grid("What it answered", header, rows, range(1, size + 1), caption, **looks)
    mistakes = counts * (1 - np.eye(size, size - 1, dtype=int))
    worst = [at for at in np.argsort(-mistakes.sum(axis=1), kind="stable") if mistakes[at].any()]
    rows = [
        [labels[at], f"{counts[at].sum():,}", found[at], labels[mistakes[at].argmax()]]
        for at in worst[:_FEW_CLASSES]
    ]
    header = ["Truly", "Rows", "Right", "Most often taken for"]
    return Grid("The classes with the most mistakes", header, rows, [1, 2], is_narrow=True)


def _numbers(case: Case) -> Section:
    forecast, truth = case.forecast, case.truth
    constant, guess = forecast.best_constant(truth, case.weights), "average"
    if case.task is Task.QUANTILES:
        name, guess, root = "quantile miss", f"overall {forecast.guess}", 1.0
        own, theirs = (forecast.pinball_losses(truth, at) for at in (case.prediction, constant))
    elif case.model._fitted.loss in _ROBUST:
        constant = replace(forecast, quantiles=(0.5,)).best_constant(truth, case.weights)
        name, guess, root = "average miss", "median", 1.0
        own, theirs = abs(truth - case.centre), abs(truth - constant[0])
    else:
        name, root = "typical miss", 0.5
        own, theirs = (truth - case.centre) ** 2, (truth - constant[0]) ** 2
    miss, plain_miss = case.mean(own) ** root, case.mean(theirs) ** root
    lead = (
        f"The model's {name} on {_these(case)} is {rounded(miss)}. "
        f"Always answering the {guess} would miss by {rounded(plain_miss)}."
    )
    tiles = [
        Tile(_model(case), rounded(miss), name),
        Tile("Baseline", rounded(plain_miss), f"by always answering the {guess}"),
    ]
    paragraphs = _verdict(case, theirs - own, name)
    if case.task is Task.QUANTILES:
        levels = ", ".join(f"{100 * level:g}%" for level in forecast.quantiles)
        paragraphs.append(
            "The model predicts quantiles: values that a stated share of the true values should "
            f"stay at or below. Here that is {levels}."
        )
        words = "Are its quantiles where they should be?", "Each dot is one quantile."
    else:
        words = "Is it right on average?", "Each dot is a group of rows with similar predictions."
    shown = sample_rows(case.n_rows, _DOTS)
    dots = "a row" if len(shown) == case.n_rows else f"one of {len(shown):,} rows drawn at random"
    scatter = chart(
        "Predicted and true values",
        f"Each dot is {dots}. On the dashed line, the prediction is exact."
        + " The quantile nearest the middle is shown." * (len(forecast.quantiles) > 1),
        Scatter(case.centre[shown], truth[shown]).plot,
        _HEIGHT,
    )
    charts = [scatter, _calibration(case, words[0], f"{words[1]} The dashed line is the ideal.")]
    return Section(
        _HEADING, lead, paragraphs, tiles, grids=[_scores(case, constant)], charts=charts
    )


def _survival(case: Case) -> Section:
    time, event = case.truth.T
    share = percent(losses.concordance(time, event, case.centre))
    lead = (
        f"Given two of {_these(case)}, the model tells which has the event first {share} of the "
        "time. Tossing a coin would be right 50% of the time."
    )
    tiles = [
        Tile(_model(case), share, "of pairs are in the right order"),
        Tile("Baseline", "50%", "by tossing a coin"),
    ]
    note = (
        f"Only pairs whose order is known count. The event was seen in "
        f"{counted(int(event.sum()), 'row')}; the others were followed for a time without it."
    )
    curves = chart(
        "Does a higher risk mean an earlier event?",
        "The rows are divided into thirds by predicted risk. The further apart the lines are, "
        "the better the model tells them apart.",
        Survival(time, event, case.centre).plot,
        _HEIGHT,
    )
    return Section(_HEADING, lead, [note], tiles, charts=[curves])


def _these(case: Case) -> str:
    rows = counted(case.n_rows, "training row" if case.seen is Seen.IN_TRAINING else "row")
    return f"these {rows}" if case.n_rows > 1 else f"this {rows}"


def _model(case: Case) -> str:
    return "Model, on training rows" if case.seen is Seen.IN_TRAINING else "Model"


def _weights(case: Case) -> Array:
    return np.ones(case.n_rows) if case.weights is None else case.weights


def _verdict(case: Case, gains: Array, score: str) -> list[str]:
    """Whether the rows' mean gain over the baseline is beyond two of its standard errors."""
    if case.seen is Seen.IN_TRAINING:
        return []
    shares, gain = _weights(case) / _weights(case).sum(), case.mean(gains)
    noise = np.linalg.norm(shares * (gains - gain))
    if 1 / np.sum(shares**2) < 30:
        return ["So few rows give only a rough score."]
    if abs(gain) <= 2 * noise:
        return [f"By {score}, these rows show no clear difference from the baseline."]
    side = "better" if gain > 0 else "worse"
    return [f"By {score}, the model is clearly {side} than the baseline."]


def _scores(case: Case, constant: Array) -> Grid:
    rows = []
    for score in case.forecast.compare(case.truth, case.prediction, case.weights, constant):
        name, meaning = _SCORES[score.name]
        values = [_spelt(score.name, value) for value in (score.model, score.baseline)]
        rows.append([name, *values, "higher" if score.higher_is_better else "lower", meaning])
    title = "Scores on training rows" if case.seen is Seen.IN_TRAINING else ""
    caption = "The baseline ignores the inputs, and takes its guess from these very rows."
    return Grid(title, ["Score", "Model", "Baseline", "Better", "Meaning"], rows, [1, 2], caption)


def _spelt(name: str, value: float) -> str:
    if not np.isfinite(value):
        return "–"
    if name in ("auc", "r2", "log_loss"):
        return with_minus(f"{value:z,.3f}")
    return percent(value) if name == "accuracy" else rounded(value)


def _calibration(case: Case, title: str, caption: str) -> Chart:
    options = {"output": case.output, "sample_weight": case.weights, "offset": case.offset}
    draw = partial(CalibrationDisplay.from_estimator, case.model, case.table, case.y, **options)
    return chart(title, caption, draw, _HEIGHT)
