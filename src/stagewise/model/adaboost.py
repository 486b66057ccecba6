"""Fitted AdaBoost models, with every round's quantities in view."""

import itertools
from collections.abc import Iterator
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.boosting.adaboost.r2 import log_factors, row_losses, weighted_median
from stagewise.boosting.adaboost.votes import CONFIDENCE_RATED
from stagewise.boosting.adaboost.weights import RowWeights
from stagewise.boosting.dataset import Dataset
from stagewise.boosting.foreign import Committee
from stagewise.boosting.preparation import guide_for
from stagewise.boosting.shard import Floats
from stagewise.data import Features, as_table, as_weights
from stagewise.model.classifier import Classifier
from stagewise.model.holdout import Judged
from stagewise.model.inspection import Tree, importances
from stagewise.model.regressor import Regressor
from stagewise.model.state import AdaBoostRun

_PREDICTIONS_AT_ONCE = 1 << 21


class Round(NamedTuple):
    error: float  # ε, under the weights that chose the rule.
    alpha: float  # Before shrinkage.
    normalizer: float  # Z.


class Reweighted(Judged):
    @property
    def _run(self) -> AdaBoostRun:
        return cast(AdaBoostRun, self._fitted.adaboost)

    def __len__(self) -> int:
        return self.n_estimators_

    def __getitem__(self, index: int) -> Any:
        return self.estimators_[index]

    def __iter__(self) -> Iterator[Any]:
        return iter(self.estimators_)

    def __bool__(self) -> bool:
        return True  # Whether or not it has rounds.

    @property
    def rounds_(self) -> list[Round]:
        """Each round's ε, α and Z."""
        with np.errstate(over="ignore"):
            normalizers = np.exp(self._fitted.history["log_normalizer"])
        figures = np.column_stack([self.estimator_errors_, self.step_sizes_, normalizers])
        return [Round(*row) for row in figures.tolist()]

    @property
    def estimator_errors_(self) -> Floats:
        """Each round's ε."""
        return self._fitted.history["error"]

    @property
    def estimator_weights_(self) -> Floats:
        """Each round's 2να, as in scikit-learn."""
        return 2 * self._run.learning_rate * self.step_sizes_

    @property
    def stop_reason_(self) -> str | None:
        """Why the fit ended before `n_estimators` rounds, if a rule ended it."""
        return self._run.stop_reason

    @property
    def feature_importances_(self) -> Floats:
        """Each input column's share of a tree's gain, averaged with the trees' weights."""
        weights = self.estimator_weights_ if self.estimator_weights_.any() else 1.0
        if isinstance(self._fitted.ensemble, Committee):
            shares = np.array([member.feature_importances_ for member in self.estimators_]).T
            gains = (shares * weights).sum(axis=1)
            return importances(self.schema_, np.arange(len(gains)), gains)
        splits, sizes = self._trees.splits, self._trees.trees["n_splits"]
        trees = np.repeat(np.arange(len(sizes)), sizes)
        totals = np.bincount(trees, splits["gain"], len(sizes))
        factors = weights / np.where(totals > 0, totals, 1.0)
        return importances(self.schema_, splits["feature"], splits["gain"] * factors[trees])

    def row_weights(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None, n_rounds: int | None = None
    ) -> Floats:
        """The training rows' weights after `n_rounds`, which choose the next rule.

        They are recomputed, so give the arguments that `fit` had. Round 0 gives the first weights.
        """
        replay = self._replay(X, y, sample_weight)
        return next(itertools.islice(replay, self._round_count(n_rounds), None))

    def staged_row_weights(
        self, X: Any, y: Any, sample_weight: ArrayLike | None = None
    ) -> Iterator[Floats]:
        """`row_weights` after each round."""
        return itertools.islice(self._replay(X, y, sample_weight), 1, None)

    def _replay(self, X: Any, y: Any, sample_weight: ArrayLike | None) -> Iterator[Floats]:
        table, schema = as_table(X), self.schema_
        given = as_weights(sample_weight, "sample_weight", table.n_rows)
        rows = Dataset(table, self._read_targets(y, table.n_rows)).weighted(given)
        if self._run.is_cross_fitted:
            features = schema.encode_training(rows.table, guide_for(rows, self._run.seed))
        else:
            features = schema.encode(rows.table)
        weights = RowWeights(rows.weights, rows.table.n_rows)
        for factors in itertools.chain([0.0], self._log_factors(features, rows.targets)):
            weights.multiply(factors)
            spread = np.zeros(table.n_rows)
            spread[slice(None) if given is None else given > 0] = weights.values
            yield spread

    def _outputs(self, features: Features, n_rows: int) -> Iterator[Floats]:
        """What each round adds to the scores, as (output, row)."""
        added = np.zeros((len(self._fitted.ensemble.base), n_rows))
        for _ in self._fitted.predictor.add_in_turn(features, added, self.n_jobs):
            yield added.copy()
            added.fill(0.0)

    def _log_factors(self, features: Features, targets: NDArray[Any]) -> Iterator[Floats]:
        raise NotImplementedError


class VoteClassifier(Reweighted, Classifier):
    """Scores are F = Σ να·h for two classes, and otherwise each class's sum of να."""

    @property
    def n_classes_(self) -> int:
        """The number of classes."""
        return len(self.classes_)

    @property
    def training_error_bound_(self) -> Floats:
        """After each round ΠZ, which the training error under the first weights cannot exceed.

        Rare categories are encoded differently for training. The bound then is the mean exponential
        loss, as ΠZ is, but of the rows as `predict` encodes them.
        """
        return np.minimum(self._fitted.history.get("error_bound", self.train_loss_), 1.0)

    def _measure_error_bound(self, rows: Dataset) -> None:
        weights = RowWeights(rows.weights, rows.table.n_rows, rows.share)
        factors = self._log_factors(self.schema_.encode(rows.table), rows.targets)
        logs = np.cumsum([weights.multiply(own) for own in factors])
        self._fitted.history["error_bound"] = np.exp(np.minimum(logs, 0.0))

    @property
    def estimators_(self) -> list[Any]:
        """The weak rules. Trees predict labels or, in Real and Gentle AdaBoost, real values."""
        if isinstance(self._fitted.ensemble, Committee) or self._run.variant in CONFIDENCE_RATED:
            return super().estimators_
        numbers = range(self.n_estimators_)
        return [Tree(self.schema_, self._trees, number, self.classes_) for number in numbers]

    def _score_range(self, n_rounds: int | None) -> float:
        ensemble, count = self._fitted.ensemble, self._round_count(n_rounds)
        votes = float(self.estimator_weights_[:count].sum() / 2)
        if self._run.variant not in CONFIDENCE_RATED or not count:
            return votes
        if isinstance(ensemble, Committee):
            return votes * float(ensemble.stages[0].rule.model.voting.values(np.ones(1), 1.0)[0])
        return super()._score_range(n_rounds)

    def _log_factors(self, features: Features, targets: NDArray[Any]) -> Iterator[Floats]:
        rows = np.arange(len(targets))
        for added in self._outputs(features, len(targets)):
            if len(added) == 1:
                yield added[0] * (1 - 2 * targets)
            else:
                yield added.sum(axis=0) - 2 * added[targets, rows]


class MedianRegressor(Reweighted, Regressor):
    """Predicts the median of its rules' predictions, weighted by `estimator_weights_`."""

    def _scores(self, X: Any, offset: Any, n_rounds: int | None) -> Floats:
        table, count = as_table(X), self._round_count(n_rounds)
        if not count:
            raise ValueError("n_rounds must be at least 1: a median needs a rule")
        step = max(256, _PREDICTIONS_AT_ONCE // count)
        pieces = np.split(np.arange(table.n_rows), range(step, table.n_rows, step))
        tables = map(table.take, pieces) if len(pieces) > 1 else [table]
        weights = self.estimator_weights_[:count]
        medians = [
            weighted_median(self._predictions(part, offset, count), weights) for part in tables
        ]
        return np.concatenate(medians)[:, None]

    def _staged_scores(self, X: Any, offset: Any) -> Iterator[Floats]:
        predictions = self._predictions(as_table(X), offset, self.n_estimators_)
        for count in range(1, self.n_estimators_ + 1):
            yield weighted_median(predictions[:count], self.estimator_weights_[:count])[:, None]

    def _median_weights(self) -> Floats:
        return self.estimator_weights_

    def _predictions(self, table: Any, offset: Any, count: int) -> Floats:
        if offset is not None:
            raise ValueError("AdaBoost.R2 is a median and not a sum, so it takes no offset")
        outputs = self._outputs(self.schema_.encode(table), table.n_rows)
        return np.concatenate(list(itertools.islice(outputs, count)))

    def _log_factors(self, features: Features, targets: NDArray[Any]) -> Iterator[Floats]:
        outputs = self._outputs(features, len(targets))
        for (predictions,), alpha in zip(outputs, self.step_sizes_, strict=True):
            losses = row_losses(targets, predictions, self._run.variant)
            yield log_factors(losses, alpha, self._run.learning_rate)
