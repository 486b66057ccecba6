"""Decide which trees get tables, and share the work among threads."""

import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Features
from stagewise.explanation.paths import Paths
from stagewise.explanation.shapley import LANES, Scratch
from stagewise.explanation.summing import FACTORS, NO_TABLE, Summing, add_trees, fill_table
from stagewise.native.bundle import aligned_zeros
from stagewise.native.columns import locate_columns
from stagewise.native.team import Team, thread_count
from stagewise.trees.forest import BLOCK, MOST_CONDITIONS, NODE
from stagewise.trees.pieces import dense_pieces

_TASK_CELLS = 1 << 14  # The most totals of a task's rows, which stay in cache from tree to tree.
_TABLE_CELLS = 1 << 19  # How much of the tables exists at a time.
_WORK_PER_THREAD = 1 << 20  # Rows times splits and points: about half a millisecond.
_WORK_PER_BATCH = 1 << 30  # Between batches of trees, Python can notice Ctrl-C.
_PATTERN_LINES = (np.arange(2**MOST_CONDITIONS) >> np.c_[:MOST_CONDITIONS] & 1).astype(np.int8)


class Plan:
    """The memory and the steps for explaining a number of rows. It serves one caller at a time."""

    def __init__(self, paths: Paths, totals: NDArray[Any], n_ramps: int, n_jobs: Any) -> None:
        self.totals, forest, n_rows = totals, paths.forest, len(totals)
        outlines, trees = paths.outlines, forest.trees
        widths, n_patterns = outlines["width"], 1 << trees["n_conditions"]
        is_linear = (widths > 1) & (n_ramps > 0)
        # A linear tree's table has every column, where a row needs only their weighted sum.
        pays = n_patterns * np.where(is_linear, FACTORS // 2, 1) < n_rows
        has_table = (n_patterns > 1) & (widths > 0) & pays
        table_widths = np.where(is_linear, FACTORS, widths)
        sizes = has_table * n_patterns * outlines["n_slots"] * table_widths
        passes = trees["n_splits"] * outlines["n_points"] * np.where(has_table, n_patterns, n_rows)
        costs = (passes + outlines["n_slots"] * n_rows) * widths
        starts = np.cumsum(sizes) - sizes
        batches = starts // _TABLE_CELLS + np.cumsum(costs) // _WORK_PER_BATCH
        self._bounds = [*np.flatnonzero(np.diff(batches, prepend=-1)).tolist(), len(trees)]
        self._has_tables = bool(has_table.any())

        worth = min(int(costs.sum()) // _WORK_PER_THREAD, -(-n_rows // LANES))
        n_threads = min(worth, thread_count(n_jobs)) if worth > 1 else 1
        task_rows = min(BLOCK, _TASK_CELLS // totals[0].size, n_rows // n_threads)
        self._task_rows, self._team = max(1, task_rows // LANES) * LANES, Team(n_threads)
        # Copying a few rows is quicker than finding where their columns lie.
        self._few_rows = np.empty((min(n_rows, LANES), totals.shape[1]))
        self._few_pieces = [(0, n_rows, locate_columns([self._few_rows])[forest.features])]
        n_cells = min(sizes.sum(), _TABLE_CELLS + sizes.max(initial=0))
        self._work = Summing(
            paths,
            Scratch.of(paths, n_threads),
            tree_range=np.zeros(2, np.int64),
            row_range=np.zeros(3, np.int64),
            places=np.zeros((len(forest.features), 3), np.int64),
            totals=totals,
            factors=np.zeros((1 + n_ramps if n_ramps else 0, n_rows + LANES)),
            row_factors=np.zeros((n_rows if n_ramps else 0, FACTORS)),
            tables=aligned_zeros((n_cells,), np.float64),
            table_starts=np.where(has_table, starts % _TABLE_CELLS, NO_TABLE),
            table_widths=table_widths,
            pattern_lines=_PATTERN_LINES,
            questions=np.zeros((n_threads, trees["n_splits"].max(initial=0)), NODE),
            lines=aligned_zeros((n_threads, 2 * len(forest.features), BLOCK + 64), np.int8),
            floats=np.empty((n_threads, BLOCK)),
            integers=np.empty((n_threads, BLOCK), np.int32),
            patterns=aligned_zeros((n_threads, BLOCK), np.uint8),
        )

    def add_trees(self, features: Features, factors: NDArray[np.float64] | None) -> None:
        """Add to `totals`. Linear leaves are multiplied by `factors`, as (width, row)."""
        work, forest, n_rows = self._work, self._work.paths.forest, len(self.totals)
        if factors is not None:
            work.factors[:, :n_rows], work.row_factors[:, : len(factors)] = factors, factors.T
        is_copied = n_rows <= LANES and isinstance(features, list)
        if is_copied:
            np.concatenate(features, axis=1, out=self._few_rows)
        with self._team as team:
            for first, end in itertools.pairwise(self._bounds):
                work.tree_range[:] = first, end
                if self._has_tables:
                    team.run(fill_table, work, end - first)
                pieces = dense_pieces(forest, features, n_rows, forest.features)
                for row, count, places in self._few_pieces if is_copied else pieces:
                    work.places[:], work.row_range[:] = places, (row, count, self._task_rows)
                    team.run(add_trees, work, -(-count // self._task_rows))
