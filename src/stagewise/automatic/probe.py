"""A few quick trees on a sample: which features matter, and what trees find hard to fit."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.dataset import Dataset
from stagewise.boosting.fitting import Descent, fit, objective_for
from stagewise.boosting.recipe import Recipe
from stagewise.boosting.shard import Floats
from stagewise.data.column import Array
from stagewise.data.derived.schema import feature_values
from stagewise.data.schema import features_of
from stagewise.data.target_statistics import MAX_CHANNELS
from stagewise.native.team import Team
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.predictor import Predictor
from stagewise.trees.settings import TreeSettings

_ROUNDS, _RATE, _BINS = 30, 0.3, 64
_TREES = TreeSettings(max_depth=5, colsample=0.6, l2=1.0, min_curvature=0.01)


@dataclass(frozen=True)
class Probe:
    """Derivatives are (output, row), weighted, and in units that make them about 1."""

    rows: Dataset
    blocks: list[Array]
    gains: Floats  # For each feature, as shares.
    first_gradients: Floats  # Before any tree.
    gradients: Floats
    curvatures: Floats
    scores: Floats
    explained: float  # The share of the first gradients' squares that the trees took away.

    @classmethod
    def run(cls, recipe: Recipe, descent: Descent, rows: Dataset) -> "Probe":
        quick = replace(
            recipe,
            n_rounds=_ROUNDS * (2 if recipe.wide_leaves else 1),
            learning_rate=_RATE,
            trees=replace(_TREES, seed=recipe.trees.seed),
            max_bins=_BINS,
        )
        result, blocks = fit(quick, descent, rows), features_of(rows.table)
        ensemble, loss = result.ensemble, result.loss
        assert loss
        assert isinstance(ensemble, Ensemble)
        assert isinstance(blocks, list)
        objective = objective_for(loss, ensemble.base, rows, Team())
        objective.update()
        first = objective.gradients.copy()
        Predictor(ensemble).add_scores(blocks, objective.scores, recipe.n_jobs)
        objective.update()
        gradients, curvatures = objective.gradients, objective.curvatures
        splits = ensemble.splits
        gains = np.bincount(splits["feature"], splits["gain"], rows.table.n_columns)
        # Rounding keeps the order of tied features apart from the target's units.
        shares = np.round(gains / (gains.sum() or 1.0), 9).astype(np.float64)
        unit = np.abs(first).max() or 1.0
        before, after = (np.square(part / unit).sum() for part in (first, gradients))
        first, gradients, curvatures = (
            _tamed(part[:, : rows.table.n_rows]) for part in (first, gradients, curvatures)
        )
        explained = 1 - after / (before or 1.0)
        return cls(rows, blocks, shares, first, gradients, curvatures, objective.scores, explained)

    def ranked(self, is_open: NDArray[np.bool_]) -> list[int]:
        """The open features that the trees used, the most useful first."""
        order = np.argsort(-self.gains[: len(is_open)], kind="stable")
        return [feature for feature in order.tolist() if self.gains[feature] and is_open[feature]]

    def values(self, feature: int) -> Array:
        return feature_values(self.blocks, feature)

    def hardest(self) -> tuple[Floats, Floats]:
        """Copies of the derivatives, for at most a few outputs."""
        outputs = np.argsort(-np.square(self.gradients).sum(axis=1), kind="stable")[:MAX_CHANNELS]
        return self.gradients[outputs], self.curvatures[outputs]


def _tamed(derivatives: Floats) -> Floats:
    """Clip the largest thousandth, so that no outlier chooses the features."""
    sizes = np.abs(derivatives).ravel()
    rank = len(sizes) - 1 - len(sizes) // 1000
    limit = np.partition(sizes, rank)[rank] or sizes.max() or 1.0
    clipped = np.clip(derivatives, -limit, limit) / limit
    return np.asarray(clipped / (np.abs(clipped).mean() or 1.0))
