"""From raw scores, as (row, output), to predictions. A saved model names its link."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import Entry, entry
from stagewise.native.maths import exp

Link = Callable[[NDArray[np.float64]], NDArray[np.float64]]
_CHUNK = 256  # Rows whose scores stay in cache from pass to pass.


def identity(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return scores[:, 0] if scores.shape[1] == 1 else np.ascontiguousarray(scores)


class Sharing(Bundle):
    scores: NDArray[np.float64]  # (output, row)
    sharpness: float
    shares: NDArray[np.float64]  # (class, row)
    spare: NDArray[np.float64]  # A cell for each row of a chunk.


@entry
def _share_between_two(work: Sharing, n_rows: int, _: int) -> None:
    scores, first, second = work.scores[0], work.shares[0], work.shares[1]
    for row in range(n_rows):
        odds = exp(work.sharpness * scores[row])
        first[row], second[row] = 1.0 / (1.0 + odds), odds / (1.0 + odds)


@entry
def _share_among_all(work: Sharing, n_rows: int, _: int) -> None:
    for start in range(0, n_rows, _CHUNK):
        tops = totals = work.spare[: min(_CHUNK, n_rows - start)]
        for row in range(len(tops)):
            tops[row] = -np.inf
        for label in range(len(work.shares)):
            scores = work.scores[label][start:]
            for row in range(len(tops)):
                tops[row] = scores[row] if scores[row] > tops[row] else tops[row]
        for label in range(len(work.shares)):
            scores, shares = work.scores[label][start:], work.shares[label][start:]
            for row in range(len(tops)):
                shares[row] = exp(work.sharpness * (scores[row] - tops[row]))
        for row in range(len(totals)):
            totals[row] = 0.0
        for label in range(len(work.shares)):
            for row in range(len(totals)):
                totals[row] += work.shares[label, start + row]
        for label in range(len(work.shares)):
            for row in range(len(totals)):
                work.shares[label, start + row] /= totals[row]


@dataclass(frozen=True)
class Shares:
    """A link to the classes' probabilities, each accurate however small."""

    is_binary: bool  # Whether one score serves two classes.
    sharpness: float = 1.0  # Log odds are this multiple of the scores.

    def __call__(self, scores: NDArray[np.float64]) -> NDArray[np.float64]:
        work = self.sharing(np.ascontiguousarray(scores.T, np.float64))
        self.share_out(work, len(scores), 0)
        return work.shares.T

    @property
    def share_out(self) -> Entry:
        """Takes a count of rows and another integer, as a task does, so kernels can call it."""
        return _share_between_two if self.is_binary else _share_among_all

    def sharing(self, scores: NDArray[np.float64]) -> Sharing:
        """The work for scores as (output, row)."""
        n_scores, n_rows = scores.shape
        if self.is_binary and n_scores != 1:
            raise ValueError(f"a logistic link takes one score for each row, not {n_scores}")
        shares = np.empty((n_scores + self.is_binary, n_rows))
        return Sharing(scores, self.sharpness, shares, np.empty(_CHUNK))


logistic, softmax = Shares(is_binary=True), Shares(is_binary=False)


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
    "half_logistic": Shares(is_binary=True, sharpness=2.0),
    "half_softmax": Shares(is_binary=False, sharpness=2.0),
}


def apply_link(link: str | Link, scores: NDArray[np.float64]) -> NDArray[np.float64]:
    return (LINKS[link] if isinstance(link, str) else link)(scores)
