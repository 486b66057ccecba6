"""AdaBoost.R2 (Drucker, 1997): reweighting by each row's error relative to the largest."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.adaboost.votes import NO_BETTER_THAN_CHANCE, PERFECT
from stagewise.boosting.adaboost.weights import RowWeights, WeightedTarget
from stagewise.boosting.foreign import Member
from stagewise.boosting.shard import Floats, Rule, Shard
from stagewise.theory.trace import PERFECT_RULE_ALPHA

LOSSES: dict[str, Callable[[Floats], Floats]] = {
    "linear": np.positive,
    "square": np.square,
    "exponential": lambda shares: -np.expm1(-shares),
}


def row_losses(targets: Floats, predictions: Floats, loss: str) -> Floats:
    misses = np.abs(predictions - targets)
    is_exact = misses.max() <= 1e-14 * np.abs(targets).max()
    return LOSSES[loss](0.0 * misses if is_exact else misses / misses.max())


def weighted_median(predictions: Floats, weights: Floats) -> Floats:
    """For each column of (rule, row), the least value with half the rules' weight at or below."""
    order = np.argsort(predictions.T, axis=1)
    below = np.cumsum(weights[order], axis=1)
    rows = np.arange(len(order))
    medians: Floats = predictions[order[rows, np.argmax(below >= below[:, -1:] / 2, axis=1)], rows]
    return medians


def log_factors(losses: Floats, alpha: float, learning_rate: float) -> Floats:
    """Rows are reweighted by β^(ν(1 − ℓ)), where α = ½ ln(1/β)."""
    return 2 * learning_rate * alpha * (losses - 1)


class Resampling:
    """Rows drawn by weight with replacement, which each rule is fitted to."""

    def __init__(self, targets: Floats, weights: RowWeights, seed: int) -> None:
        self.targets, self.weights, self._random = targets, weights, np.random.default_rng(seed)
        self.centre = float(np.median(targets))  # Trees are fitted about it, for precision.
        self.target = WeightedTarget((targets - self.centre)[None])
        self.draw()

    def draw(self) -> None:
        ends = np.cumsum(self.weights.values)
        draws = np.sort(self._random.random(len(ends))) * ends[-1]
        self._counts = np.diff(np.searchsorted(draws, ends, "right"), prepend=0)
        self.target.weigh(self._counts / len(ends))

    def examples(self, output: int) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.targets, self._counts


class ResidualReweighting:
    """The step. `stop_reason` is set by the round that ends the fit."""

    n_rules = 1

    def __init__(self, sample: Resampling, shard: Shard, loss: str, learning_rate: float) -> None:
        self._sample, self._shard, self._loss, self._rate = sample, shard, loss, learning_rate
        self._weights, self._is_first = sample.weights, True
        self.stop_reason: str | None = None

    def place(self, rule: Rule) -> Rule:
        if not isinstance(rule.model, Member):
            rule = rule._replace(values=rule.values + self._sample.centre)
        self._losses = row_losses(self._sample.targets, self._shard.by_row(rule.values), self._loss)
        return rule

    def finish(self) -> tuple[float, dict[str, float]] | None:
        error = float(np.sum(self._weights.values * self._losses))
        if error >= 0.5:
            self.stop_reason = NO_BETTER_THAN_CHANCE
            if not self._is_first:  # A median needs at least one rule.
                return None
        elif not self._losses.any():
            self.stop_reason = PERFECT
        alpha = math.log(max(1 / error - 1, 1.0)) / 2 if error else PERFECT_RULE_ALPHA
        log_normalizer = self._weights.multiply(log_factors(self._losses, alpha, self._rate))
        self._is_first = False
        self._sample.draw()
        return 1.0, {"error": error, "alpha": alpha, "log_normalizer": log_normalizer}
