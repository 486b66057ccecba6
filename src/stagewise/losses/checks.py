"""Trials of a user's loss on some of the training rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from stagewise.losses.links import Link, apply_link
from stagewise.losses.rows import Floats
from stagewise.losses.start import Sample
from stagewise.losses.tracing import ROW_BY_ROW

_MOST_ROWS = 1000


def as_given(columns: Floats) -> Floats:
    """From (column, row) to what a user's function takes: a copy, rows first, flat if it can be."""
    wide = np.promote_types(columns.dtype, np.int64)  # Arithmetic on narrow codes would overflow.
    return np.array(columns[0] if len(columns) == 1 else columns.T, wide)


def checked_shape(result: Any, shape: tuple[int, ...], what: str) -> Floats:
    values = np.asarray(result, np.float64)
    if values.shape != shape:
        raise ValueError(f"{what} for each row, of shape {shape}, but its shape is {values.shape}")
    return values


def agree(first: Floats, second: Floats) -> bool:
    """Whether values are the same, rounding aside, wherever both are finite."""
    finite = np.isfinite(first) & np.isfinite(second)
    first, second = first[finite], second[finite]
    return not finite.any() or np.allclose(first, second, 1e-6, 1e-7 * np.median(np.abs(first)))


def check_link(link: str | Link, sample: Sample, base: Floats, unit: float) -> bool:
    """Refuse a link that does not fit the scores; return whether it rises with them."""
    centre = np.zeros(len(base)) if sample.has_classes else base
    try:
        predictions = np.asarray(apply_link(link, centre + np.c_[-1:2] * 1e-3 * unit))
    except (ValueError, IndexError) as error:
        raise ValueError(f"the link failed on n_scores={len(base)} ({error})") from error
    wanted = (3, max(len(base), 2)) if sample.has_classes else (3, *predictions.shape[1:])
    if predictions.shape != wanted:
        what = (
            "a probability for each row and class" if sample.has_classes else "a row for each row"
        )
        raise ValueError(f"the link must give {what}")
    low, middle, high = predictions.reshape(3, -1)[:, -1]
    if sample.has_classes and len(base) == 1 and not (low < high and np.isclose(middle, 0.5)):
        raise ValueError("a score of 0 divides the classes, so the link must rise through ½ there")
    return bool(low <= high)


class Trial:
    """A function on evenly spaced rows. Targets and scores are held as (column, row)."""

    def __init__(self, function: Callable[..., Any], sample: Sample) -> None:
        self._function, self._sample = function, sample
        n_rows = sample.share.count(len(sample.targets))
        # Leaving a row out shows up a function that holds an array of all rows.
        self.rows = np.linspace(0, n_rows - 1, min(max(n_rows - 1, 1), _MOST_ROWS)).astype(int)
        self.targets = self.pick(sample.columns.T)
        self._offset = 0 if sample.offset is None else self.pick(sample.offset)

    def pick(self, values: Floats) -> Floats:
        """From values for the sample as (row, column), those for the trial's rows."""
        return self._sample.share.pick(values, self.rows).T

    def scores(self, base: Any, scatter: float = 0.0) -> Floats:
        scores = scatter * np.random.default_rng(0).random((self._sample.n_outputs, len(self.rows)))
        return scores + np.reshape(base, (-1, 1)) + self._offset

    def values(self, scores: Floats, targets: Any = None) -> Floats:
        try:
            given = as_given(self.targets if targets is None else targets), as_given(scores)
            result = self._function(*given)
        except (ValueError, IndexError, TypeError) as error:
            if "truth value" in str(error) or "to Python scalars" in str(error):
                raise TypeError(
                    "the loss gets whole arrays, so Python's if, and, or, max, min and the math "
                    "module cannot be used; write np.where, np.maximum, np.exp and so on"
                ) from error
            raise ValueError(
                f"the loss failed on y of shape {given[0].shape} and f of shape {given[1].shape} "
                f"({str(error).strip()}); check n_scores, and note that {ROW_BY_ROW}"
            ) from error
        return checked_shape(result, scores.shape[1:], "the loss must return one value")

    def finite_start(self) -> Floats:
        """The best of a few likely constants."""
        sample, count = self._sample, self._sample.n_outputs
        mean = sample.mean(sample.columns[0])
        guesses = [0.0, 1.0, 0.5] + ([] if sample.has_classes else [sample.centre, np.log(mean)])
        starts = [np.full(count, guess) for guess in guesses]
        starts += [np.array([guess] + [np.log(sample.spread)] * (count - 1)) for guess in guesses]
        totals = np.array([self.values(self.scores(start)).sum() for start in starts])
        return starts[np.where(np.isfinite(totals), totals, np.inf).argmin()]

    def check_row_by_row(self, scores: Floats) -> None:
        whole = self.values(scores)
        for part in slice(1), slice(len(whole) // 2, None):
            if not agree(whole[part], self.values(scores[:, part], self.targets[:, part])):
                raise ValueError(ROW_BY_ROW)

    def class_pull(self) -> float:
        """How fast the loss falls as a row's score moves towards its class: 1 for log loss."""
        count, codes = self._sample.n_outputs, self.targets[0]
        towards = 2.0 * codes[None] - 1 if count == 1 else 1.0 * (codes == np.c_[:count])
        falls = (self.values(-0.1 * towards) - self.values(0.1 * towards)) / 0.1
        if not all(falls[codes == code].sum() > 0 for code in np.unique(codes)):
            raise ValueError(
                "the loss must fall as the score moves from 0 towards a row's class. y is 0 or 1 "
                "(or a class code) and f is a raw score, not a probability: the margin is "
                "(2 * y - 1) * f, and the probability is scipy.special.expit(f)"
            )
        return float(falls.mean())

    def is_of_residual(self) -> bool:
        sample = self._sample
        if sample.has_classes:
            return False
        scores, shift = self.scores(sample.centre, sample.spread), sample.centre + sample.spread
        before, after = self.values(scores), self.values(scores - shift, self.targets - shift)
        return bool(np.isfinite(before + after).all()) and agree(before, after)

    def check_bounded(self, base: Floats, unit: float) -> None:
        """Refuse a loss of one score that falls ever faster, for some row, far from the start."""
        for direction in -unit, unit:
            values = [self.values(self.scores(base + direction * far)) for far in (1e2, 1e8, 1e14)]
            first, second = -np.diff(values, axis=0)
            if (endless := (first > 0) & (second > 0.9 * first) & np.isfinite(second)).any():
                raise ValueError(
                    f"the loss is unbounded below: in row {self.rows[endless.argmax()]} it keeps "
                    f"falling as the score {'rises' if direction > 0 else 'falls'}"
                )

    def check_gradients(self, scores: Floats, gradients: Floats, unit: float) -> None:
        """Each must lie between the finite differences to its two sides."""
        here = self.values(scores)
        for output, own in enumerate(gradients):
            step, slopes = 1e-4 * unit + 1e-13 * np.abs(scores[output]), []
            for side in -step, step:
                moved = scores.copy()
                moved[output] += side
                slopes.append((self.values(moved) - here) / (moved - scores)[output])
            slack = 1e-3 * (np.abs(own) + np.abs(own).mean()) + 1e-13 * np.abs(here) / step
            wrong = (own < np.minimum(*slopes) - slack) | (own > np.maximum(*slopes) + slack)
            wrong &= (slopes[0] >= 0) | (slopes[1] <= 0)  # Beside a cusp, slopes have no limit.
            if wrong.any():
                row = wrong.argmax()
                raise ValueError(
                    f"the loss's gradient disagrees with finite differences: in row "
                    f"{self.rows[row]} it is {own[row]:.6g}, but the slopes to either side are "
                    f"{slopes[0][row]:.6g} and {slopes[1][row]:.6g}"
                )
