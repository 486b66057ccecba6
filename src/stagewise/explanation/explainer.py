"""Plan the work of explaining some rows, and share it among threads."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Features
from stagewise.explanation.paths import Paths
from stagewise.explanation.shapley import LANES, Scratch
from stagewise.explanation.summing import FACTORS, NO_TABLE, Summing, add_trees, fill_table
from stagewise.native.bundle import aligned_zeros
from stagewise.native.team import Team, thread_count
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.forest import BLOCK, MOST_CONDITIONS, NODE, Forest
from stagewise.trees.predictor import Predictor, dense_pieces
from stagewise.trees.ramps import NO_RAMPS

Floats = NDArray[np.float64]

_TASK_CELLS = 1 << 14  # The most totals of a task's rows, which stay in cache from tree to tree.
_TABLE_CELLS = 1 << 19  # How much of the tables exists at a time.
_WORK_PER_THREAD = 1 << 20  # Rows times splits and points: about a third of a millisecond.
_WORK_PER_BATCH = 1 << 31  # Between batches of trees, Python can notice Ctrl-C.
_PATTERN_LINES = (np.arange(2**MOST_CONDITIONS) >> np.c_[:MOST_CONDITIONS] & 1).astype(np.int8)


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

    def credits(self, features: Features, n_rows: int, n_features: int, n_jobs: Any) -> Floats:
        """Each feature's part in each score, as (row, feature, output)."""
        ensemble, totals = self._ensemble, np.zeros((n_rows, n_features, len(self.mean_scores)))
        if not len(ensemble.ramps):
            self._add_trees(features, totals, np.empty((0, n_rows)), n_jobs)
            return totals
        # A ramp times its mean slope is its own feature's. The ramp times another feature's part
        # in the slope needs both, so each gets half.
        factors = ensemble.ramp_values(features)
        factors[1:] /= 2
        self._add_trees(features, totals, factors, n_jobs)
        slopes = np.zeros_like(factors)
        self._slopes.add_scores(features, slopes, n_jobs)
        own_parts = factors[1:] * (slopes[1:] + self._mean_slopes[:, None])
        for feature, part in zip(ensemble.ramps["feature"], own_parts, strict=True):
            totals[:, feature, 0] += part
        return totals

    @cached_property
    def _slopes(self) -> Predictor:
        """Sums linear leaves as vectors."""
        base = np.zeros(1 + len(self._ensemble.ramps))
        return Predictor(replace(self._ensemble, base=base, ramps=NO_RAMPS))

    def _add_trees(self, features: Features, totals: Floats, factors: Floats, n_jobs: Any) -> None:
        paths, n_rows = self._paths, len(totals)
        outlines, trees = paths.outlines, paths.forest.trees
        widths, n_patterns = outlines["width"], 1 << trees["n_conditions"]
        has_table = (n_patterns > 1) & (n_patterns < n_rows)
        table_widths = np.where((widths > 1) & (len(factors) > 0), FACTORS, widths)
        sizes = has_table * n_patterns * outlines["n_slots"] * table_widths
        passes = trees["n_splits"] * outlines["n_points"] * np.where(has_table, n_patterns, n_rows)
        costs = (passes + outlines["n_slots"] * n_rows) * widths
        starts, all_costs = np.cumsum(sizes) - sizes, np.cumsum(costs)
        batches = starts // _TABLE_CELLS + all_costs // _WORK_PER_BATCH
        firsts = np.flatnonzero(np.diff(batches, prepend=-1)).tolist()

        worth = int(costs.sum()) // _WORK_PER_THREAD
        n_threads = min(worth, thread_count(n_jobs)) if worth > 1 else 1
        block = min(BLOCK, _TASK_CELLS // totals[0].size, n_rows // n_threads)
        block = max(1, block // LANES) * LANES
        n_cells = min(sizes.sum(), _TABLE_CELLS + sizes.max(initial=0))
        table_starts = np.where(has_table, starts % _TABLE_CELLS, NO_TABLE)
        work = self._work(totals, factors, n_cells, table_starts, table_widths, n_threads)
        forest, used = paths.forest, paths.forest.features
        with Team(n_threads) as team:
            for first, end in zip(firsts, [*firsts[1:], len(trees)], strict=False):
                work.tree_range[:] = first, end
                team.run(fill_table, work, end - first)
                for first_row, count, places in dense_pieces(forest, features, n_rows, used):
                    work.places[:], work.row_range[:] = places, (first_row, count, block)
                    team.run(add_trees, work, -(-count // block))

    def _work(
        self,
        totals: Floats,
        factors: Floats,
        n_cells: int,
        starts: Any,
        widths: Any,
        n_threads: int,
    ) -> Summing:
        forest = self._paths.forest
        row_factors = np.zeros((len(totals) if len(factors) else 0, FACTORS))
        row_factors[:, : len(factors)] = factors.T[: len(row_factors)]
        padded = np.zeros((len(factors), len(totals) + LANES))
        padded[:, : len(totals)] = factors
        return Summing(
            self._paths,
            Scratch.of(self._paths, n_threads),
            tree_range=np.zeros(2, np.int64),
            row_range=np.zeros(3, np.int64),
            places=np.zeros((len(forest.features), 3), np.int64),
            totals=totals,
            factors=padded,
            row_factors=row_factors,
            tables=aligned_zeros((n_cells,), np.float64),
            table_starts=starts,
            table_widths=widths,
            pattern_lines=_PATTERN_LINES,
            questions=np.zeros((n_threads, forest.trees["n_splits"].max(initial=0)), NODE),
            lines=aligned_zeros((n_threads, 2 * len(forest.features), BLOCK + 64), np.int8),
            floats=np.empty((n_threads, BLOCK)),
            integers=np.empty((n_threads, BLOCK), np.int32),
            patterns=aligned_zeros((n_threads, BLOCK), np.uint8),
        )
