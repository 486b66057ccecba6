"""Take blocks of rows through a forest, and add up their leaves' values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.coder import find_bins
from stagewise.binning.columns import read_column
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import entry, inlined
from stagewise.native.lanes import gather, load, repeat, store, where
from stagewise.trees.forest import Forest

BLOCK = 256  # Rows that go through a tree together, one in each byte lane.
TASK_ROWS = 4 * BLOCK
_LANES = 128  # As many as stay in registers.
_GATHERED = 8


class Walk(Bundle):
    forest: Forest
    values: NDArray[np.float64]  # For each entry, what it adds
    outputs: NDArray[np.int64]  # and to which score.
    is_voting: int  # Whether a tree's entries can differ in their score.
    places: NDArray[np.int64]  # For each of the coder's lists.
    scores: NDArray[np.float64]  # (output, row)
    row_range: NDArray[np.int64]  # The places' first row among the scores, and their row count.
    lines: NDArray[np.int8]  # The rest is working memory, by worker.
    floats: NDArray[np.float64]
    integers: NDArray[np.int32]
    keys: NDArray[np.uint8]  # Each row's entry in the tree at hand.

    @classmethod
    def of(cls, forest: Forest, values: Any, outputs: Any, scores: Any, n_threads: int) -> "Walk":
        n_lists = len(forest.features)
        return cls(
            forest,
            values,
            outputs,
            is_voting=bool(np.any(np.diff(outputs)[np.diff(forest.entry_trees) == 0])),
            places=np.zeros((n_lists, 3), np.int64),
            scores=scores,
            row_range=np.zeros(2, np.int64),
            lines=aligned_zeros((n_threads, 2 * n_lists + 1, BLOCK), np.int8),
            floats=np.empty((n_threads, BLOCK)),
            integers=np.empty((n_threads, BLOCK), np.int32),
            keys=aligned_zeros((n_threads, BLOCK), np.uint8),
        )


@entry
def walk_rows(work: Walk, task: int, worker: int) -> None:
    forest, lines, keys = work.forest, work.lines[worker], work.keys[worker]
    end = min((task + 1) * TASK_ROWS, work.row_range[1])
    for start in range(task * TASK_ROWS, end, BLOCK):
        n_rows, first_row = min(BLOCK, end - start), work.row_range[0] + start
        floats, integers = work.floats[worker][:n_rows], work.integers[worker][:n_rows]
        for item in range(len(work.places)):
            read_column(work.places[item], start, floats)
            find_bins(forest.coder, item, floats, integers, lines[2 * item])
            codes = load(lines[2 * item], 0, BLOCK) + 128
            store(lines[2 * item], 0, codes)
            store(lines[2 * item + 1], 0, codes + 1)  # The missing code wraps round to the least.
        for number in range(len(forest.trees)):
            tree = forest.trees[number]
            nodes, n_steps = forest.nodes[tree.first_node :], tree.n_conditions or tree.n_splits
            in_lanes = tree.n_splits < BLOCK and 2 * n_steps < n_rows * tree.depth
            first_entry = tree.first_entry
            if not in_lanes:
                _follow_nodes(nodes, tree.depth, lines, integers)
            elif tree.n_conditions:
                _answer(nodes, forest.conditions[number][:n_steps], lines, n_rows, keys)
                first_entry += tree.n_splits + 1
            else:
                _replay_splits(nodes[:n_steps], lines, n_rows, keys)
            values, outputs = work.values[first_entry:], work.outputs[first_entry:]
            if in_lanes and not work.is_voting:
                _add_values(values, keys[:n_rows], work.scores[outputs[0]][first_row:])
                continue
            for row in range(n_rows):
                key = keys[row] if in_lanes else integers[row] - tree.n_splits
                work.scores[outputs[key], first_row + row] += values[key]


@inlined
def _add_values(values: Any, keys: Any, scores: Any) -> None:
    n_grouped = len(keys) & -_GATHERED
    for row in range(0, n_grouped, _GATHERED):
        store(scores, row, load(scores, row, _GATHERED) + gather(values, keys, row, _GATHERED))
    for row in range(n_grouped, len(keys)):
        scores[row] += values[keys[row]]


@inlined
def _replay_splits(splits: Any, lines: Any, n_rows: int, keys: Any) -> None:
    """Apply every split to every row: more comparisons than a walk, but 32 or 64 at a time."""
    for start in range(0, n_rows, _LANES):
        leaves = repeat(keys, 0, _LANES)
        for split in range(len(splits)):
            node = splits[split]
            goes_right = load(lines[node.line], start, _LANES) > node.last_left
            leaves = where((leaves == node.leaf) & goes_right, node.new_leaf, leaves)
        store(keys, start, leaves)


@inlined
def _answer(nodes: Any, conditions: Any, lines: Any, n_rows: int, keys: Any) -> None:
    """Each row's pattern of answers to a tree's distinct questions."""
    for start in range(0, n_rows, _LANES):
        patterns = repeat(keys, 0, _LANES)
        for bit in range(len(conditions) - 1, -1, -1):
            node = nodes[conditions[bit]]
            goes_right = load(lines[node.line], start, _LANES) > node.last_left
            patterns = patterns + patterns - where(goes_right, repeat(keys, -1, _LANES), 0)
        store(keys, start, patterns)


@inlined
def _follow_nodes(nodes: Any, depth: int, lines: Any, reached: Any) -> None:
    """Walk all rows down one level at a time, so that their look-ups overlap."""
    for row in range(len(reached)):
        reached[row] = 0
    for _ in range(depth):
        for row in range(len(reached)):
            node = nodes[reached[row]]
            goes_right = lines[node.line, row] > node.last_left
            reached[row] = node.left + goes_right * (node.right - node.left)
