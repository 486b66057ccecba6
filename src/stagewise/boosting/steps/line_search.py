"""One step size per round: the γ that minimises the loss along the round's rules."""

import math
from functools import partial

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.shard import Floats, Rule, Shard
from stagewise.boosting.steps.choice import SEARCHABLE, Pace, StepRule, Trial
from stagewise.boosting.steps.descent import descend
from stagewise.boosting.steps.least_squares import LeastSquares
from stagewise.losses.objective import Objective
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry
from stagewise.native.sums import Sums, add_run
from stagewise.native.team import Team

_BLOCK = 1024


class _Move(Bundle):
    origin: NDArray[np.float64]  # (output, row)
    direction: NDArray[np.float64]
    distance: NDArray[np.float64]  # One cell.
    end: NDArray[np.float64]


class _Slope(Bundle):
    direction: NDArray[np.float64]  # Padded with zeros, like the derivatives.
    gradients: NDArray[np.float64]
    curvatures: NDArray[np.float64]
    n_orders: int
    terms: NDArray[np.float64]  # (worker, row within the block)
    sums: Sums  # The first derivative, and the second if there are two orders.


class Line:
    """The loss along a direction from the objective's scores. `trial` is a second objective."""

    def __init__(self, objective: Objective, trial: Objective, pace: Pace, team: Team) -> None:
        self._objective, self._trial, self._pace = objective, trial, pace
        trial.skip_magnitudes()
        self.direction = direction = np.zeros(objective.gradients.shape)
        self._distance, n_blocks = np.zeros(1), -(-len(direction[0]) // _BLOCK)
        terms, sums = np.zeros((team.size, _BLOCK)), Sums.of(2, team.size)
        self._read = objective.share.reader(sums)
        self._go, self._try = (
            team.prepare(_move, _Move(objective.scores, direction, self._distance, end), n_blocks)
            for end in (objective.scores, trial.scores)
        )
        self._measure_here, self._measure_trial = (
            team.prepare(
                _slope,
                _Slope(direction, at.gradients, at.curvatures, n_orders, terms, sums),
                n_blocks,
            )
            for at, n_orders in [(objective, 2), (trial, 1)]
        )

    def step(self, values: list[Floats]) -> float:
        """Find γ for a direction made of each output's `values`, and take its shrunk step."""
        loss, pace, longest, lasso, ridge = self._objective.loss, self._pace, 0.0, 0.0, 0.0
        for sizes, stiffness in zip(map(np.abs, values), loss.stiffnesses, strict=True):
            longest, lasso = max(longest, sizes.max()), lasso + pace.l1 * sizes.sum()
            ridge += pace.l2 * stiffness * np.sum(sizes**2)
        self._measure_here()
        slope, curvature = self._read(2).tolist()
        sign = 1.0 if slope <= 0 or pace.forward_only else -1.0
        if not (loss.smooth and 0 < curvature < math.inf):
            squares = map(self._objective.share.sum, np.square(self.direction))
            curvature = np.sum(np.multiply(loss.stiffnesses, list(squares)))

        def slopes_at(distances: Floats) -> Floats:
            self._distance[0] = sign * distances[0]
            self._try()
            if not math.isfinite(self._trial.update()):
                return np.full(1, np.nan)
            self._measure_trial()
            return sign * self._read(1) + lasso + ridge * distances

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
        self, objective: Objective, make_trial: Trial, shard: Shard, pace: Pace, team: Team
    ) -> None:
        self.n_rules, self._objective, self._pace = len(objective.scores), objective, pace
        self._line = Line(objective, make_trial(), pace, team)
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


RULE = StepRule(LineSearch, partial(LeastSquares, in_common_units=True), SEARCHABLE)


@entry
def _move(work: _Move, block: int, worker: int) -> None:
    distance = work.distance[0]
    for output in range(len(work.origin)):
        origin, direction, end = work.origin[output], work.direction[output], work.end[output]
        for row in range(block * _BLOCK, min((block + 1) * _BLOCK, len(origin))):
            end[row] = origin[row] + direction[row] * distance


@entry
def _slope(work: _Slope, block: int, worker: int) -> None:
    start = block * _BLOCK
    terms = work.terms[worker][: min(_BLOCK, len(work.direction[0]) - start)]
    for order in range(work.n_orders):
        for output in range(len(work.direction)):
            along = work.direction[output][start:]
            derivatives = (work.curvatures if order else work.gradients)[output][start:]
            for row in range(len(terms)):
                term = derivatives[row] * along[row] * (along[row] if order else 1.0)
                terms[row] = terms[row] + term if output else term
        add_run(work.sums.cells[worker, order], terms, False)
