"""Gradient boosting for numbers."""

from typing import Any

from sklearn.base import RegressorMixin

from stagewise.estimators.base import Estimator
from stagewise.training.tasks import RegressorTrainer


class BoostRegressor(RegressorMixin, RegressorTrainer, Estimator):  # type: ignore[misc]
    """Boosted trees for a numeric target.

    By default it chooses its own settings. A whole number for `n_estimators` fits the plain
    model: that many rounds of depth-6 trees at rate 0.1. The manual lists every parameter.
    """

    score = RegressorTrainer.score

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = vars(self)["loss"] in (None, "squared")
        return tags
