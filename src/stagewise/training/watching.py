"""Turn the `metric` parameter into something that early stopping can watch."""

import functools
import inspect
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.dataset import Dataset
from stagewise.boosting.metrics import METRICS, Metric, Weights, likeliest
from stagewise.losses import Loss


def resolve_metric(metric: Any, rows: Dataset, classes: Any, loss: Loss) -> Metric | None:
    if metric is None or (isinstance(metric, str) and metric == "loss"):
        return None
    # Only then can a prediction be held against its target.
    is_comparable = classes is not None or (
        loss.separable and loss.n_outputs(rows.targets) == math.prod(rows.targets.shape[1:])
    )
    if not is_comparable:
        raise ValueError(f"with {loss!r}, early stopping watches the loss; leave metric unset")
    if callable(metric):
        return _from_function(metric, rows, classes)
    names = [name for name, known in METRICS.items() if known.for_classes == (classes is not None)]
    if classes is not None and len(classes) > 2:
        names.remove("auc")
    if isinstance(metric, str) and metric in names:
        return METRICS[metric]
    listed = ", ".join(map(repr, ["loss", *names]))
    raise ValueError(
        f"metric must be a function or, for this target, one of {listed}, not {metric!r}"
    )


def _from_function(function: Any, rows: Dataset, classes: NDArray[Any] | None) -> Metric:
    """Call it as scikit-learn's metrics are called. What it wants is found by trying it."""
    takes_weights = "sample_weight" in inspect.signature(function).parameters

    def score(
        targets: NDArray[Any], predictions: NDArray[Any], weights: Weights, as_labels: bool = False
    ) -> float:
        if classes is not None:
            targets = classes[targets]
            if as_labels:
                predictions = classes[likeliest(predictions)]
            elif len(classes) == 2:
                predictions = predictions[:, 1]
        extra = {"sample_weight": weights} if takes_weights and weights is not None else {}
        return float(function(targets, predictions, **extra))

    # Perfect predictions, and ones that are both out of order and biased.
    n_rows = rows.share.count(len(rows.targets))
    some = rows.share.pick(rows.targets, np.arange(0, n_rows, 1 + n_rows // 1000))
    extremes = [rows.share.min(rows.targets), rows.share.max(rows.targets)]  # However rare.
    ends = np.multiply.outer(extremes, np.ones(some.shape[1:])).astype(some.dtype)
    targets = right = np.sort(np.concatenate([some, ends]), axis=0)
    if classes is None:
        wrong = right[::-1] + right.std() + np.abs(right).max() * 1e-3 + 1e-9
    else:
        targets, certain = np.append(targets, np.arange(len(classes))), np.eye(len(classes))
        right = 0.9 * certain[targets] + 0.1 / len(classes)
        wrong = 0.4 * np.roll(right, 1, axis=1) + 0.6 * certain[np.bincount(targets).argmin()]
    try:
        good = score(targets, right, None)
    except (ValueError, TypeError):
        if classes is None:
            raise
        score = functools.partial(score, as_labels=True)  # Such as f1_score.
        good = score(targets, right, None)
    bad = score(targets, wrong, None)
    if not (good < bad or good > bad):
        raise ValueError(
            f"metric gives {good} for perfect predictions and {bad} for bad ones, "
            "so it is not clear which way is better"
        )
    return Metric(score, good > bad, for_classes=classes is not None)
