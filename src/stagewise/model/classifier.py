"""A fitted model of classes."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.cluster import per_partition
from stagewise.data import as_weights, label_codes
from stagewise.losses.links import identity
from stagewise.model.base import is_small, unwrapped
from stagewise.model.certifying import Certifying, predicted_codes
from stagewise.model.conformal import ConformalSets
from stagewise.model.explaining import Explaining
from stagewise.model.exporting import Exporting
from stagewise.model.reporting import Reporting
from stagewise.theory.checks import require_one_per_row


class Classifier(Certifying, ConformalSets, Explaining, Exporting, Reporting):
    """`offset` is added to the raw scores, and `n_rounds` stops at an earlier round."""

    @per_partition
    def predict(
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> NDArray[Any]:
        """The likeliest label of each row."""
        return self._labels(self._scores(X, offset, n_rounds))

    @per_partition
    def predict_proba(
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> NDArray[np.float64]:
        """Probabilities as (row, class), in the order of `classes_`."""
        state = self._fitted
        if offset is None and n_rounds is None:
            X = X if type(X) is np.ndarray else unwrapped(X, state.schema)
            few_rows = is_small(X, state.schema) and state.few_rows
            if few_rows and len(X) <= few_rows.most_shares:
                return few_rows.score(X, as_shares=True)
        return self._link(self._scores(X, offset, n_rounds))

    def predict_one(self, record: Mapping[str, Any], *, offset: ArrayLike | None = None) -> Any:
        """The likeliest label for a dict of column names and values, such as JSON gives."""
        scores = self._record_scores(record, offset)
        code = scores[0] >= 0 if len(scores) == 1 else scores.index(max(scores))
        return self._state.labels[code]

    def predict_proba_one(
        self, record: Mapping[str, Any], *, offset: ArrayLike | None = None
    ) -> dict[Any, float]:
        """Each label's probability for one record."""
        state, shares = self._fitted, None
        records = state.records
        if records and records.gives_shares and (offset is not None or not state.has_offset):
            shares = records.score(record, offset, True)
        if shares is None:
            shares = self._link(np.array([self._record_scores(record, offset)]))[0].tolist()
        labels = state.labels
        if len(labels) == 2:  # Quicker than pairing them up.
            return {labels[0]: shares[0], labels[1]: shares[1]}
        return dict(zip(labels, shares, strict=True))

    @per_partition
    def predict_log_proba(
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> NDArray[np.float64]:
        """The logarithms of `predict_proba`."""
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X, offset=offset, n_rounds=n_rounds))

    @per_partition
    def decision_function(
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> NDArray[np.float64]:
        """Raw scores: one per row for two classes, in favour of the second; else one per class."""
        return identity(self._scores(X, offset, n_rounds))

    def staged_predict(self, X: Any, *, offset: ArrayLike | None = None) -> Iterator[NDArray[Any]]:
        """`predict` after each round."""
        return self._staged(self._labels, X, offset)

    def staged_predict_proba(
        self, X: Any, *, offset: ArrayLike | None = None
    ) -> Iterator[NDArray[np.float64]]:
        """`predict_proba` after each round."""
        return self._staged(self._link, X, offset)

    def staged_decision_function(
        self, X: Any, *, offset: ArrayLike | None = None
    ) -> Iterator[NDArray[np.float64]]:
        """`decision_function` after each round."""
        return map(identity, self._staged_scores(X, offset))

    def score(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> float:
        """The share of rows predicted rightly."""
        self._require_offset(offset)
        scores, y, sample_weight = self._scored(X, offset, y, sample_weight)
        predicted = predicted_codes(scores)
        codes = label_codes(self.classes_, y, "y", allow_new=True)
        require_one_per_row("y", len(codes), len(predicted))
        weights = as_weights(sample_weight, "sample_weight", len(predicted))
        return float(np.average(predicted == codes, weights=weights))

    def _labels(self, scores: NDArray[np.float64]) -> NDArray[Any]:
        return self.classes_.take(predicted_codes(scores))
