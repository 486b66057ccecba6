"""One run of AdaBoost, from checked rows to a schema and an ensemble."""

import functools
from collections.abc import Sequence

import numpy as np

from stagewise.boosting.adaboost import FIGURES
from stagewise.boosting.adaboost.r2 import Resampling, ResidualReweighting
from stagewise.boosting.adaboost.votes import Reweighting, Voter, Voting
from stagewise.boosting.adaboost.weights import RowWeights, WeightedTarget
from stagewise.boosting.back_ends import Lesson, n_possible_splits, shard_for
from stagewise.boosting.dataset import Dataset
from stagewise.boosting.loop import Rounds, boost, run
from stagewise.boosting.preparation import learn_features, team_for
from stagewise.boosting.recipe import Callback, Fit, Recipe
from stagewise.boosting.shard import Shard
from stagewise.data import Schema


def fit_classes(
    recipe: Recipe, voting: Voting, rows: Dataset, callbacks: Sequence[Callback]
) -> Fit:
    schema, features = learn_features(recipe, rows)
    codes, share = rows.targets, rows.share
    weights = RowWeights(rows.weights, rows.table.n_rows, share)
    is_signed = voting.n_classes == 2 and recipe.trees.criterion == "gini"
    target = WeightedTarget(2.0 * codes[None] - 1 if is_signed else np.ones((1, len(codes))), share)
    voter = functools.partial(Voter, voting=voting)
    lesson = Lesson(target, share, lambda _: (voting.labels[codes], weights.values), voter)
    if not is_signed:
        classes = np.ascontiguousarray(codes, np.int16)
        lesson = lesson._replace(n_classes=voting.n_classes, classes=classes)
    with team_for(rows.table, recipe.n_jobs) as team:
        shard = shard_for(recipe, schema, features, lesson, team)
        step = Reweighting(voting, codes, weights, shard, None if recipe.learner else target)
        n_scores, link = (
            (1, "half_logistic") if voting.n_classes == 2 else (voting.n_classes, "half_softmax")
        )
        return _run(recipe, schema, shard, step, callbacks, n_scores, link)


def fit_numbers(recipe: Recipe, loss: str, rows: Dataset, callbacks: Sequence[Callback]) -> Fit:
    schema, features = learn_features(recipe, rows)
    weights = RowWeights(rows.weights, rows.table.n_rows, rows.share)
    sample = Resampling(rows.targets, weights, recipe.trees.seed)
    lesson = Lesson(sample.target, rows.share, sample.examples)
    with team_for(rows.table, recipe.n_jobs) as team:
        shard = shard_for(recipe, schema, features, lesson, team)
        step = ResidualReweighting(sample, shard, loss, recipe.learning_rate)
        return _run(recipe, schema, shard, step, callbacks, 1, "identity")


def _run(
    recipe: Recipe,
    schema: Schema,
    shard: Shard,
    step: Reweighting | ResidualReweighting,
    callbacks: Sequence[Callback],
    n_scores: int,
    link: str,
) -> Fit:
    rounds = _with_losses(boost(shard, step, 0, recipe.n_rounds))
    stages, reports = run(rounds, [*callbacks, lambda _: step.stop_reason])
    names = *FIGURES, "train_loss", "step_size"
    history = {name: np.array([report[name] for report in reports]) for name in names}
    ensemble = shard.assemble(stages, np.zeros(n_scores))
    return Fit(schema, ensemble, history, link, n_possible_splits(shard), step.stop_reason)


def _with_losses(rounds: Rounds) -> Rounds:
    """The product of the normalisers is the mean exponential loss."""
    log_loss = 0.0
    for stages, figures in rounds:
        log_loss += figures["log_normalizer"]
        loss = float(np.exp(min(log_loss, 700.0)))
        yield stages, figures | {"train_loss": loss, "step_size": figures["alpha"]}
