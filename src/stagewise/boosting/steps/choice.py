"""The step rules by name: what each needs of a loss, and what its trees are fitted to."""

from collections.abc import Callable
from typing import NamedTuple

from stagewise.boosting.loop import Step
from stagewise.boosting.shard import Shard
from stagewise.boosting.steps.leaf_search import LeafSearch
from stagewise.boosting.steps.least_squares import LeastSquares
from stagewise.boosting.steps.line_search import LineSearch, Pace
from stagewise.boosting.steps.newton import Newton
from stagewise.boosting.tree_shard import TreeShard
from stagewise.losses import Loss, Objective
from stagewise.native.team import Team

Trial = Callable[[], Objective]  # Makes a second objective on the same rows, to try steps on.


class StepRule(NamedTuple):
    start: Callable[[Objective, Trial, Shard, Pace, Team], Step]
    # If None, trees are fitted to the loss's own gradients and curvatures.
    least_squares: Callable[[Objective], LeastSquares] | None
    needs: dict[str, str]  # Flags of the loss, each with what to say of a loss that lacks it.


def _newton(objective: Objective, trial: Trial, shard: Shard, pace: Pace, team: Team) -> Step:
    is_guarded = objective.loss.may_overshoot and objective.loss.searchable
    return Newton(objective, trial, shard, pace, team, is_guarded)


def _line_search(objective: Objective, trial: Trial, shard: Shard, pace: Pace, team: Team) -> Step:
    return LineSearch(objective, trial(), shard, pace, team)


def _leaf_search(objective: Objective, trial: Trial, shard: Shard, pace: Pace, team: Team) -> Step:
    assert isinstance(shard, TreeShard)
    return LeafSearch(objective, trial, shard, pace)


_SEARCHABLE = {"searchable": "has only derivatives, which only 'newton' can follow"}
STEP_RULES = {
    "newton": StepRule(
        _newton, None, {"smooth": "has no curvature to trust; use 'leaf_search' or 'line_search'"}
    ),
    "line_search": StepRule(
        _line_search, lambda objective: LeastSquares(objective, in_common_units=True), _SEARCHABLE
    ),
    "leaf_search": StepRule(
        _leaf_search,
        lambda objective: LeastSquares(objective, in_common_units=False),
        _SEARCHABLE | {"separable": "ties leaves to each other; use 'newton' or 'line_search'"},
    ),
}


def choose_step(name: str, loss: Loss, has_leaves: bool) -> StepRule:
    """The rule of this name if it can be used, or for "auto" the best one for the loss."""
    if not has_leaves:
        if not loss.searchable:
            raise ValueError(
                f"estimator needs a loss to search along, and {loss!r} has only gradients"
            )
        if name not in ("auto", "line_search"):
            raise ValueError(
                f"step={name!r} cannot be used: an estimator has no leaves, so it needs "
                "'line_search'"
            )
        return STEP_RULES["line_search"]
    if name == "auto":
        return STEP_RULES[
            "newton" if loss.smooth else "leaf_search" if loss.separable else "line_search"
        ]
    for flag, lack in STEP_RULES[name].needs.items():
        if not getattr(loss, flag):
            raise ValueError(f"step={name!r} cannot be used: {loss!r} {lack}")
    return STEP_RULES[name]
