"""The negative gradient as a least-squares target."""

import numpy as np

from stagewise.boosting.shard import Floats
from stagewise.losses.objective import Objective


class LeastSquares:
    """With the rows' weights as curvatures, a tree's leaves hold weighted mean gradients."""

    def __init__(self, objective: Objective) -> None:
        self._objective, self.gradients = objective, objective.gradients
        n_rows = objective.scores.shape[1]
        weights = np.ones(n_rows) if objective.weights is None else objective.weights
        self.curvatures = np.ascontiguousarray(weights[None])
        self._magnitude = float(weights.sum()), float(np.exp(np.log(weights).mean()))

    def magnitudes(self, output: int) -> list[tuple[float, float]]:
        return [self._objective.magnitudes(output)[0], self._magnitude]

    def examples(self, output: int) -> tuple[Floats, Floats | None]:
        weights = self.curvatures[0]
        return -self.gradients[output, : len(weights)] / weights, self._objective.weights
