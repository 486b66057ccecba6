"""Gradient boosting for classes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import ClassifierMixin

from stagewise.data import Table, as_numbers, as_weights, label_codes
from stagewise.estimators.base import read_labels
from stagewise.estimators.gradient import Classes, GradientBooster
from stagewise.losses import Loss, resolve
from stagewise.model import Classifier
from stagewise.sharing import Share


class BoostClassifier(ClassifierMixin, Classifier, GradientBooster):  # type: ignore[misc]
    """Boosted trees for two or more classes.

    By default it chooses its own settings. A whole number for `n_estimators` fits the plain
    model: that many rounds of depth-6 trees at rate 0.1. The manual lists every parameter.
    """

    _task = "classification"
    score = Classifier.score

    def _targets(
        self, y: Any, name: str, table: Table, classes: Classes
    ) -> tuple[NDArray[Any], Classes, Loss]:
        codes, classes = read_labels(y, name, table, classes)
        return codes, classes, resolve(vars(self)["loss"], self._task, len(classes))

    def _weights(
        self, targets: NDArray[Any], classes: Any, weights: NDArray[np.float64] | None, share: Share
    ) -> NDArray[np.float64] | None:
        class_weight = vars(self)["class_weight"]
        if class_weight is None:
            return weights
        if isinstance(class_weight, Mapping):
            factors = np.ones(len(classes))
            if class_weight:
                codes = label_codes(classes, list(class_weight), "class_weight")
                factors[codes] = as_numbers(list(class_weight.values()), "class_weight", len(codes))
        elif isinstance(class_weight, str) and class_weight == "balanced":
            totals = share.sum_by(targets, weights, len(classes))
            factors = totals.max() / np.where(totals > 0, totals, np.inf)
        else:
            raise ValueError(
                f"class_weight must be 'balanced' or a dict by label, not {class_weight!r}"
            )
        combined = factors[targets] * (1.0 if weights is None else weights)
        return as_weights(combined, "class_weight", len(targets), share)
