"""One run of gradient boosting, from checked rows to a schema and an ensemble."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from stagewise.boosting.dataset import Dataset, starting_scores
from stagewise.boosting.foreign import Committee, Filler, ForeignShard
from stagewise.boosting.loop import Step, boost
from stagewise.boosting.preparation import (
    guide_for,
    learn_features,
    predictor_for,
    team_for,
    tree_shard,
)
from stagewise.boosting.recipe import Callback, Fit, History, Recipe
from stagewise.boosting.shard import Floats, Shard
from stagewise.boosting.steps import LeafSearch, LeastSquares, LineSearch, Newton, Pace
from stagewise.boosting.stopping import EarlyStopping, Progress, Watch
from stagewise.boosting.tree_shard import OVERFLOW, TreeShard
from stagewise.boosting.wide_shard import WideShard
from stagewise.data import Features, Schema
from stagewise.losses import Loss, Objective
from stagewise.native.team import Team

StepName = Literal["auto", "newton", "line_search", "leaf_search"]


@dataclass(frozen=True)
class Descent:
    """What gradient boosting minimises, how it steps, and when it stops."""

    loss: Loss
    step: StepName = "auto"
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
    step_name = _choose_step(descent.step, loss, recipe)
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
        shard = _shard(recipe, step_name, schema, features, objective, team, earlier)
        step = _step(recipe, step_name, shard, objective, lambda: objective_of(training), team)
        stopping = None
        if validation:
            features, held_out = encode_validation(schema, validation), objective_of(validation)
            catch_up(held_out, features)
            follow = shard.follower(features, held_out.scores)
            stopping = EarlyStopping(held_out, descent.watch)
            if n_before:
                stopping.observe(n_before)
        del features

        stages, reports = [], []
        rounds = itertools.islice(boost(shard, step, n_before), recipe.n_rounds - n_before)
        for n_rounds, (new_stages, figures) in enumerate(rounds, n_before + 1):
            stages += new_stages
            if stopping:
                for stage in new_stages:
                    follow(stage)
                figures |= stopping.observe(n_rounds)
            reports.append(figures)
            progress = Progress(n_rounds, **figures)
            wishes = [callback(progress) for callback in callbacks]
            if any(wishes) or (stopping and stopping.is_exhausted(n_rounds)):
                break

    if training.share.any(not np.isfinite(objective.scores).all()):
        raise ValueError(OVERFLOW)
    ensemble = shard.assemble(stages, base)
    if earlier:
        ensemble = earlier.ensemble.extended(ensemble)
    if stopping and stages:
        ensemble = ensemble.first_rounds(int(stopping.best_round * descent.watch.overrun))
    n_splits = shard.n_possible_splits if isinstance(shard, TreeShard) else 0
    return Fit(schema, ensemble, _history(reports, earlier, ensemble.n_rounds), loss.link, n_splits)


def settle(loss: Loss, rows: Dataset) -> tuple[Loss, Floats]:
    """The loss as it holds on these rows, and the constant scores that minimise it there."""
    return loss.fitted_to(rows.targets, rows.weights, rows.offset, rows.groups, rows.share)


def objective_for(loss: Loss, base: Floats, rows: Dataset, team: Team) -> Objective:
    """A settled loss on these rows, before any tree."""
    scores = starting_scores(base, rows.table.n_rows, rows.offset)
    return Objective(loss, rows.targets, rows.weights, scores, team, rows.groups, rows.share)


def _choose_step(name: StepName, loss: Loss, recipe: Recipe) -> StepName:
    if name == "auto" and not recipe.learner:
        return "newton" if loss.smooth else "leaf_search" if loss.separable else "line_search"
    if recipe.learner and not loss.searchable:
        raise ValueError(f"estimator needs a loss to search along, and {loss!r} has only gradients")
    name = "line_search" if name == "auto" else name
    obstacles = {
        "an estimator has no leaves, so it needs 'line_search'": (
            recipe.learner and name != "line_search"
        ),
        f"{loss!r} has no curvature to trust; use 'leaf_search' or 'line_search'": (
            name == "newton" and not loss.smooth
        ),
        f"{loss!r} has only derivatives, which only 'newton' can follow": (
            name != "newton" and not loss.searchable
        ),
        f"{loss!r} ties leaves to each other; use 'newton' or 'line_search'": (
            name == "leaf_search" and not loss.separable
        ),
    }
    for obstacle, applies in obstacles.items():
        if applies:
            raise ValueError(f"step={name!r} cannot be used: {obstacle}")
    return name


def _features(
    recipe: Recipe, rows: Dataset, objective: Objective, earlier: Fit | None
) -> tuple[Schema, Features]:
    def residuals() -> Floats:
        objective.update()
        return objective.residuals()

    if earlier is None:
        return learn_features(recipe, rows, residuals)
    guide = guide_for(rows, recipe.trees.seed, residuals)
    return earlier.schema, earlier.schema.encode_training(rows.table, guide)


def encode_validation(schema: Schema, rows: Dataset) -> Features:
    try:
        return schema.encode(rows.table)
    except ValueError as error:
        raise ValueError(f"X_val does not match X. {error}") from None


def _shard(
    recipe: Recipe,
    step: StepName,
    schema: Schema,
    features: Features,
    objective: Objective,
    team: Team,
    earlier: Fit | None,
) -> Shard:
    loss, n_outputs = objective.loss, len(objective.scores)
    if recipe.learner:
        if earlier and isinstance(earlier.ensemble, Committee):
            filler = earlier.ensemble.filler
        else:
            filler = Filler.of(features, recipe.learner.takes_missing)
        target = LeastSquares(objective, in_common_units=True)
        return ForeignShard(features, filler, recipe.learner, target.examples)
    if any(recipe.monotone.values()) and not loss.link_rises:
        raise ValueError("monotone needs a link that rises with the score; negate the score")
    if any(recipe.monotone.values()) and n_outputs > 1 and loss.quantiles is None:
        raise ValueError(
            f"monotone needs a loss with one score per row, and {loss!r} has {n_outputs} scores"
        )
    # A few enormous weights must not raise the share of the whole that a leaf needs.
    share = recipe.trees.leaf_share * objective.n_all_rows / objective.total_weight
    recipe = replace(recipe, trees=replace(recipe.trees, leaf_share=share))
    if recipe.wide_leaves:
        leaves = recipe.wide_leaves.model(objective, features, recipe.trees, team)
        trees = tree_shard(recipe, schema, features, leaves.target, team)
        trees.stiffnesses = loss.stiffnesses
        return WideShard(trees, leaves)
    if step == "newton":
        shard = tree_shard(recipe, schema, features, objective, team, share=objective.share)
        shard.stiffnesses = loss.stiffnesses
    else:
        target = LeastSquares(objective, in_common_units=step == "line_search")
        shard = tree_shard(recipe, schema, features, target, team, share=objective.share)
        shard.stiffnesses = tuple(target.units.tolist())
    return shard


def _step(
    recipe: Recipe,
    name: StepName,
    shard: Shard,
    objective: Objective,
    make_trial: Callable[[], Objective],
    team: Team,
) -> Step:
    trees, loss = recipe.trees, objective.loss
    pace = Pace(recipe.learning_rate, trees.l1, trees.l2, any(recipe.monotone.values()))
    if recipe.learner:
        return LineSearch(objective, make_trial(), shard, Pace(recipe.learning_rate), team)
    if name == "line_search":
        return LineSearch(objective, make_trial(), shard, pace, team)
    if name == "leaf_search" and isinstance(shard, TreeShard):
        return LeafSearch(objective, make_trial, shard, pace)
    return Newton(objective, make_trial, shard, pace, team, loss.may_overshoot and loss.searchable)


def _history(reports: list[dict[str, float]], earlier: Fit | None, n_kept: int) -> History:
    """Validation figures for every round tried, and the others for the rounds kept."""
    before, n_before = (earlier.history, earlier.ensemble.n_rounds) if earlier else ({}, 0)
    history = {}
    for name in reports[0] if reports else before:
        old = before.get(name, np.full(n_before, np.nan))[:n_before]
        values = np.append(old, [report[name] for report in reports])
        history[name] = values if name.startswith("validation") else values[:n_kept]
    return history
