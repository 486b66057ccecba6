"""The exact leaf search for pinball losses: a weighted quantile of each leaf's residuals."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.shard import Floats, Rule
from stagewise.boosting.tree_shard import TreeShard
from stagewise.losses.objective import Objective
from stagewise.native.bundle import Bundle, Constant
from stagewise.native.hashing import uniform
from stagewise.native.jit import entry, inlined
from stagewise.trees.partition import Partition


class _Selecting(Bundle):
    partition: Partition
    targets: NDArray[np.float64]
    scores: NDArray[np.float64]
    weighted: Constant
    row_weights: NDArray[np.float64]
    levels: NDArray[np.float64]
    l2s: NDArray[np.float64]  # By output, in units of the pinball loss.
    output: NDArray[np.int64]  # One cell.
    positions: NDArray[np.int64]  # (stretch, leaf): first a count of rows, then where they go.
    starts: NDArray[np.int64]  # Of each leaf's rows in the next two.
    residuals: NDArray[np.float64]
    weights: NDArray[np.float64]
    values: NDArray[np.float64]


class LeafQuantiles:
    def __init__(self, objective: Objective, shard: TreeShard, l2: float) -> None:
        partition, loss, weights = shard.partition, objective.loss, objective.weights
        n_rows, max_leaves, self._team = partition.codes.n_rows, len(partition.splits), shard.team
        self._work = _Selecting(
            partition,
            np.require(objective.targets, None, ["C", "A"]),
            objective.scores,
            weighted=Constant(weights is not None),
            row_weights=np.zeros(0) if weights is None else weights,
            levels=np.array(loss.quantiles),
            l2s=l2 * np.array(loss.stiffnesses) / loss.slope,
            output=np.zeros(1, np.int64),
            positions=np.zeros((partition.n_stretches, max_leaves + 8), np.int64),
            starts=np.zeros(max_leaves + 1, np.int64),
            residuals=np.empty(n_rows),
            weights=np.empty(0 if weights is None else n_rows),
            values=np.zeros(max_leaves),
        )

    def __call__(self, rule: Rule) -> Floats:
        work, n_leaves, n_stretches = self._work, len(rule.values), len(self._work.positions)
        work.output[0], counts = rule.output, work.positions[:, :n_leaves]
        counts.fill(0)
        self._team.run(_count, work, n_stretches)
        ends = np.cumsum(counts.T).reshape(n_leaves, n_stretches).T
        work.starts[1 : n_leaves + 1], counts[:] = ends[-1], ends - counts
        self._team.run(_group, work, n_stretches)
        self._team.run(_select, work, n_leaves)
        return work.values[:n_leaves].copy()


@entry
def _count(work: _Selecting, stretch: int, worker: int) -> None:
    labels, counts = work.partition.leaf_of_row, work.positions[stretch]
    for row in range(work.partition.first_rows[stretch], work.partition.first_rows[stretch + 1]):
        counts[labels[row]] += 1


@entry
def _group(work: _Selecting, stretch: int, worker: int) -> None:
    labels, positions = work.partition.leaf_of_row, work.positions[stretch]
    scores = work.scores[work.output[0]]
    for row in range(work.partition.first_rows[stretch], work.partition.first_rows[stretch + 1]):
        position = positions[labels[row]]
        positions[labels[row]] = position + 1
        work.residuals[position] = work.targets[row] - scores[row]
        if work.weighted:
            work.weights[position] = work.row_weights[row]


@inlined
def _weigh(work: _Selecting, start: int, end: int, pivot: float) -> tuple[Any, Any]:
    """The weight of the residuals below the pivot, and of those up to it."""
    residuals, n_below, n_within, below, within = work.residuals, 0, 0, 0.0, 0.0
    for position in range(start, end):
        if work.weighted:
            below += work.weights[position] * (residuals[position] < pivot)
            within += work.weights[position] * (residuals[position] <= pivot)
        else:
            n_below += residuals[position] < pivot
            n_within += residuals[position] <= pivot
    return below + n_below, within + n_within


@entry
def _select(work: _Selecting, leaf: int, worker: int) -> None:
    """Quickselect for the least v at which weight(residual ≤ v) + λv reaches the level's share."""
    start, end, residuals = work.starts[leaf], work.starts[leaf + 1], work.residuals
    wanted = work.levels[work.output[0]] * _weigh(work, start, end, np.inf)[1]
    least, greatest, turn, l2 = -np.inf, np.inf, 0, work.l2s[work.output[0]]
    while start < end:
        turn += 1
        pivot = residuals[start + int(uniform(turn, leaf) * (end - start))]
        below, within = _weigh(work, start, end, pivot)
        is_too_high = below + l2 * pivot >= wanted
        if is_too_high:
            greatest = pivot
        elif within + l2 * pivot >= wanted:
            least = greatest = pivot
            break
        else:
            least, wanted = pivot, wanted - within
        kept, side = start, -1.0 if is_too_high else 1.0
        for position in range(start, end):
            residuals[kept] = residual = residuals[position]
            if work.weighted:
                work.weights[kept] = work.weights[position]
            kept += residual * side > pivot * side
        end = kept
    # Between two residuals only the penalty has a slope.
    value = wanted / l2 if l2 > 0.0 else least if least > -np.inf else greatest
    work.values[leaf] = min(max(value, least), greatest)
