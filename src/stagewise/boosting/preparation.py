"""From checked rows to what a run needs: threads, features and constraints."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.dataset import Dataset
from stagewise.boosting.foreign import Committee
from stagewise.boosting.recipe import Recipe
from stagewise.boosting.shard import Floats
from stagewise.data import Features, Guide, Schema, Table
from stagewise.native.team import Team, thread_count
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.predictor import Predictor

if TYPE_CHECKING:
    from stagewise.trees.constraints import Constraints

_CELLS_PER_THREAD = 4096


def team_for(table: Table, n_jobs: int | None) -> Team:
    return Team(min(1 + table.n_rows * table.n_columns // _CELLS_PER_THREAD, thread_count(n_jobs)))


def predictor_for(ensemble: Ensemble | Committee) -> Predictor | Committee:
    return ensemble if isinstance(ensemble, Committee) else Predictor(ensemble)


def centred_targets(rows: Dataset) -> Floats:
    """The residuals of the mean target or, for classes, of the classes' shares."""
    targets = rows.targets[:, None]
    if targets.dtype.kind == "i":
        n_classes = int(rows.share.max(targets)) + 1
        targets = targets == (np.arange(n_classes) if n_classes > 2 else 1)
    return np.asarray(targets - rows.share.column_means(targets, rows.weights))


def guide_for(rows: Dataset, seed: int, residuals: Callable[[], Floats] | None = None) -> Guide:
    targets = residuals or (lambda: centred_targets(rows))
    return Guide(targets, rows.weights, rows.groups, seed, rows.share)


def learn_features(
    recipe: Recipe, rows: Dataset, residuals: Callable[[], Floats] | None = None
) -> tuple[Schema, Features]:
    """The schema and the training features. `residuals` order the levels of categories."""
    seed = recipe.trees.seed
    if recipe.reserved_rows is None:
        return Schema.fit(rows.table, guide_for(rows, seed, residuals), recipe.categorical)
    # Weights are scaled by all rows, so the reserve goes without them.
    reserve = Dataset(rows.table, rows.targets).take(rows.share.locate(recipe.reserved_rows))
    schema, _ = Schema.fit(reserve.table, guide_for(reserve, seed), recipe.categorical)
    return schema, schema.encode(rows.table)


def feature_directions(recipe: Recipe, schema: Schema) -> NDArray[np.int64]:
    """For each feature: 1 if the score must rise with it, -1 if it must fall, else 0."""
    directions = np.zeros(schema.n_columns, np.int64)
    readings = schema.describe() if recipe.monotone else []
    for key, direction in recipe.monotone.items():
        column = _position(key, schema, "monotone")
        directions[column], reading = direction, readings[column]
        is_one_feature = np.count_nonzero(schema.feature_columns == column) == 1
        if direction and (reading.kind == "category" or not is_one_feature):
            raise ValueError(
                f"monotone cannot hold for the {reading.kind} column {reading.name!r}; "
                "give it as numbers"
            )
    return directions[schema.feature_columns]


def constraints_for(recipe: Recipe, schema: Schema) -> "Constraints":
    from stagewise.trees.constraints import Constraints  # Prediction does without.

    # The columns that no group names form a last group of their own.
    groups: NDArray[np.bool_] = np.zeros((len(recipe.interactions) + 1, schema.n_columns), bool)
    for group, keys in zip(groups, recipe.interactions, strict=False):
        group[[_position(key, schema, "interactions") for key in keys]] = True
    groups[-1] = ~groups.any(axis=0)
    return Constraints(feature_directions(recipe, schema), groups[:, schema.feature_columns])


def _position(key: Any, schema: Schema, parameter: str) -> int:
    if isinstance(key, str) and schema.names and schema.names.count(key) == 1:
        return schema.names.index(key)
    if isinstance(key, int | np.integer) and 0 <= key < schema.n_columns:
        return int(key)
    raise ValueError(f"{parameter} names {key!r}, which is not one of X's columns")
