"""Losses for numeric targets."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.losses.base import Loss, row_by_row
from stagewise.native.jit import inlined


@inlined
def _squared(target: float, score: float, _: float) -> tuple[float, float, float]:
    excess = score - target
    return 0.5 * excess * excess, excess, 1.0


class Squared(Loss):
    """½(y − f)², for the mean."""

    evaluate = row_by_row.using(formula=_squared)

    def constant(self, targets: NDArray[Any], weights: NDArray[np.float64] | None) -> NDArray[Any]:
        return np.array([np.average(targets, weights=weights)])
