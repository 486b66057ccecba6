"""Gradient boosting for the order of rows within queries."""

from stagewise.estimators.gradient import GradientBooster
from stagewise.model import Ranker


class BoostRanker(Ranker, GradientBooster):
    """LambdaMART. `fit` needs `groups`, each row's query; `predict` gives scores to sort by.

    It takes the parameters of `BoostRegressor`. The target is a grade of relevance from 0 up.
    """

    _task = "ranking"
