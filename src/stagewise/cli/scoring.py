"""A model's scores beside those of a guess that ignores the inputs."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.metrics import METRICS
from stagewise.cli.terminal import show_table

Array = NDArray[Any]


def best_constant(truth: Array, weights: Array | None, n_classes: int | None) -> Array:
    """Give the class shares or, for a regression, the mean as an array of one."""
    if n_classes is None:
        return np.array([np.average(truth, weights=weights)])
    totals = np.bincount(truth, weights, minlength=n_classes)[:n_classes]
    return np.asarray(totals / totals.sum())


def show_scores(truth: Array, prediction: Array, weights: Array | None, baseline: Array) -> None:
    """``prediction`` holds values or, with a column per class, probabilities."""
    guess = np.broadcast_to(baseline, prediction.shape)
    if prediction.ndim == 1:
        names = ["rmse", "mae", "r2"]
    else:
        names = ["accuracy", "log_loss"]
        if truth.max() == prediction.shape[1]:  # A class that the model does not know.
            prediction, guess = (np.pad(each, [(0, 0), (0, 1)]) for each in (prediction, guess))
        elif prediction.shape[1] == 2 and np.bincount(truth, weights, minlength=2).all():
            names.append("auc")

    rows = []
    for name in names:
        metric = METRICS[name]
        scores = [_format(name, metric.score(truth, each, weights)) for each in (prediction, guess)]
        rows.append([name, *scores, "higher" if metric.higher_is_better else "lower"])
    show_table(["score", "model", "baseline", "better is"], rows)


def _format(name: str, score: float) -> str:
    in_targets_unit = name in ("rmse", "mae")
    return f"{score:.6g}" if in_targets_unit else f"{score:z.4f}"
