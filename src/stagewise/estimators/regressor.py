"""Gradient boosting for numbers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import RegressorMixin

from stagewise.data import as_numbers
from stagewise.estimators.gradient import Classes, GradientBooster
from stagewise.losses import Loss, Squared
from stagewise.model import Regressor


class BoostRegressor(RegressorMixin, Regressor, GradientBooster):  # type: ignore[misc]
    """Boosted trees for a numeric target.

    By default it chooses its own settings. A whole number for `n_estimators` fits the plain
    model: that many rounds of depth-6 trees at rate 0.1. The manual lists every parameter.
    """

    def _targets(
        self, y: Any, name: str, n_rows: int, classes: Classes
    ) -> tuple[NDArray[Any], Classes]:
        return as_numbers(y, name, n_rows), None

    def _weights(
        self, targets: NDArray[Any], classes: Classes, weights: NDArray[np.float64] | None
    ) -> NDArray[np.float64] | None:
        if self.get_params(deep=False)["class_weight"] is not None:
            raise ValueError("class_weight is for classifiers; use sample_weight")
        return weights

    def _loss(self, loss: Any, classes: Classes) -> Loss:
        if loss not in (None, "squared"):
            raise ValueError(f"loss must be 'squared', not {loss!r}")
        return Squared()
