"""Leaves that are ridge regressions on a few ramps, which all trees of a model share."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.leaves.base import Labels, part_starts
from stagewise.boosting.shard import Floats
from stagewise.data import Features
from stagewise.data.derived.ramps import MOST_RAMPS, ramp_values
from stagewise.losses import Objective
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import entry
from stagewise.native.lanes import load, store, total
from stagewise.native.team import Team
from stagewise.trees.settings import TreeSettings

_WIDTH = MOST_RAMPS + 1
_HALF = _WIDTH // 2
# A leaf's sums: Σ g·z, the first four lines of Σ h·z·zᵀ, and the second halves of the other four.
_TOP, _CORNER, _SIZE = _WIDTH, _WIDTH + _HALF * _WIDTH, _WIDTH + _HALF * (_WIDTH + _HALF)


class _Summing(Bundle):
    starts: NDArray[np.int64]
    labels: Labels
    factors: Floats  # (row, 1 and the ramps)
    gradients: Floats
    curvatures: Floats
    n_leaves: NDArray[np.int64]  # One cell.
    sums: Floats  # (part, leaf, sum)
    penalties: Floats  # For the constant and each slope.
    systems: Floats  # (worker, equation, coefficient), with the right-hand side as a last equation.
    values: Floats  # (leaf, value)


class _Adding(Bundle):
    starts: NDArray[np.int64]
    labels: Labels
    factors: Floats
    values: Floats
    scores: Floats


class LinearLeaves:
    def __init__(
        self,
        objective: Objective,
        features: Features,
        ramps: NDArray[np.void],
        ridge: float,
        settings: TreeSettings,
        team: Team,
    ) -> None:
        self.target, self.ramps, self._team = objective, ramps, team
        self._factors = self._factors_of(features)
        penalties = np.append(settings.l2 + 1e-6, np.full(MOST_RAMPS, ridge))
        self._penalties = penalties * objective.loss.stiffnesses[0]

    def aim(self, number: int) -> None:
        pass

    def solver(self, labels: Labels, most_leaves: int) -> Callable[[int], Floats]:
        starts, n_leaves, team = part_starts(len(labels)), np.zeros(1, np.int64), self._team
        work = _Summing(
            starts,
            labels,
            self._factors,
            self.target.gradients[0],
            self.target.curvatures[0],
            n_leaves,
            sums=aligned_zeros((len(starts) - 1, most_leaves, _SIZE), np.float64),
            penalties=self._penalties,
            systems=aligned_zeros((team.size, _WIDTH + 1, _WIDTH), np.float64),
            values=aligned_zeros((most_leaves, _WIDTH), np.float64),
        )
        add_up = team.prepare(_sum, work, len(starts) - 1)
        solve_all = team.prepare(_solve, work, team.size)

        def solve(count: int) -> Floats:
            n_leaves[0] = count
            add_up()
            solve_all()
            return work.values[:count, : 1 + len(self.ramps)].copy()

        return solve

    def adder(
        self, labels: Labels, most_leaves: int, scores: Floats, features: "Features | None" = None
    ) -> Callable[[Floats], None]:
        factors = self._factors if features is None else self._factors_of(features)
        starts, padded = part_starts(len(labels)), aligned_zeros((most_leaves, _WIDTH), np.float64)
        work = _Adding(starts, labels, factors, padded, scores[0])
        run = self._team.prepare(_add, work, len(starts) - 1)

        def add(values: Floats) -> None:
            padded[: len(values), : values.shape[1]] = values
            run()

        return add

    def _factors_of(self, features: Features) -> Floats:
        lines = ramp_values(self.ramps, features)
        factors = aligned_zeros((lines.shape[1], _WIDTH), np.float64)
        factors[:, : len(lines)] = lines.T
        return factors


@entry
def _sum(work: _Summing, part: int, worker: int) -> None:
    by_leaf = work.sums[part]
    for leaf in range(work.n_leaves[0]):
        for cell in range(_SIZE):
            by_leaf[leaf, cell] = 0.0
    for row in range(work.starts[part], work.starts[part + 1]):
        sums, factors = by_leaf[work.labels[row]], work.factors[row]
        whole, curvature = load(factors, 0, _WIDTH), work.curvatures[row]
        store(sums, 0, load(sums, 0, _WIDTH) + whole * work.gradients[row])
        weighted, second_half = whole * curvature, load(factors, _HALF, _HALF) * curvature
        for line in range(_HALF):
            top, corner = _TOP + line * _WIDTH, _CORNER + line * _HALF
            store(sums, top, load(sums, top, _WIDTH) + weighted * factors[line])
            store(sums, corner, load(sums, corner, _HALF) + second_half * factors[_HALF + line])


@entry
def _solve(work: _Summing, task: int, worker: int) -> None:
    """Gauss-Jordan elimination by columns, which needs no pivoting as the ridge is positive."""
    system, n_leaves, n_tasks = work.systems[worker], work.n_leaves[0], len(work.systems)
    for leaf in range(n_leaves * task // n_tasks, n_leaves * (task + 1) // n_tasks):
        sums = work.sums[0, leaf]
        for part in range(1, len(work.sums)):
            store(sums, 0, load(sums, 0, _SIZE) + load(work.sums[part, leaf], 0, _SIZE))
        store(system[_WIDTH], 0, load(sums, 0, _WIDTH))
        for line in range(_HALF):
            store(system[line], 0, load(sums, _TOP + line * _WIDTH, _WIDTH))
            store(system[_HALF + line], _HALF, load(sums, _CORNER + line * _HALF, _HALF))
            for column in range(_HALF):
                system[_HALF + line, column] = sums[_TOP + column * _WIDTH + _HALF + line]
        for line in range(_WIDTH):
            # The second term keeps the ridge from vanishing beside an enormous weight.
            system[line, line] += work.penalties[line] + 1e-9 * system[0, 0]
        for line in range(_WIDTH):
            inverse = 1.0 / system[line, line]
            pivot = load(system[line], 0, _WIDTH)
            for later in range(line + 1, _WIDTH + 1):
                own = system[later]
                factor = own[line] * inverse
                store(own, 0, load(own, 0, _WIDTH) - pivot * factor)
                own[line] = factor
        store(work.values[leaf], 0, 0.0 - load(system[_WIDTH], 0, _WIDTH))


@entry
def _add(work: _Adding, part: int, worker: int) -> None:
    for row in range(work.starts[part], work.starts[part + 1]):
        values = load(work.values[work.labels[row]], 0, _WIDTH)
        work.scores[row] += total(values * load(work.factors[row], 0, _WIDTH))
