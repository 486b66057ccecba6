"""What a loss provides, and how its formula is run over rows."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import Entry, entry, inlined

BLOCK = 1024  # Rows in one task.


class LossRows(Bundle):
    """A loss's inputs, and the unweighted results that it writes for a block of rows."""

    targets: NDArray[Any]
    scores: NDArray[np.float64]  # (output, row), as are the derivatives.
    gradients: NDArray[np.float64]
    curvatures: NDArray[np.float64]
    values: NDArray[np.float64]  # (worker, row within the block)


class Loss(ABC):
    """A function of a row's target and raw scores that boosting minimises."""

    link: ClassVar[str] = "identity"
    # Derivatives below this, at unit weight, need not be told apart in histograms.
    negligible: ClassVar[float] = 0.0
    evaluate: ClassVar[Entry]

    @abstractmethod
    def constant(self, targets: NDArray[Any], weights: NDArray[np.float64] | None) -> NDArray[Any]:
        """The scores, one per output, that minimise the loss when all rows share them."""


@inlined
def prepare(score: float) -> float:
    """The costly function of the score that a formula needs, if any, such as its exponential."""
    return score


def formula(target: float, score: float, prepared: float) -> tuple[float, float, float]:
    """The value, gradient and curvature for one row. Each loss puts its own in this place."""
    raise NotImplementedError


@entry
def row_by_row(rows: LossRows, block: int, worker: int) -> None:
    start = block * BLOCK
    targets = rows.targets[start : min(start + BLOCK, len(rows.targets))]
    scores, values = rows.scores[0][start:], rows.values[worker]
    gradients, curvatures = rows.gradients[0][start:], rows.curvatures[0][start:]
    # Two short loops keep the processor fuller than one long chain of dependent steps.
    for row in range(len(targets)):
        values[row] = prepare(scores[row])
    for row in range(len(targets)):
        results = formula(targets[row], scores[row], values[row])
        values[row], gradients[row], curvatures[row] = results
