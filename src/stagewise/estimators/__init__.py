"""The scikit-learn estimators."""

from stagewise.estimators.classifier import BoostClassifier
from stagewise.estimators.regressor import BoostRegressor

__all__ = ["BoostClassifier", "BoostRegressor"]
