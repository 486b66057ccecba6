"""Checked rows with everything that belongs to each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Table


@dataclass(frozen=True)
class Dataset:
    table: Table
    targets: NDArray[Any]  # Numbers, or class codes.
    weights: NDArray[np.float64] | None = None  # Positive, and typically 1.
    offset: NDArray[np.float64] | None = None  # (row, output)
    groups: NDArray[np.int64] | None = None

    def take(self, rows: NDArray[np.intp]) -> "Dataset":
        extras = (self.weights, self.offset, self.groups)
        taken: list[Any] = [None if extra is None else extra[rows] for extra in extras]
        return Dataset(self.table.take(rows), self.targets[rows], *taken)

    def weighted(self, weights: NDArray[np.float64] | None) -> "Dataset":
        """These rows with weights of any scale. Rows of weight zero are dropped."""
        if weights is None:
            return self
        rows = np.flatnonzero(weights)
        kept = self if len(rows) == len(weights) else self.take(rows)
        # Penalties count rows of average weight, which a few enormous weights must not move.
        scaled = weights[rows] / np.quantile(weights[rows], 0.95, method="lower")
        scaled /= np.minimum(scaled, 1.0).mean()
        np.clip(scaled, 1e-150, 1e150, out=scaled)  # Their ratios then cannot overflow.
        all_equal = scaled.min() == scaled.max()
        return Dataset(
            kept.table, kept.targets, None if all_equal else scaled, kept.offset, kept.groups
        )


def starting_scores(
    base: NDArray[np.float64], n_rows: int, offset: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """Scores before any tree, as (output, row)."""
    scores = np.full((len(base), n_rows), base[:, None])
    if offset is not None:
        scores += offset.T
    return scores
