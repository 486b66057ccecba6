"""A fitted sum of trees, as flat arrays that prediction, inspection and saving all read."""

from dataclasses import dataclass, field, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Features
from stagewise.data.derived.ramps import MOST_RAMPS, NO_RAMPS, RAMP, check_ramps, ramp_values
from stagewise.sharing.caching import cached_property
from stagewise.trees.settings import MOST_LEAVES

# A tree's split j moves the rows of `leaf` whose feature is above the threshold to leaf j + 1.
FITTED_SPLIT = np.dtype(
    [
        ("leaf", "<i4"),
        ("feature", "<i4"),
        ("threshold", "<f8"),
        ("missing_left", "?"),
        ("gain", "<f8"),
    ]
)
# All leaves of a tree share their output, unless they vote for different classes.
FITTED_LEAF = np.dtype([("output", "<i4"), ("n_rows", "<i8"), ("curvature", "<f8")])
FITTED_TREE = np.dtype([("n_splits", "<i4"), ("round", "<i4"), ("coefficient", "<f8")])


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Scores are `base` plus, for every tree, its coefficient times the row's leaf's value.

    A plain leaf has one value, for its output. A vector leaf has one for every score. With
    `ramps`, a leaf is linear: it has a constant, and then a slope for each ramp.
    """

    base: NDArray[np.float64]  # One per output.
    trees: NDArray[np.void]
    splits: NDArray[np.void]
    leaves: NDArray[np.void]
    values: NDArray[np.float64]  # (leaf, width)
    ramps: NDArray[np.void] = field(default_factory=NO_RAMPS.copy)

    @classmethod
    def constant(cls, base: NDArray[np.float64]) -> "Ensemble":
        trees, splits, leaves = (np.zeros(0, d) for d in (FITTED_TREE, FITTED_SPLIT, FITTED_LEAF))
        return cls(base, trees, splits, leaves, np.zeros((0, 1)))

    @property
    def n_rounds(self) -> int:
        return int(self.trees["round"][-1]) + 1 if len(self.trees) else 0

    @cached_property
    def first_splits(self) -> NDArray[np.int64]:
        """Where each tree's splits start, and where the last one's end."""
        return np.concatenate([[0], np.cumsum(self.trees["n_splits"], dtype=np.int64)])

    @cached_property
    def first_leaves(self) -> NDArray[np.int64]:
        return self.first_splits + np.arange(len(self.first_splits))

    @cached_property
    def contributions(self) -> NDArray[np.float64]:
        """The leaves' values times their trees' coefficients."""
        coefficients = np.repeat(self.trees["coefficient"], self.trees["n_splits"] + 1)
        return self.values * coefficients[:, None]  # type: ignore[no-any-return]

    @cached_property
    def is_wide(self) -> NDArray[np.bool_]:
        """For each tree, whether any leaf has more than its first value."""
        return np.logical_or.reduceat(self.contributions[:, 1:].any(1), self.first_leaves[:-1])

    def ramp_values(self, features: Features) -> NDArray[np.float64]:
        """What a linear leaf's values are multiplied by, as (width, row)."""
        return ramp_values(self.ramps, features)

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    def part(self, start: int, end: int) -> "Ensemble":
        """The trees from `start` up to `end`."""
        end = min(end, len(self.trees))
        splits = slice(self.first_splits[start], self.first_splits[end])
        leaves = slice(self.first_leaves[start], self.first_leaves[end])
        by_leaf = self.leaves[leaves], self.values[leaves]
        return Ensemble(self.base, self.trees[start:end], self.splits[splits], *by_leaf, self.ramps)

    def first_rounds(self, n_rounds: int) -> "Ensemble":
        return self.part(0, int(np.searchsorted(self.trees["round"], n_rounds)))

    @property
    def first_outputs(self) -> NDArray[np.int32]:
        """The score that each tree's first leaf adds to."""
        return self.leaves["output"][self.first_leaves[:-1]]

    @property
    def rounds_by_output(self) -> NDArray[np.int64]:
        """After how many rounds each score has its last tree. For trees with one output each."""
        ends = np.zeros(len(self.base), np.int64)
        np.maximum.at(ends, self.first_outputs, self.trees["round"] + 1)
        return ends

    def ended_at(self, rounds_by_output: NDArray[np.int64]) -> "Ensemble":
        """The first rounds of each score. For trees with one output each."""
        sizes = self.trees["n_splits"]
        kept = self.trees["round"] < rounds_by_output[self.first_outputs]
        splits, leaves = kept.repeat(sizes), kept.repeat(sizes + 1)
        by_leaf = self.leaves[leaves], self.values[leaves]
        return Ensemble(self.base, self.trees[kept], self.splits[splits], *by_leaf, self.ramps)

    def scaled(self, factor: float) -> "Ensemble":
        """With every tree's coefficient multiplied."""
        trees = self.trees.copy()
        trees["coefficient"] *= factor
        return replace(self, trees=trees)

    def extended(self, more: "Ensemble") -> "Ensemble":
        """These trees followed by those of `more`."""
        own, other = self.arrays(), more.arrays()
        names = "trees", "splits", "leaves", "values"
        return replace(self, **{name: np.concatenate([own[name], other[name]]) for name in names})

    def validate(self, n_features: int) -> None:
        """Raise ValueError unless every index is safe for kernels, which check none."""
        trees, splits = self.trees, self.splits
        expected = np.float64, FITTED_TREE, FITTED_SPLIT, FITTED_LEAF, np.float64, RAMP
        for (name, array), dtype in zip(self.arrays().items(), expected, strict=True):
            _require(array.dtype == dtype and array.ndim == 1 + (name == "values"), name)
        sizes, rounds = trees["n_splits"], trees["round"]
        _require(_are_below(sizes, MOST_LEAVES), "tree sizes")
        _require(self.first_splits[-1] == len(splits), "splits")
        _require(len(splits) + len(trees) == len(self.leaves) == len(self.values), "leaves")
        _require(not rounds[:1].any() and _are_below(rounds[1:] - rounds[:-1], 2), "rounds")
        self._validate_leaves(n_features)
        leaves, starts = splits["leaf"].copy(), self.first_splits[:-1].repeat(sizes)
        is_made_before = starts + leaves.view(np.uint32) <= np.arange(len(splits))
        _require(is_made_before.all(), "leaf numbers")
        _require(_are_below(splits["feature"], n_features), "features")
        _require(not np.isnan(splits["threshold"].copy()).any(), "thresholds")
        _require(_are_below(splits["missing_left"], 2), "directions")
        _require(np.isfinite(self.base).all() and np.isfinite(self.contributions).all(), "values")

    def _validate_leaves(self, n_features: int) -> None:
        outputs, ramps, width = self.leaves["output"], self.ramps, self.values.shape[1]
        if len(ramps):
            _require(len(self.base) == 1 and width - 1 == len(ramps) <= MOST_RAMPS, "slopes")
            check_ramps(ramps, n_features)
        else:
            _require(width in (1, len(self.base)), "values")
        n_outputs = len(self.base) if width == 1 else 1
        _require(_are_below(outputs, n_outputs), "outputs")


def _are_below(numbers: NDArray[Any], limit: int) -> bool:
    """Whether all lie from 0 up to `limit`: without their sign, negative ones are enormous."""
    # Fields of packed records are unaligned, and quicker to copy than to read in place.
    return not len(numbers) or bool(numbers.copy().view(f"u{numbers.itemsize}").max() < limit)


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"the trees' {what} are invalid")
