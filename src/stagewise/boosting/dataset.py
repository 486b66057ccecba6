"""Checked rows with everything that belongs to each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Table

_OVERWHELMING = 1e6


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
        with np.errstate(over="ignore"):
            scaled = weights[rows] / np.quantile(weights[rows], 0.95, method="lower")
        np.minimum(scaled, 1e300, out=scaled)
        scaled /= np.minimum(scaled, 1.0).mean()
        _close_gap(scaled)
        np.clip(scaled, 1e-150, 1e150, out=scaled)  # Their ratios then cannot overflow.
        all_equal = scaled.min() == scaled.max()
        return Dataset(
            kept.table, kept.targets, None if all_equal else scaled, kept.offset, kept.groups
        )


def _close_gap(weights: NDArray[np.float64]) -> None:
    """Bring enormous weights down together, so that sums of 64 bits still resolve the others.

    They keep their ratios, and each still outweighs all the rest a million times over.
    """
    is_enormous = weights > _OVERWHELMING * len(weights)
    if is_enormous.any():
        enough = _OVERWHELMING * weights[~is_enormous].sum()
        weights[is_enormous] *= min(1.0, enough / weights[is_enormous].min())


def starting_scores(
    base: NDArray[np.float64], n_rows: int, offset: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """Scores before any tree, as (output, row)."""
    scores = np.full((len(base), n_rows), base[:, None])
    if offset is not None:
        scores += offset.T
    return scores
