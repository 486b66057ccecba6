"""Boosting: many weak learners combined into a strong one."""

from typing import TYPE_CHECKING

from stagewise.lazy import on_first_use

if TYPE_CHECKING:
    from stagewise.boosting.stopping import Progress
    from stagewise.cli.read_table import read_table
    from stagewise.estimators import (
        AdaBoostClassifier,
        AdaBoostRegressor,
        BoostClassifier,
        BoostRanker,
        BoostRegressor,
    )
    from stagewise.model import load
    from stagewise.training.tasks import train

__all__ = [
    "AdaBoostClassifier",
    "AdaBoostRegressor",
    "BoostClassifier",
    "BoostRanker",
    "BoostRegressor",
    "Progress",
    "load",
    "read_table",
    "train",
]

# Imported on first use, so that only the estimators wait for scikit-learn.
_HOMES = dict.fromkeys(__all__, "estimators") | {
    "Progress": "boosting.stopping",
    "load": "model",
    "read_table": "cli.read_table",
    "train": "training.tasks",
    **{module: module for module in ("losses", "plots", "theory")},
}
__getattr__, __dir__ = on_first_use(__name__, _HOMES)
