"""Stagewise fitting: fit a weak learner, choose its step, add it."""

import itertools
from collections.abc import Iterator
from typing import Protocol

from stagewise.boosting.shard import Rule, Shard, Stage


class Step(Protocol):
    """How a round's rules become part of the model."""

    n_rules: int  # In one round.

    def place(self, rule: Rule) -> Rule:
        """Settle the values of the rule that was just fitted."""

    def finish(self) -> tuple[float, dict[str, float]] | None:
        """Update the target, and give the round's coefficient and figures; None to stop."""


def boost(
    shard: Shard, step: Step, first_round: int = 0
) -> Iterator[tuple[list[Stage], dict[str, float]]]:
    """Yield each round's stages and figures, for as long as asked or until the step stops."""
    for number in itertools.count(first_round):
        rules = [
            shard.keep(step.place(shard.fit(number * step.n_rules + output, output)))
            for output in range(step.n_rules)
        ]
        if (outcome := step.finish()) is None:
            return
        coefficient, figures = outcome
        yield [Stage(number, rule, coefficient) for rule in rules], figures
