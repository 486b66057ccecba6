"""A fitted classifier's margins, and the bounds on its error."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.cluster import per_partition
from stagewise.data import as_table, as_weights
from stagewise.guarantees.evidence import StoppingRows
from stagewise.model.holdout import Labelled
from stagewise.theory import (
    Certificate,
    MarginDistribution,
    checks,
    holdout_certificate,
    margins_from_scores,
)
from stagewise.theory.checks import Floats
from stagewise.trees.ensemble import Ensemble


class Certifying(Labelled):
    @property
    def certificate_(self) -> Certificate:
        """The bound from the training rows, for a model fitted with `certifiable=True`."""
        certificate = self._fitted.evidence.certificate
        if certificate is None:
            raise AttributeError(
                "certificate_ needs a fit with certifiable=True; certify(X, y) gives a "
                "certificate from held-out rows for any classifier"
            )
        return certificate

    @per_partition
    def margins(
        self,
        X: Any,
        y: Any,
        normalize: bool = False,
        n_rounds: int | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> Floats:
        """y·F(x) for each row; for several classes, the true class's score minus the best other.

        With `normalize`, they are divided by the most that the model could give any row, and so
        lie in [−1, 1].
        """
        _check_normalisable(normalize, offset)
        scores = self._scores(X, offset, n_rounds)
        margins = margins_from_scores(scores, self._codes(y, len(scores)))
        return self._normalised(margins, n_rounds) if normalize else margins

    def staged_margins(
        self, X: Any, y: Any, normalize: bool = False, *, offset: ArrayLike | None = None
    ) -> Iterator[Floats]:
        """`margins` after each round."""
        _check_normalisable(normalize, offset)
        table = as_table(X)
        codes = self._codes(y, table.n_rows)
        stages = (margins_from_scores(s, codes) for s in self._staged_scores(table, offset))
        return map(self._normalised, stages, count(1)) if normalize else stages

    def margin_distribution(
        self,
        X: Any,
        y: Any,
        normalize: bool = False,
        n_rounds: int | None = None,
        *,
        offset: ArrayLike | None = None,
    ) -> MarginDistribution:
        """`margins`, ready for their minimum, quantiles, shares below a level and lowest rows."""
        return MarginDistribution(
            np.asarray(self.margins(X, y, normalize, n_rounds, offset=offset))
        )

    def certify(
        self,
        X: Any,
        y: Any,
        delta: float = 0.05,
        margin: float | None = None,
        method: str = "binomial",
        family_size: int = 1,
        *,
        sample_weight: ArrayLike | None = None,
        weight_cap: float | None = None,
        offset: ArrayLike | None = None,
    ) -> Certificate:
        """Bound the error on new rows, from held-out rows. Training rows are refused.

        Args:
            delta: The probability that the bound is false.
            margin: A level γ from 0 to 1. Rows whose normalised margin is at most γ count as
                failures; by default only mistakes do, which gives the tightest bound.
            method: "binomial", "kl" or "hoeffding".
            family_size: The number of models among which you chose this one on these rows. If they
                also drove early stopping, it is multiplied by the maximum of rounds.
            sample_weight: With these, the weighted error is bounded.
            weight_cap: The largest weight that any row could have, declared beforehand.
        """
        family_size = checks.whole_number("family_size", family_size, 1)
        if margin is not None and not 0 <= checks.finite_number("margin", margin) <= 1:
            raise ValueError(f"margin is a level of normalised margins, from 0 to 1, not {margin}")
        _check_normalisable(margin is not None, offset)
        scores, codes, hashes, sample_weight = self._judged(X, y, offset, sample_weight)
        weights = as_weights(sample_weight, "sample_weight", len(codes))
        stopping = self._fitted.evidence.admit(hashes, "certify")

        outcomes: NDArray[Any] = predicted_codes(scores) != codes
        if margin is not None:
            is_known = codes < len(self.classes_)
            margins = self._normalised(margins_from_scores(scores, codes * is_known), None)
            outcomes = np.where(is_known, margins, -1.0)
        terms: dict[str, Any] = {"margin": margin, "delta": delta}
        terms["family_size"] = family_size * (stopping.family_size if stopping else 1)
        terms |= {"method": method, "weights": weights, "weight_cap": weight_cap}
        certificate = holdout_certificate(outcomes, n_classes=len(self.classes_), **terms)
        return _noting(certificate, stopping) if stopping else certificate

    def _score_range(self, n_rounds: int | None) -> float:
        """A limit on the size of any row's margin: the sum of each tree's own limit."""
        if not isinstance(self._fitted.ensemble, Ensemble):
            raise ValueError("margins cannot be normalised: an estimator's scores have no limit")
        ensemble = self._trees.first_rounds(self._round_count(n_rounds))
        values, base, starts = ensemble.contributions, ensemble.base, ensemble.first_leaves[:-1]
        if len(base) == 1:
            reach = np.append(1.0, np.maximum(-ensemble.ramps["least"], ensemble.ramps["greatest"]))
            return float(abs(base[0]) + np.maximum.reduceat(abs(values) @ abs(reach), starts).sum())
        highest, lowest = base.copy(), base.copy()
        outputs = ensemble.leaves["output"][starts, None] + np.arange(values.shape[1])
        np.add.at(highest, outputs, np.maximum.reduceat(values, starts))
        np.add.at(lowest, outputs, np.minimum.reduceat(values, starts))
        # The furthest that one class can get ahead of another.
        leads = highest[:, None] - lowest
        return float(leads[~np.eye(len(base), dtype=bool)].max())

    def _normalised(self, margins: Floats, n_rounds: int | None) -> Floats:
        # Scores are summed in another order than their limit, and may pass it by a rounding error.
        return np.clip(margins / (self._score_range(n_rounds) or 1.0), -1.0, 1.0)


def predicted_codes(scores: Floats) -> NDArray[Any]:
    """The position of each row's predicted class. A single score of 0 predicts the second."""
    codes: NDArray[Any] = scores[:, 0] >= 0 if scores.shape[1] == 1 else scores.argmax(axis=1)
    return codes


def _check_normalisable(normalize: bool, offset: Any) -> None:
    if normalize and offset is not None:
        raise ValueError("margins cannot be normalised with an offset, which has no known limit")


def _noting(certificate: Certificate, stopping: StoppingRows) -> Certificate:
    note = (
        "These rows, or some of them, drove early stopping, so K includes a factor of "
        f"{stopping.family_size:,}: the maximum of rounds, which was set beforehand."
    )
    return replace(certificate, assumptions=(*certificate.assumptions, note))
