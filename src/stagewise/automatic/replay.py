"""Keep a blend's splits, and fit its leaves again on more rows. This costs a third of a new fit."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.dataset import Dataset
from stagewise.boosting.fitting import objective_for
from stagewise.boosting.preparation import team_for
from stagewise.boosting.recipe import Callback, Recipe
from stagewise.boosting.shard import Adder, Floats, Rule
from stagewise.boosting.steps.choice import Pace
from stagewise.boosting.steps.newton import Newton
from stagewise.boosting.stopping import Progress
from stagewise.boosting.wide_shard import WideLeaves
from stagewise.data.schema import features_of
from stagewise.losses import Loss, Objective
from stagewise.native.team import Team
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.predictor import leaves_in_turn


class Source(NamedTuple):
    """A member, and all rows with the features that its trees were grown on."""

    recipe: Recipe
    ensemble: Ensemble
    rows: Dataset


class _Replayed:
    """The rows' leaves in one member's next tree."""

    is_wide = True

    def __init__(self, sources: Sequence[Source], objective: Objective, team: Team) -> None:
        self._labels, self._limit = (
            np.zeros(len(objective.targets), np.uint16),
            objective.loss.max_step,
        )
        self._members: list[tuple[Iterator[Any], Any, Any]] = []
        for recipe, ensemble, rows in sources:
            features = features_of(rows.table)
            leaves = (recipe.wide_leaves or WideLeaves()).model(
                objective, features, recipe.trees, team
            )
            most = int(ensemble.trees["n_splits"].max()) + 1
            labels = leaves_in_turn(ensemble, features, len(self._labels), team.size)
            adder = leaves.adder(self._labels, most, objective.scores)
            self._members.append((labels, leaves.solver(self._labels, most), adder))

    def next_values(self, member: int, n_leaves: int) -> Floats:
        labels, solve, self._add = self._members[member]
        self._labels[:] = next(labels)
        values: Floats = solve(n_leaves)
        return (
            values
            if self._limit == np.inf
            else np.minimum(np.maximum(values, -self._limit), self._limit)
        )

    def by_row(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.take(self._labels, axis=0)

    def adder(self, sources: Floats, targets: Floats) -> Adder:
        return lambda _, values: self._add(values)


def replay(
    blend: Ensemble,
    owners: NDArray[np.intp],
    sources: Sequence[Source],
    loss: Loss,
    rows: Dataset,
    display: Callback,
) -> tuple[Ensemble, Floats]:
    """The blend as one run of boosting on `rows`, and the loss after each round."""
    with team_for(rows.table, sources[0].recipe.n_jobs) as team:
        make_objective = partial(objective_for, loss, blend.base, rows, team)
        objective = make_objective()
        objective.skip_magnitudes()
        shard = _Replayed(sources, objective, team)
        step = Newton(objective, make_objective, shard, Pace(1.0), team)
        values = np.zeros(blend.values.shape)
        losses, starts = np.zeros(blend.n_rounds), blend.first_leaves.tolist()
        for tree, (n_splits, number, coefficient) in enumerate(blend.trees.tolist()):
            own = shard.next_values(owners[tree], n_splits + 1)
            step.place(Rule(None, own * coefficient, 0))
            size, figures = step.finish()
            values[starts[tree] : starts[tree + 1], : own.shape[1]] = (
                own if size == 1 else own * size
            )
            losses[number] = figures["train_loss"]
            display(Progress(number + 1, losses[number]))
    return replace(blend, values=values), losses
