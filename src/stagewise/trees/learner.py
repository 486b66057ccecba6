"""Fit one tree to the rows' derivatives."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.fields import VECTOR, Fields
from stagewise.native.bundle import Constant, aligned_zeros
from stagewise.native.team import Job, Team
from stagewise.trees import frontier, histogram, search
from stagewise.trees.fixed_point import (
    COUNT,
    CURVATURE,
    GRADIENT,
    Derivatives,
    Magnitude,
    Quantising,
    quantise,
)
from stagewise.trees.leaves import Totalling, total_leaves
from stagewise.trees.partition import Partition
from stagewise.trees.settings import TreeSettings

_HISTOGRAM_BYTES = 512 << 20  # Past this, children are built and not found by subtraction.
_STEP_BYTES = 4 << 20  # Histograms built in one step, which should stay in cache.


class Shape(NamedTuple):
    """A tree without leaf values: its splits, and the sums over each leaf's drawn rows."""

    splits: NDArray[np.void]
    gradients: NDArray[np.float64]
    curvatures: NDArray[np.float64]
    counts: NDArray[np.int64]


class TreeLearner:
    """Holds the working memory for growing many trees on the same rows."""

    def __init__(
        self,
        settings: TreeSettings,
        fields: Fields,
        partition: Partition,
        derivatives: Derivatives,
        team: Team,
    ) -> None:
        self._settings, self._fields, self._team = settings, fields, team
        self._partition, self._derivatives = partition, derivatives
        self._rules = np.zeros(1, search.RULES)
        self._totals = aligned_zeros((team.size, len(partition.splits) + 2, 4), np.int64)
        totalling = Totalling(partition, partition.splitter(), derivatives, self._totals)
        self._total_leaves = team.prepare(total_leaves, totalling, partition.n_stretches)
        self._passes: dict[int, tuple[Any, Any]] = {}

    def fit(self, number: int, output: int, gradient: Magnitude, curvature: Magnitude) -> Shape:
        """Grow tree `number` for one output, and leave every row labelled with its leaf."""
        settings, derivatives = self._settings, self._derivatives
        bits = 32 if gradient.fits_narrow and curvature.fits_narrow else 64
        per_curvature, per_gradient = curvature.scale(bits), gradient.scale(bits)
        exact = curvature.scale(64), gradient.scale(64)
        derivatives.current[:] = output, number
        derivatives.scales[:], derivatives.exact_scales[:] = (per_curvature, per_gradient), exact
        # A gain G²/H in quanta is twice the fall in loss, in these units.
        gain_unit = per_curvature / per_gradient / per_gradient / 2
        # On a table too small to afford the minimum, a leaf needs only a share of the whole.
        min_curvature = min(settings.min_curvature, curvature.total / 16) * per_curvature
        self._rules[0] = (
            settings.l1 * per_gradient,
            min(settings.l2 * per_curvature, 2.0 ** (2 * bits - 4)),
            settings.min_gain / gain_unit if settings.min_gain and gain_unit else 0.0,
            max(1, math.ceil(min_curvature)),
        )
        if bits not in self._passes:
            self._passes[bits] = self._prepare(bits)
        start, grow = self._passes[bits]
        start()
        grow(number)

        n_splits = self._partition.n_splits[0]
        by_worker = self._totals[:, : n_splits + 1]
        by_worker.fill(0)
        self._total_leaves()
        totals, splits = by_worker.sum(axis=0), self._partition.splits[:n_splits].copy()
        splits["gain"] *= gain_unit
        gradients = totals[:, GRADIENT] / exact[GRADIENT]
        return Shape(splits, gradients, totals[:, CURVATURE] / exact[CURVATURE], totals[:, COUNT])

    def _prepare(self, bits: int) -> tuple[Any, Any]:
        """The calls that quantise and grow with sums of this width."""
        settings, fields, partition, team = (
            self._settings,
            self._fields,
            self._partition,
            self._team,
        )
        integer, real = (np.int32, np.float32) if bits == 32 else (np.int64, np.float64)
        n_channels = Constant(COUNT if settings.min_samples_leaf == 1 else 2 * COUNT)
        n_words = Constant(n_channels * bits // 64)
        symmetric, max_leaves = settings.growth == "symmetric", len(partition.splits)
        at_once, n_slots = _budget(settings, max_leaves, 8 * n_words * fields.histogram_size)
        n_spares = frontier.PARTS_PER_THREAD * team.size
        quanta = aligned_zeros((partition.codes.n_rows * n_words,), np.int64)
        histograms = aligned_zeros((n_slots, fields.histogram_size * n_words), np.int64)
        features = fields.table["feature"]
        allowed = np.full((n_slots, features.max() + 1), frontier.UNSPLITTABLE, np.uint8)
        allowed[:, features] = 1

        plan = histogram.Plan(
            requests=np.zeros(2 * at_once, histogram.REQUEST),
            parts=np.zeros(2 * at_once * fields.n_panels + n_spares, histogram.PART),
            parts_done=np.zeros(n_spares + 1, np.int64),
        )
        searching = search.Searching(
            plan,
            fields,
            histograms.view(integer),
            n_channels,
            vector_size=Constant(VECTOR * n_channels),
            rules=self._rules,
            min_rows=min(settings.min_samples_leaf, partition.codes.n_rows),
            allowed=allowed,
            candidates=aligned_zeros((n_slots, fields.n_panels), search.CANDIDATE),
            level_slots=np.zeros(n_slots + 1, np.int64),
            gains=aligned_zeros((team.size, 2, 2 * search.CUTS), real),
        )
        when_built = Job.of(search.subtract_piece if symmetric else search.search_piece, searching)
        panel_size = np.add.reduceat(fields.table["size"], fields.panel_starts[:-1]).max()
        building = histogram.Building(
            plan,
            fields,
            partition,
            quanta,
            n_words,
            histograms,
            spares=aligned_zeros((n_spares, panel_size * n_words), np.int64),
            tallies=aligned_zeros((team.size, (fields.tally_size + VECTOR) * n_words), np.int64),
            batches=aligned_zeros((team.size, histogram.BATCH + 2 * histogram.AHEAD), np.int64),
            when_built=when_built,
        )
        growing = frontier.Frontier(
            team.board,
            splitter=partition.splitter(),
            builder=building.job(),
            level_searcher=Job.of(search.search_level, searching) if symmetric else when_built,
            plan=plan,
            fields=fields,
            bounds=partition.bounds,
            splits=partition.splits,
            n_splits=partition.n_splits,
            candidates=searching.candidates,
            allowed=allowed,
            level_slots=searching.level_slots,
            leaves=np.zeros(max_leaves, frontier.LEAF),
            waiting=np.zeros(max_leaves, np.int64),
            free_slots=np.zeros(n_slots, np.int64),
            state=np.zeros(4, np.int64),
            by_level=settings.growth != "leafwise",
            symmetric=symmetric,
            most_at_once=at_once,
            max_depth=settings.max_depth,
            min_rows=searching.min_rows,
            n_sampled_features=max(1, round(settings.colsample * len(features))),
            seed=settings.seed,
        )
        quantising = Quantising(
            self._derivatives,
            partition,
            quanta.view(integer),
            n_channels,
            float(settings.subsample),
            settings.seed,
        )
        start = team.prepare(quantise, quantising, partition.n_stretches)
        return start, frontier.grow.bind(growing)


def _budget(settings: TreeSettings, max_leaves: int, histogram_bytes: int) -> tuple[int, int]:
    """How many leaves to split in one step, and how many histograms to keep room for."""
    if settings.growth == "symmetric":
        return max_leaves, max_leaves
    at_once = 1 if settings.growth == "leafwise" else _STEP_BYTES // histogram_bytes
    at_once = max(1, min(at_once, max_leaves // 2, 256))
    return at_once, 2 * at_once + min(max_leaves, _HISTOGRAM_BYTES // histogram_bytes)
