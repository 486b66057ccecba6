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
def inherit(work: Permissions, split: Any, feature: int, middle: float, right: int) -> None:
    """Narrow the permissions of a split's two leaves."""
    left, limits, direction = split.leaf, work.leaf_limits, work.directions[split.field]
    limits[right, LEAST], limits[right, GREATEST] = limits[left, LEAST], limits[left, GREATEST]
    if direction:
        limits[left if direction > 0 else right, GREATEST] = middle
        limits[right if direction > 0 else left, LEAST] = middle
    for group in range(len(work.members)):
        work.open_groups[left, group] &= work.members[group, feature]
        work.open_groups[right, group] = work.open_groups[left, group]


@inlined
def publish(work: Permissions, leaf: int, slot: int, key: int) -> None:
    """Tell the split search a leaf's limits, and draw its features from those open to it."""
    work.limits[slot, LEAST] = work.leaf_limits[leaf, LEAST]
    work.limits[slot, GREATEST] = work.leaf_limits[leaf, GREATEST]
    if len(work.members) == 1 and work.colsample == 1.0:
        return
    allowed, n_left = work.allowed[slot], 0
    for feature in range(len(allowed)):
        is_open = 0
        for group in range(len(work.members)):
            is_open |= work.open_groups[leaf, group] & work.members[group, feature]
        allowed[feature], n_left = is_open, n_left + is_open
    wanted = max(1, int(work.colsample * n_left + 0.5))
    for feature in range(len(allowed)):
        if allowed[feature]:
            drawn = uniform(key, feature) * n_left < wanted
            allowed[feature], wanted, n_left = drawn, wanted - drawn, n_left - 1


def make_monotone(
    leaves: list[int], directions: list[int], values: NDArray[np.float64], weights: Any
) -> NDArray[np.float64]:
    """Clip a tree's leaf values so that no split runs against its direction.

    Split j divides `leaves[j]`. Each constrained split confines its two sides to either side of a
    value halfway between their weighted means.
    """
    weights = (weights + 1e-12 * weights.max() + 1e-300).tolist()
    sums, middles = (values * weights).tolist(), []
    for right, left in reversed(list(enumerate(leaves, 1))):
        middles.append((sums[left] / weights[left], sums[right] / weights[right]))
        sums[left] += sums[right]
        weights[left] += weights[right]
    limits = [(-np.inf, np.inf)]
    for left, direction, means in zip(leaves, directions, reversed(middles), strict=True):
        least, greatest = limits[left]
        middle = sum(min(max(mean, least), greatest) for mean in means) / 2
        sides = (
            [(least, middle), (middle, greatest)][::direction] if direction else [limits[left]] * 2
        )
        limits[left] = sides[0]
        limits.append(sides[1])
    return np.clip(values, *np.array(limits).T)  # type: ignore[no-any-return]
