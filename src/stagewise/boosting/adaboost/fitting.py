"""One run of AdaBoost, from checked rows to a schema and an ensemble."""

import functools
import itertools
from collections.abc import Sequence

import numpy as np

from stagewise.boosting.adaboost import FIGURES
from stagewise.boosting.adaboost.r2 import Resampling, ResidualReweighting
from stagewise.boosting.adaboost.votes import Reweighting, Voter, Voting
from stagewise.boosting.adaboost.weights import RowWeights, WeightedTarget
from stagewise.boosting.dataset import Dataset
from stagewise.boosting.foreign import Filler, ForeignShard
from stagewise.boosting.loop import boost
from stagewise.boosting.preparation import learn_features, team_for, tree_shard
from stagewise.boosting.recipe import Callback, Fit, Recipe
from stagewise.boosting.shard import Shard
from stagewise.boosting.stopping import Progress, tell
from stagewise.boosting.tree_shard import TreeShard
from stagewise.data import Schema


def fit_classes(
    recipe: Recipe, voting: Voting, rows: Dataset, callbacks: Sequence[Callback]
) -> Fit:
    schema, features = learn_features(recipe, rows)
    codes, share, target = rows.targets, rows.share, None
    weights = RowWeights(rows.weights, rows.table.n_rows, share)
    shard: Shard
    with team_for(rows.table, recipe.n_jobs) as team:
        if learner := recipe.learner:
            labels = voting.labels[codes]
            filler, voter = (
                Filler.of(features, learner.takes_missing),
                functools.partial(Voter, voting=voting),
            )
            shard = ForeignShard(
                features, filler, learner, lambda _: (labels, weights.values), voter
            )
        elif voting.n_classes == 2 and recipe.trees.criterion == "gini":
            target = WeightedTarget(2.0 * codes[None] - 1, share)
            shard = tree_shard(recipe, schema, features, target, team, share=share)
        else:
            target = WeightedTarget(np.ones((1, len(codes))), share)
            by_class = voting.n_classes, share, np.ascontiguousarray(codes, np.int16)
            shard = tree_shard(recipe, schema, features, target, team, *by_class)
        step = Reweighting(voting, codes, weights, shard, target)
        n_scores, link = (
            (1, "half_logistic") if voting.n_classes == 2 else (voting.n_classes, "half_softmax")
        )
        return _run(recipe, schema, shard, step, callbacks, n_scores, link)


def fit_numbers(recipe: Recipe, loss: str, rows: Dataset, callbacks: Sequence[Callback]) -> Fit:
    schema, features = learn_features(recipe, rows)
    weights = RowWeights(rows.weights, rows.table.n_rows, rows.share)
    sample = Resampling(rows.targets, weights, recipe.trees.seed)
    shard: Shard
    with team_for(rows.table, recipe.n_jobs) as team:
        if learner := recipe.learner:
            filler = Filler.of(features, learner.takes_missing)
            shard = ForeignShard(features, filler, learner, sample.examples)
        else:
            shard = tree_shard(recipe, schema, features, sample.target, team, share=rows.share)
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
    stages, reports, log_loss = [], [], 0.0
    for new_stages, figures in itertools.islice(boost(shard, step), recipe.n_rounds):
        stages += new_stages
        log_loss += figures["log_normalizer"]
        # The product of the normalisers is the mean exponential loss.
        loss = float(np.exp(min(log_loss, 700.0)))
        reports.append(figures | {"train_loss": loss, "step_size": figures["alpha"]})
        if tell(callbacks, Progress(len(reports), loss, figures["alpha"])) or step.stop_reason:
            break
    names = *FIGURES, "train_loss", "step_size"
    history = {name: np.array([report[name] for report in reports]) for name in names}
    n_splits = shard.n_possible_splits if isinstance(shard, TreeShard) else 0
    ensemble = shard.assemble(stages, np.zeros(n_scores))
    return Fit(schema, ensemble, history, link, n_splits, step.stop_reason)
