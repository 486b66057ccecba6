"""Gradient boosting for the order of rows within queries."""

from stagewise.estimators.base import Estimator
from stagewise.training.tasks import RankerTrainer


class BoostRanker(RankerTrainer, Estimator):
    """LambdaMART. `fit` needs `groups`, each row's query; `predict` gives scores to sort by.

    It takes the parameters of `BoostRegressor`. The target is a grade of relevance from 0 up.
    """
