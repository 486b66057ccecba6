"""Discover derived features, and give each member of the blend its own view of the rows."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from stagewise.automatic.clock import sparse_width
from stagewise.automatic.crossing import find_crosses, least_scores
from stagewise.automatic.effort import Effort
from stagewise.automatic.mixtures import REACH, find_mixtures
from stagewise.automatic.pairs import find_pairs
from stagewise.automatic.probe import Probe
from stagewise.automatic.splits import Rows
from stagewise.automatic.statistics import FittedCross, Queue, Targets
from stagewise.boosting.dataset import Dataset
from stagewise.boosting.fitting import Descent
from stagewise.boosting.holdout import hold_out
from stagewise.boosting.preparation import feature_directions, team_for
from stagewise.boosting.recipe import Recipe
from stagewise.data import Guide, Schema
from stagewise.data.column import Array
from stagewise.data.derived.crosses import Key
from stagewise.data.derived.formulas import Formulas
from stagewise.data.derived.ramps import MOST_RAMPS, RAMP, fit_ramp
from stagewise.data.derived.schema import (
    DerivedSchema,
    category_of,
    encode_with_levels,
    feature_values,
)
from stagewise.data.schema import EncodedTable, features_of
from stagewise.data.target_statistics import Evidence

_FEW_VALUES = 32
_RARE_SHARE = 0.1  # With more of its rows in small levels, a column gets statistics by queue.
_LEVELS_PER_ROW = 0.1  # With more large levels for each effective row, their values are guarded.
_MOST_KEYS, _MOST_NUMBERS = 10, 8


class Views:
    """The rows' own features, to which `discover` adds."""

    def __init__(self, recipe: Recipe, rows: Dataset, guide: Guide) -> None:
        self._recipe, self._rows, self._guide = recipe, rows, guide
        self.schema, self._own = Schema.fit(rows.table, guide, recipe.categorical)
        self._own_schema = self.schema
        self._lines = np.zeros((0, rows.table.n_rows), np.float32)
        self._mixtures, self._replaced = range(0), set[int]()
        self._crosses: list[FittedCross] = []
        self._levels: dict[Key, Array] = {}
        self.ramps = np.zeros(0, RAMP)

    @property
    def n_values(self) -> float:
        """How many features a row holds, which sets the cost of a tree."""
        return self.schema.n_features if isinstance(self._own, list) else sparse_width(self._own)

    def view(self, turn: int, held: Any = (), hidden: Any = ()) -> Dataset:
        """All rows, with statistics that differ by `turn`.

        Small cells owe nothing to the `held` rows, and guarded levels nothing to the `hidden`.
        """
        features = self._own
        if isinstance(features, list):
            features = features + [line[:, None] for line in self._lines]
        if self._crosses:
            rows = self._rows
            queue = Queue.of(rows.table.n_rows, rows.groups, self._guide.seed, turn, held)
            features += [cross.training_lines(queue, hidden).T for cross in self._crosses]
        return replace(self._rows, table=EncodedTable(self.schema, features))

    def hide(self, rows: Dataset, with_mixtures: bool = True) -> Dataset:
        """A view in which the features that must not be split on are constant."""
        if not isinstance(blocks := features_of(rows.table), list):
            return rows
        hidden = self._replaced | set(() if with_mixtures else self._mixtures)
        firsts = np.cumsum([0] + [block.shape[1] for block in blocks]).tolist()
        shown = [
            np.broadcast_to(np.float32(0), block.shape) if first in hidden else block
            for first, block in zip(firsts, blocks, strict=False)
        ]
        return replace(rows, table=EncodedTable(self.schema, shown))

    def guard_levels(self) -> bool:
        """Let large levels leave out held-out rows, if there are so many that it matters.

        A large level's value includes each of its rows' targets. Over many columns these traces
        add up, and held-out rows would vouch for noise.
        """
        own, table = self._own_schema, self._rows.table
        encoders = {key: category_of(own, key.feature) for key in self._category_keys()}
        # The unknown level and the order of two others tell a tree nothing.
        large = {key: e.shared for key, e in encoders.items() if e and e.shared.sum() > 3}
        if not large:
            return False
        targets, groups = self._targets(), self._rows.groups
        n_rows = min(targets.n_effective, np.inf if groups is None else len(np.unique(groups)))
        if sum(each.sum() - 3 for each in large.values()) <= _LEVELS_PER_ROW * n_rows:
            return False
        self._levels = encode_with_levels(own, table, large)[1]
        for key, is_large in large.items():
            is_rare, guarded = self._is_rare(key), is_large[self._levels[key]]
            self._crosses.append(FittedCross((key,), self._levels, targets, is_rare, guarded))
            self._replaced.add(key.feature)
        self.schema = DerivedSchema(own, Formulas(), [each.cross for each in self._crosses])
        return True

    def discover(self, descent: Descent, kept: Rows, effort: Effort) -> None:
        if not isinstance(self._own, list):
            return
        recipe, own = self._recipe, self._own_schema
        is_free = feature_directions(recipe, own) == 0
        categories = self._category_keys()
        if categories:
            self._levels = encode_with_levels(own, self._rows.table, categories)[1]
        rare = [key for key in categories if self._is_rare(key)]
        self._add_crosses([(key,) for key in rare if key.feature not in self._replaced], True)
        sample = self._sample(kept, effort.probe_rows)
        probe = Probe.run(recipe, descent, self.hide(self.view(0).take(sample)))
        # A column's statistics by queue stand in for its own features.
        gains = probe.gains[: own.n_features].copy()
        np.add.at(gains, self._first_features(), probe.gains[own.n_features :])
        probe = replace(probe, gains=gains)

        ranked = probe.ranked(is_free)
        keys, numbers = self._sort_out(probe, ranked, categories)
        with team_for(self._rows.table, recipe.n_jobs) as team:
            pairs = find_pairs(probe, numbers, effort.most_pairs, team)
            usable = [feature for feature in ranked if feature not in self._replaced]
            mixtures = find_mixtures(probe, usable, team)
        sampled = {key: self._levels_of(key)[sample] for key in keys}
        most = effort.most_crosses // len(probe.hardest()[0])
        is_sparse = bool(gains[[key.feature for key in rare]].sum() > 0.5)
        least = least_scores(probe, len(kept), is_sparse)
        crosses = find_crosses(probe, sampled, most, recipe.trees.seed, least)
        self._add_formulas(mixtures, pairs)
        self._add_crosses(crosses, is_sparse)
        if len(probe.gradients) == 1:
            self._choose_ramps(usable, sample)

    def _category_keys(self) -> list[Key]:
        own = self._own_schema
        firsts = np.flatnonzero(np.diff(own.feature_columns, prepend=-1)).tolist()
        encoders = {feature: category_of(own, feature) for feature in firsts if not own.is_plain}
        return [Key(f, len(encoder.values)) for f, encoder in encoders.items() if encoder]

    def _is_rare(self, key: Key) -> bool:
        encoder = category_of(self._own_schema, key.feature)
        return bool(encoder and np.mean(~encoder.shared[self._levels[key]]) > _RARE_SHARE)

    def _levels_of(self, key: Key) -> Array:
        if key not in self._levels:
            self._levels[key] = key.levels(feature_values(self._own, key.feature))
        return self._levels[key]

    def _sample(self, kept: Rows, most: int) -> Rows:
        """At most about `most` rows, in an order that makes any first part a fair sample."""
        rows, seed = self._rows, self._guide.seed
        if len(kept) > most:
            groups = None if rows.groups is None else rows.groups[kept]
            classes = rows.targets[kept] if rows.targets.dtype.kind == "i" else None
            kept = kept[hold_out(len(kept), 1 - most / len(kept), seed, classes, groups)[0]]
        return np.random.default_rng(seed).permutation(kept)

    def _first_features(self) -> list[int]:
        crosses = (fitted.cross for fitted in self._crosses)
        return [cross.keys[0].feature for cross in crosses for _ in cross.values]

    def _sort_out(
        self, probe: Probe, ranked: list[int], categories: list[Key]
    ) -> tuple[list[Key], list[int]]:
        """The most useful keys for crosses, and the most useful numbers with many values."""
        columns = self._own_schema.feature_columns
        by_column = {columns[key.feature]: key for key in categories}
        keys: dict[Key, None] = {}
        numbers = []
        for feature in ranked[: 8 * _MOST_KEYS]:
            if columns[feature] in by_column:
                keys[by_column[columns[feature]]] = None
                continue
            values = np.unique(probe.values(feature)[:4096]).astype(np.float64)
            values = values[np.isfinite(values)]
            if len(values) > _FEW_VALUES:
                numbers.append(feature)
            elif len(values) > 1 and len(probe.gradients) == 1:
                middles = values[:-1] / 2 + values[1:] / 2
                edges = tuple(np.where(middles < values[1:], middles, values[:-1]).tolist())
                keys[Key(feature, len(values) + 1, edges)] = None
        return list(keys)[:_MOST_KEYS], numbers[:_MOST_NUMBERS]

    def _add_formulas(self, mixtures: Formulas, pairs: Formulas) -> None:
        formulas, own = mixtures.joined(pairs), self._own_schema
        self._lines = formulas.evaluate(self._own)
        self._mixtures = range(own.n_features, own.n_features + len(mixtures))
        self.schema = DerivedSchema(own, formulas, [fitted.cross for fitted in self._crosses])

    def _add_crosses(self, crosses: Iterable[tuple[Key, ...]], is_counted: bool) -> None:
        targets = None
        for keys in crosses:
            targets = targets or self._targets()
            self._crosses.append(FittedCross(keys, self._levels, targets, is_counted))
            if len(keys) == 1:
                self._replaced.add(keys[0].feature)
        if targets:
            formulas = getattr(self.schema, "formulas", Formulas())
            self.schema = DerivedSchema(
                self._own_schema, formulas, [c.cross for c in self._crosses]
            )

    def _targets(self) -> Targets:
        evidence, rows = Evidence(self._guide), self._rows
        weights = np.ones(rows.table.n_rows) if rows.weights is None else rows.weights
        return Targets(
            evidence.channels / evidence.scale * weights, weights, rows.groups is not None
        )

    def _choose_ramps(self, usable: list[int], sample: Rows) -> None:
        """Slopes go to the linear model's score, the two best pairs and the best features."""
        first, blocks = self._own_schema.n_features, [*self._own, self._lines.T]
        derived = [*range(first, first + min(len(self._lines), len(self._mixtures) + 2))]
        ramps: list[Any] = []
        for feature in [*derived, *usable[: 4 * MOST_RAMPS]]:
            values = feature_values(blocks, feature)[sample[:8192]]
            if len(ramps) < MOST_RAMPS and len(np.unique(values)) > 2:
                ramps += filter(None, [fit_ramp(feature, values, REACH)])
        self.ramps = np.array(ramps, RAMP)
