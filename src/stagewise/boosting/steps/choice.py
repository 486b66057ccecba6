"""What a step rule declares, and the choice of one by name."""

import importlib
from collections.abc import Callable
from typing import NamedTuple

from stagewise.boosting.loop import Step
from stagewise.boosting.shard import Shard
from stagewise.boosting.steps.least_squares import LeastSquares
from stagewise.losses import Loss, Objective
from stagewise.native.team import Team

Trial = Callable[[], Objective]  # Makes a second objective on the same rows, to try steps on.
SEARCHABLE = {"searchable": "has only derivatives, which only 'newton' can follow"}


class Pace(NamedTuple):
    """Shrinkage, and the penalty l1·|v| + l2·stiffness·v²/2 on each unshrunk leaf value v."""

    learning_rate: float
    l1: float = 0.0
    l2: float = 0.0
    forward_only: bool = False  # A negative step would turn monotone rules round.


class StepRule(NamedTuple):
    start: Callable[[Objective, Trial, Shard, Pace, Team], Step]
    # If None, trees are fitted to the loss's own gradients and curvatures.
    least_squares: Callable[[Objective], LeastSquares] | None
    needs: dict[str, str]  # Flags of the loss, each with what to say of a loss that lacks it.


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
        return _rule("line_search")
    if name == "auto":
        return _rule(
            "newton" if loss.smooth else "leaf_search" if loss.separable else "line_search"
        )
    for flag, lack in _rule(name).needs.items():
        if not getattr(loss, flag):
            raise ValueError(f"step={name!r} cannot be used: {loss!r} {lack}")
    return _rule(name)


def _rule(name: str) -> StepRule:
    rule: StepRule = importlib.import_module(f"{__package__}.{name}").RULE
    return rule
