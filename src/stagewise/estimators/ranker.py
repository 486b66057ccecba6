"""Gradient boosting for the order of rows within queries."""

from typing import Any

from numpy.typing import ArrayLike

from stagewise import losses
from stagewise.data import group_codes
from stagewise.estimators.gradient import GradientBooster
from stagewise.model import Regressor


class BoostRanker(Regressor, GradientBooster):
    """LambdaMART. `fit` needs `groups`, each row's query; `predict` gives scores to sort by.

    It takes the parameters of `BoostRegressor`. The target is a grade of relevance from 0 up.
    """

    _task = "ranking"

    def score(self, X: Any, y: Any, groups: ArrayLike, k: int = 10) -> float:
        """The mean NDCG@k over the queries."""
        scores = self.predict(X)
        grades = losses.resolve(vars(self)["loss"], self._task).read_targets(y, "y", len(scores))
        return float(losses.ndcg(grades, scores, group_codes(groups, "groups", len(scores)), k))
