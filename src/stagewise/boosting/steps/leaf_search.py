"""Friedman's TreeBoost: each leaf takes the value that minimises the loss of its rows."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.shard import Floats, Rule, Shard
from stagewise.boosting.steps.choice import SEARCHABLE, Pace, StepRule, Trial
from stagewise.boosting.steps.descent import descend
from stagewise.boosting.steps.leaf_quantiles import LeafQuantiles
from stagewise.boosting.steps.least_squares import LeastSquares
from stagewise.boosting.steps.newton import Newton
from stagewise.boosting.tree_shard import TreeShard
from stagewise.losses.objective import Objective
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.sums import LONGEST_RUN, Sums, add_run
from stagewise.native.team import Team
from stagewise.trees.partition import Partition, leaf_rows


class LeafSearch(Newton):
    def __init__(
        self, objective: Objective, make_trial: Trial, shard: Shard, pace: Pace, team: Team
    ) -> None:
        assert isinstance(shard, TreeShard)
        is_pinball = objective.loss.quantiles is not None and not pace.l1
        # Exact quantiles cannot raise the loss, unless they are then clipped to be monotone.
        is_guarded = pace.forward_only or not is_pinball
        super().__init__(objective, make_trial, shard, pace, team, is_guarded)
        self._constrain = shard.learner.constrain
        self._solve: Callable[[Rule], Floats] = (
            LeafQuantiles(objective, shard, pace.l2)
            if is_pinball
            else _LeafDescent(objective, make_trial(), shard, pace)
        )

    def place(self, rule: Rule) -> Rule:
        values = self._constrain(rule.model, self._solve(rule))
        return super().place(rule._replace(values=values))


RULE = StepRule(
    LeafSearch,
    partial(LeastSquares, in_common_units=False),
    SEARCHABLE | {"separable": "ties leaves to each other; use 'newton' or 'line_search'"},
)


class _Summing(Bundle):
    partition: Partition
    derivatives: NDArray[np.float64]
    output: NDArray[np.int64]  # One cell.
    runs: NDArray[np.float64]  # (worker, term)
    sums: Sums  # By leaf. One leaf's overflow spares the others.


class _LeafDescent:
    """Searches all leaves at once, with one pass over the rows for each probe."""

    def __init__(
        self, objective: Objective, trial: Objective, shard: TreeShard, pace: Pace
    ) -> None:
        self._objective, self._trial, self._pace = objective, trial, pace
        trial.skip_magnitudes()
        self._shift = shard.adder(objective.scores, trial.scores)
        partition, team = shard.partition, shard.team
        n_stretches, max_leaves = partition.n_stretches, len(partition.splits)
        self._output, sums = np.zeros(1, np.int64), Sums.of(max_leaves, team.size)
        self._read, runs = objective.share.reader(sums), np.empty((team.size, LONGEST_RUN))
        self._sum_gradients, self._sum_curvatures = (
            team.prepare(
                _sum_leaves, _Summing(partition, terms, self._output, runs, sums), n_stretches
            )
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
def _sum_leaves(work: _Summing, stretch: int, worker: int) -> None:
    partition = work.partition
    terms = work.derivatives[work.output[0]][partition.first_rows[stretch] :]
    for leaf in range(partition.n_splits[0] + 1):
        for half in range(2):
            rows = leaf_rows(partition, stretch, leaf, half)
            for start in range(0, len(rows), LONGEST_RUN):
                run = work.runs[worker][: min(LONGEST_RUN, len(rows) - start)]
                for position in range(len(run)):
                    run[position] = terms[rows[start + position]]
                add_run(work.sums.cells[worker, leaf], run, False)
