"""Intervals and sets of classes that hold the true value as often as they promise."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.cluster import per_partition
from stagewise.guarantees.calibration import Calibration
from stagewise.model.holdout import Judged, Labelled
from stagewise.theory import checks
from stagewise.theory.checks import Floats


class _Conformal(Judged):
    def _calibration(self) -> Calibration:
        calibration = self._fitted.evidence.calibration
        if calibration is None:
            raise ValueError(
                "the model is not calibrated: call calibrate(X, y) on held-out rows after each fit"
            )
        return calibration

    def _adopt(self, calibration: Calibration, hashes: NDArray[np.uint32]) -> Self:
        state = self._fitted
        if state.evidence.admit(hashes, "calibrate"):
            raise ValueError(
                "cannot calibrate on these rows: some or all of them drove early stopping. "
                "Use rows that the model has never seen."
            )
        # A new state, because a shallow copy of the model shares the old one.
        self._state = replace(state, evidence=replace(state.evidence, calibration=calibration))
        return self


class ConformalIntervals(_Conformal):
    def calibrate(self, X: Any, y: Any, *, offset: ArrayLike | None = None) -> Self:
        """Prepare `predict_interval` on rows that the model has never seen; returns the model."""
        if self._fitted.is_survival:
            raise ValueError(
                "a Cox model predicts relative risks, not times, so it has no intervals"
            )
        raw, targets, hashes, _ = self._judged(X, y, offset)
        low, high, unit = self._band(raw)
        scores = np.maximum(low - targets, targets - high) / unit
        return self._adopt(Calibration.of(scores), hashes)

    @per_partition
    def predict_interval(
        self,
        X: Any,
        coverage: float = 0.9,
        *,
        delta: float | None = None,
        offset: ArrayLike | None = None,
    ) -> Floats:
        """Lower and upper limits, as (row, 2), that hold at least `coverage` of new targets.

        That is true on average over calibration sets or, with `delta`, for all but that share of
        them. The limits are infinite if there were too few calibration rows.
        """
        threshold = self._calibration().threshold(coverage, delta)
        low, high, unit = self._band(self._scores(X, offset, None))
        lower, upper = low - threshold * unit, high + threshold * unit
        # Rounding must not shut out a target whose score ties with the threshold.
        slack = 4 * np.finfo(float).eps * (abs(low) + abs(high) + abs(threshold) * unit)
        # A negative threshold can empty an interval; its midpoint alone covers no less.
        middle = (low + high) / 2
        return np.column_stack(
            [np.minimum(lower - slack, middle), np.maximum(upper + slack, middle)]
        )

    def _band(self, raw: Floats) -> tuple[Floats, Floats, Floats | float]:
        """The model's own limits for each row, and the unit in which they are widened."""
        link, predictions = self._fitted.link, self._link(raw)
        if predictions.ndim == 1:
            return predictions, predictions, 1.0
        if link == "sorted":
            return predictions[:, 0], predictions[:, -1], 1.0
        if link == "mean_and_scale":
            return predictions[:, 0], predictions[:, 0], predictions[:, 1]
        raise ValueError(
            f"an interval needs one prediction per row, quantiles, or a mean and a scale, but "
            f"this model predicts {predictions.shape[1]} other values"
        )


class ConformalSets(_Conformal, Labelled):
    def calibrate(self, X: Any, y: Any, *, offset: ArrayLike | None = None) -> Self:
        """Prepare `predict_set` on rows that the model has never seen; returns the model."""
        raw, codes, hashes, _ = self._judged(X, y, offset)
        scores = self._doubts(raw)[np.arange(len(codes)), codes]
        return self._adopt(Calibration.of(scores, codes), hashes)

    @per_partition
    def predict_set(
        self,
        X: Any,
        coverage: float = 0.9,
        *,
        per_class: bool = False,
        delta: float | None = None,
        offset: ArrayLike | None = None,
    ) -> NDArray[np.bool_]:
        """Flags as (row, class), in the order of `classes_`, for the classes in each row's set.

        At least `coverage` of new rows have their class in their set; with `per_class`, of each
        class's rows. That is true on average over calibration sets or, with `delta`, for all but
        that share of them. A set may be empty.
        """
        calibration, n_classes = self._calibration(), len(self.classes_)
        doubts = self._doubts(self._scores(X, offset, None))
        if not per_class:
            return doubts <= calibration.threshold(coverage, delta)
        each = None if delta is None else checks.failure_probability(delta) / n_classes
        thresholds = [calibration.threshold(coverage, each, code) for code in range(n_classes)]
        return doubts <= np.array(thresholds)

    def _doubts(self, raw: Floats) -> Floats:
        # In the order of 1 − p, which would round all tiny probabilities to a tie.
        return -self._link(raw)
