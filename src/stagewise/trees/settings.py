"""What shapes a tree."""

from dataclasses import dataclass
from typing import Literal

Growth = Literal["depthwise", "leafwise", "symmetric"]
MOST_LEAVES = 65_535


@dataclass(frozen=True)
class TreeSettings:
    growth: Growth = "depthwise"
    max_depth: int = 6
    max_leaves: int = MOST_LEAVES
    min_samples_leaf: int = 1
    min_curvature: float = 0.0  # The least sum of second derivatives in a leaf.
    leaf_share: float = 1 / 16  # Or, if that is less, this share of the sum over all rows.
    min_gain: float = 0.0
    l1: float = 0.0
    l2: float = 0.0
    subsample: float = 1.0
    colsample: float = 1.0
    seed: int = 0
    criterion: str = "gini"  # The others need one output for each class.
    exact: bool = False  # Whether sums are always wide.

    def leaf_limit(self, n_rows: int) -> int:
        """The most leaves that a tree on this many rows can have."""
        by_depth: int = 2 ** min(self.max_depth, 16)
        return max(1, min(self.max_leaves, by_depth, n_rows // self.min_samples_leaf))
