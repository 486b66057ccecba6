"""Boosting: many weak learners combined into a strong one."""

import importlib
from typing import TYPE_CHECKING, Any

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
_HOMES = {
    "Progress": "boosting.stopping",
    "load": "model",
    "read_table": "cli.read_table",
    "train": "training.tasks",
}


def __getattr__(name: str) -> Any:
    if name in __all__:
        return getattr(importlib.import_module(f"stagewise.{_HOMES.get(name, 'estimators')}"), name)
    if name in ("losses", "plots", "theory"):
        return importlib.import_module(f"stagewise.{name}")
    raise AttributeError(f"module 'stagewise' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
