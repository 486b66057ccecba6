"""AdaBoost's distribution over rows, and what it asks of the next tree."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.shard import Floats
from stagewise.sharing import ALONE, Share


class RowWeights:
    """Kept as logarithms, so that no number of rounds can overflow them or lose a row for good."""

    def __init__(self, initial: Floats | None, n_rows: int, share: Share = ALONE) -> None:
        self._logs = np.zeros(n_rows) if initial is None else np.log(initial)
        self.values, self._terms, self.share = np.empty(n_rows), np.empty(n_rows), share
        self._total, self._total_terms = share.summer(self.values), share.summer(self._terms)
        self.multiply(0.0)

    def multiply(self, log_factors: Any) -> float:
        """Reweight and renormalise. Returns ln Z, where Z is what the weights summed to."""
        logs, values = self._logs, self.values
        logs += log_factors
        top = self.share.max(logs)
        logs -= top
        np.exp(logs, out=values)
        total = self._total()
        values /= total
        logs -= np.log(total)
        return float(top + np.log(total))

    def mean(self, losses: NDArray[Any]) -> float:
        np.multiply(self.values, losses, out=self._terms)
        return self._total_terms()


class WeightedTarget:
    """With weights as curvatures and −weight × code as gradients, leaves hold mean codes.

    A code is a number, a sign, or 1 as the indicator of the row's own class, for which the usual
    gain is the fall in weighted Gini impurity.
    """

    is_flat = False

    def __init__(self, codes: NDArray[Any], share: Share = ALONE) -> None:
        self._codes = codes  # (output, row)
        self.gradients, self.curvatures = np.empty(codes.shape), np.empty((1, codes.shape[1]))
        self._largest = share.max(np.abs(codes)) or 1.0

    def weigh(self, weights: Floats) -> None:
        """Set the weights, which sum to one."""
        self.curvatures[0] = weights
        np.multiply(self._codes, -weights, out=self.gradients)

    def magnitudes(self, output: int) -> list[tuple[float, float]]:
        return [(self._largest, 0.0), (1.0, 0.0)]
