"""Add up an ensemble's trees for new rows."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Features
from stagewise.native.team import Team, thread_count
from stagewise.sharing.caching import cached_property
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.forest import BLOCK
from stagewise.trees.pieces import dense_pieces
from stagewise.trees.route import Route
from stagewise.trees.staged import Stages, add_stage
from stagewise.trees.walk import Walk, walk_rows

_WORK_PER_THREAD = 1 << 19  # Rows times trees and features: about half a millisecond.
_LEAVES_AT_ONCE = 1 << 25


class Predictor:
    """Safe to share between threads."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, self._to_leaves = ensemble, Route.to_leaves(ensemble)
        self.base = ensemble.base.copy()
        self._idle: list[tuple[Walk, Callable[..., None]]] = []  # For one block of rows each.

    def add_scores(self, features: Features, scores: NDArray[np.float64], n_jobs: Any) -> None:
        """Add the trees, in order, to `scores` of shape (output, row)."""
        if scores.shape[1] <= BLOCK:
            self._add_block(features, scores)
        else:
            _run(self.route, features, scores, n_jobs)

    def _add_block(self, features: Features, scores: NDArray[np.float64]) -> None:
        """So few rows take less time than it takes to set up memory, so that is kept."""
        try:
            work, walk = self._idle.pop()
        except IndexError:
            work = Walk.of(self.route, np.zeros((len(scores), BLOCK)))
            walk = walk_rows.bind(work)
        n_rows, used = scores.shape[1], work.route.features
        work.scores[:, :n_rows] = scores
        for first_row, count, places in dense_pieces(work.route.forest, features, n_rows, used):
            work.places[:], work.row_range[:] = places, (first_row, count)
            walk(0, 0)
        scores[:] = work.scores[:, :n_rows]
        self._idle.append((work, walk))

    def leaves(self, features: Features, n_rows: int, n_jobs: Any) -> NDArray[np.uint16]:
        """Each row's leaf in each tree, as (tree, row)."""
        leaves = np.empty((len(self._ensemble.trees), n_rows), np.uint16)
        if len(leaves):
            _run(self._to_leaves, features, leaves, n_jobs)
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

    @cached_property
    def route(self) -> Route:
        return self._to_leaves.with_values(self._ensemble)


def _run(route: Route, features: Features, results: NDArray[Any], n_jobs: Any) -> None:
    n_rows, forest = results.shape[1], route.forest
    worth = n_rows * (len(forest.trees) + 4 * len(forest.features)) // _WORK_PER_THREAD
    n_threads = min(worth, thread_count(n_jobs)) if worth > 1 else 1
    work = Walk.of(route, results, n_threads)
    with Team(n_threads) as team:
        for first_row, count, places in dense_pieces(forest, features, n_rows, route.features):
            work.places[:], work.row_range[:] = places, (first_row, count)
            team.run(walk_rows, work, -(-count // BLOCK))


def leaves_in_turn(
    ensemble: Ensemble, features: Features, n_rows: int, n_jobs: Any
) -> Iterator[NDArray[np.uint16]]:
    """The rows' leaves, one tree after another."""
    step = max(32, _LEAVES_AT_ONCE // max(n_rows, 1))
    for first in range(0, len(ensemble.trees), step):
        yield from Predictor(ensemble.part(first, first + step)).leaves(features, n_rows, n_jobs)
