"""The Shapley values of an ensemble's features."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Features, Schema
from stagewise.data.derived.few import Derivation
from stagewise.data.derived.ramps import NO_RAMPS
from stagewise.explanation.paths import Paths
from stagewise.explanation.plan import Plan
from stagewise.explanation.shapley import LANES
from stagewise.sharing.caching import cached_property
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.few_rows import FewRows
from stagewise.trees.forest import Forest
from stagewise.trees.predictor import Predictor

Floats = NDArray[np.float64]

_CELLS_AT_ONCE = 1 << 24


class Explainer:
    """Safe to share between threads."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, self._paths = ensemble, Paths.of(ensemble, Forest.of(ensemble))
        paths, n_columns = self._paths, len(ensemble.base) + len(ensemble.ramps)
        means = np.add.reduceat(paths.values * paths.chances[:, None], ensemble.first_leaves[:-1])
        columns = paths.outlines["output"][:, None] + np.arange(means.shape[1])
        means = np.bincount(columns.ravel(), means.ravel(), n_columns)[:n_columns]
        # What the trees add to each score when nothing is known, and each ramp's slope then.
        self.mean_scores, self._mean_slopes = np.split(means, [len(ensemble.base)])
        self._idle_plans: list[Plan] = []
        self._few_sums: FewRows | None = None

    def by_column(self, features: Features, n_rows: int, schema: Schema, n_jobs: Any) -> Floats:
        """Each input column's part in each score, as (row, column, output)."""

        def explain(part: Features, count: int) -> Floats:
            credits = self.credits(part, count, schema.n_features, n_jobs)
            return schema.credit(credits.swapaxes(1, 2)).swapaxes(1, 2)

        # Features can outnumber columns by far, so their credits exist for some rows at a time.
        step = max(LANES, _CELLS_AT_ONCE // (schema.n_features * len(self.mean_scores)))
        if n_rows <= step or schema.n_features == schema.n_columns:
            return explain(features, n_rows)
        values = np.empty((n_rows, schema.n_columns, len(self.mean_scores)))
        for start in range(0, n_rows, step):
            rows = slice(start, start + step)
            part = (
                [block[rows] for block in features]
                if isinstance(features, list)
                else features[rows]
            )
            values[rows] = explain(part, len(values[rows]))
        return values

    def credits(self, features: Features, n_rows: int, n_features: int, n_jobs: Any) -> Floats:
        """Each feature's part in each score, as (row, feature, output)."""
        ensemble, shape = self._ensemble, (n_rows, n_features, len(self.mean_scores))
        if not len(ensemble.ramps):
            return self._sum_trees(features, shape, None, n_jobs)
        # A ramp times its mean slope is its own feature's. The ramp times another feature's part
        # in the slope needs both, so each gets half.
        factors = ensemble.ramp_values(features)
        factors[1:] /= 2
        totals = self._sum_trees(features, shape, factors, n_jobs)
        own_parts = factors[1:] * (
            self._slopes(features, n_rows, n_jobs) + self._mean_slopes[:, None]
        )
        for feature, part in zip(ensemble.ramps["feature"], own_parts, strict=True):
            totals[:, feature, 0] += part
        return totals

    def _slopes(self, features: Features, n_rows: int, n_jobs: Any) -> Floats:
        """The sum of the trees' slopes, as (ramp, row)."""
        if n_rows <= LANES and isinstance(features, list):
            rows = np.concatenate(features, axis=1)
            if self._few_sums is None:
                self._few_sums = FewRows(self._leaf_sums, Derivation.none(rows.shape[1]))
            if n_rows <= self._few_sums.most_rows:
                return self._few_sums.score(rows).T[1:]
        sums = np.zeros((1 + len(self._ensemble.ramps), n_rows))
        self._leaf_sums.add_scores(features, sums, n_jobs)
        return sums[1:]

    @cached_property
    def _leaf_sums(self) -> Predictor:
        """Sums linear leaves as vectors."""
        base = np.zeros(1 + len(self._ensemble.ramps))
        return Predictor(replace(self._ensemble, base=base, ramps=NO_RAMPS))

    def _sum_trees(
        self, features: Features, shape: tuple[int, ...], factors: Floats | None, n_jobs: Any
    ) -> Floats:
        try:
            plan = self._idle_plans.pop()  # One atomic step, so no lock can be left held.
        except IndexError:
            plan = None
        if plan is None or plan.totals.shape != shape:
            plan = Plan(self._paths, np.zeros(shape), len(self._ensemble.ramps), n_jobs)
        plan.add_trees(features, factors)
        totals = plan.totals
        if len(totals) <= LANES:  # So few rows take longer to plan than to explain.
            totals = totals.copy()
            plan.totals.fill(0.0)
            self._idle_plans.append(plan)
        return totals
