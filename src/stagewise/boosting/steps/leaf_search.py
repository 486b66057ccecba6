"""Friedman's TreeBoost: each leaf takes the value that minimises the loss of its rows."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.shard import Floats, Rule
from stagewise.boosting.steps.descent import descend
from stagewise.boosting.steps.leaf_quantiles import LeafQuantiles
from stagewise.boosting.steps.line_search import Pace
from stagewise.boosting.steps.newton import Newton
from stagewise.boosting.tree_shard import TreeShard
from stagewise.losses.objective import Objective
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.sums import Sums, add_one

_BLOCK = 4096


class LeafSearch(Newton):
    def __init__(
        self,
        objective: Objective,
        make_trial: Callable[[], Objective],
        shard: TreeShard,
        pace: Pace,
    ) -> None:
        is_pinball = objective.loss.quantiles is not None and not pace.l1
        # Exact quantiles cannot raise the loss, unless they are then clipped to be monotone.
        is_guarded = pace.forward_only or not is_pinball
        super().__init__(objective, make_trial, shard, pace, shard.team, is_guarded)
        self._constrain = shard.learner.constrain
        self._solve: Callable[[Rule], Floats] = (
            LeafQuantiles(objective, shard, pace.l2)
            if is_pinball
            else _LeafDescent(objective, make_trial(), shard, pace)
        )

    def place(self, rule: Rule) -> Rule:
        values = self._constrain(rule.model, self._solve(rule))
        return super().place(rule._replace(values=values))


class _Summing(Bundle):
    leaf_of_row: NDArray[np.uint16]
    derivatives: NDArray[np.float64]
    output: NDArray[np.int64]  # One cell.
    sums: Sums  # By leaf. One leaf's overflow spares the others.


class _LeafDescent:
    """Searches all leaves at once, with one pass over the rows for each probe."""

    def __init__(
        self, objective: Objective, trial: Objective, shard: TreeShard, pace: Pace
    ) -> None:
        self._objective, self._trial, self._pace = objective, trial, pace
        self._shift = shard.adder(objective.scores, trial.scores)
        labels, max_leaves = shard.partition.leaf_of_row, len(shard.partition.splits)
        self._output, sums = np.zeros(1, np.int64), Sums.of(max_leaves, shard.team.size)
        self._read, n_blocks = objective.share.reader(sums), -(-len(labels) // _BLOCK)
        self._sum_gradients, self._sum_curvatures = (
            shard.team.prepare(_sum_leaves, _Summing(labels, terms, self._output, sums), n_blocks)
            for terms in (trial.gradients, trial.curvatures)
        )

    def __call__(self, rule: Rule) -> Floats:
        loss, pace, self._output[0] = self._objective.loss, self._pace, rule.output
        self._trial.scores[:] = self._objective.scores
        gradients = self._probe(0.0 * rule.values)
        self._sum_curvatures()
        curvatures = self._read(len(gradients))
        signs, slopes = np.where(gradients > 0, -1.0, 1.0), pace.l1 - np.abs(gradients)
        stiffness = loss.stiffnesses[self._output[0]]
        l2, usual = pace.l2 * stiffness, stiffness * np.maximum(rule.model.curvatures, 1e-12)
        curvatures = np.where(loss.smooth & (curvatures > 0), curvatures, usual)

        def slopes_at(distances: Floats) -> Floats:
            slopes: Floats = signs * self._probe(signs * distances) + pace.l1 + l2 * distances
            return slopes

        guesses = -slopes / (curvatures + l2)
        return signs * descend(slopes_at, slopes, guesses, loss.max_step, loss.smooth)

    def _probe(self, values: Floats) -> Floats:
        """Each leaf's sum of gradients with `values` added to its rows."""
        self._shift(self._output[0], values)
        self._trial.update()
        self._sum_gradients()
        return self._read(len(values)).copy()


@entry
def _sum_leaves(work: _Summing, block: int, worker: int) -> None:
    labels, cells, terms = (
        work.leaf_of_row,
        work.sums.cells[worker],
        work.derivatives[work.output[0]],
    )
    for row in range(block * _BLOCK, min((block + 1) * _BLOCK, len(labels))):
        add_one(cells[labels[row]], terms[row])
