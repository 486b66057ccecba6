"""What each leaf may do: the features it may split on, and the values it may take."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.hashing import uniform
from stagewise.native.jit import inlined
from stagewise.trees.gains import GREATEST, LEAST


class Constraints(NamedTuple):
    directions: NDArray[np.int64]  # For each feature: 1 rising, -1 falling, 0 free.
    groups: NDArray[np.bool_]  # (group, feature): a branch's features all come from one group.

    @classmethod
    def none(cls, n_features: int) -> "Constraints":
        return cls(np.zeros(n_features, np.int64), np.ones((1, n_features), bool))


class Permissions(Bundle):
    members: NDArray[np.uint8]  # (group, feature), without features that cannot be split.
    open_groups: NDArray[np.uint8]  # (leaf, group)
    leaf_limits: NDArray[np.float64]  # (leaf, LEAST or GREATEST)
    directions: NDArray[np.int64]  # For each field.
    colsample: float
    allowed: NDArray[np.uint8]  # These two are by slot, for the split search to read.
    limits: NDArray[np.float64]


@inlined
def free_root(work: Permissions) -> None:
    work.leaf_limits[0, LEAST], work.leaf_limits[0, GREATEST] = -np.inf, np.inf
    for group in range(len(work.members)):
        work.open_groups[0, group] = 1


@inlined
def narrow(limits: Any, left: int, right: int, direction: int, middle: float) -> None:
    """Divide a leaf's range of values between the two sides of its split."""
    limits[right, LEAST], limits[right, GREATEST] = limits[left, LEAST], limits[left, GREATEST]
    if direction:
        limits[left if direction > 0 else right, GREATEST] = middle
        limits[right if direction > 0 else left, LEAST] = middle


@inlined
def inherit(work: Permissions, split: Any, feature: int, middle: float, right: int) -> None:
    """Narrow the permissions of a split's two leaves."""
    left = split.leaf
    narrow(work.leaf_limits, left, right, work.directions[split.field], middle)
    for group in range(len(work.members)):
        work.open_groups[left, group] &= work.members[group, feature]
        work.open_groups[right, group] = work.open_groups[left, group]


@inlined
def is_open(work: Permissions, leaf: int, feature: int) -> int:
    found = 0
    for group in range(len(work.members)):
        found |= work.open_groups[leaf, group] & work.members[group, feature]
    return found


@inlined
def publish(work: Permissions, leaf: int, slot: int, key: int) -> None:
    """Tell the split search a leaf's limits, and draw its features from those open to it."""
    work.limits[slot, LEAST] = work.leaf_limits[leaf, LEAST]
    work.limits[slot, GREATEST] = work.leaf_limits[leaf, GREATEST]
    if len(work.members) == 1 and work.colsample == 1.0:
        return
    allowed, n_left = work.allowed[slot], 0
    for feature in range(len(allowed)):
        allowed[feature] = is_open(work, leaf, feature)
        n_left += allowed[feature]
    wanted = max(1, int(work.colsample * n_left + 0.5))
    for feature in range(len(allowed)):
        if allowed[feature]:
            drawn = uniform(key, feature) * n_left < wanted
            allowed[feature], wanted, n_left = drawn, wanted - drawn, n_left - 1
