"""Ordering a column's levels by the target without leaking it.

A level's value is its weighted mean residual, shrunk towards zero by n / (n + SMOOTHING).
Rows refer to levels by slot; the last slot takes the unknown levels and always has the value 0.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from stagewise.data.column import Array
from stagewise.sharing import ALONE, Share
from stagewise.sharing.caching import cached_property

MAX_CHANNELS = 8
FOLDS = 8
SMOOTHING = 10.0
_GAP = 2.0**-14  # float32 resolves this up to a thousand times the mean residual.


@dataclass(frozen=True)
class Guide:
    """What category columns need to know about the training rows.

    `targets` gives the (n, k) residuals of the constant model, and is called only if needed.
    `weights` are positive. Rows that share a code in `groups` never inform each other.
    """

    targets: Callable[[], Array]
    weights: Array | None = None
    groups: Array | None = None
    seed: int = 0
    share: Share = ALONE


class Evidence:
    """A guide's rows, prepared once for all the category columns of a table."""

    def __init__(self, guide: Guide) -> None:
        self._guide, self.share = guide, guide.share

    @cached_property
    def _weights(self) -> Array | None:
        weights = self._guide.weights
        return None if weights is None else weights.astype(np.float64) / self.share.max(weights)

    @cached_property
    def channels(self) -> Array:
        targets = np.asarray(self._guide.targets(), np.float64)
        n_classes = targets.shape[1]
        if n_classes > MAX_CHANNELS:
            # Fixed mixtures keep all the classes apart; learned ones would leak the target.
            noise = _hash(np.arange(n_classes * MAX_CHANNELS), 0) / 2.0**63 - 1
            targets = np.einsum("nk,kc->nc", targets, noise.reshape(n_classes, MAX_CHANNELS))
        return np.ascontiguousarray(targets.T)

    @cached_property
    def _weighted_channels(self) -> Array:
        return self.channels if self._weights is None else self.channels * self._weights

    @cached_property
    def _folds(self) -> Array:
        groups = self._guide.groups
        units = self.share.numbers(self.channels.shape[1]) if groups is None else groups
        return (_hash(units, self._guide.seed) % np.uint64(FOLDS)).astype(np.intp)

    @cached_property
    def scale(self) -> float:
        """The mean size of a residual, which is the unit of the levels' values."""
        sizes = reduce(np.add, np.abs(self.channels)) / len(self.channels)
        return self.share.mean(sizes, self._weights) or 1.0

    def level_values(self, slots: Array, n_slots: int) -> tuple[Array, Array]:
        """Each slot's values for new rows, and whether training rows may see them too.

        They may if the level has at least √n of the n rows (or groups). There are at most √n such
        levels, so together they can explain only 1/√n of the variance by chance.
        """
        counts, weights, sums = self._totals(slots, n_slots)
        values = _shrunk_means(counts, weights, sums, self.scale)
        values[-1] = 0
        support, n_units = counts[:, 0], self.share.count(len(slots))
        if self._guide.groups is not None:
            distinct, groups = np.unique(self._guide.groups, return_inverse=True)
            pairs = np.sort(groups * n_slots + slots)
            firsts = pairs[np.diff(pairs, prepend=-1) > 0]
            support, n_units = np.bincount(firsts % n_slots, minlength=n_slots), len(distinct)
        well_filled = support >= max(2, np.sqrt(n_units))
        well_filled[-1] = True
        for channel in values.T:
            channel[well_filled] = _pull_apart(channel[well_filled])
        return values.astype(np.float32), well_filled

    def training_values(self, slots: Array, values: Array, shared: Array, scale: float) -> Array:
        """Each row's values: the stored ones for `shared` slots, else from the other folds."""
        if len(self.channels) != values.shape[1]:
            raise ValueError("the target has another number of classes than in the first fit.")
        if shared.all():
            return values.take(slots, axis=0)
        cells = self._folds * len(values) + slots

        def outside(total: Array) -> Array:
            return _sum_of_others(total.reshape(FOLDS, len(values), -1))

        counts, weights, sums = self._totals(cells, len(values) * FOLDS)
        n_outside = outside(counts)
        weights = n_outside if weights is counts else outside(weights)
        table = _shrunk_means(n_outside, weights, outside(sums), scale).astype(np.float32)
        table[:, shared] = values[shared]
        return np.asarray(table.reshape(-1, values.shape[1]).take(cells, axis=0))

    def _totals(self, cells: Array, n_cells: int) -> tuple[Array, Array, Array]:
        """Rows, weight and weighted residuals in each cell, with a last axis for the channels."""
        sum_by = self.share.sum_by
        counts = weights = sum_by(cells, None, n_cells)[:, None]
        if self._weights is not None:
            weights = sum_by(cells, self._weights, n_cells)[:, None]
        sums = [sum_by(cells, channel, n_cells) for channel in self._weighted_channels]
        return counts, weights, np.array(sums).T


def _shrunk_means(counts: Array, weights: Array, sums: Array, scale: float) -> Array:
    means = np.divide(sums, weights, out=np.zeros_like(sums), where=weights > 0)
    # Rounding makes equal means equal, whatever the units of the targets and weights.
    return np.asarray(np.round(means / scale * (counts / (counts + SMOOTHING)), 12) + 0.0)


def _sum_of_others(by_fold: Array) -> Array:
    """For each fold, the sum of the rest. Subtracting from the total would leave a trace of it."""
    others = np.zeros_like(by_fold)
    for fold in range(1, FOLDS):
        np.add(others[fold - 1], by_fold[fold - 1], out=others[fold])
    later = np.zeros_like(by_fold[0])
    for fold in range(FOLDS - 1, 0, -1):
        later += by_fold[fold]
        others[fold - 1] += later
    return others


def _pull_apart(values: Array) -> Array:
    """Separate ties, so that a tree can still split the levels. The last value stays at zero."""
    order = np.argsort(values, kind="stable")
    steps = _GAP * np.arange(len(values))
    apart = np.empty_like(values)
    apart[order] = np.maximum.accumulate(values[order] - steps) + steps
    return np.asarray(apart - apart[-1])


def _hash(numbers: Array, seed: int) -> Array:
    """SplitMix64 of each number, from a stream that the seed chooses."""
    bits = numbers.astype(np.uint64)
    bits += np.uint64((int(seed) * 0xD1342543DE82EF95 + 1) % 2**64)
    bits *= np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        bits ^= bits >> np.uint64(shift)
        bits *= np.uint64(factor)
    return bits ^ (bits >> np.uint64(31))
