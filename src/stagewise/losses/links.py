"""From raw scores, as (row, output), to predictions. A saved model names its link."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

Link = Callable[[NDArray[np.float64]], NDArray[np.float64]]
_BOTH_SIGNS = np.array([1.0, -1.0])


def identity(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return scores[:, 0] if scores.shape[1] == 1 else np.ascontiguousarray(scores)


def logistic(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Both classes' probabilities, each accurate however small."""
    odds = np.multiply(scores, _BOTH_SIGNS, order="F")  # Columns keep NumPy's loops long.
    np.exp(np.minimum(odds, 708.0, out=odds), out=odds)
    odds += 1.0
    return np.reciprocal(odds, out=odds)


def softmax(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    return shares  # type: ignore[no-any-return]


LINKS: dict[str, Link] = {link.__name__: link for link in (identity, logistic, softmax)}
