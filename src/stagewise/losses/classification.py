"""Losses for class codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.losses.base import LOG_STEP, Loss
from stagewise.losses.links import softmax
from stagewise.losses.rows import BLOCK, Floats, LossRows, Results, row_by_row
from stagewise.losses.start import Sample, minimise
from stagewise.native.jit import entry, inlined
from stagewise.native.lanes import load, store
from stagewise.native.machine import interleave
from stagewise.native.maths import exp, log

_LANES = 8
_RAREST = 1e-12  # The share given to a class whose rows all have weight zero.
_MOST_RESCALINGS = 1000


def _log_shares(sample: Sample, n_classes: int) -> Floats:
    totals = sample.share.sum_by(sample.targets, sample.weights, n_classes)
    return np.log(np.maximum(totals / totals.sum(), _RAREST))  # type: ignore[no-any-return]


class _OfClasses(Loss):
    tasks = ("classification",)
    may_overshoot, max_step, negligible = True, LOG_STEP, 0.01


class TwoClass(_OfClasses):
    """A loss of the margin yf, for y = ±1."""

    link = "logistic"

    def _constant(self, sample: Sample) -> Floats:
        odds = np.diff(_log_shares(sample, 2))
        has_minimum = abs(odds[0]) < -np.log(2 * _RAREST)
        is_exact = isinstance(self, Log) and sample.offset is None
        return minimise(self, sample, odds) if has_minimum and not is_exact else odds


@inlined
def _lesser_odds(code: int, score: float, parameters: Floats) -> float:
    return exp(-abs(score))


@inlined
def _log(code: int, score: float, odds: float, parameters: Floats) -> Results:
    sign = 1.0 if code else -1.0
    margin, likelier = sign * score, 1.0 / (1.0 + odds)
    rarer = odds * likelier
    wrong, shortfall = (rarer, 0.0) if margin > 0.0 else (likelier, -margin)
    return shortfall + log(1.0 + odds), -sign * wrong, likelier * rarer


@dataclass(frozen=True)
class Log(TwoClass):
    """ln(1 + exp(−yf)); the score is the log odds."""

    evaluate = row_by_row.using(prepare=_lesser_odds, formula=_log)


@inlined
def _exponential(code: int, score: float, _: float, parameters: Floats) -> Results:
    sign = 1.0 if code else -1.0
    value = exp(-sign * score)
    return value, -sign * value, value


@dataclass(frozen=True)
class Exponential(TwoClass):
    """exp(−yf), AdaBoost's loss; the score is half the log odds."""

    link = "half_logistic"
    evaluate = row_by_row.using(formula=_exponential)


@inlined
def _log_value(code: int, score: float, parameters: Floats) -> float:
    return _log(code, score, exp(-abs(score)), parameters)[0]


@inlined
def _focal(code: int, score: float, surprise: float, parameters: Floats) -> Results:
    sign, gamma = 1.0 if code else -1.0, parameters[0]
    log_wrong = -sign * score - surprise
    wrong, focus = exp(log_wrong), exp(gamma * log_wrong)
    right = 1.0 - wrong
    pull = gamma * right * surprise + wrong
    # The loss is concave where a row is badly wrong; there the second term is dropped.
    bend = right * (wrong + gamma * max(pull + wrong * (1.0 - surprise), 0.0))
    return focus * surprise, -sign * focus * pull, focus * bend


@dataclass(frozen=True)
class Focal(TwoClass):
    """The log loss times (1 − p)^gamma, where p is the probability given to the true class."""

    gamma: float = 2.0

    evaluate = row_by_row.using(prepare=_log_value, formula=_focal)

    def __post_init__(self) -> None:
        self._require("gamma", self.gamma, "a number of at least 0", lambda x: 0 <= x < np.inf)

    def parameters(self, output: int) -> tuple[float, ...]:
        return (self.gamma,)


@entry
def _softmax(rows: LossRows, block: int, worker: int) -> None:
    start, n_classes = block * BLOCK, len(rows.scores)
    codes = rows.targets[0][start : min(start + BLOCK, len(rows.targets[0]))]
    # The last class's curvatures are written last, so until then they can hold the normaliser.
    top, total = rows.values[worker], rows.curvatures[n_classes - 1][start:]
    for row in range(len(codes)):
        top[row] = -np.inf
    for output in range(n_classes + n_classes % 2):
        # Writing back in place would become a masked store, which some processors do slowly.
        scores = rows.scores[min(output, n_classes - 1)][start:]
        before, after = (total, top) if output % 2 else (top, total)
        for row in range(len(codes)):
            after[row] = scores[row] if scores[row] > before[row] else before[row]
    for output in range(n_classes):
        scores, odds = rows.scores[output][start:], rows.gradients[output][start:]
        for row in range(len(codes)):
            odds[row] = exp(scores[row] - top[row])
            interleave()
        for row in range(len(codes)):
            total[row] = total[row] + odds[row] if output else odds[row]
    for row in range(len(codes)):
        top[row] -= rows.scores[codes[row], start + row]
    for row in range(len(codes)):
        top[row] += log(total[row])
        total[row] = 1.0 / total[row]
        interleave()
    for output in range(n_classes):
        gradients, curvatures = rows.gradients[output][start:], rows.curvatures[output][start:]
        for row in range(0, len(codes), _LANES):  # Derivatives are padded to whole lanes.
            share = load(gradients, row, _LANES) * load(total, row, _LANES)
            store(gradients, row, share)
            store(curvatures, row, share * (1.0 - share))
    for row in range(len(codes)):
        rows.gradients[codes[row], start + row] -= 1.0


@dataclass(frozen=True)
class Softmax(_OfClasses):
    """ln Σ exp(f) − f[y], with a score for each class. Estimators fill in `n_classes`."""

    n_classes: int | None = None

    link = "softmax"
    evaluate = _softmax

    def n_outputs(self, targets: NDArray[Any]) -> int:
        return self.n_classes or int(targets.max()) + 1

    def _constant(self, sample: Sample) -> Floats:
        base = wanted = _log_shares(sample, sample.n_outputs)
        if sample.offset is None:
            return base
        # At the minimum, the classes' predicted shares are their observed ones.
        base = base - sample.share.column_means(sample.offset, sample.weights)
        for _ in range(_MOST_RESCALINGS):
            shares = sample.share.column_means(softmax(sample.offset + base), sample.weights)
            change = wanted - np.log(np.maximum(shares, 1e-300))
            base = base + change
            if np.ptp(change) < 1e-10:
                break
        return base
