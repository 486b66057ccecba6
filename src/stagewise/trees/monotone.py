"""Clip a tree's leaf values so that no split runs against its direction."""

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.trees.constraints import narrow
from stagewise.trees.gains import GREATEST, LEAST


class Clipping(Bundle):
    splits: NDArray[np.void]
    directions: NDArray[np.int64]  # For each field.
    values: NDArray[np.float64]  # By leaf, as are the rest.
    weights: NDArray[np.float64]
    sums: NDArray[np.float64]
    means: NDArray[np.float64]  # Of the two sides of the split that made the leaf.
    limits: NDArray[np.float64]

    @classmethod
    def of(cls, splits: NDArray[np.void], directions: NDArray[np.int64]) -> "Clipping":
        return cls(splits, directions, *np.zeros((3, len(splits))), *np.zeros((2, len(splits), 2)))


@entry
def clip_leaves(work: Clipping, n_leaves: int) -> None:
    """A constrained split confines its sides to either side of the middle of their means."""
    values, weights, sums, limits = work.values, work.weights, work.sums, work.limits
    heaviest = 0.0
    for leaf in range(n_leaves):
        heaviest = max(heaviest, weights[leaf])
    for leaf in range(n_leaves):
        weights[leaf] = weights[leaf] + 1e-12 * heaviest + 1e-300
        sums[leaf] = values[leaf] * weights[leaf]
    for right in range(n_leaves - 1, 0, -1):
        left, means = work.splits[right - 1].leaf, work.means[right]
        means[0], means[1] = sums[left] / weights[left], sums[right] / weights[right]
        sums[left] += sums[right]
        weights[left] += weights[right]
    limits[0, LEAST], limits[0, GREATEST] = -np.inf, np.inf
    for right in range(1, n_leaves):
        split, means = work.splits[right - 1], work.means[right]
        least, greatest = limits[split.leaf, LEAST], limits[split.leaf, GREATEST]
        middle = min(max(means[0], least), greatest) + min(max(means[1], least), greatest)
        narrow(limits, split.leaf, right, work.directions[split.field], middle / 2)
    for leaf in range(n_leaves):
        values[leaf] = min(max(values[leaf], limits[leaf, LEAST]), limits[leaf, GREATEST])
