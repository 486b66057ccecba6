"""Turn the `metric` parameter into something that early stopping can watch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.dataset import Dataset
from stagewise.boosting.metrics import METRICS, Metric, Weights


def resolve_metric(metric: Any, rows: Dataset, classes: NDArray[Any] | None) -> Metric | None:
    if callable(metric):
        return _from_function(metric, rows, classes)
    names = [name for name, known in METRICS.items() if known.for_classes == (classes is not None)]
    if classes is not None and len(classes) > 2:
        names.remove("auc")
    if metric is None or (isinstance(metric, str) and metric in ("loss", *names)):
        return METRICS.get(metric or "loss")
    listed = ", ".join(map(repr, ["loss", *names]))
    raise ValueError(
        f"metric must be a function or, for this target, one of {listed}, not {metric!r}"
    )


def _from_function(function: Any, rows: Dataset, classes: NDArray[Any] | None) -> Metric:
    """Call it as scikit-learn's metrics are called. Which way is better is found by trying it."""

    def score(targets: NDArray[Any], predictions: NDArray[np.float64], weights: Weights) -> float:
        if classes is not None:
            targets = classes[targets]
            predictions = predictions[:, 1] if len(classes) == 2 else predictions
        extra = {} if weights is None else {"sample_weight": weights}
        return float(function(targets, predictions, **extra))

    targets = right = np.sort(rows.targets)[:: 1 + len(rows.targets) // 1000]
    if classes is not None:
        targets = np.append(targets, np.arange(len(classes)))
        right = 0.9 * np.eye(len(classes))[targets] + 0.1 / len(classes)
    wrong = np.random.default_rng(0).permutation(right)
    higher_is_better = score(targets, right, None) > score(targets, wrong, None)
    return Metric(score, higher_is_better, for_classes=classes is not None)
