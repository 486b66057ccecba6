"""One run of boosting, from checked rows to a schema and an ensemble."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.bins import Bins, fit_bins
from stagewise.binning.codes import encode
from stagewise.binning.fields import Fields, arrange_dense, arrange_sparse
from stagewise.boosting.dataset import Dataset, starting_scores
from stagewise.boosting.loop import Stage, boost
from stagewise.boosting.metrics import Metric
from stagewise.boosting.shard import HeldOutShard, TrainingShard
from stagewise.boosting.steps import NewtonStep
from stagewise.boosting.stopping import EarlyStopping, Progress
from stagewise.data import Features, Guide, Schema
from stagewise.losses import Loss
from stagewise.losses.objective import Objective
from stagewise.native.team import Team, thread_count
from stagewise.trees.ensemble import FITTED_LEAF, FITTED_SPLIT, FITTED_TREE, Ensemble
from stagewise.trees.predictor import Predictor
from stagewise.trees.settings import TreeSettings

_CELLS_PER_THREAD = 4096

Callback = Callable[[Progress], Any]


@dataclass(frozen=True)
class Recipe:
    """Every setting of a run, with nothing left to choose."""

    loss: Loss
    n_rounds: int
    learning_rate: float
    trees: TreeSettings = field(default_factory=TreeSettings)
    max_bins: int = 255
    categorical: Any = None
    metric: Metric | None = None
    patience: int = 50
    n_jobs: int | None = None


class Fit(NamedTuple):
    schema: Schema
    ensemble: Ensemble
    history: dict[str, NDArray[np.float64]]  # By round, under the names that `Progress` uses.


def fit(
    recipe: Recipe,
    training: Dataset,
    validation: Dataset | None = None,
    callbacks: Sequence[Callback] = (),
    earlier: Fit | None = None,
) -> Fit:
    """Boost up to `recipe.n_rounds` in all, counting those of an `earlier` fit to continue."""
    table, settings = training.table, recipe.trees
    worth = 1 + table.n_rows * table.n_columns // _CELLS_PER_THREAD
    with Team(min(worth, thread_count(recipe.n_jobs))) as team:
        schema, features, ensemble, objective = _begin(recipe, training, earlier, team)
        bins = fit_bins(features, recipe.max_bins, team.size)
        is_dense = isinstance(features, list)
        fields = arrange_dense(bins, table.n_rows, team.size) if is_dense else arrange_sparse(bins)
        codes = encode(features, bins, fields, team, training=True)
        shard = TrainingShard(objective, codes, fields, settings, team)
        held_out = stopping = None
        if validation:
            features = schema.encode(validation.table)
            objective = _objective(objective.loss, validation, ensemble.base, team)
            _catch_up(objective, ensemble, features, team)
            codes = encode(features, bins, fields, team, training=False)
            held_out = HeldOutShard(objective, codes, settings.leaf_limit(table.n_rows), team)
            stopping = EarlyStopping(objective, recipe.metric, recipe.patience)
        del features

        step = NewtonStep(recipe.learning_rate, settings.l1, settings.l2)
        rounds = boost(shard, held_out, step, ensemble.n_rounds)
        stages, reports = [], []
        for n_rounds in range(ensemble.n_rounds + 1, recipe.n_rounds + 1):
            new_stages, loss = next(rounds)
            stages += new_stages
            reports.append(
                Progress(n_rounds, loss, *(stopping.observe(n_rounds) if stopping else ()))
            )
            wishes = [callback(reports[-1]) for callback in callbacks]
            if any(wishes) or (stopping and stopping.is_exhausted(n_rounds)):
                break

    history = _history(reports, earlier)
    if stages:
        ensemble = ensemble.extended(_assemble(stages, ensemble.base, bins, fields))
        if stopping:
            ensemble = ensemble.first_rounds(stopping.best_round)
    history["train_loss"] = history["train_loss"][: ensemble.n_rounds]
    return Fit(schema, ensemble, history)


def _begin(
    recipe: Recipe, rows: Dataset, earlier: Fit | None, team: Team
) -> tuple[Schema, Features, Ensemble, Objective]:
    """The training features, and the model and scores that the first new round starts from."""
    loss, base = recipe.loss.fitted_to(rows.targets, rows.weights, rows.offset, rows.groups)
    base = earlier.ensemble.base if earlier else base
    objective = _objective(loss, rows, base, team)

    def residuals() -> NDArray[np.float64]:
        objective.update()
        return objective.residuals()

    guide = Guide(residuals, rows.weights, rows.groups, recipe.trees.seed)
    if earlier is None:
        return (
            *Schema.fit(rows.table, guide, recipe.categorical),
            Ensemble.constant(base),
            objective,
        )
    features = earlier.schema.encode_training(rows.table, guide)
    _catch_up(objective, earlier.ensemble, features, team)
    return earlier.schema, features, earlier.ensemble, objective


def _objective(loss: Loss, rows: Dataset, base: NDArray[np.float64], team: Team) -> Objective:
    scores = starting_scores(base, rows.table.n_rows, rows.offset)
    return Objective(loss, rows.targets, rows.weights, scores, team)


def _catch_up(objective: Objective, ensemble: Ensemble, features: Features, team: Team) -> None:
    if ensemble.n_rounds:
        Predictor(ensemble).add_scores(features, objective.scores, team.size)


def _history(reports: list[Progress], earlier: Fit | None) -> dict[str, NDArray[np.float64]]:
    if earlier and not reports:
        return dict(earlier.history)
    n_before, history = earlier.ensemble.n_rounds if earlier else 0, {}
    for name in "train_loss", "validation_loss", "validation_metric":
        if getattr(reports[0], name) is not None:
            before = np.full(n_before, np.nan)
            if earlier and name in earlier.history:
                before = earlier.history[name][:n_before]
            history[name] = np.append(before, [getattr(report, name) for report in reports])
    return history


def _assemble(
    stages: list[Stage], base: NDArray[np.float64], bins: Bins, fields: Fields
) -> Ensemble:
    """Trees on codes as trees on feature values."""
    shapes = [stage.shape for stage in stages]
    trees = [(len(s.shape.splits), s.round, s.output, s.coefficient) for s in stages]
    coded = np.concatenate([shape.splits for shape in shapes], dtype=shapes[0].splits.dtype)
    splits = np.zeros(len(coded), FITTED_SPLIT)
    for name in "leaf", "missing_left", "gain":
        splits[name] = coded[name]
    splits["feature"] = fields.table["feature"][coded["field"]]
    splits["threshold"] = bins.thresholds(splits["feature"], coded["last_bin"])
    leaves = np.zeros(len(splits) + len(trees), FITTED_LEAF)
    leaves["n_rows"] = np.concatenate([shape.counts for shape in shapes])
    leaves["curvature"] = np.concatenate([shape.curvatures for shape in shapes])
    values = np.concatenate([stage.values for stage in stages]).reshape(len(leaves), -1)
    return Ensemble(base, np.array(trees, FITTED_TREE), splits, leaves, values)
