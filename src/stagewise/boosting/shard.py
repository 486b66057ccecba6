"""Rows in one process: their codes, scores and leaves. Only sums ever leave a shard."""

import math

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.codes import Codes
from stagewise.binning.fields import Fields
from stagewise.losses.objective import Objective
from stagewise.native.team import Team
from stagewise.trees.fixed_point import Derivatives, Magnitude
from stagewise.trees.learner import Shape, TreeLearner
from stagewise.trees.leaves import Routing, Scoring, add_leaf_values, route_rows
from stagewise.trees.partition import Partition
from stagewise.trees.settings import TreeSettings


class Shard:
    def __init__(self, objective: Objective, codes: Codes, max_leaves: int, team: Team) -> None:
        self.objective = objective
        self._partition = partition = Partition.of(codes, max_leaves, team.size)
        output = np.zeros(1, np.int64)
        self._scoring = Scoring(partition, objective.scores, np.zeros(max_leaves), output)
        self._add = team.prepare(add_leaf_values, self._scoring, partition.n_stretches)

    def add(self, output: int, values: NDArray[np.float64]) -> None:
        """Add to each row's score the value of its leaf in the latest tree."""
        self._scoring.output[0], self._scoring.values[: len(values)] = output, values
        self._add()


class TrainingShard(Shard):
    def __init__(
        self, objective: Objective, codes: Codes, fields: Fields, settings: TreeSettings, team: Team
    ) -> None:
        super().__init__(objective, codes, settings.leaf_limit(codes.n_rows), team)
        derivatives = Derivatives(
            objective.gradients, objective.curvatures, np.zeros(2, np.int64), *np.zeros((2, 2))
        )
        self._learner = TreeLearner(settings, fields, self._partition, derivatives, team)

    def fit_tree(self, number: int, output: int) -> Shape:
        """Grow the model's tree `number` on the objective's latest derivatives."""
        gradient, curvature = (Magnitude(*sizes) for sizes in self.objective.magnitudes(output))
        if not math.isfinite(gradient.total + curvature.total):
            raise ValueError(
                "the loss's derivatives overflowed; check the size of the target, the offset, "
                "the weights and learning_rate"
            )
        return self._learner.fit(number, output, gradient, curvature)


class HeldOutShard(Shard):
    def __init__(self, objective: Objective, codes: Codes, max_leaves: int, team: Team) -> None:
        super().__init__(objective, codes, max_leaves, team)
        routing = Routing(self._partition, self._partition.splitter())
        self._route = team.prepare(route_rows, routing, self._partition.n_stretches)

    def route(self, splits: NDArray[np.void]) -> None:
        """Make the tree with these splits the latest."""
        self._partition.splits[: len(splits)], self._partition.n_splits[0] = splits, len(splits)
        self._route()
