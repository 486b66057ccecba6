"""Gradient boosting for classes."""

from sklearn.base import ClassifierMixin

from stagewise.estimators.base import Estimator
from stagewise.training.tasks import ClassifierTrainer


class BoostClassifier(ClassifierMixin, ClassifierTrainer, Estimator):  # type: ignore[misc]
    """Boosted trees for two or more classes.

    By default it chooses its own settings. A whole number for `n_estimators` fits the plain
    model: that many rounds of depth-6 trees at rate 0.1. The manual lists every parameter.
    """

    score = ClassifierTrainer.score
