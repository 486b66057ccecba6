"""Weak learners other than the built-in trees: anything with `fit` and `predict`."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.shard import Adder, Floats, Rule, Stage
from stagewise.data import Features


class WeakLearner(NamedTuple):
    fit: Callable[[Any, NDArray[Any], Floats | None, int], Any]  # Of X, y, weights, its number.
    takes_missing: bool


@dataclass(frozen=True)
class Member:
    """A fitted estimator whose predictions are the rule's values."""

    estimator: Any

    def __call__(self, matrix: Any) -> tuple[Floats, Any]:
        """Each row's value, and the score it goes to if that varies by row."""
        return np.asarray(self.estimator.predict(matrix), np.float64).reshape(matrix.shape[0]), None


class Filler(NamedTuple):
    """Makes features into the finite matrix that an estimator expects."""

    gaps: Floats  # What stands for a missing value: NaN if the estimator takes them.
    least: Floats
    greatest: Floats

    @classmethod
    def of(cls, features: Features, takes_missing: bool) -> "Filler":
        if isinstance(features, list):
            finite = [column[np.isfinite(column)] for block in features for column in block.T]
            usual = [np.quantile(v, [0.5, 0, 1]) if len(v) else np.zeros(3) for v in finite]
            gaps, least, greatest = np.array(usual, np.float64).T
        else:
            values = np.append(features.data[np.isfinite(features.data)], 0.0)
            gaps, least, greatest = (
                np.full(features.shape[1], value) for value in (0.0, values.min(), values.max())
            )
        return cls(gaps + (np.nan if takes_missing else 0.0), least, greatest)

    def __call__(self, features: Features) -> Any:
        if isinstance(features, list):
            matrix = values = np.hstack(features)
            odd = np.nonzero(~np.isfinite(values))
            columns = odd[1]
        else:
            matrix = features.copy()
            values, odd = matrix.data, np.nonzero(~np.isfinite(matrix.data))
            columns = matrix.indices[odd]
        extremes = np.clip(values[odd], self.least[columns], self.greatest[columns])
        values[odd] = np.where(np.isnan(values[odd]), self.gaps[columns], extremes)
        return matrix


@dataclass(frozen=True, eq=False)
class Committee:
    """A fitted sum of estimators. It stands in for both an ensemble and its predictor."""

    base: Floats
    stages: list[Stage]
    filler: Filler

    @property
    def n_rounds(self) -> int:
        return self.stages[-1].round + 1 if self.stages else 0

    def first_rounds(self, n_rounds: int) -> "Committee":
        return replace(self, stages=[stage for stage in self.stages if stage.round < n_rounds])

    def extended(self, more: "Committee") -> "Committee":
        return replace(self, stages=self.stages + more.stages)

    def add_scores(self, features: Features, scores: Floats, n_jobs: Any) -> None:
        for _ in self.add_in_turn(features, scores, n_jobs):
            pass

    def add_in_turn(self, features: Features, scores: Floats, n_jobs: Any) -> Iterator[None]:
        matrix = self.filler(features)
        for stage, following in zip(self.stages, [*self.stages[1:], None], strict=False):
            _add_stage(stage, matrix, scores)
            if following is None or following.round != stage.round:
                yield


def _add_stage(stage: Stage, matrix: Any, scores: Floats) -> None:
    values, outputs = stage.rule.model(matrix)
    where = stage.rule.output if outputs is None else (outputs, np.arange(len(values)))
    scores[where] += values * stage.coefficient


class ForeignShard:
    """`examples(output)` gives the targets and weights to fit; `member` wraps the estimator."""

    is_wide = False

    def __init__(
        self,
        features: Features,
        filler: Filler,
        learner: WeakLearner,
        examples: Callable[[int], tuple[NDArray[Any], Floats | None]],
        member: Callable[[Any], Member] = Member,
    ) -> None:
        self._matrix, self._filler = filler(features), filler
        self._learner, self._examples, self._member = learner, examples, member

    def fit(self, number: int, output: int) -> Rule:
        member = self._member(self._learner.fit(self._matrix, *self._examples(output), number))
        values, outputs = member(self._matrix)
        if not np.isfinite(values).all():
            raise ValueError(f"the estimator's predictions are not finite in round {number + 1}")
        return Rule(member, values, output if outputs is None else outputs)

    def by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        return values

    def adder(self, sources: Floats, targets: Floats) -> Adder:
        def add(output: int, values: Floats) -> None:
            targets[output, : len(values)] = sources[output, : len(values)] + values

        return add

    def follower(self, features: Features, scores: Floats) -> Callable[[Stage], None]:
        matrix = self._filler(features)
        return lambda stage: _add_stage(stage, matrix, scores)

    def keep(self, rule: Rule) -> Rule:
        return Rule(rule.model, np.zeros(0), rule.output if np.ndim(rule.output) == 0 else 0)

    def assemble(self, stages: list[Stage], base: Floats) -> Committee:
        return Committee(base, stages, self._filler)
