"""The automatic fit, from checked rows to one ensemble."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from stagewise.automatic.blending import blend
from stagewise.automatic.choices import describe
from stagewise.automatic.clock import Clock, sparse_width
from stagewise.automatic.copies import merge_copies
from stagewise.automatic.features import Views
from stagewise.automatic.plan import Freedom, Plan
from stagewise.automatic.replay import Source, replay
from stagewise.automatic.rounds import TOLERANCE, fit_rounds, settings_for
from stagewise.automatic.splits import Split, splits_for_a_blend
from stagewise.automatic.trial import MemberFitter, Trial, judge, merge
from stagewise.automatic.widening import outward_shifts, shifted
from stagewise.boosting.dataset import Dataset
from stagewise.boosting.fitting import (
    Descent,
    encode_validation,
    fit_again,
    objective_for,
    residuals_of,
    settle,
)
from stagewise.boosting.holdout import hold_out
from stagewise.boosting.preparation import guide_for, team_for
from stagewise.boosting.recipe import Callback, Fit, Recipe
from stagewise.boosting.shard import Floats
from stagewise.data.schema import EncodedTable
from stagewise.data.table import SparseTable
from stagewise.losses import Loss
from stagewise.losses.start import Sample
from stagewise.native.team import Team
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.predictor import Predictor

_FEWEST_TREES, _FEWEST_SAMPLED = 150, 5000
_LONG_RUN = 200  # Beyond this many rounds, patience grows with them.
_OVERRUN = 1.4  # Averaging takes away some of the members' variance, so each can go further.


def fit_automatically(
    freedom: Freedom,
    descent: Descent,
    rows: Dataset,
    validation: Dataset | None,
    callbacks: Sequence[Callback],
    display: Callback,
) -> Fit:
    """`callbacks` follow the first run that stops early; `display` follows every run."""
    recipe, given_rows = freedom.plain_recipe(), rows
    if not (recipe.trees.l1 or recipe.trees.min_gain):  # These are in the given loss's units.
        descent = _balanced(descent, recipe, rows, validation)
    if not rows.table.is_at_hand:
        n_rows, rate = rows.share.count(rows.table.n_rows), freedom.effort.plain_rate
        recipe = freedom.recipe_of(settings_for(n_rows, rate, freedom.given))
    if rows.table.is_at_hand and recipe.uses_tree_shard and recipe.reserved_rows is None:
        seed = recipe.trees.seed
        rows = _affordable(rows, freedom.clock, descent.loss, seed)
        loss, base = settle(descent.loss, rows)
        plan = Plan(freedom, loss, len(base), rows)
        splits = [] if validation else splits_for_a_blend(rows, loss, seed, plan.n_splits)
        if validation or splits:
            watch = replace(descent.watch, tolerance=TOLERANCE, overrun=_OVERRUN)
            if "patience" not in freedom.given:
                patience = freedom.effort.patience
                watch = replace(watch, patience=patience, patience_share=patience / _LONG_RUN)
            blender = _Blender(freedom, plan, replace(descent, watch=watch), loss, base, rows)
            if (merged := merge_copies(blender.schema, given_rows)) is not given_rows:
                return fit_automatically(freedom, descent, merged, validation, callbacks, display)
            return _noting(blender.fit(splits, validation, callbacks, display), rows, given_rows)
    if "time_limit" in freedom.given:
        callbacks = [*callbacks, freedom.clock.alarm(0.0 if validation else 1.5)]
    result = fit_rounds(recipe, descent, rows, validation, callbacks, display)
    choices = describe([(recipe, result.ensemble.n_rounds, 1.0)], result.schema)
    return _noting(result._replace(choices=choices), rows, given_rows)


def _balanced(
    descent: Descent, recipe: Recipe, rows: Dataset, validation: Dataset | None
) -> Descent:
    """Columns that count alike must stop apart, or one that overfits at once would stop all."""
    loss, watch = descent.loss, descent.watch

    def sample(own: Dataset) -> Sample:
        return Sample(own.targets, own.weights, own.offset, loss.n_outputs(own.targets), own.share)

    balanced = loss.balanced(sample(rows), sample(validation) if validation else None)
    by_column = balanced is not loss and recipe.uses_tree_shard and watch.metric is None
    return replace(descent, loss=balanced, watch=replace(watch, by_column=by_column))


def _noting(result: Fit, rows: Dataset, given_rows: Dataset) -> Fit:
    """The result, which says so if it has seen only a sample of the rows."""
    if (n_rows := rows.table.n_rows) == given_rows.table.n_rows:
        return result
    return result._replace(choices={**(result.choices or {}), "sampled_rows": n_rows})


def _affordable(rows: Dataset, clock: Clock, loss: Loss, seed: int) -> Dataset:
    """A sample, if time is short: some dozens of trees on it beat a few on all rows."""
    n_rows, table = rows.table.n_rows, rows.table
    n_values = sparse_width(table.matrix) if isinstance(table, SparseTable) else table.n_columns
    share = max(clock.affordable_trees(n_rows, n_values) / _FEWEST_TREES, _FEWEST_SAMPLED / n_rows)
    if share >= 1:
        return rows
    return rows.take(hold_out(n_rows, 1 - share, seed, loss.strata(rows.targets), rows.groups)[0])


class _Blender:
    """`loss` and `base` are those of all the `rows`."""

    def __init__(
        self,
        freedom: Freedom,
        plan: Plan,
        descent: Descent,
        loss: Loss,
        base: Floats,
        rows: Dataset,
    ) -> None:
        self._freedom, self._plan, self._descent = freedom, plan, descent
        self._loss, self._base, self._rows = loss, base, rows
        self._recipe = replace(freedom.plain_recipe(), wide_leaves=plan.vector_leaves)
        objective = partial(objective_for, loss, base, rows, Team())
        guide = guide_for(rows, self._recipe.trees.seed, lambda: residuals_of(objective()))
        self._views = Views(self._recipe, rows, guide)
        self.schema = self._views.schema

    def fit(
        self, splits: list[Split], validation: Any, callbacks: Sequence[Callback], display: Callback
    ) -> Fit:
        plan, views, rows = self._plan, self._views, self._rows
        everyone = np.arange(rows.table.n_rows)
        is_guarded = bool(splits) and views.guard_levels()
        if probe_rows := plan.probe_rows(views.n_values):
            effort = replace(self._freedom.effort, probe_rows=probe_rows)
            views.discover(self._descent, splits[0][0] if splits else everyone, effort)
        members, n_splits = plan.members(views.n_values, len(splits))
        is_replayed = plan.can_replay and not validation
        if validation:
            table = EncodedTable(views.schema, encode_validation(views.schema, validation))
            validation, splits = replace(validation, table=table), [(everyone, everyone[:0])]
        time_after = 0.5 if is_replayed or validation else 1.8
        clock, n_members = self._freedom.clock, len(members) * n_splits
        fitter = MemberFitter(self._descent, clock, n_members, time_after, callbacks, display)

        trials: list[Trial] = []
        for kept, held in splits[:n_splits]:
            sources = []
            for turn, member in enumerate(members, len(trials) * len(members)):
                recipe, view = plan.recipe(member, turn, views.ramps), views.view(turn, held)
                shown = views.hide(view, member.with_mixtures)
                view = views.view(turn, held, hidden=held) if is_guarded else view
                training = views.hide(view.take(kept), member.with_mixtures) if len(held) else shown
                held_out = validation or view.take(held)
                sources.append(Source(recipe, fitter.fit(recipe, training, held_out), shown))
            trials.append(judge(sources, fitter.loss, self._descent.watch, held_out))
        trial = merge(trials)

        if is_replayed:
            # The held-out rows will bear a little more fitting.
            growth = rows.table.n_rows / len(splits[0][0])
            growth = 1.0 if "learning_rate" in self._freedom.given else growth
            ensemble = replace(trial.ensemble, base=self._base).scaled(growth)
            ensemble, losses = replay(
                ensemble, trial.owners, trial.sources, self._loss, rows, display
            )
        else:
            ensemble = trial.ensemble if validation else self._refit(trial, display)
            shifts = outward_shifts(
                fitter.loss, views.schema, trial.ensemble, held_out, self._recipe.n_jobs
            )
            ensemble = shifted(ensemble, shifts)
            losses = self._losses(ensemble)
        history = {"train_loss": losses, "step_size": np.ones(len(losses))} | trial.curves
        counts = np.bincount(trial.owners, minlength=len(trial.sources)) // plan.trees_per_round
        recipes = [source.recipe for source in trial.sources]
        chosen = list(zip(recipes, counts.tolist(), trial.weights.tolist(), strict=True))
        return Fit(
            views.schema, ensemble, history, self._loss.link, choices=describe(chosen, views.schema)
        )

    def _refit(self, trial: Trial, display: Callback) -> Ensemble:
        """Grow every member again on all rows."""
        members: list[Any] = [
            fit_again(recipe, self._descent, rows, member, display).ensemble
            for recipe, member, rows in trial.sources
        ]
        return blend(members, trial.weights)[0].first_rounds(trial.ensemble.n_rounds)

    def _losses(self, ensemble: Ensemble) -> Floats:
        rows = self._rows
        features = self._views.schema.encode(rows.table)
        with team_for(rows.table, self._recipe.n_jobs) as team:
            objective = objective_for(self._loss, ensemble.base, rows, team)
            rounds = Predictor(ensemble).add_in_turn(features, objective.scores, 1)
            return np.array([objective.update() for _ in rounds])
