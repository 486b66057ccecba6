"""The exact leaf search for pinball losses: a weighted quantile of each leaf's residuals."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.shard import Floats, Rule
from stagewise.boosting.tree_shard import TreeShard
from stagewise.losses.objective import Objective
from stagewise.native.bundle import Bundle, Constant
from stagewise.native.hashing import uniform
from stagewise.native.jit import entry, inlined
from stagewise.sharing.selection import Ranking, least_where, whole_weights
from stagewise.trees.partition import Partition, leaf_rows


class _Selecting(Bundle):
    partition: Partition
    targets: NDArray[np.float64]
    scores: NDArray[np.float64]
    weighted: Constant
    row_weights: NDArray[np.int64]
    levels: NDArray[np.float64]
    l2s: NDArray[np.float64]  # By output, in units of the pinball loss and of the whole weights.
    output: NDArray[np.int64]  # One cell.
    positions: NDArray[np.int64]  # (stretch, leaf): where its rows go.
    starts: NDArray[np.int64]  # Of each leaf's rows in the next two.
    residuals: NDArray[np.float64]
    weights: NDArray[np.int64]
    values: NDArray[np.float64]
    spare: NDArray[np.float64]  # (worker, row of a stretch)


class LeafQuantiles:
    def __init__(self, objective: Objective, shard: TreeShard, l2: float) -> None:
        partition, loss, self._share = shard.partition, objective.loss, objective.share
        weights, scale = np.zeros(0, np.int64), 1.0
        if objective.weights is not None:
            weights, scale = whole_weights(objective.weights, self._share)
        n_rows, max_leaves, self._team = partition.codes.n_rows, len(partition.splits), shard.team
        self._work = _Selecting(
            partition,
            np.require(objective.targets, None, ["C", "A"]),
            objective.scores,
            weighted=Constant(objective.weights is not None),
            row_weights=weights,
            levels=np.array(loss.quantiles),
            l2s=l2 * scale * np.array(loss.stiffnesses) / loss.slope,
            output=np.zeros(1, np.int64),
            positions=np.zeros((partition.n_stretches, max_leaves), np.int64),
            starts=np.zeros(max_leaves + 1, np.int64),
            residuals=np.empty(n_rows),
            weights=np.empty_like(weights),
            values=np.zeros(max_leaves),
            spare=np.empty(partition.spare_rows.shape),
        )

    def __call__(self, rule: Rule) -> Floats:
        work, n_leaves, n_stretches = self._work, len(rule.values), len(self._work.positions)
        work.output[0], counts = rule.output, work.partition.leaf_sizes()
        ends = np.cumsum(counts.T).reshape(n_leaves, n_stretches).T
        work.starts[1 : n_leaves + 1], work.positions[:, :n_leaves] = ends[-1], ends - counts
        self._team.run(_group, work, n_stretches)
        self._team.run(_select, self._narrowed(n_leaves) if self._share.peers else work, n_leaves)
        return work.values[:n_leaves] + 0.0

    def _narrowed(self, n_leaves: int) -> _Selecting:
        """All processes' rows as two for each leaf: the residuals on either side of its answer."""
        work, share, output = self._work, self._share, self._work.output[0]
        rankings = [
            Ranking(work.residuals[start:end], work.weights[start:end] if work.weighted else None)
            for start, end in pairwise(work.starts[: n_leaves + 1].tolist())
        ]
        totals = share.add([ranking.total for ranking in rankings])
        wanted, l2 = work.levels[output] * totals[:, None], work.l2s[output]
        answers = least_where(lambda at, within: within + l2 * at >= wanted, rankings, share)
        nearest, below = np.full((n_leaves, 2), np.inf), np.zeros(n_leaves, np.int64)
        for leaf, (ranking, answer) in enumerate(zip(rankings, answers, strict=True)):
            place, below[leaf] = (
                ranking.values.searchsorted(answer),
                ranking.weight_up_to(answer, "left"),
            )
            nearest[leaf, 0] = -ranking.values[place - 1] if place else np.inf
            nearest[leaf, 1] = ranking.values[place] if place < len(ranking.values) else np.inf
        nearest, below = share.combine(nearest, np.minimum) * [-1, 1], share.add(below)
        weights = np.column_stack([below, totals - below])
        starts = np.append(0, np.cumsum(np.count_nonzero(weights, axis=1)))
        rows = {"residuals": nearest[weights > 0], "weights": weights[weights > 0]}
        return replace(work, weighted=Constant(True), starts=starts, **rows)


@entry
def _group(work: _Selecting, stretch: int, worker: int) -> None:
    partition, first_row = work.partition, work.partition.first_rows[stretch]
    targets, scores = work.targets[first_row:], work.scores[work.output[0]][first_row:]
    in_order = work.spare[worker]  # One array in cache is quicker to gather from than two.
    for row in range(partition.first_rows[stretch + 1] - first_row):
        in_order[row] = targets[row] - scores[row]
    for leaf in range(partition.n_splits[0] + 1):
        start = work.positions[stretch, leaf]
        for half in range(2):
            rows, residuals = leaf_rows(partition, stretch, leaf, half), work.residuals[start:]
            for position in range(len(rows)):
                residuals[position] = in_order[rows[position]]
                if work.weighted:
                    work.weights[start + position] = work.row_weights[first_row + rows[position]]
            start += len(rows)


@inlined
def _weigh(work: _Selecting, start: int, end: int, pivot: float) -> tuple[int, int]:
    """The weight of the residuals below the pivot, and of those up to it."""
    residuals, below, within = work.residuals, 0, 0
    for position in range(start, end):
        weight = work.weights[position] if work.weighted else 1
        below += weight if residuals[position] < pivot else 0
        within += weight if residuals[position] <= pivot else 0
    return below, within


@entry
def _select(work: _Selecting, leaf: int, worker: int) -> None:
    """Quickselect for the least v at which weight(residual ≤ v) + λv reaches the level's share."""
    start, end, residuals = work.starts[leaf], work.starts[leaf + 1], work.residuals
    wanted = work.levels[work.output[0]] * _weigh(work, start, end, np.inf)[1]
    least, greatest, turn, passed, l2 = -np.inf, np.inf, 0, 0, work.l2s[work.output[0]]
    while start < end:
        turn += 1
        pivot = residuals[start + int(uniform(turn, leaf) * (end - start))]
        below, within = _weigh(work, start, end, pivot)
        is_too_high = passed + below + l2 * pivot >= wanted
        if is_too_high:
            greatest = pivot
        elif passed + within + l2 * pivot >= wanted:
            least = greatest = pivot
            break
        else:
            least, passed = pivot, passed + within
        kept, side = start, -1.0 if is_too_high else 1.0
        for position in range(start, end):
            residuals[kept] = residual = residuals[position]
            if work.weighted:
                work.weights[kept] = work.weights[position]
            kept += residual * side > pivot * side
        end = kept
    # Between two residuals only the penalty has a slope.
    value = (wanted - passed) / l2 if l2 > 0.0 else least if least > -np.inf else greatest
    work.values[leaf] = min(max(value, least), greatest)
