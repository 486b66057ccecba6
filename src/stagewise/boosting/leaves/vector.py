"""One tree for all classes: it is grown on a random mixture of their gradients."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.leaves.base import Labels, part_starts
from stagewise.boosting.shard import Floats
from stagewise.data import Features
from stagewise.data.derived.ramps import NO_RAMPS
from stagewise.losses import Objective
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import entry
from stagewise.native.team import Team
from stagewise.trees.settings import TreeSettings


class _Mixing(Bundle):
    starts: NDArray[np.int64]
    gradients: Floats
    curvatures: Floats
    mixture: Floats
    mixed: Floats  # Gradients, then curvatures.


class _Summing(Bundle):
    starts: NDArray[np.int64]
    labels: Labels
    gradients: Floats
    curvatures: Floats
    n_leaves: NDArray[np.int64]  # One cell.
    sums: Floats  # (part, output, leaf's gradient and curvature)
    l2: float
    values: Floats  # (leaf, output)


class _Adding(Bundle):
    starts: NDArray[np.int64]
    labels: Labels
    values: Floats  # (output, leaf)
    scores: Floats


class Mixture:
    """A weighted sum of the outputs' gradients, as the target of one tree."""

    is_flat = False

    def __init__(self, objective: Objective, team: Team) -> None:
        objective.skip_magnitudes()
        self._typical, self.weights = objective.loss.negligible, np.zeros(len(objective.scores))
        self._mixed = mixed = aligned_zeros((2, objective.gradients.shape[1]), np.float64)
        self.gradients, self.curvatures = mixed[:1], mixed[1:]
        starts = part_starts(objective.scores.shape[1])
        work = _Mixing(starts, objective.gradients, objective.curvatures, self.weights, mixed)
        self.update = team.prepare(_mix, work, len(starts) - 1)

    def magnitudes(self, output: int) -> list[tuple[float, float]]:
        # The typical row is taken to be as small as still matters, which no huge weight can move.
        return [(total, self._typical) for total in np.abs(self._mixed).sum(axis=1).tolist()]


class VectorLeaves:
    ramps = NO_RAMPS

    def __init__(self, objective: Objective, settings: TreeSettings, team: Team) -> None:
        self._objective, self._team = objective, team
        self._l2 = settings.l2 * objective.loss.stiffnesses[0]
        self._random = np.random.default_rng(settings.seed)
        self.target = Mixture(objective, team)

    def aim(self, number: int) -> None:
        weights = self.target.weights
        weights[:] = self._random.permutation(len(weights)) % 2
        weights -= weights.mean()
        weights /= np.sqrt(np.mean(weights**2))
        self.target.update()

    def solver(self, labels: Labels, most_leaves: int) -> Callable[[int], Floats]:
        objective, starts = self._objective, part_starts(len(labels))
        n_outputs, n_leaves = len(objective.scores), np.zeros(1, np.int64)
        sums = aligned_zeros((len(starts) - 1, n_outputs, 2 * most_leaves + 8), np.float64)
        values = np.zeros((most_leaves, n_outputs))
        derivatives = objective.gradients, objective.curvatures
        work = _Summing(starts, labels, *derivatives, n_leaves, sums, self._l2, values)
        add_up, divide = self._team.prepare(_sum, work, len(sums)), _divide.bind(work)

        def solve(count: int) -> Floats:
            n_leaves[0] = count
            add_up()
            divide()
            return values[:count].copy()

        return solve

    def adder(
        self, labels: Labels, most_leaves: int, scores: Floats, features: "Features | None" = None
    ) -> Callable[[Floats], None]:
        starts, by_output = part_starts(len(labels)), np.zeros((len(scores), most_leaves))
        run = self._team.prepare(_add, _Adding(starts, labels, by_output, scores), len(starts) - 1)

        def add(values: Floats) -> None:
            by_output[:, : len(values)] = values.T
            run()

        return add


@entry
def _mix(work: _Mixing, part: int, worker: int) -> None:
    start, end = work.starts[part], work.starts[part + 1]
    mixed_gradients, mixed_curvatures = work.mixed[0][start:end], work.mixed[1][start:end]
    for row in range(end - start):
        mixed_gradients[row] = mixed_curvatures[row] = 0.0
    for output in range(len(work.mixture)):
        gradients, curvatures = work.gradients[output][start:], work.curvatures[output][start:]
        weight = work.mixture[output]
        for row in range(end - start):
            mixed_gradients[row] += gradients[row] * weight
            mixed_curvatures[row] += curvatures[row] * (weight * weight)


@entry
def _sum(work: _Summing, part: int, worker: int) -> None:
    start = work.starts[part]
    labels: Any = work.labels[start : work.starts[part + 1]]
    for output in range(len(work.gradients)):
        gradients, curvatures = work.gradients[output][start:], work.curvatures[output][start:]
        sums = work.sums[part, output]
        for cell in range(2 * work.n_leaves[0]):
            sums[cell] = 0.0
        for row in range(len(labels)):
            own = sums[2 * labels[row] :]
            own[0], own[1] = own[0] + gradients[row], own[1] + curvatures[row]


@entry
def _divide(work: _Summing) -> None:
    for output in range(len(work.gradients)):
        sums = work.sums[0, output][: 2 * work.n_leaves[0]]
        for part in range(1, len(work.sums)):
            other = work.sums[part, output]
            for cell in range(len(sums)):
                sums[cell] += other[cell]
        for leaf in range(work.n_leaves[0]):
            curvature = sums[2 * leaf + 1] + work.l2
            work.values[leaf, output] = -sums[2 * leaf] / curvature if curvature > 0.0 else 0.0


@entry
def _add(work: _Adding, part: int, worker: int) -> None:
    start = work.starts[part]
    labels = work.labels[start : work.starts[part + 1]]
    for output in range(len(work.scores)):
        scores, values = work.scores[output][start:], work.values[output]
        for row in range(len(labels)):
            scores[row] += values[labels[row]]
