"""Add up leaves that have several values. A row's sums lie together, in whole vectors."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data.derived.ramps import NO_RAMPS, read_ramp
from stagewise.native.bundle import Bundle, Constant, aligned_zeros
from stagewise.native.jit import inlined
from stagewise.native.lanes import load, store
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.forest import BLOCK, TOGETHER

WIDE_LANES = 8


class WideSums(Bundle):
    width: Constant  # Values added at once, or 0 if no tree is wide.
    values: NDArray[np.float64]  # (entry, padded value)
    is_wide: NDArray[np.bool_]  # For each tree.
    ramps: NDArray[np.void]
    sums: NDArray[np.float64]  # (worker, row, padded value); zero between blocks.

    @classmethod
    def none(cls, n_trees: int) -> "WideSums":
        no_values, no_sums = np.zeros((0, 0)), np.zeros((0, 0, 0))
        return cls(Constant(0), no_values, np.zeros(n_trees, bool), NO_RAMPS, no_sums)

    @classmethod
    def of(cls, ensemble: Ensemble, entry_leaves: NDArray[np.int64]) -> "WideSums":
        contributions, sums = ensemble.contributions, cls.none(len(ensemble.trees))
        if (width := contributions.shape[1]) == 1:
            return sums
        values = aligned_zeros((len(entry_leaves), width + -width % WIDE_LANES), np.float64)
        values[:, :width] = contributions[entry_leaves]
        return cls(Constant(WIDE_LANES), values, ensemble.is_wide, ensemble.ramps.copy(), sums.sums)

    def for_threads(self, n_threads: int) -> "WideSums":
        sums = aligned_zeros((n_threads, BLOCK, self.values.shape[1]), np.float64)
        return replace(self, sums=sums)


@inlined
def add_wide_leaf(wide: WideSums, worker: int, row: int, entry: int) -> None:
    sums, values = wide.sums[worker, row], wide.values[entry]
    for start in range(0, len(sums), WIDE_LANES):
        store(sums, start, load(sums, start, WIDE_LANES) + load(values, start, WIDE_LANES))


@inlined
def add_wide_trees(wide: WideSums, worker: int, firsts: Any, keys: Any, n_rows: int) -> None:
    """Add the trees whose entries start at `firsts`, given each row's entry within each tree."""
    if len(firsts) < TOGETHER:
        for tree in range(len(firsts)):
            for row in range(n_rows):
                add_wide_leaf(wide, worker, row, firsts[tree] + keys[tree * BLOCK + row])
        return
    for row in range(n_rows):
        sums = wide.sums[worker, row]
        for start in range(0, len(sums), WIDE_LANES):
            total = load(sums, start, WIDE_LANES)
            for tree in range(TOGETHER):
                total += load(
                    wide.values[firsts[tree] + keys[tree * BLOCK + row]], start, WIDE_LANES
                )
            store(sums, start, total)


@inlined
def finish_wide(
    wide: WideSums, worker: int, places: Any, start: int, floats: Any, scores: Any, first_row: int
) -> None:
    """Move a block's sums to the scores: each to its own, or slopes times ramps to the only one."""
    sums = wide.sums[worker]
    for column in range(len(scores) + len(wide.ramps)):
        is_slope = column >= len(scores)
        if is_slope:
            read_ramp(wide.ramps[column - 1], places[column - 1], start, floats)
        own = scores[0 if is_slope else column][first_row:]
        for row in range(len(floats)):
            own[row] += sums[row, column] * (floats[row] if is_slope else 1.0)
            sums[row, column] = 0.0
