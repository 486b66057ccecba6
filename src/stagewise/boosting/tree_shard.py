"""A shard whose weak learner is the built-in tree."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.bins import Bins
from stagewise.binning.codes import encode
from stagewise.binning.fields import VECTOR, arrange_dense, arrange_sparse
from stagewise.boosting.shard import Adder, Floats, Rule, Stage, Target
from stagewise.data import Features
from stagewise.native.team import Team
from stagewise.sharing import ALONE, Share
from stagewise.trees.constraints import Constraints
from stagewise.trees.ensemble import FITTED_LEAF, FITTED_SPLIT, FITTED_TREE, Ensemble
from stagewise.trees.fixed_point import NO_CLASSES, Derivatives
from stagewise.trees.learner import Shape, TreeLearner
from stagewise.trees.leaves import Adding, Routing, add_leaf_values, route_rows
from stagewise.trees.partition import Partition
from stagewise.trees.settings import TreeSettings
from stagewise.trees.workspace import Ground

OVERFLOW = (
    "the scores or the loss's derivatives overflowed or are not finite; check the size of the "
    "target, the offset, the weights and learning_rate"
)


class TreeShard:
    """`width` is the number of the target's outputs that one tree fits together.

    With `classes`, the target has one gradient for each row, which is that of the row's class.
    `stiffnesses` are each output's typical curvature, in which l2 and a leaf's minimum are counted.
    """

    is_wide = False

    def __init__(
        self,
        features: Features,
        bins: Bins,
        target: Target,
        settings: TreeSettings,
        constraints: Constraints,
        team: Team,
        width: int = 1,
        share: Share = ALONE,
        classes: NDArray[np.int16] = NO_CLASSES,
        stiffnesses: tuple[float, ...] = (),
    ) -> None:
        self._bins, self._target, self.team = bins, target, team
        stiffnesses = stiffnesses or (1.0,) * len(target.gradients)
        # Every edge, and missing values against the rest, with either side for missing values.
        self.n_possible_splits = 2 * int(bins.counts.sum())
        padding = VECTOR if width == 1 else 1
        self._has_peers = bool(share.peers)
        n_rows = share.count(len(features[0]) if isinstance(features, list) else features.shape[0])
        max_leaves = settings.leaf_limit(n_rows)
        if isinstance(features, list):
            # Processes add their histograms together, so they need one layout.
            self._fields = arrange_dense(
                bins, n_rows, share.combine(team.size, max), max_leaves, padding
            )
        else:
            self._fields = arrange_sparse(bins, int(share.add(features.nnz)) // n_rows, padding)
        codes = encode(features, bins, self._fields, team, training=True)
        self.partition = Partition.of(codes, max_leaves, team.size, share)
        current, scales = np.array([0, 0, 0, target.is_flat], np.int64), np.zeros((2, 2))
        derivatives = Derivatives(
            target.gradients, target.curvatures, width, classes, current, *scales
        )
        ground = Ground(
            settings, constraints, self._fields, self.partition, derivatives, team, share
        )
        self.learner = TreeLearner(ground, stiffnesses)

    def fit(self, number: int, output: int) -> Rule:
        if not self._has_peers:  # Waiting for other processes would look like a lack of cores.
            self.team.review()
        gradient, curvature = self._target.magnitudes(output)
        if not math.isfinite(gradient[0] + curvature[0]):
            raise ValueError(OVERFLOW)
        shape, values = self.learner.fit(number, output, gradient, curvature)
        return Rule(shape, values, output)

    def by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.take(self.partition.leaf_of_row)

    def adder(self, sources: Floats, targets: Floats) -> Adder:
        return self._adder(self.partition, sources, targets)

    def router(self, features: Features) -> tuple[Partition, Callable[[Stage], None]]:
        """A partition of other rows, and a function that labels them with a stage's leaves."""
        codes = encode(features, self._bins, self._fields, self.team, training=False)
        partition = Partition.of(codes, len(self.partition.splits), self.team.size)
        routing = Routing(partition, partition.splitter())
        run = self.team.prepare(route_rows, routing, partition.n_stretches)

        def route(stage: Stage) -> None:
            partition.adopt(stage.rule.model.splits)
            run()

        return partition, route

    def follower(self, features: Features, scores: Floats) -> Callable[[Stage], None]:
        partition, route = self.router(features)
        add = self._adder(partition, scores, scores)

        def follow(stage: Stage) -> None:
            route(stage)
            add(int(stage.rule.output), stage.rule.values * stage.coefficient)

        return follow

    def keep(self, rule: Rule) -> Rule:
        return rule

    def assemble(self, stages: list[Stage], base: Floats) -> Ensemble:
        rules = [stage.rule for stage in stages]
        trees = [(len(rule.values) - 1, number, weight) for number, rule, weight in stages]
        shapes = Shape.joined([rule.model for rule in rules])
        coded = shapes.splits
        splits = np.zeros(len(coded), FITTED_SPLIT)
        for name in "leaf", "missing_left", "gain":
            splits[name] = coded[name]
        splits["feature"] = self._fields.table["feature"][coded["field"]]
        splits["threshold"] = self._bins.thresholds(splits["feature"], coded["last_bin"])
        leaves = np.zeros(len(splits) + len(trees), FITTED_LEAF)
        values = np.zeros((0, 1))
        if rules:
            values = np.concatenate([rule.values for rule in rules]).reshape(len(leaves), -1)
            outputs: list[Any] = [rule.output for rule in rules]
            if all(isinstance(output, int) for output in outputs):
                leaves["output"] = np.repeat(outputs, [len(rule.values) for rule in rules])
            else:
                by_leaf = [np.full(len(rule.values), rule.output) for rule in rules]
                leaves["output"] = np.concatenate(by_leaf)
            leaves["n_rows"], leaves["curvature"] = shapes.counts, shapes.curvatures
        return Ensemble(base, np.array(trees, FITTED_TREE), splits, leaves, values)

    def _adder(self, partition: Partition, sources: Floats, targets: Floats) -> Adder:
        cells, current = np.zeros(len(partition.splits)), np.zeros(1, np.int64)
        adding = Adding(partition, sources, targets, cells, current)
        run = self.team.prepare(add_leaf_values, adding, partition.n_stretches)

        def add(output: int, values: Floats) -> None:
            current[0], cells[: len(values)] = output, values
            run()

        return add
