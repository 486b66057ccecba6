"""AdaBoost for classes: what a weak rule says, how much it counts, and how rows are reweighted."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.adaboost import Variant
from stagewise.boosting.adaboost.weights import RowWeights, WeightedTarget
from stagewise.boosting.foreign import Member
from stagewise.boosting.shard import Floats, Rule, Shard
from stagewise.theory.trace import PERFECT_RULE_ALPHA

CONFIDENCE_RATED = "real", "gentle"
PERFECT = "a weak rule made no error"
NO_BETTER_THAN_CHANCE = "the best weak rule was no better than chance"
CHANCE_TOLERANCE = 1e-12


@dataclass(frozen=True)
class Voting:
    variant: Variant
    labels: NDArray[Any]  # What a foreign classifier is told for each class, in rising order.
    learning_rate: float
    smoothing: float  # Real AdaBoost's s, added to each class's weight in a leaf.
    precision: float  # AdaBoost*'s η.

    @property
    def n_classes(self) -> int:
        return len(self.labels)

    def values(self, leaning: Floats, weights: Floats | float) -> Floats:
        """A two-class rule's values, from (W₊ − W₋)/(W₊ + W₋) and W₊ + W₋ in its cells."""
        if self.variant == "gentle":
            return leaning
        if self.variant == "real":
            positive, negative = (weights * (1 + side * leaning) / 2 for side in (1, -1))
            return np.log((positive + self.smoothing) / (negative + self.smoothing)) / 2
        return np.where(leaning > 0, 1.0, -1.0)


@dataclass(frozen=True)
class Voter(Member):
    """A fitted classifier as a weak rule."""

    voting: Voting

    def __call__(self, matrix: Any) -> tuple[Floats, Any]:
        if self.voting.variant in CONFIDENCE_RATED:
            signs = 2.0 * np.searchsorted(self.voting.labels, self.estimator.classes_) - 1
            leaning = np.clip(self.estimator.predict_proba(matrix) @ signs, -1, 1)
            return self.voting.values(leaning, 1.0), None
        codes = np.searchsorted(self.voting.labels, self.estimator.predict(matrix))
        return (
            (2.0 * codes - 1, None) if self.voting.n_classes == 2 else (np.ones(len(codes)), codes)
        )


class Reweighting:
    """The step: ε, α and the new weights. `stop_reason` is set by the round that ends the fit."""

    n_rules = 1

    def __init__(
        self,
        voting: Voting,
        codes: NDArray[Any],
        weights: RowWeights,
        shard: Shard,
        target: WeightedTarget | None,
    ) -> None:
        self._voting, self._codes, self._signs = voting, codes, 2.0 * codes - 1
        self._weights, self._shard, self._target = weights, shard, target
        self._least_edge = 1.0
        self.stop_reason: str | None = None
        self._retarget()

    def place(self, rule: Rule) -> Rule:
        voting, by_row = self._voting, self._shard.by_row
        if self._target and voting.n_classes > 2:
            rule = Rule(rule.model, np.ones(rule.values.shape[1]), rule.values.argmax(axis=0))
        elif self._target:
            leaning = rule.values if rule.values.ndim == 1 else rule.values[1] - rule.values[0]
            values = voting.values(np.clip(leaning, -1, 1), rule.model.curvatures)
            rule = rule._replace(values=values)
        if voting.n_classes > 2:
            self._is_wrong = by_row(np.asarray(rule.output)) != self._codes
            self._agreement = 1.0 - 2.0 * self._is_wrong
        else:
            votes = by_row(rule.values)
            self._is_wrong, self._agreement = (votes >= 0) != self._codes, votes * self._signs
        return rule

    def finish(self) -> tuple[float, dict[str, float]] | None:
        voting = self._voting
        error = self._weights.mean(self._is_wrong)
        chance = 1 - 1 / voting.n_classes if voting.variant == "discrete" else 0.5
        if error >= chance - CHANCE_TOLERANCE:
            self.stop_reason = NO_BETTER_THAN_CHANCE
            return None
        if not (error or self._weights.share.any(self._is_wrong)):
            self.stop_reason = PERFECT
        alpha = self._alpha(error)
        coefficient = voting.learning_rate * alpha
        log_normalizer = self._weights.multiply(-coefficient * self._agreement)
        self._retarget()
        return coefficient, {"error": error, "alpha": alpha, "log_normalizer": log_normalizer}

    def _alpha(self, error: float) -> float:
        voting = self._voting
        if voting.variant in CONFIDENCE_RATED:
            return 1.0
        alpha = (math.log1p(-error) - math.log(error)) / 2 if error else PERFECT_RULE_ALPHA
        if voting.variant == "max_margin":
            self._least_edge = min(self._least_edge, 1 - 2 * error)
            return alpha - math.atanh(self._least_edge - voting.precision)
        return alpha + (math.log(voting.n_classes - 1) / 2 if voting.variant == "discrete" else 0)

    def _retarget(self) -> None:
        if self._target:
            self._target.weigh(self._weights.values)
