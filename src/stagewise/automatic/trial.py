"""Fit the members on some rows, stop them on the others, and blend them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.automatic.blending import blend, choose_weights
from stagewise.automatic.clock import Clock
from stagewise.automatic.replay import Source
from stagewise.boosting.dataset import Dataset
from stagewise.boosting.fitting import Descent, fit, objective_for
from stagewise.boosting.preparation import team_for
from stagewise.boosting.recipe import Callback, History, Recipe
from stagewise.boosting.shard import Floats
from stagewise.boosting.stopping import EarlyStopping, Progress, Watch, tell
from stagewise.data.schema import features_of
from stagewise.losses import Loss
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.predictor import Predictor


class Trial(NamedTuple):
    sources: list[Source]
    weights: Floats
    ensemble: Ensemble
    owners: NDArray[np.intp]  # The source of each tree.
    curves: History


@dataclass
class MemberFitter:
    """Fits one member after another, within the time. `callbacks` follow the first."""

    descent: Descent
    clock: Clock
    n_members: int
    # The time that the steps after the last member take, as a share of the members' own.
    time_after: float
    callbacks: Sequence[Callback]
    display: Callback
    most_rounds: float = np.inf  # Where a callback stopped the first member.
    loss: Loss = field(init=False)  # As settled on the latest member's rows.

    def fit(self, recipe: Recipe, training: Dataset, validation: Dataset) -> Ensemble:
        callbacks, self.callbacks = self.callbacks, ()

        def stops(progress: Progress) -> bool:
            if tell(callbacks, progress):
                self.most_rounds = progress.n_rounds
            return progress.n_rounds >= self.most_rounds

        alarm = self.clock.alarm(self.time_after, self.n_members)
        result = fit(recipe, self.descent, training, validation, [stops, alarm, self.display])
        self.n_members -= 1
        assert isinstance(result.ensemble, Ensemble)
        assert result.loss
        self.loss = result.loss
        return result.ensemble


def judge(sources: list[Source], loss: Loss, watch: Watch, held: Dataset) -> Trial:
    """Weigh the members on the held-out rows, and end their blend at its best round."""
    members, features = [source.ensemble for source in sources], features_of(held.table)
    with team_for(held.table, sources[0].recipe.n_jobs) as team:
        held_out = objective_for(loss, members[0].base, held, team)
        start = held_out.scores.copy()
        scores = [start.copy() for _ in members]
        for member, own in zip(members, scores, strict=True):
            if len(members) > 1:
                Predictor(member).add_scores(features, own, team.size)
        weights = choose_weights(held_out, scores)
        ensemble, order = blend(members, weights)
        held_out.scores[:] = start
        stopping = EarlyStopping(held_out, replace(watch, overrun=1.0, by_column=False))
        rounds = Predictor(ensemble).add_in_turn(features, held_out.scores, 1)
        reports = [stopping.observe(number) for number, _ in enumerate(rounds, 1)]
    ensemble = ensemble.first_rounds(stopping.best_round)
    owners = np.repeat(np.arange(len(members)), [len(member.trees) for member in members])[order]
    curves = {name: np.array([report[name] for report in reports]) for name in reports[0]}
    return Trial(sources, weights, ensemble, owners[: len(ensemble.trees)], curves)


def merge(trials: list[Trial]) -> Trial:
    """The mean of trials that held out different rows."""
    if len(trials) == 1:
        return trials[0]
    shares = np.full(len(trials), 1 / len(trials))
    ensemble, order = blend([trial.ensemble for trial in trials], shares)
    firsts = np.cumsum([0] + [len(trial.sources) for trial in trials])
    owners = np.concatenate([t.owners + first for t, first in zip(trials, firsts, strict=False)])
    done = np.arange(1, ensemble.n_rounds + 1)
    reached = [(done * t.ensemble.n_rounds - 1) // ensemble.n_rounds for t in trials]
    curves = {
        name: np.mean([t.curves[name][at] for t, at in zip(trials, reached, strict=True)], axis=0)
        for name in trials[0].curves
    }
    sources = [source for trial in trials for source in trial.sources]
    weights = np.concatenate([trial.weights for trial in trials]) / len(trials)
    return Trial(sources, weights, ensemble, owners[order], curves)
