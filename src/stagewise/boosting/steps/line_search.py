"""One step size per round: the γ that minimises the loss along the round's rules."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.shard import Floats, Rule, Shard
from stagewise.boosting.steps.descent import descend
from stagewise.losses.objective import Objective
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.lanes import load, repeat, total
from stagewise.native.team import Team

_BLOCK = 4096  # Sums are by fixed blocks, so that threads cannot change them.
_LANES = 8


class Pace(NamedTuple):
    """Shrinkage, and the penalty l1·|v| + l2·stiffness·v²/2 on each unshrunk leaf value v."""

    learning_rate: float
    l1: float = 0.0
    l2: float = 0.0
    forward_only: bool = False  # A negative step would turn monotone rules round.


class _Move(Bundle):
    origin: NDArray[np.float64]  # (output, row)
    direction: NDArray[np.float64]
    distance: NDArray[np.float64]  # One cell.
    end: NDArray[np.float64]


class _Slope(Bundle):
    direction: NDArray[np.float64]  # Padded with zeros, like the derivatives.
    gradients: NDArray[np.float64]
    curvatures: NDArray[np.float64]
    sums: NDArray[np.float64]  # For each block, the first and second derivative.


class Line:
    """The loss along a direction from the objective's scores. `trial` is a second objective."""

    def __init__(self, objective: Objective, trial: Objective, pace: Pace, team: Team) -> None:
        self._objective, self._trial, self._pace = objective, trial, pace
        self.direction = direction = np.zeros(objective.gradients.shape)
        self._distance, n_blocks = np.zeros(1), -(-len(direction[0]) // _BLOCK)
        self._sums = np.zeros((n_blocks, 2))
        self._go, self._try = (
            team.prepare(_move, _Move(objective.scores, direction, self._distance, end), n_blocks)
            for end in (objective.scores, trial.scores)
        )
        self._measure_here, self._measure_trial = (
            team.prepare(
                _slope, _Slope(direction, at.gradients, at.curvatures, self._sums), n_blocks
            )
            for at in (objective, trial)
        )

    def step(self, values: list[Floats]) -> float:
        """Find γ for a direction made of each output's `values`, and take its shrunk step."""
        loss, pace, longest, lasso, ridge = self._objective.loss, self._pace, 0.0, 0.0, 0.0
        for sizes, stiffness in zip(map(np.abs, values), loss.stiffnesses, strict=True):
            longest, lasso = max(longest, sizes.max()), lasso + pace.l1 * sizes.sum()
            ridge += pace.l2 * stiffness * np.sum(sizes**2)
        self._measure_here()
        slope, curvature = np.add.reduce(self._sums).tolist()
        sign = 1.0 if slope <= 0 or pace.forward_only else -1.0
        if not (loss.smooth and 0 < curvature < math.inf):
            curvature = np.sum(loss.stiffnesses * np.square(self.direction).sum(axis=1))

        def slopes_at(distances: Floats) -> Floats:
            self._distance[0] = sign * distances[0]
            self._try()
            if not math.isfinite(self._trial.update()):
                return np.full(1, np.nan)
            self._measure_trial()
            return sign * np.add.reduce(self._sums)[:1] + lasso + ridge * distances  # type: ignore

        size = np.zeros(1)
        if curvature + ridge > 0 and longest > 0:
            first, cap = np.array([sign * slope + lasso]), loss.max_step / longest
            size = descend(slopes_at, first, -first / (curvature + ridge), 64 * cap, loss.smooth)
            if size[0] > cap and slopes_at(2 * size)[0] <= 0:  # There is no finite minimiser.
                size[0] = cap
        step_size = float(sign * size[0])
        self._distance[0] = pace.learning_rate * step_size
        self._go()
        return step_size


class LineSearch:
    def __init__(
        self, objective: Objective, trial: Objective, shard: Shard, pace: Pace, team: Team
    ) -> None:
        self.n_rules, self._objective, self._pace = len(objective.scores), objective, pace
        self._line = Line(objective, trial, pace, team)
        self._point = shard.adder(np.zeros(objective.scores.shape), self._line.direction)
        self._values: list[Floats] = []
        objective.update()

    def place(self, rule: Rule) -> Rule:
        self._point(int(rule.output), rule.values)
        self._values.append(rule.values)
        return rule

    def finish(self) -> tuple[float, dict[str, float]]:
        values, self._values = self._values, []
        size = self._line.step(values)
        figures = {"train_loss": self._objective.update(), "step_size": size}
        return self._pace.learning_rate * size, figures


@entry
def _move(work: _Move, block: int, worker: int) -> None:
    distance = work.distance[0]
    for output in range(len(work.origin)):
        origin, direction, end = work.origin[output], work.direction[output], work.end[output]
        for row in range(block * _BLOCK, min((block + 1) * _BLOCK, len(origin))):
            end[row] = origin[row] + direction[row] * distance


@entry
def _slope(work: _Slope, block: int, worker: int) -> None:
    first = second = repeat(work.sums, 0.0, _LANES)
    for output in range(len(work.direction)):
        direction = work.direction[output]
        for row in range(block * _BLOCK, min((block + 1) * _BLOCK, len(direction)), _LANES):
            along = load(direction, row, _LANES)
            first += load(work.gradients[output], row, _LANES) * along
            second += load(work.curvatures[output], row, _LANES) * along * along
    work.sums[block, 0], work.sums[block, 1] = total(first), total(second)
