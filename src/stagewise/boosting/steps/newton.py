"""Newton steps: each leaf minimises the loss's quadratic approximation."""

import numpy as np

from stagewise.boosting.shard import Cells, Floats, Rule
from stagewise.boosting.steps.choice import Pace, StepRule, Trial
from stagewise.boosting.steps.line_search import Line
from stagewise.losses.objective import Objective
from stagewise.native.team import Team
from stagewise.sharing.caching import cached_property


class Newton:
    """Adds leaf values, capped. If guarded, a round that raises the loss is searched."""

    def __init__(
        self,
        objective: Objective,
        make_trial: Trial,
        shard: Cells,
        pace: Pace,
        team: Team,
        is_guarded: bool | None = None,
    ) -> None:
        if is_guarded is None:
            is_guarded = objective.loss.may_overshoot and objective.loss.searchable
        self.n_rules = 1 if shard.is_wide else len(objective.scores)
        self._objective, self._pace = objective, pace
        self._make_trial, self._team = make_trial, team
        self._add = shard.adder(objective.scores, objective.scores)
        self._is_guarded, self._by_row, self._is_wide = is_guarded, shard.by_row, shard.is_wide
        # One rule with capped values can be taken back, which saves a copy in every round.
        can_undo = self.n_rules == 1 and not shard.is_wide and objective.loss.max_step < np.inf
        self._before = objective.scores.copy() if is_guarded and not can_undo else None
        self._loss = objective.update()
        self._values: list[Floats] = []

    def place(self, rule: Rule) -> Rule:
        if (limit := self._objective.loss.max_step) < np.inf:  # Curvature can all but vanish.
            np.maximum(np.minimum(rule.values, limit), -limit, out=rule.values)
        self._add(int(rule.output), rule.values * self._pace.learning_rate)
        self._values.append(rule.values)
        return rule

    def finish(self) -> tuple[float, dict[str, float]]:
        objective, rate, size = self._objective, self._pace.learning_rate, 1.0
        loss, scores = objective.update(), objective.scores
        if self._is_guarded and not loss <= self._loss + 1e-12 * abs(self._loss):
            before = self._before
            if before is None:
                before = scores - self._by_row(self._values[0] * rate)
            self._line.direction[:, : scores.shape[1]] = (scores - before) / rate
            scores[:] = before
            objective.update()
            by_output = np.concatenate(self._values, axis=1).T if self._is_wide else self._values
            size = self._line.step(list(by_output[: len(scores)]))
            loss = objective.update()
        if self._before is not None:
            self._before[:] = scores
        self._loss, self._values = loss, []
        return rate * size, {"train_loss": loss, "step_size": size}

    @cached_property
    def _line(self) -> Line:
        return Line(self._objective, self._make_trial(), self._pace, self._team)


RULE = StepRule(
    Newton, None, {"smooth": "has no curvature to trust; use 'leaf_search' or 'line_search'"}
)
