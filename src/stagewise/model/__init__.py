"""Fitted models: prediction, inspection and storage, without scikit-learn."""

import os

from stagewise.model.adaboost import MedianRegressor, VoteClassifier
from stagewise.model.classifier import Classifier
from stagewise.model.regressor import Regressor
from stagewise.model.storage import read_model

__all__ = ["Classifier", "Regressor", "load"]


def load(path: str | os.PathLike[str]) -> Classifier | Regressor:
    """Open a file that `save` wrote. Raises ValueError if it is damaged or of another kind."""
    state = read_model(path)
    if state.adaboost:
        return (MedianRegressor if state.classes is None else VoteClassifier).holding(state)
    return (Regressor if state.classes is None else Classifier).holding(state)
