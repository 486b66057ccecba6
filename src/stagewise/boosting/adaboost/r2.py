"""AdaBoost.R2 (Drucker, 1997): reweighting by each row's error relative to the largest."""

import math
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.adaboost.votes import NO_BETTER_THAN_CHANCE, PERFECT
from stagewise.boosting.adaboost.weights import RowWeights, WeightedTarget
from stagewise.boosting.foreign import Member
from stagewise.boosting.shard import Floats, Rule, Shard
from stagewise.sharing import ALONE, Share
from stagewise.sharing.selection import weighted_quantiles
from stagewise.theory.trace import PERFECT_RULE_ALPHA

_POINTS_PER_CELL = 1 << 16
LOSSES: dict[str, Callable[[Floats], Floats]] = {
    "linear": np.positive,
    "square": np.square,
    "exponential": lambda shares: -np.expm1(-shares),
}


def row_losses(targets: Floats, predictions: Floats, loss: str, share: Share = ALONE) -> Floats:
    misses = np.abs(predictions - targets)
    largest = share.max(misses)
    is_exact = largest <= 1e-14 * share.max(np.abs(targets))
    return LOSSES[loss](0.0 * misses if is_exact else misses / largest)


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
        self.targets, self.weights, self._stream = targets, weights, np.random.PCG64(seed)
        self._random, self._counts = np.random.Generator(self._stream), np.empty(len(targets), int)
        self._pieces = [own for own, _ in weights.share.pieces(len(targets))]
        self._n_all = weights.share.count(len(targets))
        n_cells = 1 + self._n_all // _POINTS_PER_CELL
        self._chances = np.full(n_cells, 1 / n_cells)
        # Trees are fitted about the median, for precision.
        self.centre = float(weighted_quantiles(targets, None, [0.5], weights.share)[0])
        self.target = WeightedTarget((targets - self.centre)[None], weights.share)
        self.draw()

    def draw(self) -> None:
        """Lay the weights end to end, and count the random points that fall in each.

        The line is cut into equal cells, so that a process makes only the points near its rows.
        """
        share, widths = self.weights.share, (self.weights.values * 2.0**62).astype(np.int64)
        n_cells, random = len(self._chances), self._random
        by_cell = random.multinomial(self._n_all, self._chances).tolist()
        by_piece = share.by_piece([widths[own].sum() for own in self._pieces]).tolist()
        starts = list(accumulate(by_piece, initial=0))
        for own, piece in zip(self._pieces, share.own if share.peers else [0], strict=True):
            scale = n_cells / starts[-1]
            first, last = (min(int(at * scale), n_cells - 1) for at in starts[piece : piece + 2])
            first, counts = max(first - 1, 0), self._counts[own]  # Rounding can cross a border.
            state, n_before = self._stream.state, sum(by_cell[:first])
            points = np.arange(first, last + 1.0).repeat(by_cell[first : last + 1])
            self._stream.advance(n_before)
            points += random.random(len(points))
            self._stream.state = state
            points.sort()
            counts[:] = points.searchsorted((widths[own].cumsum() + starts[piece]) * scale)
            counts[1:] -= counts[:-1].copy()
            counts[:1] -= points.searchsorted(starts[piece] * scale)
        self._stream.advance(self._n_all)
        self.target.weigh(self._counts / self._n_all)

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
        predictions, share = self._shard.by_row(rule.values), self._weights.share
        self._losses = row_losses(self._sample.targets, predictions, self._loss, share)
        return rule

    def finish(self) -> tuple[float, dict[str, float]] | None:
        error = self._weights.mean(self._losses)
        if error >= 0.5:
            self.stop_reason = NO_BETTER_THAN_CHANCE
            if not self._is_first:  # A median needs at least one rule.
                return None
        elif not (error or self._weights.share.any(self._losses)):
            self.stop_reason = PERFECT
        alpha = math.log(max(1 / error - 1, 1.0)) / 2 if error else PERFECT_RULE_ALPHA
        log_normalizer = self._weights.multiply(log_factors(self._losses, alpha, self._rate))
        self._is_first = False
        self._sample.draw()
        return 1.0, {"error": error, "alpha": alpha, "log_normalizer": log_normalizer}
