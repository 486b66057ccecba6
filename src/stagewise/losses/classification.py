"""Losses for class codes."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.losses.base import BLOCK, Loss, LossRows, row_by_row
from stagewise.native.jit import entry, inlined
from stagewise.native.maths import exp, log

_RAREST = 1e-12  # The share given to a class whose rows all have weight zero.


def _log_shares(codes: NDArray[Any], weights: Any, n_classes: int) -> NDArray[np.float64]:
    totals = np.bincount(codes, weights, n_classes)
    return np.log(np.maximum(totals / totals.sum(), _RAREST))  # type: ignore[no-any-return]


@inlined
def _lesser_odds(score: float) -> float:
    return exp(-abs(score))


@inlined
def _log(code: int, score: float, odds: float) -> tuple[float, float, float]:
    sign = 1.0 if code else -1.0
    margin, likelier = sign * score, 1.0 / (1.0 + odds)
    rarer = odds * likelier
    wrong, shortfall = (rarer, 0.0) if margin > 0.0 else (likelier, -margin)
    return shortfall + log(1.0 + odds), -sign * wrong, likelier * rarer


class Log(Loss):
    """ln(1 + exp(−yf)) for y = ±1; the score is the log odds."""

    link, negligible = "logistic", 0.01
    evaluate = row_by_row.using(prepare=_lesser_odds, formula=_log)

    def constant(self, targets: NDArray[Any], weights: NDArray[np.float64] | None) -> NDArray[Any]:
        return np.diff(_log_shares(targets, weights, 2))


@entry
def _softmax(rows: LossRows, block: int, worker: int) -> None:
    start, n_classes = block * BLOCK, len(rows.scores)
    codes = rows.targets[start : min(start + BLOCK, len(rows.targets))]
    # The last class's curvatures are written last, so until then they can hold the normaliser.
    top, total = rows.values[worker], rows.curvatures[n_classes - 1][start:]
    for row in range(len(codes)):
        top[row], total[row] = -np.inf, 0.0
    for output in range(n_classes):
        scores = rows.scores[output][start:]
        for row in range(len(codes)):
            top[row] = scores[row] if scores[row] > top[row] else top[row]
    for output in range(n_classes):
        scores, odds = rows.scores[output][start:], rows.gradients[output][start:]
        for row in range(len(codes)):
            odds[row] = exp(scores[row] - top[row])
            total[row] += odds[row]
    for row in range(len(codes)):
        top[row] -= rows.scores[codes[row], start + row]
    for row in range(len(codes)):
        top[row] += log(total[row])
        total[row] = 1.0 / total[row]
    for output in range(n_classes):
        gradients, curvatures = rows.gradients[output][start:], rows.curvatures[output][start:]
        for row in range(len(codes)):
            share = gradients[row] * total[row]
            gradients[row] = share - (codes[row] == output)
            curvatures[row] = share * (1.0 - share)


class Softmax(Loss):
    """ln Σ exp(f) − f[y], with a score for each class."""

    link, negligible = "softmax", 0.01
    evaluate = _softmax

    def __init__(self, n_classes: int) -> None:
        self.n_classes = n_classes

    def constant(self, targets: NDArray[Any], weights: NDArray[np.float64] | None) -> NDArray[Any]:
        return _log_shares(targets, weights, self.n_classes)
