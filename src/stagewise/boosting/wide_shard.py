"""A shard whose trees have wide leaves."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.leaves.base import LeafModel
from stagewise.boosting.leaves.linear import LinearLeaves
from stagewise.boosting.leaves.vector import VectorLeaves
from stagewise.boosting.shard import Adder, Floats, Rule, Stage
from stagewise.boosting.tree_shard import TreeShard
from stagewise.data import Features
from stagewise.data.derived.ramps import NO_RAMPS
from stagewise.losses import Objective
from stagewise.native.team import Team
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.settings import TreeSettings


@dataclass(frozen=True, eq=False)
class WideLeaves:
    """Linear leaves if there are `ramps`, and otherwise one value for each score."""

    ramps: NDArray[np.void] = field(default_factory=NO_RAMPS.copy)
    ridge: float = 1.0  # The penalty on slopes, counted like l2.

    def model(
        self, objective: Objective, features: Features, settings: TreeSettings, team: Team
    ) -> LeafModel:
        if len(self.ramps):
            return LinearLeaves(objective, features, self.ramps, self.ridge, settings, team)
        return VectorLeaves(objective, settings, team)


class WideShard:
    """`trees` choose the splits, and `leaves` the values."""

    is_wide = True

    def __init__(self, trees: TreeShard, leaves: LeafModel) -> None:
        self._trees, self._leaves, self.by_row, self.keep = trees, leaves, trees.by_row, trees.keep
        self._labels, self._most_leaves = trees.partition.leaf_of_row, len(trees.partition.splits)
        self._solve = leaves.solver(self._labels, self._most_leaves)

    def fit(self, number: int, output: int) -> Rule:
        self._leaves.aim(number)
        shape = self._trees.fit(number, 0).model
        return Rule(shape, self._solve(len(shape.counts)), 0)

    def adder(self, sources: Floats, targets: Floats) -> Adder:
        assert sources is targets
        add = self._leaves.adder(self._labels, self._most_leaves, targets)
        return lambda _, values: add(values)

    def follower(self, features: Features, scores: Floats) -> Callable[[Stage], None]:
        partition, route = self._trees.router(features)
        add = self._leaves.adder(partition.leaf_of_row, self._most_leaves, scores, features)

        def follow(stage: Stage) -> None:
            route(stage)
            add(stage.rule.values * stage.coefficient)

        return follow

    def assemble(self, stages: list[Stage], base: Floats) -> Ensemble:
        return replace(self._trees.assemble(stages, base), ramps=self._leaves.ramps)
