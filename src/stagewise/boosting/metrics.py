"""Scores of predictions. For classes, targets are codes and predictions are probabilities."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.sharing import ALONE, Share

Weights = NDArray[np.float64] | None


@dataclass(frozen=True)
class Metric:
    score: Callable[..., float]  # Of targets, predictions and weights.
    higher_is_better: bool
    for_classes: bool
    is_of_means: bool = False  # If so, `score` also takes a `Share`.

    def over(self, share: Share, *arguments: Any) -> float:
        """The score of all processes' rows."""
        if self.is_of_means:
            return self.score(*arguments, share)
        return self.score(*(None if own is None else share.gather(own) for own in arguments))


def likeliest(probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
    """The predicted codes. Of two classes, the second wins an even chance."""
    if probabilities.shape[1] == 2:
        return np.array(probabilities[:, 1] >= probabilities[:, 0], np.intp)
    return np.asarray(probabilities.argmax(axis=1))


def _log_loss(
    codes: NDArray[Any], probabilities: NDArray[np.float64], weights: Weights, share: Share = ALONE
) -> float:
    own = probabilities[np.arange(len(codes)), codes]
    return -share.mean(np.log(np.maximum(own, 1e-300)), weights)


def _accuracy(
    codes: NDArray[Any], probabilities: NDArray[np.float64], weights: Weights, share: Share = ALONE
) -> float:
    return share.mean(likeliest(probabilities) == codes, weights)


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


def _rmse(
    targets: NDArray[Any], predicted: NDArray[np.float64], weights: Weights, share: Share = ALONE
) -> float:
    return float(np.sqrt(share.column_means((targets - predicted) ** 2, weights).mean()))


def _mae(
    targets: NDArray[Any], predicted: NDArray[np.float64], weights: Weights, share: Share = ALONE
) -> float:
    return float(share.column_means(np.abs(targets - predicted), weights).mean())


def _r2(
    targets: NDArray[Any], predicted: NDArray[np.float64], weights: Weights, share: Share = ALONE
) -> float:
    spreads = share.column_means((targets - share.column_means(targets, weights)) ** 2, weights)
    errors = share.column_means((targets - predicted) ** 2, weights)
    return float(np.mean(1 - errors / spreads)) if np.all(spreads) else np.nan


METRICS = {
    "log_loss": Metric(_log_loss, higher_is_better=False, for_classes=True, is_of_means=True),
    "accuracy": Metric(_accuracy, higher_is_better=True, for_classes=True, is_of_means=True),
    "auc": Metric(_auc, higher_is_better=True, for_classes=True),
    "rmse": Metric(_rmse, higher_is_better=False, for_classes=False, is_of_means=True),
    "mae": Metric(_mae, higher_is_better=False, for_classes=False, is_of_means=True),
    "r2": Metric(_r2, higher_is_better=True, for_classes=False, is_of_means=True),
}
