"""AdaBoost as estimators that can stand in for scikit-learn's."""

from collections.abc import Iterator
from typing import Any

from sklearn.base import ClassifierMixin, RegressorMixin

from stagewise.estimators.base import Estimator
from stagewise.training.adaboost import MedianTrainer, VoteTrainer


class _AdaBooster(Estimator):
    @property
    def estimator_(self) -> Any:
        """The weak learner as scikit-learn would describe it."""
        from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

        kind = DecisionTreeRegressor if self._fitted.classes is None else DecisionTreeClassifier
        own = self.get_params(deep=False)
        sizes = {name: own[name] for name in ("max_depth", "min_samples_leaf")}
        return kind(**sizes) if own["estimator"] is None else own["estimator"]


class AdaBoostClassifier(ClassifierMixin, VoteTrainer, _AdaBooster):  # type: ignore[misc]
    """AdaBoost on stumps, deeper trees or any scikit-learn classifier.

    `variant` is "discrete" (SAMME for several classes), "m1", "real", "gentle" or "max_margin"
    (AdaBoost*, which aims for the best margin less `precision`). The manual has the rest.
    """

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """The accuracy after each round."""
        from sklearn.metrics import accuracy_score

        return (accuracy_score(y, p, sample_weight=sample_weight) for p in self.staged_predict(X))


class AdaBoostRegressor(RegressorMixin, MedianTrainer, _AdaBooster):  # type: ignore[misc]
    """AdaBoost.R2 on trees or any scikit-learn regressor.

    `loss` is "linear", "square" or "exponential". The manual has the rest.
    """

    def staged_score(self, X: Any, y: Any, sample_weight: Any = None) -> Iterator[float]:
        """R² after each round."""
        from sklearn.metrics import r2_score

        return (r2_score(y, p, sample_weight=sample_weight) for p in self.staged_predict(X))
