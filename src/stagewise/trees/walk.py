"""Take blocks of rows through a forest, and add up their leaves' values."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.coder import find_bins
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.columns import read_column
from stagewise.native.jit import entry, inlined, kernel
from stagewise.native.lanes import load, store
from stagewise.trees.forest import BLOCK, MOST_STEPS, TOGETHER, Forest
from stagewise.trees.route import ANY_OUTPUT, WIDE, Route
from stagewise.trees.row_sets import fill_sets, find_answers, find_leaves, room_for_sets
from stagewise.trees.wide_sums import WIDE_LANES, add_wide_leaf, add_wide_trees, finish_wide

_CODED = 256  # Rows coded together, whose values stay in cache from column to column.
LINE_LANES = 128  # Rows at once, one to a byte: as many as stay in registers.
_TABLE = 256 + 64  # Room for a tree's values, staggered in the cache.


class Walk(Bundle):
    route: Route
    places: NDArray[np.int64]  # For each of the coder's lists, and then for each ramp.
    scores: NDArray[np.float64]  # (output, row)
    labels: NDArray[np.uint16]  # (tree, row). If given, the leaves go here and nothing is added.
    row_range: NDArray[np.int64]  # The places' first row among the scores, and their row count.
    lines: NDArray[np.int8]  # The rest is working memory, by worker.
    sets: NDArray[np.uint8]
    leaf_sets: NDArray[np.uint8]
    floats: NDArray[np.float64]
    integers: NDArray[np.int32]
    keys: NDArray[np.uint8]  # For each waiting tree, the rows' entries,
    key_words: NDArray[np.uint32]  # which are read back four at a time,
    tables: NDArray[np.float64]  # and their values.
    wide_sums: NDArray[np.float64]  # (strip, row and lane); zero between blocks.

    @classmethod
    def of(cls, route: Route, results: NDArray[Any], n_threads: int = 1) -> "Walk":
        """`results` are scores to add to, or labels to fill in."""
        is_labelling, n_lists = results.dtype == np.uint16, len(route.forest.features)
        keys = aligned_zeros((n_threads, TOGETHER * BLOCK), np.uint8)
        sets, leaf_sets = room_for_sets(n_threads, n_lists)
        strips = n_threads, len(route.wide.values), BLOCK * WIDE_LANES
        return cls(
            route,
            places=np.zeros((n_lists + len(route.wide.ramps), 3), np.int64),
            scores=np.zeros((1, 0)) if is_labelling else results,
            labels=results if is_labelling else np.zeros((0, 0), np.uint16),
            row_range=np.zeros(2, np.int64),
            lines=aligned_zeros((n_threads, 2 * n_lists + 1, BLOCK + 64), np.int8),
            sets=sets,
            leaf_sets=leaf_sets,
            floats=np.empty((n_threads, BLOCK)),
            integers=np.empty((n_threads, BLOCK), np.int32),
            keys=keys,
            key_words=keys.view(np.uint32),
            tables=aligned_zeros((n_threads, TOGETHER * _TABLE), np.float64),
            wide_sums=aligned_zeros(strips, np.float64),
        )


@entry
def walk_rows(work: Walk, task: int, worker: int) -> None:
    """A task is a block."""
    forest, wide, start = work.route.forest, work.route.wide, task * BLOCK
    n_rows, first_row = min(BLOCK, work.row_range[1] - start), work.row_range[0] + start
    floats, lines = work.floats[worker][:n_rows], work.lines[worker]
    code_rows(forest, work.places, start, floats, work.integers[worker], lines)
    for item in range(len(forest.features)):
        fill_sets(lines[2 * item], item, work.sets[worker], work.keys[worker])
    _walk_block(work, worker, first_row, n_rows)
    if wide.width:
        sums, places = work.wide_sums[worker], work.places[len(forest.features) :]
        finish_wide(wide, sums, places, start, floats, work.scores, first_row)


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
        for lane in range(0, n_rows, LINE_LANES):
            signed = load(lines[2 * item], lane, LINE_LANES) + 128
            store(lines[2 * item], lane, signed)
            store(lines[2 * item + 1], lane, signed + 1)  # The missing code becomes the least.


@inlined
def _walk_block(work: Walk, worker: int, first_row: int, n_rows: int) -> None:
    route, forest, reached = work.route, work.route.forest, work.integers[worker][:n_rows]
    n_waiting, output = 0, 0
    for turn in range(len(forest.trees)):
        tree, own_output = forest.trees[turn], route.tree_outputs[turn]
        steps = route.set_places[tree.first_step :][: tree.n_steps]
        has_keys = len(steps) <= MOST_STEPS
        can_wait = has_keys and own_output != ANY_OUTPUT and not len(work.labels)
        if n_waiting == TOGETHER or (n_waiting and not (can_wait and own_output == output)):
            _add_waiting(work, worker, turn - n_waiting, n_waiting, first_row, n_rows)
            n_waiting = 0
        keys, output = work.keys[worker][n_waiting * BLOCK :], own_output
        if not has_keys:
            _follow_nodes(forest.nodes[tree.first_node :], tree.depth, work.lines[worker], reached)
        elif tree.n_conditions:
            find_answers(steps, work.sets[worker], keys)
        else:
            find_leaves(steps, work.sets[worker], work.leaf_sets[worker], keys)
        if can_wait:
            n_waiting += 1
            continue
        first_entry, n_splits = tree.first_entry, tree.n_splits
        if len(work.labels):
            labels, leaves = work.labels[tree.number][first_row:], forest.entry_leaves[first_entry:]
            for row in range(n_rows):
                labels[row] = leaves[keys[row] if has_keys else reached[row] - n_splits]
            continue
        for row in range(n_rows):
            own = first_entry + (keys[row] if has_keys else reached[row] - n_splits)
            if route.wide.width and output == WIDE:
                add_wide_leaf(route.wide, work.wide_sums[worker], row, own)
            else:
                work.scores[route.outputs[own], first_row + row] += route.values[own]
    if n_waiting:
        _add_waiting(work, worker, len(forest.trees) - n_waiting, n_waiting, first_row, n_rows)


@kernel
def _add_waiting(
    work: Walk, worker: int, first: int, n_trees: int, first_row: int, n_rows: int
) -> None:
    route = work.route
    firsts, output = route.first_entries[first:][: n_trees + 1], route.tree_outputs[first]
    if route.wide.width and output == WIDE:
        add_wide_trees(route.wide, work.wide_sums[worker], firsts, work.key_words[worker], n_rows)
    else:
        _add_plain_trees(work, worker, firsts, work.scores[output][first_row:][:n_rows])


@inlined
def _add_plain_trees(work: Walk, worker: int, firsts: Any, scores: Any) -> None:
    """Loads are the limit, so sums stay in registers, and values are copied to known places."""
    words, tables, n_trees = work.key_words[worker], work.tables[worker], len(firsts) - 1
    n_grouped = len(scores) & -4 if n_trees == TOGETHER else 0
    for tree in range(n_trees):
        values = work.route.values[firsts[tree] :]
        for start in range(0, firsts[tree + 1] - firsts[tree], WIDE_LANES):
            store(tables, tree * _TABLE + start, load(values, start, WIDE_LANES))
    for row in range(0, n_grouped, 4):
        one, two, three, four = scores[row], scores[row + 1], scores[row + 2], scores[row + 3]
        for tree in range(TOGETHER):
            values, word = tables[tree * _TABLE :], words[(tree * BLOCK + row) >> 2]
            one, two = one + values[word & 255], two + values[word >> 8 & 255]
            three, four = three + values[word >> 16 & 255], four + values[word >> 24]
        scores[row], scores[row + 1], scores[row + 2], scores[row + 3] = one, two, three, four
    for tree in range(n_trees):
        values, keys = tables[tree * _TABLE :], work.keys[worker][tree * BLOCK :]
        for row in range(n_grouped, len(scores)):
            scores[row] += values[keys[row]]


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
