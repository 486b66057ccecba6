"""Add up trees' Shapley values for blocks of rows.

A tree that asks few distinct questions, as symmetric trees do, can be explained once for every
pattern of answers. Rows then look their values up in that table.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data.derived.ramps import MOST_RAMPS
from stagewise.explanation.paths import Paths
from stagewise.explanation.shapley import LANES, Scratch, find_credits
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, inlined, kernel
from stagewise.native.lanes import load, repeat, store, total, where
from stagewise.trees.forest import condition_of
from stagewise.trees.walk import LINE_LANES, code_rows

NO_TABLE = -1
FACTORS = 1 + MOST_RAMPS


class Summing(Bundle):
    paths: Paths
    scratch: Scratch
    tree_range: NDArray[np.int64]  # The first tree to add, and the end.
    row_range: NDArray[np.int64]  # The places' first row, their row count, and a task's.
    places: NDArray[np.int64]  # For each of the coder's lists.
    totals: NDArray[np.float64]  # (row, feature, output)
    factors: NDArray[np.float64]  # (column of a linear leaf, row); empty without ramps.
    row_factors: NDArray[np.float64]  # The same as (row, FACTORS).
    tables: NDArray[np.float64]  # Each is (pattern, slot, column).
    table_starts: NDArray[np.int64]  # For each tree,
    table_widths: NDArray[np.int64]  # and its count of columns.
    pattern_lines: NDArray[np.int8]  # (bit, pattern)
    questions: NDArray[np.void]  # The rest is working memory, by worker.
    lines: NDArray[np.int8]
    floats: NDArray[np.float64]
    integers: NDArray[np.int32]
    patterns: NDArray[np.uint8]


@entry
def fill_table(work: Summing, task: int, worker: int) -> None:
    paths, number = work.paths, work.tree_range[0] + task
    if work.table_starts[number] == NO_TABLE:
        return
    tree, n_slots = paths.forest.trees[number], paths.outlines[number].n_slots
    nodes, questions = paths.forest.nodes[tree.first_node :], work.questions[worker]
    conditions, n_patterns = paths.forest.conditions[number], 1 << tree.n_conditions
    for split in range(tree.n_splits):
        questions[split].line = condition_of(nodes, conditions, tree.n_conditions, split)
    table, width = work.tables[work.table_starts[number] :], work.table_widths[number]
    credits, n_used = work.scratch.credits[worker], paths.outlines[number].width
    lines, no_factors = work.pattern_lines, work.factors[:0]
    for first in range(0, n_patterns, LANES):
        find_credits(paths, number, questions, lines, first, no_factors, 0, work.scratch, worker)
        for lane in range(min(LANES, n_patterns - first)):
            for slot in range(n_slots):
                own = table[((first + lane) * n_slots + slot) * width :]
                for column in range(width):
                    at = (column * n_slots + slot) * LANES + lane
                    own[column] = credits[at] if column < n_used else 0.0


@entry
def add_trees(work: Summing, task: int, worker: int) -> None:
    """Each row gets the trees in order, so the division into tasks cannot change its sums."""
    forest, lines, start = work.paths.forest, work.lines[worker], task * work.row_range[2]
    n_rows, first_row = min(work.row_range[2], work.row_range[1] - start), work.row_range[0] + start
    code_rows(
        forest, work.places, start, work.floats[worker][:n_rows], work.integers[worker], lines
    )
    for number in range(work.tree_range[0], work.tree_range[1]):
        tree = forest.trees[number]
        if work.table_starts[number] != NO_TABLE:
            conditions = forest.conditions[number][: tree.n_conditions]
            patterns = work.patterns[worker]
            _find_patterns(forest.nodes[tree.first_node :], conditions, lines, n_rows, patterns)
            _look_up(work, number, patterns[:n_rows], first_row)
        elif tree.n_splits and work.paths.outlines[number].width:
            _work_out(work, number, first_row, n_rows, worker)


@inlined
def _find_patterns(nodes: Any, conditions: Any, lines: Any, n_rows: int, keys: Any) -> None:
    """Each row's pattern of answers to a tree's distinct questions."""
    for start in range(0, n_rows, LINE_LANES):
        patterns = repeat(keys, 0, LINE_LANES)
        for bit in range(len(conditions) - 1, -1, -1):
            node = nodes[conditions[bit]]
            goes_right = load(lines[node.line], start, LINE_LANES) > node.last_left
            patterns = patterns + patterns - where(goes_right, repeat(keys, -1, LINE_LANES), 0)
        store(keys, start, patterns)


@inlined
def _work_out(work: Summing, number: int, first_row: int, n_rows: int, worker: int) -> None:
    paths, scratch, outline = work.paths, work.scratch, work.paths.outlines[number]
    nodes = paths.forest.nodes[paths.forest.trees[number].first_node :]
    features, credits = paths.slot_features[outline.first_split :], scratch.credits[worker]
    lines, factors = work.lines[worker], work.factors
    for first in range(0, n_rows, LANES):
        row, n_lanes = first_row + first, min(LANES, n_rows - first)
        find_credits(paths, number, nodes, lines, first, factors, row, scratch, worker)
        for column in range(1 if len(factors) else outline.width):
            own = credits[column * outline.n_slots * LANES :]
            output = outline.output + column
            for slot in range(outline.n_slots):
                feature = features[slot]
                for lane in range(n_lanes):
                    work.totals[row + lane, feature, output] += own[slot * LANES + lane]


@kernel
def _look_up(work: Summing, number: int, patterns: Any, first_row: int) -> None:
    outline, totals = work.paths.outlines[number], work.totals[first_row:]
    table, width = work.tables[work.table_starts[number] :], work.table_widths[number]
    features = work.paths.slot_features[outline.first_split :][: outline.n_slots]
    output, step = outline.output, len(features) * width
    if width == 1:
        for slot in range(len(features)):
            feature = features[slot]
            for row in range(len(patterns)):
                totals[row, feature, output] += table[patterns[row] * step + slot]
    elif len(work.factors):
        for row in range(len(patterns)):
            own = table[patterns[row] * step :]
            factors = load(work.row_factors[first_row + row], 0, FACTORS)
            for slot in range(len(features)):
                totals[row, features[slot], 0] += total(load(own, slot * width, FACTORS) * factors)
    else:
        for row in range(len(patterns)):
            own = table[patterns[row] * step :]
            for slot in range(len(features)):
                _add(totals[row, features[slot]][output:], own[slot * width :], width)


@inlined
def _add(sums: Any, values: Any, count: int) -> None:
    for at in range(0, count & -4, 4):
        store(sums, at, load(sums, at, 4) + load(values, at, 4))
    if count & 2:
        store(sums, count & -4, load(sums, count & -4, 2) + load(values, count & -4, 2))
    if count & 1:
        sums[count - 1] += values[count - 1]
