"""What all estimators share: scikit-learn's conventions around a trainer."""

from typing import Any

from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError

from stagewise.model.state import State
from stagewise.training.base import Trainer


class Estimator(Trainer, BaseEstimator):  # type: ignore[misc]
    def _parameters(self) -> dict[str, Any]:
        return dict(self.get_params(deep=False))

    @property
    def _fitted(self) -> State:
        try:
            return self._state
        except AttributeError:
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet.") from None

    def __sklearn_is_fitted__(self) -> bool:
        return self._is_fitted

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags
