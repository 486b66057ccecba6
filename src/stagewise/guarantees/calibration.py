"""Split conformal prediction: from held-out rows' scores to the threshold for a coverage."""

import math
from bisect import bisect_left
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from stagewise.data.state import require, saved_array
from stagewise.theory import checks


@dataclass(frozen=True, eq=False)
class Calibration:
    """How badly the model fitted each calibration row, in rising order, with the row's class."""

    scores: NDArray[np.float64]
    codes: NDArray[np.int16]  # All 0 for a regressor.

    @classmethod
    def of(cls, scores: NDArray[np.float64], codes: NDArray[np.int16] | None = None) -> Self:
        order = np.argsort(checks.finite_vector("the calibration rows' scores", scores))
        return cls(scores[order], np.zeros(len(order), np.int16) if codes is None else codes[order])

    def threshold(self, coverage: float, delta: float | None, code: int | None = None) -> float:
        """The score that a new row, of this class if one is given, stays within."""
        scores = self.scores if code is None else self.scores[self.codes == code]
        rank = conformal_rank(len(scores), coverage, delta)
        return float(scores[rank - 1]) if rank <= len(scores) else math.inf

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"calibration_scores": self.scores, "calibration_codes": self.codes}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]]) -> Self:
        scores = saved_array(arrays, "calibration_scores", np.float64, 1)
        codes = saved_array(arrays, "calibration_codes", np.int16, 1)
        require(len(scores) == len(codes) > 0 and np.isfinite(scores).all(), "calibration")
        require((np.diff(scores) >= 0).all(), "calibration")
        return cls(scores, codes)


def conformal_rank(n_rows: int, coverage: float, delta: float | None = None) -> int:
    """Which of `n_rows` rising scores gives the coverage; `n_rows + 1` if none does.

    The coverage holds on average over calibration sets, or with probability 1 − `delta`.
    """
    if not 0 < checks.finite_number("coverage", coverage) < 1:
        raise ValueError(f"coverage must lie strictly between 0 and 1, got {coverage}")
    if delta is None:
        from fractions import Fraction

        # The decimal that the user wrote: the float 0.07 times 100 is above 7.
        return math.ceil((n_rows + 1) * Fraction(str(coverage)))
    from scipy.special import bdtrc

    # The coverage of rank r falls short with probability P(Binomial(n, coverage) ≥ r).
    risk = checks.failure_probability(delta)
    return 1 + bisect_left(
        range(n_rows), True, key=lambda below: bdtrc(below, n_rows, float(coverage)) <= risk
    )
