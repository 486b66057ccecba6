"""The scikit-learn estimators."""

from stagewise.estimators.adaboost import AdaBoostClassifier, AdaBoostRegressor
from stagewise.estimators.classifier import BoostClassifier
from stagewise.estimators.ranker import BoostRanker
from stagewise.estimators.regressor import BoostRegressor

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BoostClassifier",
    "BoostRanker",
    "BoostRegressor",
]
