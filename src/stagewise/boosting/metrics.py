"""Scores of predictions. For classes, targets are codes and predictions are probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Weights = NDArray[np.float64] | None


@dataclass(frozen=True)
class Metric:
    score: Callable[[NDArray[Any], NDArray[np.float64], Weights], float]
    higher_is_better: bool
    for_classes: bool


def likeliest(probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
    """The predicted codes. Of two classes, the second wins an even chance."""
    if probabilities.shape[1] == 2:
        return np.array(probabilities[:, 1] >= probabilities[:, 0], np.intp)
    return np.asarray(probabilities.argmax(axis=1))


def _log_loss(codes: NDArray[Any], probabilities: NDArray[np.float64], weights: Weights) -> float:
    own = probabilities[np.arange(len(codes)), codes]
    return float(-np.average(np.log(np.maximum(own, 1e-300)), weights=weights))


def _accuracy(codes: NDArray[Any], probabilities: NDArray[np.float64], weights: Weights) -> float:
    return float(np.average(likeliest(probabilities) == codes, weights=weights))


def _auc(codes: NDArray[Any], probabilities: NDArray[np.float64], weights: Weights) -> float:
    """The chance that a positive row outranks a negative one; NaN without rows of both kinds."""
    if probabilities.shape[1] != 2:
        raise ValueError(f"the metric 'auc' needs two classes, not {probabilities.shape[1]}")
    ranks = np.unique(probabilities[:, 1], return_inverse=True)[1]
    weights = np.ones(len(codes)) if weights is None else weights
    negatives, positives = (np.bincount(ranks, weights * (codes == code)) for code in (0, 1))
    pairs = negatives.sum() * positives.sum()
    won = np.sum(positives * (np.cumsum(negatives) - negatives / 2))
    return float(won / pairs) if pairs else np.nan


def _rmse(targets: NDArray[Any], predicted: NDArray[np.float64], weights: Weights) -> float:
    return float(np.sqrt(np.average((targets - predicted) ** 2, 0, weights).mean()))


def _mae(targets: NDArray[Any], predicted: NDArray[np.float64], weights: Weights) -> float:
    return float(np.average(np.abs(targets - predicted), 0, weights).mean())


def _r2(targets: NDArray[Any], predicted: NDArray[np.float64], weights: Weights) -> float:
    spreads = np.average((targets - np.average(targets, 0, weights)) ** 2, 0, weights)
    errors = np.average((targets - predicted) ** 2, 0, weights)
    return float(np.mean(1 - errors / spreads)) if np.all(spreads) else np.nan


METRICS = {
    "log_loss": Metric(_log_loss, higher_is_better=False, for_classes=True),
    "accuracy": Metric(_accuracy, higher_is_better=True, for_classes=True),
    "auc": Metric(_auc, higher_is_better=True, for_classes=True),
    "rmse": Metric(_rmse, higher_is_better=False, for_classes=False),
    "mae": Metric(_mae, higher_is_better=False, for_classes=False),
    "r2": Metric(_r2, higher_is_better=True, for_classes=False),
}
