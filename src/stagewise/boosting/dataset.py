"""Checked rows with everything that belongs to each."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Table
from stagewise.sharing import Share
from stagewise.sharing.selection import value_at

_OVERWHELMING = 1e6


@dataclass(frozen=True)
class Dataset:
    table: Table
    targets: NDArray[Any]  # Numbers, or class codes.
    weights: NDArray[np.float64] | None = None  # Positive, and typically 1.
    offset: NDArray[np.float64] | None = None  # (row, output)
    groups: NDArray[np.int64] | None = None

    @property
    def share(self) -> Share:
        return self.table.share

    def take(self, rows: NDArray[np.intp]) -> "Dataset":
        extras = (self.weights, self.offset, self.groups)
        taken: list[Any] = [None if extra is None else extra[rows] for extra in extras]
        table = self.table.take(rows)
        table.share = self.share.of(rows)
        return Dataset(table, self.targets[rows], *taken)

    def weighted(self, weights: NDArray[np.float64] | None) -> "Dataset":
        """These rows with weights of any scale. Rows of weight zero are dropped."""
        if weights is None:
            return self
        rows = np.flatnonzero(weights)
        kept = self.take(rows) if self.share.any(len(rows) < len(weights)) else self
        share = kept.share
        # Penalties count rows of average weight, which a few enormous weights must not move.
        with np.errstate(over="ignore"):
            scaled = weights[rows] / value_at(weights[rows], 0.95, share)
        np.minimum(scaled, 1e300, out=scaled)
        scaled /= share.mean(np.minimum(scaled, 1.0))
        _close_gap(scaled, share)
        np.clip(scaled, 1e-150, 1e150, out=scaled)  # Their ratios then cannot overflow.
        all_equal = share.min(scaled) == share.max(scaled)
        return Dataset(
            kept.table, kept.targets, None if all_equal else scaled, kept.offset, kept.groups
        )


def _close_gap(weights: NDArray[np.float64], share: Share) -> None:
    """Bring enormous weights down together, so that sums of 64 bits still resolve the others.

    They keep their ratios, and each still outweighs all the rest a million times over.
    """
    is_enormous = weights > _OVERWHELMING * share.count(len(weights))
    if share.any(is_enormous):
        enough = _OVERWHELMING * share.sum(weights[~is_enormous])
        weights[is_enormous] *= min(1.0, enough / share.min(weights[is_enormous]))


def starting_scores(
    base: NDArray[np.float64], n_rows: int, offset: NDArray[np.float64] | None
) -> NDArray[np.float64]:
    """Scores before any tree, as (output, row)."""
    scores = np.full((len(base), n_rows), base[:, None])
    if offset is not None:
        scores += offset.T
    return scores
