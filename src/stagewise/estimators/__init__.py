"""The scikit-learn estimators."""

from typing import TYPE_CHECKING

from stagewise.lazy import on_first_use

if TYPE_CHECKING:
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

_HOMES = {
    "AdaBoostClassifier": "adaboost",
    "AdaBoostRegressor": "adaboost",
    "BoostClassifier": "classifier",
    "BoostRanker": "ranker",
    "BoostRegressor": "regressor",
}
__getattr__, __dir__ = on_first_use(__name__, _HOMES)
