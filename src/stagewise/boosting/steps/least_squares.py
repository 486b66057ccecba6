"""The negative gradient as a least-squares target."""

import math

import numpy as np

from stagewise.boosting.shard import Floats
from stagewise.losses.objective import Objective


class LeastSquares:
    """With the rows' weights as curvatures, a tree's leaves hold weighted mean gradients."""

    def __init__(self, objective: Objective, in_common_units: bool) -> None:
        self._objective, self.gradients = objective, objective.gradients
        n_rows, stiffnesses = objective.scores.shape[1], np.array(objective.loss.stiffnesses)
        weights = np.ones(n_rows) if objective.weights is None else objective.weights
        # One step size can serve several outputs only if their directions are on a par.
        self.units = stiffnesses / stiffnesses.max() if in_common_units else 1 + 0 * stiffnesses
        self.curvatures = np.outer(self.units if np.ptp(self.units) else [1.0], weights)
        self.is_flat = objective.weights is None
        self._total, self._typical = (
            objective.total_weight,
            math.exp(objective.share.mean(np.log(weights))),
        )

    def magnitudes(self, output: int) -> list[tuple[float, float]]:
        unit = float(self.units[output])
        return [self._objective.magnitudes(output)[0], (unit * self._total, unit * self._typical)]

    def examples(self, output: int) -> tuple[Floats, Floats | None]:
        divisors = self.curvatures[output % len(self.curvatures)]
        return -self.gradients[output, : len(divisors)] / divisors, self._objective.weights
