"""Turn the `metric` parameter into something that early stopping can watch."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.dataset import Dataset
from stagewise.boosting.metrics import METRICS, Metric, Weights
from stagewise.losses import Loss


def resolve_metric(metric: Any, rows: Dataset, classes: Any, loss: Loss) -> Metric | None:
    if metric is None or (isinstance(metric, str) and metric == "loss"):
        return None
    # Only then can a prediction be held against its target.
    is_comparable = classes is not None or (
        loss.separable and loss.n_outputs(rows.targets) == rows.targets[0].size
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
    """Call it as scikit-learn's metrics are called. Which way is better is found by trying it."""

    def score(targets: NDArray[Any], predictions: NDArray[np.float64], weights: Weights) -> float:
        if classes is not None:
            targets = classes[targets]
            predictions = predictions[:, 1] if len(classes) == 2 else predictions
        extra = {} if weights is None else {"sample_weight": weights}
        return float(function(targets, predictions, **extra))

    targets = right = np.sort(rows.targets, axis=0)[:: 1 + len(rows.targets) // 1000]
    if classes is not None:
        targets = np.append(targets, np.arange(len(classes)))
        right = 0.9 * np.eye(len(classes))[targets] + 0.1 / len(classes)
    wrong = np.random.default_rng(0).permutation(right)
    higher_is_better = score(targets, right, None) > score(targets, wrong, None)
    return Metric(score, higher_is_better, for_classes=classes is not None)
