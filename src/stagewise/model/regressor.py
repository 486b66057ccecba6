"""A fitted model of numbers."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.model.conformal import ConformalIntervals


class Regressor(ConformalIntervals):
    """`offset` is added to the raw scores, and `n_rounds` stops at an earlier round."""

    def predict(
        self, X: Any, *, offset: ArrayLike | None = None, n_rounds: int | None = None
    ) -> NDArray[np.float64]:
        """The prediction for each row."""
        return self._link(self._scores(X, offset, n_rounds))

    def staged_predict(
        self, X: Any, *, offset: ArrayLike | None = None
    ) -> Iterator[NDArray[np.float64]]:
        """`predict` after each round."""
        return map(self._link, self._staged_scores(X, offset))
