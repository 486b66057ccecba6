"""Stagewise fitting: fit a weak learner, choose its step, add it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields
from typing import Protocol

from stagewise.boosting.shard import Rule, Shard, Stage
from stagewise.boosting.stopping import Progress, tell

Figures = dict[str, float]
Rounds = Iterator[tuple[list[Stage], Figures]]
_TOLD = {field.name for field in fields(Progress)}


class Step(Protocol):
    """How a round's rules become part of the model."""

    n_rules: int  # In one round.

    def place(self, rule: Rule) -> Rule:
        """Settle the values of the rule that was just fitted."""

    def finish(self) -> tuple[float, Figures] | None:
        """Update the target, and give the round's coefficient and figures; None to stop."""


def boost(shard: Shard, step: Step, first_round: int, n_rounds: int) -> Rounds:
    """Yield each round's stages and figures, until there are `n_rounds` or the step stops."""
    for number in range(first_round, n_rounds):
        rules = [
            shard.keep(step.place(shard.fit(number * step.n_rules + output, output)))
            for output in range(step.n_rules)
        ]
        if (outcome := step.finish()) is None:
            return
        coefficient, figures = outcome
        yield [Stage(number, rule, coefficient) for rule in rules], figures


def run(
    rounds: Rounds, callbacks: Sequence[Callable[[Progress], object]], first_round: int = 0
) -> tuple[list[Stage], list[Figures]]:
    """All stages, and each round's figures, until the rounds end or a callback stops them."""
    stages, reports = [], []
    for n_rounds, (new_stages, figures) in enumerate(rounds, first_round + 1):
        stages += new_stages
        reports.append(figures)
        if callbacks:
            told = {name: value for name, value in figures.items() if name in _TOLD}
            if tell(callbacks, Progress(n_rounds, **told)):
                break
    return stages, reports
