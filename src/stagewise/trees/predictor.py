"""Add up an ensemble's trees for new rows."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.coder import find_bins
from stagewise.binning.columns import locate_columns, read_column
from stagewise.data import Features
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import entry, inlined, kernel
from stagewise.native.lanes import load, repeat, store, where
from stagewise.native.team import Team, thread_count
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.forest import Forest

_BLOCK = 256  # Rows that go through a tree together, one in each byte lane.
_TASK_ROWS = 4 * _BLOCK
_WORK_PER_THREAD = 1 << 19  # Rows times trees and features: about half a millisecond.
_DENSE_CELLS = 1 << 22  # How much of a sparse matrix is made dense at a time.
_FEW_ROWS_CELLS = 1 << 12


class _Walk(Bundle):
    forest: Forest
    values: NDArray[np.float64]  # (output counted from the tree's, entry)
    outputs: NDArray[np.int64]  # For each tree.
    places: NDArray[np.int64]  # For each of the coder's lists.
    scores: NDArray[np.float64]  # (output, row)
    row_range: NDArray[np.int64]  # The places' first row among the scores, and their row count.
    codes: NDArray[np.uint8]  # The rest is working memory, by worker.
    floats: NDArray[np.float64]
    integers: NDArray[np.int32]
    keys: NDArray[np.uint8]


class Predictor:
    """Safe to share between threads."""

    def __init__(self, ensemble: Ensemble) -> None:
        self._ensemble, self._forest = ensemble, Forest.of(ensemble)
        self._idle_few_rows: list[tuple[Any, ...]] = []

    def add_scores(self, features: Features, scores: NDArray[np.float64], n_jobs: Any) -> None:
        """Add the trees, in order, to `scores` of shape (output, row)."""
        self._run(features, self._values, self._ensemble.trees["output"], scores, n_jobs)

    def leaves(self, features: Features, n_rows: int, n_jobs: Any) -> NDArray[np.int32]:
        """Each row's leaf in each tree, as (tree, row)."""
        n_trees, numbers = len(self._forest.trees), self._forest.entry_leaves.astype(np.float64)
        leaves = np.zeros((n_trees, n_rows))
        self._run(features, numbers[None], np.arange(n_trees), leaves, n_jobs)
        return leaves.astype(np.int32)

    def score_few(self, rows: NDArray[Any]) -> NDArray[np.float64] | None:
        """Scores as (row, output) for a small array, with no set-up; None if it is too large."""
        n_rows = len(rows)
        try:
            kit = self._idle_few_rows.pop()  # One atomic step, so no lock can be left held.
        except IndexError:
            kit = self._few_rows_kit(rows.shape[1])
        buffer, scores, row_range, walk = kit
        result = None
        if n_rows <= len(buffer):
            buffer[:n_rows], row_range[1] = rows, n_rows
            own = scores[:n_rows]
            own[:] = self._ensemble.base
            walk(0, 0)
            result = own.copy()
        self._idle_few_rows.append(kit)
        return result

    @cached_property
    def _values(self) -> NDArray[np.float64]:
        ensemble, forest = self._ensemble, self._forest
        leaves = ensemble.first_leaves[forest.entry_trees] + forest.entry_leaves
        return np.ascontiguousarray(ensemble.contributions[leaves].T)

    def _few_rows_kit(self, n_features: int) -> tuple[Any, Any, Any, Callable[..., None]]:
        buffer = np.empty((min(_BLOCK, 1 + _FEW_ROWS_CELLS // n_features), n_features))
        scores = np.empty((len(self._ensemble.base), len(buffer)))
        work = self._prepare(self._values, self._ensemble.trees["output"], scores, 1)
        work.places[:] = locate_columns([buffer])[self._forest.features]
        return buffer, scores.T, work.row_range, _walk_rows.bind(work)

    def _prepare(self, values: Any, outputs: Any, scores: Any, n_threads: int) -> _Walk:
        n_lists = len(self._forest.features)
        return _Walk(
            self._forest,
            values,
            outputs.astype(np.int64),
            places=np.zeros((n_lists, 3), np.int64),
            scores=scores,
            row_range=np.zeros(2, np.int64),
            codes=aligned_zeros((n_threads, n_lists + 1, _BLOCK), np.uint8),
            floats=np.empty((n_threads, _BLOCK)),
            integers=np.empty((n_threads, _BLOCK), np.int32),
            keys=aligned_zeros((n_threads, _BLOCK), np.uint8),
        )

    def _run(self, features: Features, values: Any, outputs: Any, scores: Any, n_jobs: Any) -> None:
        n_rows, forest = scores.shape[1], self._forest
        worth = n_rows * (len(forest.trees) + 4 * len(forest.features)) // _WORK_PER_THREAD
        n_threads = min(worth, thread_count(n_jobs)) if worth > 1 else 1
        work = self._prepare(values, outputs, scores, n_threads)
        with Team(n_threads) as team:
            for first_row, count, places in self._dense_pieces(features, n_rows):
                work.places[:], work.row_range[:] = places, (first_row, count)
                team.run(_walk_rows, work, -(-count // _TASK_ROWS))

    def _dense_pieces(self, features: Features, n_rows: int) -> Iterator[tuple[int, int, Any]]:
        used = self._forest.features
        if isinstance(features, list):
            yield 0, n_rows, locate_columns(features)[used]
            return
        matrix, step = features[:, used], max(_BLOCK, _DENSE_CELLS // (len(used) + 1))
        for start in range(0, n_rows, step):
            piece = matrix[start : start + step].toarray()
            yield start, len(piece), locate_columns([piece])


@entry
def _walk_rows(work: _Walk, task: int, worker: int) -> None:
    forest, codes, keys = work.forest, work.codes[worker], work.keys[worker]
    end = min((task + 1) * _TASK_ROWS, work.row_range[1])
    for start in range(task * _TASK_ROWS, end, _BLOCK):
        n_rows, first_row = min(_BLOCK, end - start), work.row_range[0] + start
        floats, integers = work.floats[worker][:n_rows], work.integers[worker][:n_rows]
        for item in range(len(work.places)):
            read_column(work.places[item], start, floats)
            find_bins(forest.coder, item, floats, integers, codes[item])
        for number in range(len(forest.trees)):
            tree = forest.trees[number]
            nodes, first_entry = forest.nodes[tree.first_node :], tree.first_entry
            lane_steps = tree.n_conditions or tree.n_splits
            in_lanes = tree.n_splits < _BLOCK and 3 * lane_steps < n_rows * tree.depth
            if not in_lanes:
                _follow_nodes(nodes, tree.depth, codes, integers)
                first_entry -= tree.n_splits
            elif tree.n_conditions:
                _answer(nodes, forest.conditions[number][: tree.n_conditions], codes, keys)
                first_entry += tree.n_splits + 1
            else:
                _replay_splits(nodes[: tree.n_splits], codes, keys)
            for output in range(len(work.values)):
                values = work.values[output]
                scores = work.scores[work.outputs[number] + output][first_row:]
                if in_lanes:
                    for row in range(n_rows):
                        scores[row] += values[first_entry + keys[row]]
                else:
                    for row in range(n_rows):
                        scores[row] += values[first_entry + integers[row]]


@inlined
def _goes_right(node: Any, codes: Any) -> Any:
    # Lanes compare as signed bytes, so both sides move down by 128.
    return load(codes[node.item], 0, _BLOCK) + (node.shift ^ 128) > (node.last_left ^ 128)


@kernel
def _replay_splits(splits: Any, codes: Any, keys: Any) -> None:
    """Apply every split to every row: more comparisons than a walk, but 32 or 64 at a time."""
    leaves = repeat(keys, 0, _BLOCK)
    for split in range(len(splits)):
        node = splits[split]
        leaves = where((leaves == node.leaf) & _goes_right(node, codes), split + 1, leaves)
    store(keys, 0, leaves)


@kernel
def _answer(nodes: Any, conditions: Any, codes: Any, keys: Any) -> None:
    """Each row's pattern of answers to a tree's distinct questions."""
    patterns = repeat(keys, 0, _BLOCK)
    for bit in range(len(conditions) - 1, -1, -1):
        answers = where(_goes_right(nodes[conditions[bit]], codes), repeat(keys, -1, _BLOCK), 0)
        patterns = patterns + patterns - answers
    store(keys, 0, patterns)


@kernel
def _follow_nodes(nodes: Any, depth: int, codes: Any, reached: Any) -> None:
    """Walk all rows down one level at a time, so that their look-ups overlap."""
    for row in range(len(reached)):
        reached[row] = 0
    for _ in range(depth):
        for row in range(len(reached)):
            node = nodes[reached[row]]
            goes_right = (codes[node.item, row] + node.shift) & 255 > node.last_left
            reached[row] = node.left + goes_right * (node.right - node.left)
