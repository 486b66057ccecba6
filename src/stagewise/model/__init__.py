"""Fitted models: prediction, inspection and storage, without scikit-learn."""

import os
from typing import Any

from stagewise.model.base import Model
from stagewise.model.classifier import Classifier
from stagewise.model.regressor import Ranker, Regressor
from stagewise.model.state import State

__all__ = ["Classifier", "Ranker", "Regressor", "load", "model_of"]


def load(path: str | os.PathLike[str]) -> Any:
    """The classifier, regressor or ranker that `save` wrote. A bad file raises ValueError."""
    from stagewise.model.storage import read_model

    return model_of(read_model(path))


def model_of(state: State) -> Model:
    if state.adaboost:
        from stagewise.model.adaboost import MedianRegressor, VoteClassifier

        return (MedianRegressor if state.classes is None else VoteClassifier).holding(state)
    if state.is_ranking:
        return Ranker.holding(state)
    return (Regressor if state.classes is None else Classifier).holding(state)
