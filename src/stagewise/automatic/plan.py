"""Turn an effort into recipes, within what the user's settings, the loss and the clock allow."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.automatic.clock import Clock
from stagewise.automatic.effort import Effort, Member
from stagewise.boosting.dataset import Dataset
from stagewise.boosting.recipe import Recipe
from stagewise.boosting.wide_shard import WideLeaves
from stagewise.losses import Loss, Softmax

_DEEPEST_SYMMETRIC = 8
_ROWS_PER_LEAF, _ROWS_PER_BIN, _ROWS_PER_RARE_ROW = 60, 30, 10
_SMALL_CELLS = 1_000_000
_MOST_VALUES = 1 << 24  # In a member's vector leaves.
_USUAL_ROUNDS, _HIGHEST_RATE = 200, 0.5
# Under a time limit, the search for features may cost a fifth of the rounds that fit into it.
_PROBE_ROUNDS, _FEWEST_PROBE_ROWS = 600, 4000
_VALUES_PER_CLASS = 6  # A class costs a vector leaf about as much as this many features do.


@dataclass(frozen=True)
class Freedom:
    """The parameters that the user has given, and how parameters make a recipe."""

    given: Mapping[str, Any]
    recipe_of: Callable[[dict[str, Any]], Recipe]
    effort: Effort
    clock: Clock

    def plain_recipe(self) -> Recipe:
        """For a single member without derived features."""
        return self.recipe_of({"learning_rate": self.effort.plain_rate, **self.given})

    @property
    def may_combine_columns(self) -> bool:
        """Whoever limits interactions, by name or by tiny trees, must get none by the back door."""
        is_tiny = min(self.given.get("max_depth", 3), self.given.get("max_leaves", 4) - 1) < 3
        return not (is_tiny or "interactions" in self.given)


class Plan:
    def __init__(self, freedom: Freedom, loss: Loss, n_outputs: int, rows: Dataset) -> None:
        given, self._freedom, self._n_outputs = freedom.given, freedom, n_outputs
        self._n_rows = self._worth = rows.table.n_rows
        if (classes := loss.strata(rows.targets)) is not None:
            # Beside a dominant class, it is the other rows that a table can teach by.
            n_others = len(classes) - int(np.bincount(classes).max())
            self._worth = min(self._n_rows, _ROWS_PER_RARE_ROW * n_others + 1)
        is_newton = loss.smooth and given.get("step", "auto") in ("auto", "newton")
        is_bound = given.get("l1") or any(given.get("monotone", {}).values())
        is_free = is_newton and not is_bound and given.get("subsample", 1) == 1
        self.vector_leaves = WideLeaves() if is_free and isinstance(loss, Softmax) else None
        # Only plain Newton steps on all rows can be taken again from the splits alone.
        self.can_replay = is_free and (n_outputs == 1 or self.vector_leaves is not None)
        self.trees_per_round = 1 if self.can_replay else n_outputs
        # One small held-out set says little, and a small table can afford several.
        least = freedom.effort.n_splits
        n_splits = int(np.clip(freedom.effort.split_rows // self._worth, least, least + 2))
        is_small = self._n_rows * rows.table.n_columns <= _SMALL_CELLS
        self.n_splits = (n_splits if is_small else least) if self.can_replay else 1

    def probe_rows(self, n_values: float) -> int:
        """How many rows the search for derived features may use; 0 for no search."""
        most = min(self._freedom.effort.probe_rows, self._n_rows)
        while most >= min(self._n_rows, _FEWEST_PROBE_ROWS) and self._freedom.may_combine_columns:
            if self._rounds(most, n_values) >= _PROBE_ROUNDS:
                return most
            most //= 2
        return 0

    def members(self, n_values: float, n_splits: int) -> tuple[list[Member], int]:
        """The members and the splits that there is time for, at rates that suit rows and time."""
        effort, rounds = self._freedom.effort, self._rounds(self._n_rows, n_values)
        members: Sequence[Member] = (
            effort.members if self.vector_leaves is None else effort.class_members
        )
        n_runs = int(np.clip(rounds / _USUAL_ROUNDS, 1, 1000))
        # Many rows can bear longer steps, and would otherwise need very many.
        haste = max(1.0, (self._n_rows / 30_000) ** 0.3, _USUAL_ROUNDS / (rounds + 1))
        if self.vector_leaves:  # So would many classes, as a tree serves few of them well.
            haste *= max(1.0, self._n_outputs / 25) ** 0.5
        rates = [min(member.learning_rate * haste, _HIGHEST_RATE) for member in members[:n_runs]]
        chosen = [replace(m, learning_rate=rate) for m, rate in zip(members, rates, strict=False)]
        return chosen, max(1, min(n_splits, n_runs // len(chosen)))

    def _rounds(self, n_rows: int, n_values: float) -> float:
        per_class = _VALUES_PER_CLASS * self._n_outputs if self.vector_leaves else 0
        trees = self._freedom.clock.affordable_trees(n_rows, n_values + per_class)
        return trees / self.trees_per_round

    def recipe(self, member: Member, turn: int, ramps: NDArray[np.void]) -> Recipe:
        given, open_ones = self._freedom.given, dict(member.trees)
        room = max(self._worth // _ROWS_PER_LEAF, 8)
        for name, most in ("max_leaves", room), ("max_depth", room.bit_length()):
            open_ones[name] = min(open_ones.get(name, 0), most)
        depth, leaves = given.get("max_depth"), given.get("max_leaves")
        if depth or leaves:
            open_ones |= {"max_depth": depth, "max_leaves": leaves}
        is_large = min(depth or 64, int(leaves or 1 << 64).bit_length() - 1) > _DEEPEST_SYMMETRIC
        if "interactions" in given or ((depth or leaves) and is_large):
            open_ones["growth"] = open_ones["growth"].replace("symmetric", "depthwise")
        open_ones["learning_rate"] = round(member.learning_rate, 3)
        # Members whose bins differ have their steps in different places, so the blend is smoother.
        open_ones["max_bins"] = int(
            np.clip(self._n_rows // _ROWS_PER_BIN, 32, 255) * (1 - turn * 0.11 % 0.5)
        )
        recipe = self._freedom.recipe_of({k: v for k, v in open_ones.items() if v} | dict(given))
        trees = replace(recipe.trees, seed=(recipe.trees.seed + turn * 0x9E3779B9) % 2**63)
        if self.vector_leaves:
            most = _MOST_VALUES // (self._n_outputs * trees.leaf_limit(self._n_rows))
            trees = replace(trees, min_curvature=min(trees.min_curvature, 0.01))
            return replace(
                recipe,
                n_rounds=min(
                    recipe.n_rounds, max(most, _USUAL_ROUNDS), self._freedom.effort.class_rounds
                ),
                trees=trees,
                wide_leaves=self.vector_leaves,
            )
        is_linear = member.slope_ridge and len(ramps) and self.can_replay
        leaves = WideLeaves(ramps, member.slope_ridge) if is_linear else None
        return replace(recipe, trees=trees, wide_leaves=leaves)
