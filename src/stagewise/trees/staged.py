"""Add an ensemble's trees one at a time, with the same rounding as adding them all at once."""

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Features
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.trees.ensemble import Ensemble


class Stages(Bundle):
    values: NDArray[np.float64]  # (leaf, width)
    outputs: NDArray[np.int64]
    labels: NDArray[np.uint16]  # The rows' leaves in the tree in hand.
    factors: NDArray[np.float64]  # (width, row), for linear leaves.
    plain: NDArray[np.float64]  # (output, row): the sums of leaves with one value,
    wide: NDArray[np.float64]  # and (width, row): those of the others.
    scores: NDArray[np.float64]

    @classmethod
    def of(cls, ensemble: Ensemble, features: Features, scores: NDArray[np.float64]) -> "Stages":
        width, n_rows = ensemble.values.shape[1], scores.shape[1]
        return cls(
            ensemble.contributions,
            ensemble.leaves["output"].astype(np.int64),
            labels=np.zeros(n_rows, np.uint16),
            factors=ensemble.ramp_values(features) if len(ensemble.ramps) else np.zeros((0, 0)),
            plain=scores.copy() if width > 1 else scores,
            wide=np.zeros((width * (width > 1), n_rows)),
            scores=scores,
        )


@entry
def add_stage(work: Stages, first_leaf: int, is_wide: int, ends_round: int) -> None:
    labels, values, outputs = work.labels, work.values[first_leaf:], work.outputs[first_leaf:]
    for row in range(0 if is_wide else len(labels)):
        work.plain[outputs[labels[row]], row] += values[labels[row], 0]
    for column in range(len(work.wide)):
        sums = work.wide[column]
        for row in range(len(labels) if is_wide else 0):
            sums[row] += values[labels[row], column]
        if ends_round and column < len(work.scores):
            scores, plain = work.scores[column], work.plain[column]
            for row in range(len(labels)):
                scores[row] = plain[row] + sums[row]
        elif ends_round:
            scores, factors = work.scores[0], work.factors[column]
            for row in range(len(labels)):
                scores[row] += sums[row] * factors[row]
