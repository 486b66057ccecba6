"""From raw scores, as (row, output), to predictions. A saved model names its link."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, inlined
from stagewise.native.maths import exp

Link = Callable[[NDArray[np.float64]], NDArray[np.float64]]


def identity(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return scores[:, 0] if scores.shape[1] == 1 else np.ascontiguousarray(scores)


class _Shares(Bundle):
    by_class: NDArray[np.float64]  # The second class's scores on the way in.


@inlined
def both_shares(log_odds: float) -> tuple[float, float]:
    odds = exp(log_odds)
    return 1.0 / (1.0 + odds), odds / (1.0 + odds)


@entry
def _share_out(shares: _Shares) -> None:
    first, second = shares.by_class[0], shares.by_class[1]
    for row in range(len(first)):
        first[row], second[row] = both_shares(second[row])


def logistic(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """Both classes' probabilities, each accurate however small."""
    by_class = np.empty((2, len(scores)))
    by_class[1:] = scores.T
    _share_out(_Shares(by_class))
    return by_class.T


def softmax(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    shares = np.exp(scores - scores.max(axis=1, keepdims=True))
    # `sum` takes adjacent values in another order, which would change a lone row's last bits.
    totals = shares.cumsum(axis=1)[:, -1] if shares.flags.c_contiguous else shares.sum(axis=1)
    shares /= totals[:, None]
    return shares  # type: ignore[no-any-return]


def _mean_and_scale(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    mean, log_scale = scores.T
    return np.column_stack([mean, np.exp(log_scale)])


LINKS: dict[str, Link] = {
    "identity": identity,
    "logistic": logistic,
    "share": lambda scores: logistic(scores)[:, 1],
    "softmax": softmax,
    "exp": lambda scores: np.exp(identity(scores)),
    "sorted": lambda scores: identity(np.sort(scores, axis=1)),
    "mean_and_scale": _mean_and_scale,
    "half_logistic": lambda scores: logistic(2 * scores),
    "half_softmax": lambda scores: softmax(2 * scores),
}
# The links that give two classes' shares, with the log odds as a multiple of the score.
SHARPNESS = {"logistic": 1.0, "half_logistic": 2.0}


def apply_link(link: str | Link, scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return (LINKS[link] if isinstance(link, str) else link)(scores)
