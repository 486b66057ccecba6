"""A forest in the order that rows go through it, and what its entries add to their scores."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.forest import Forest
from stagewise.trees.row_sets import locate_sets
from stagewise.trees.wide_sums import WIDE_LANES, WideValues

WIDE, ANY_OUTPUT = -1, -2  # For trees whose leaves have several values, or vote.


class Route(Bundle):
    """Each score's trees come together, in their first order. Wide trees come last."""

    forest: Forest
    set_places: NDArray[np.void]  # For each step.
    tree_outputs: NDArray[np.int64]
    first_entries: NDArray[np.int64]  # For each tree, and then the end.
    values: NDArray[np.float64]  # What each entry adds, with a vector to spare,
    outputs: NDArray[np.int32]  # and to which score.
    wide: WideValues

    @classmethod
    def to_leaves(cls, ensemble: Ensemble) -> "Route":
        """Without values."""
        by_leaf = ensemble.leaves["output"]
        outputs = ensemble.first_outputs.astype(np.int64)
        if np.any(by_leaf != outputs.repeat(np.diff(ensemble.first_leaves))):
            outputs[:] = ANY_OUTPUT
        order = np.lexsort((outputs, ensemble.is_wide))
        forest, outputs = Forest.of(ensemble, order), np.where(ensemble.is_wide, WIDE, outputs)
        firsts = np.append(forest.trees["first_entry"], len(forest.entry_leaves))
        nothing = np.zeros(0), np.zeros(0, np.int32), WideValues.none()
        return cls(forest, locate_sets(forest), outputs[order], firsts, *nothing)

    def with_values(self, ensemble: Ensemble) -> "Route":
        forest = self.forest
        leaves = ensemble.first_leaves[forest.trees["number"]].repeat(np.diff(self.first_entries))
        leaves += forest.entry_leaves
        first_wide = int(self.first_entries[np.count_nonzero(self.tree_outputs != WIDE)])
        plain = leaves[:first_wide]
        return replace(
            self,
            values=np.append(ensemble.contributions[plain, 0], np.zeros(WIDE_LANES)),
            outputs=ensemble.leaves["output"][plain],
            wide=WideValues.of(ensemble, first_wide, leaves[first_wide:]),
        )

    @property
    def features(self) -> NDArray[np.int64]:
        """The feature of each of the coder's lists, and then of each ramp."""
        return np.concatenate([self.forest.features, self.wide.ramps["feature"]])
