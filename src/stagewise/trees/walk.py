"""Take blocks of rows through a forest, and add up their leaves' values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.coder import find_bins
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.columns import read_column
from stagewise.native.jit import entry, inlined, kernel
from stagewise.native.lanes import load, repeat, store, where
from stagewise.trees.forest import BLOCK, TOGETHER, Forest
from stagewise.trees.wide_sums import WideSums, add_wide_leaf, add_wide_trees, finish_wide

TASK_ROWS = 2 * BLOCK
_CODED = 256  # Rows coded together, whose values stay in cache from column to column.
_LANES = 128  # Rows at once, one to a byte: as many as stay in registers.
_MOST_LANE_SPLITS = 255


class Walk(Bundle):
    forest: Forest
    values: NDArray[np.float64]  # For each entry, what it adds
    outputs: NDArray[np.int64]  # and to which score.
    wide: WideSums  # For the trees whose leaves have several values, which come last in `order`.
    is_voting: int  # Whether a tree's entries can differ in their score.
    order: NDArray[np.int64]  # Of the trees. Each score still gets its own in their first order.
    places: NDArray[np.int64]  # For each of the coder's lists, and then for each ramp.
    scores: NDArray[np.float64]  # (output, row)
    labels: NDArray[np.uint16]  # (tree, row). If given, the leaves go here and nothing is added.
    entry_leaves: NDArray[np.uint16]
    row_range: NDArray[np.int64]  # The places' first row among the scores, and their row count.
    lines: NDArray[np.int8]  # The rest is working memory, by worker.
    floats: NDArray[np.float64]
    integers: NDArray[np.int32]
    keys: NDArray[np.uint8]  # For each waiting tree, the rows' entries,
    key_words: NDArray[np.uint32]  # which are read back four at a time
    first_entries: NDArray[np.int64]  # and counted from here.

    @classmethod
    def of(cls, forest: Forest, values: Any, outputs: Any, wide: WideSums, results: Any) -> "Walk":
        """`results` are scores to add to, or labels to fill in."""
        is_labelling = results.dtype == np.uint16
        scores = np.zeros((1, 0)) if is_labelling else results
        n_lists, n_threads = len(forest.features), len(wide.sums)
        may_vote = len(scores) > 1 and not wide.width
        is_voting = may_vote and bool(np.any(np.diff(outputs)[np.diff(forest.entry_trees) == 0]))
        ranks = np.where(wide.is_wide, len(scores), outputs[forest.trees["first_entry"]])
        keys = aligned_zeros((n_threads, TOGETHER * BLOCK), np.uint8)
        return cls(
            forest,
            values,
            outputs,
            wide,
            is_voting,
            order=np.argsort(ranks * (not is_voting), kind="stable"),
            places=np.zeros((n_lists + len(wide.ramps), 3), np.int64),
            scores=scores,
            labels=results if is_labelling else np.zeros((0, 0), np.uint16),
            entry_leaves=forest.entry_leaves[: None if is_labelling else 0].astype(np.uint16),
            row_range=np.zeros(2, np.int64),
            lines=aligned_zeros((n_threads, 2 * n_lists + 1, BLOCK + 64), np.int8),
            floats=np.empty((n_threads, BLOCK)),
            integers=np.empty((n_threads, BLOCK), np.int32),
            keys=keys,
            key_words=keys.view(np.uint32),
            first_entries=aligned_zeros((n_threads, 2 * TOGETHER), np.int64),
        )


@entry
def walk_rows(work: Walk, task: int, worker: int) -> None:
    lines, end = work.lines[worker], min((task + 1) * TASK_ROWS, work.row_range[1])
    n_lists = len(work.forest.features)
    for start in range(task * TASK_ROWS, end, BLOCK):
        n_rows, first_row = min(BLOCK, end - start), work.row_range[0] + start
        floats, integers = work.floats[worker][:n_rows], work.integers[worker]
        code_rows(work.forest, work.places, start, floats, integers, lines)
        _walk_block(work, worker, first_row, n_rows)
        if work.wide.width:
            places = work.places[n_lists:]
            finish_wide(work.wide, worker, places, start, floats, work.scores, first_row)


@inlined
def code_rows(
    forest: Forest, places: Any, start: int, floats: Any, integers: Any, lines: Any
) -> None:
    """Fill the forest's lines for the rows from `start`, as many as `floats` has room for."""
    n_rows, n_lists = len(floats), len(forest.features)
    for part in range(0, n_rows, _CODED):
        values = floats[: min(_CODED, n_rows - part)]
        for item in range(n_lists):
            read_column(places[item], start + part, values)
            find_bins(forest.coder, item, values, integers, lines[2 * item][part:])
    for item in range(n_lists):
        for lane in range(0, n_rows, _LANES):
            signed = load(lines[2 * item], lane, _LANES) + 128
            store(lines[2 * item], lane, signed)
            store(lines[2 * item + 1], lane, signed + 1)  # The missing code becomes the least.


@inlined
def _next_node(node: Any, lines: Any, row: int) -> Any:
    return node.left + (lines[node.line, row] > node.last_left) * (node.right - node.left)


@inlined
def _walk_block(work: Walk, worker: int, first_row: int, n_rows: int) -> None:
    forest, lines, reached = work.forest, work.lines[worker], work.integers[worker][:n_rows]
    n_waiting, output = 0, 0  # An output of -1 stands for the wide sums.
    for turn in range(len(work.order)):
        number = work.order[turn]
        tree = forest.trees[number]
        nodes, first_entry = forest.nodes[tree.first_node :], tree.first_entry
        n_steps = tree.n_conditions or tree.n_splits
        in_lanes = tree.n_splits <= _MOST_LANE_SPLITS and 2 * n_steps < n_rows * tree.depth
        can_wait = in_lanes and not work.is_voting and not len(work.labels)
        own_output = -1 if work.wide.is_wide[number] else work.outputs[first_entry]
        if n_waiting == TOGETHER or (n_waiting and not (can_wait and own_output == output)):
            _flush(work, worker, n_waiting, output, first_row, n_rows)
            n_waiting = 0
        keys, output = work.keys[worker][n_waiting * BLOCK :], own_output
        if not in_lanes:
            _follow_nodes(nodes, tree.depth, lines, reached)
        elif tree.n_conditions:
            find_patterns(nodes, forest.conditions[number][:n_steps], lines, n_rows, keys)
            first_entry += tree.n_splits + 1
        else:
            _replay_splits(nodes[:n_steps], lines, n_rows, keys)
        if can_wait:
            work.first_entries[worker, n_waiting] = first_entry
            n_waiting += 1
            continue
        if len(work.labels):
            labels, leaves = work.labels[number][first_row:], work.entry_leaves[first_entry:]
            for row in range(n_rows):
                labels[row] = leaves[keys[row] if in_lanes else reached[row] - tree.n_splits]
            continue
        for row in range(n_rows):
            own = first_entry + (keys[row] if in_lanes else reached[row] - tree.n_splits)
            if work.wide.width and output < 0:
                add_wide_leaf(work.wide, worker, row, own)
            else:
                work.scores[work.outputs[own], first_row + row] += work.values[own]
    if n_waiting:
        _flush(work, worker, n_waiting, output, first_row, n_rows)


@kernel
def _flush(work: Walk, worker: int, n_trees: int, output: int, first_row: int, n_rows: int) -> None:
    if work.wide.width and output < 0:
        firsts = work.first_entries[worker][:n_trees]
        add_wide_trees(work.wide, worker, firsts, work.keys[worker], n_rows)
    else:
        _add_waiting(work, worker, n_trees, work.scores[output][first_row:][:n_rows])


@inlined
def _add_waiting(work: Walk, worker: int, n_trees: int, scores: Any) -> None:
    """Loads are the limit here, so four rows' sums stay in registers from tree to tree."""
    words, firsts = work.key_words[worker], work.first_entries[worker]
    n_grouped = len(scores) & -4 if n_trees == TOGETHER else 0
    for row in range(0, n_grouped, 4):
        one, two, three, four = scores[row], scores[row + 1], scores[row + 2], scores[row + 3]
        for tree in range(TOGETHER):
            values, word = work.values[firsts[tree] :], words[(tree * BLOCK + row) >> 2]
            one, two = one + values[word & 255], two + values[word >> 8 & 255]
            three, four = three + values[word >> 16 & 255], four + values[word >> 24]
        scores[row], scores[row + 1], scores[row + 2], scores[row + 3] = one, two, three, four
    for tree in range(n_trees):
        values, keys = work.values[firsts[tree] :], work.keys[worker][tree * BLOCK :]
        for row in range(n_grouped, len(scores)):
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
def find_patterns(nodes: Any, conditions: Any, lines: Any, n_rows: int, keys: Any) -> None:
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
            reached[row] = _next_node(nodes[reached[row]], lines, row)
