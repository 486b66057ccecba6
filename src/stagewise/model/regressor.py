"""A fitted model of numbers."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise import losses
from stagewise.boosting.metrics import METRICS
from stagewise.cluster import per_partition
from stagewise.data import as_numbers, as_weights, group_codes
from stagewise.model.conformal import ConformalIntervals
from stagewise.model.explaining import Explaining
from stagewise.model.exporting import Exporting
from stagewise.model.reporting import Reporting


class _Numeric(Explaining, Exporting, Reporting):
    """`offset` is added to the raw scores, and `n_rounds` stops at an earlier round."""

    @per_partition
    def predict(
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> NDArray[np.float64]:
        """The prediction for each row."""
        return self._link(self._scores(X, offset, n_rounds))

    def predict_one(self, record: Mapping[str, Any], *, offset: ArrayLike | None = None) -> Any:
        """The prediction for a dict of column names and values: a float, or a list of several."""
        scores = self._record_scores(record, offset)
        if self._state.link == "identity":
            return scores[0] if len(scores) == 1 else scores
        return self._link(np.array([scores]))[0].tolist()

    def staged_predict(
        self, X: Any, *, offset: ArrayLike | None = None
    ) -> Iterator[NDArray[np.float64]]:
        """`predict` after each round."""
        return self._staged(self._link, X, offset)


class Regressor(_Numeric, ConformalIntervals):
    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """R² of the predicted mean or median; for a Cox model, the concordance."""
        self._require_offset(offset)
        scores, y, sample_weight = self._scored(X, offset, y, sample_weight)
        predicted, state = self._link(scores), self._fitted
        if state.is_survival:
            if sample_weight is not None:
                raise ValueError("the concordance of a Cox model takes no sample_weight")
            time, event = losses.Cox().read_targets(y, "y", len(predicted)).T
            return float(losses.concordance(time, event, predicted))
        if predicted.ndim == 2 and state.link == "sorted":
            predicted = _median_of(predicted, state.quantiles)
        elif predicted.ndim == 2 and state.link == "mean_and_scale":
            predicted = predicted[:, 0]
        targets = as_numbers(y, "y", *predicted.shape)
        weights = as_weights(sample_weight, "sample_weight", len(predicted))
        return METRICS["r2"].score(targets, predicted, weights)


def _median_of(quantiles: NDArray[np.float64], levels: tuple[float, ...]) -> NDArray[np.float64]:
    """Read off between the levels on either side of ½. Unknown levels are taken as even."""
    last = quantiles.shape[1] - 1
    place = np.interp(0.5, levels, range(last + 1)) if levels else last / 2
    return quantiles @ np.maximum(1 - abs(np.arange(last + 1) - place), 0)


class Ranker(_Numeric):
    def score(
        self, X: Any, y: Any, groups: ArrayLike, k: int = 10, *, offset: ArrayLike | None = None
    ) -> float:
        """The mean NDCG@k over the queries."""
        self._require_offset(offset)
        scores = self.predict(X, offset=offset)
        grades = losses.LambdaMART().read_targets(y, "y", len(scores))
        return float(losses.ndcg(grades, scores, group_codes(groups, "groups", len(scores)), k))
