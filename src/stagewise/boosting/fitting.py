"""One run of gradient boosting, from checked rows to a schema and an ensemble."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from stagewise.boosting.back_ends import n_possible_splits, shard_for_loss
from stagewise.boosting.dataset import Dataset, starting_scores
from stagewise.boosting.foreign import Committee
from stagewise.boosting.loop import Rounds, boost, run
from stagewise.boosting.preparation import (
    guide_for,
    learn_features,
    predictor_for,
    team_for,
)
from stagewise.boosting.recipe import Callback, Fit, History, Recipe
from stagewise.boosting.shard import Floats, Stage
from stagewise.boosting.steps.choice import Pace, choose_step
from stagewise.boosting.stopping import EarlyStopping, Watch
from stagewise.boosting.tree_shard import OVERFLOW
from stagewise.data import Features, Schema
from stagewise.losses import Loss, Objective
from stagewise.native.team import Team
from stagewise.trees.ensemble import Ensemble


@dataclass(frozen=True)
class Descent:
    """What gradient boosting minimises, how it steps, and when it stops."""

    loss: Loss
    step: str = "auto"
    watch: Watch = field(default_factory=Watch)


def fit(
    recipe: Recipe,
    descent: Descent,
    training: Dataset,
    validation: Dataset | None = None,
    callbacks: Sequence[Callback] = (),
    earlier: Fit | None = None,
) -> Fit:
    """Boost up to `recipe.n_rounds` in all, counting those of an `earlier` fit to continue."""
    loss, base = settle(descent.loss, training)
    rule = choose_step(descent.step, loss, has_leaves=recipe.uses_tree_shard)
    if earlier and (len(earlier.ensemble.base), earlier.link) != (len(base), loss.link):
        raise ValueError(
            f"warm_start cannot continue with {loss!r}, whose scores mean another thing"
        )
    base, n_before = (earlier.ensemble.base, earlier.ensemble.n_rounds) if earlier else (base, 0)
    with team_for(training.table, recipe.n_jobs) as team:

        def objective_of(rows: Dataset) -> Objective:
            return objective_for(loss, base, rows, team)

        def catch_up(objective: Objective, features: Features) -> None:
            if earlier:
                predictor_for(earlier.ensemble).add_scores(features, objective.scores, team.size)

        objective = objective_of(training)
        schema, features = _features(recipe, training, objective, earlier)
        catch_up(objective, features)
        least_squares = rule.least_squares(objective) if rule.least_squares else None
        shard = shard_for_loss(recipe, schema, features, objective, least_squares, team, earlier)
        step = rule.start(objective, lambda: objective_of(training), shard, _pace(recipe), team)
        rounds, stopping = boost(shard, step, n_before, recipe.n_rounds), None
        if validation:
            features, held_out = encode_validation(schema, validation), objective_of(validation)
            catch_up(held_out, features)
            follow = shard.follower(features, held_out.scores)
            stopping = EarlyStopping(held_out, descent.watch)
            if n_before:
                stopping.observe(n_before)
            rounds = _watched(rounds, follow, stopping)
        del features
        stages, reports = run(rounds, callbacks, n_before)

    if training.share.any(not np.isfinite(objective.scores).all()):
        raise ValueError(OVERFLOW)
    ensemble = shard.assemble(stages, base)
    if earlier:
        ensemble = earlier.ensemble.extended(ensemble)
    if stopping and stages:
        ensemble = ensemble.first_rounds(int(stopping.best_round * descent.watch.overrun))
        if descent.watch.by_column and isinstance(ensemble, Ensemble):
            ensemble = ensemble.ended_at(stopping.rounds_by_column())
    history = _history(reports, earlier, ensemble.n_rounds)
    return Fit(schema, ensemble, history, loss.link, n_possible_splits(shard), loss=loss)


def fit_again(
    recipe: Recipe, descent: Descent, rows: Dataset, trial: Ensemble | Committee, display: Callback
) -> Fit:
    """A fit of other rows that ends where the `trial` did."""
    result = fit(replace(recipe, n_rounds=trial.n_rounds), descent, rows, None, [display])
    grown = result.ensemble
    if descent.watch.by_column and isinstance(trial, Ensemble) and isinstance(grown, Ensemble):
        return result._replace(ensemble=grown.ended_at(trial.rounds_by_output))
    return result


def _watched(rounds: Rounds, follow: Callable[[Stage], None], stopping: EarlyStopping) -> Rounds:
    """The rounds with their held-out figures, for as long as they help."""
    for stages, figures in rounds:
        for stage in stages:
            follow(stage)
        n_rounds = stages[0].round + 1
        yield stages, figures | stopping.observe(n_rounds)
        if stopping.is_exhausted(n_rounds):
            return


def settle(loss: Loss, rows: Dataset) -> tuple[Loss, Floats]:
    """The loss as it holds on these rows, and the constant scores that minimise it there."""
    return loss.fitted_to(rows.targets, rows.weights, rows.offset, rows.share)


def objective_for(loss: Loss, base: Floats, rows: Dataset, team: Team) -> Objective:
    """A settled loss on these rows, before any tree."""
    scores = starting_scores(base, rows.table.n_rows, rows.offset)
    return Objective(loss, rows.targets, rows.weights, scores, team, rows.groups, rows.share)


def residuals_of(objective: Objective) -> Floats:
    """What orders the levels of categories."""
    objective.update()
    return objective.residuals()


def _features(
    recipe: Recipe, rows: Dataset, objective: Objective, earlier: Fit | None
) -> tuple[Schema, Features]:
    residuals = partial(residuals_of, objective)
    if earlier is None:
        return learn_features(recipe, rows, residuals)
    guide = guide_for(rows, recipe.trees.seed, residuals)
    return earlier.schema, earlier.schema.encode_training(rows.table, guide)


def encode_validation(schema: Schema, rows: Dataset) -> Features:
    try:
        return schema.encode(rows.table)
    except ValueError as error:
        raise ValueError(f"X_val does not match X. {error}") from None


def _pace(recipe: Recipe) -> Pace:
    if recipe.learner:  # It has no leaves to penalise.
        return Pace(recipe.learning_rate)
    is_monotone = any(recipe.monotone.values())
    return Pace(recipe.learning_rate, recipe.trees.l1, recipe.trees.l2, is_monotone)


def _history(reports: list[dict[str, float]], earlier: Fit | None, n_kept: int) -> History:
    """Validation figures for every round tried, and the others for the rounds kept."""
    before, n_before = (earlier.history, earlier.ensemble.n_rounds) if earlier else ({}, 0)
    history = {}
    for name in reports[0] if reports else before:
        old = before.get(name, np.full(n_before, np.nan))[:n_before]
        values = np.append(old, [report[name] for report in reports])
        history[name] = values if name.startswith("validation") else values[:n_kept]
    return history
