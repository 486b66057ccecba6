"""Add up an ensemble's trees for new rows."""

from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Features
from stagewise.native.columns import locate_columns
from stagewise.native.team import Team, thread_count
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.forest import BLOCK, Forest
from stagewise.trees.staged import Stages, add_stage
from stagewise.trees.walk import TASK_ROWS, Walk, walk_rows
from stagewise.trees.wide_sums import WideSums

_WORK_PER_THREAD = 1 << 19  # Rows times trees and features: about half a millisecond.
_WORK_PER_PIECE = 1 << 34  # Rows times nodes: about a tenth of a second.
_DENSE_CELLS = 1 << 22  # How much of a sparse matrix is made dense at a time.
_LEAVES_AT_ONCE = 1 << 25


class Predictor:
    """Safe to share between threads."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, self._forest = ensemble, Forest.of(ensemble)
        self.base = ensemble.base.copy()
        self._idle: list[tuple[Walk, Callable[..., None]]] = []  # For one block of rows each.

    def add_scores(self, features: Features, scores: NDArray[np.float64], n_jobs: Any) -> None:
        """Add the trees, in order, to `scores` of shape (output, row)."""
        if scores.shape[1] <= BLOCK:
            self._add_block(features, scores)
        else:
            self._run(features, *self._entries, scores, n_jobs)

    def _add_block(self, features: Features, scores: NDArray[np.float64]) -> None:
        """So few rows take less time than it takes to set up memory, so that is kept."""
        try:
            work, walk = self._idle.pop()
        except IndexError:
            values, outputs, wide = self._entries
            own = np.zeros((len(scores), BLOCK))
            work = Walk.of(self._forest, values, outputs, wide.for_threads(1), own)
            walk = walk_rows.bind(work)
        n_rows, used = scores.shape[1], self._used(work.wide)
        work.scores[:, :n_rows] = scores
        for first_row, count, places in dense_pieces(self._forest, features, n_rows, used):
            work.places[:], work.row_range[:] = places, (first_row, count)
            walk(0, 0)
        scores[:] = work.scores[:, :n_rows]
        self._idle.append((work, walk))

    def leaves(self, features: Features, n_rows: int, n_jobs: Any) -> NDArray[np.uint16]:
        """Each row's leaf in each tree, as (tree, row)."""
        n_trees, outputs = len(self._forest.trees), np.zeros_like(self._forest.entry_leaves)
        leaves = np.empty((n_trees, n_rows), np.uint16)
        if n_trees:
            self._run(features, np.zeros(0), outputs, WideSums.none(n_trees), leaves, n_jobs)
        return leaves

    def add_in_turn(
        self, features: Features, scores: NDArray[np.float64], n_jobs: Any
    ) -> Iterator[None]:
        """As `add_scores`, pausing after each round."""
        ensemble, work = self._ensemble, Stages.of(self._ensemble, features, scores)
        ends_round = np.diff(ensemble.trees["round"], append=ensemble.n_rounds) > 0
        trees = zip(
            ensemble.first_leaves.tolist(),
            ensemble.is_wide.tolist(),
            ends_round.tolist(),
            strict=False,
        )
        n_rows, add = len(work.labels), add_stage.bind(work)
        leaves: Iterable[NDArray[np.uint16]]
        if n_rows * len(ensemble.trees) <= _LEAVES_AT_ONCE:
            leaves = self.leaves(features, n_rows, n_jobs)
        else:
            leaves = leaves_in_turn(ensemble, features, n_rows, n_jobs)
        for tree, labels in zip(trees, leaves, strict=True):
            work.labels[:] = labels
            add(*tree)
            if tree[-1]:
                yield

    def walk_over(self, places: NDArray[np.int64], scores: NDArray[np.float64]) -> Walk:
        """One thread's work of adding to `scores`, given where every feature lies."""
        values, outputs, wide = self._entries
        work = Walk.of(self._forest, values, outputs, wide.for_threads(1), scores)
        work.places[:] = places[self._used(wide)]
        return work

    @cached_property
    def _entries(self) -> tuple[NDArray[np.float64], NDArray[np.int64], WideSums]:
        ensemble, forest = self._ensemble, self._forest
        leaves = ensemble.first_leaves[forest.entry_trees] + forest.entry_leaves
        outputs = ensemble.leaves["output"][leaves].astype(np.int64)
        return ensemble.contributions[leaves, 0], outputs, WideSums.of(ensemble, leaves)

    def _used(self, wide: WideSums) -> NDArray[np.int64]:
        return np.concatenate([self._forest.features, wide.ramps["feature"]])

    def _run(
        self,
        features: Features,
        values: Any,
        outputs: Any,
        wide: WideSums,
        scores: Any,
        n_jobs: Any,
    ) -> None:
        n_rows, forest = scores.shape[1], self._forest
        worth = n_rows * (len(forest.trees) + 4 * len(forest.features)) // _WORK_PER_THREAD
        n_threads = min(worth, thread_count(n_jobs)) if worth > 1 else 1
        work = Walk.of(forest, values, outputs, wide.for_threads(n_threads), scores)
        with Team(n_threads) as team:
            for first_row, count, places in dense_pieces(
                forest, features, n_rows, self._used(wide)
            ):
                work.places[:], work.row_range[:] = places, (first_row, count)
                team.run(walk_rows, work, -(-count // TASK_ROWS))


def leaves_in_turn(
    ensemble: Ensemble, features: Features, n_rows: int, n_jobs: Any
) -> Iterator[NDArray[np.uint16]]:
    """The rows' leaves, one tree after another."""
    step = max(32, _LEAVES_AT_ONCE // max(n_rows, 1))
    for first in range(0, len(ensemble.trees), step):
        yield from Predictor(ensemble.part(first, first + step)).leaves(features, n_rows, n_jobs)


def dense_pieces(
    forest: Forest, features: Features, n_rows: int, used: NDArray[np.int64]
) -> Iterator[tuple[int, int, Any]]:
    """Stretches of rows: the first, their count, and where their `used` features lie."""
    if not isinstance(features, list) and n_rows * features.shape[1] <= _DENSE_CELLS // 8:
        features = [features.toarray()]  # Sooner than picking its columns.
    if isinstance(features, list):
        # Between pieces, Python can notice Ctrl-C.
        step = TASK_ROWS * (8 + _WORK_PER_PIECE // (TASK_ROWS * (1 + len(forest.nodes))))
        for start in range(0, n_rows, step):
            blocks = [block[start : start + step] for block in features]
            yield start, len(blocks[0]), locate_columns(blocks)[used]
        return
    matrix, step = features[:, used], max(BLOCK, _DENSE_CELLS // (len(used) + 1))
    for start in range(0, n_rows, step):
        piece = matrix[start : start + step].toarray()
        yield start, len(piece), locate_columns([piece])
