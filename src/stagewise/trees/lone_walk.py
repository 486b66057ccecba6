"""Take one row through a forest. With no other rows to overlap with, the trees go together."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import inlined
from stagewise.native.lanes import gather, load, mask_bits, store
from stagewise.trees.forest import MOST_CONDITIONS
from stagewise.trees.walk import Walk, code_rows
from stagewise.trees.wide_sums import WIDE_LANES, finish_wide

# A question is a line's number with `last_left` as its low byte. The row's code in that line is
# held likewise, so one comparison of words gives the answer.
_QUESTION, _LEFT = 0, 1
_NEVER = 255
_ANY_OUTPUT = -1


class LoneWalk(Bundle):
    """Trees are known by their turn in `Walk.order`."""

    forks: NDArray[np.int32]  # (split, question or child). A leaf is the complement of its entry.
    roots: NDArray[np.int32]  # For each turn.
    forking: NDArray[np.int32]  # The turns of the trees that are walked fork by fork,
    patterned: NDArray[np.int32]  # and of those that are answered as a pattern, for which:
    first_entries: NDArray[np.int32]
    questions: NDArray[np.int32]  # MOST_CONDITIONS each,
    lines: NDArray[np.uint32]  # and their lines.
    runs: NDArray[np.int64]  # The first turn, the end and the output of trees that share one.
    first_wide: int
    codes: NDArray[np.int32]  # The rest is working memory.
    reached: NDArray[np.int32]
    moving: NDArray[np.int32]

    @classmethod
    def of(cls, work: Walk) -> "LoneWalk":
        forest, is_wide = work.forest, work.wide.is_wide
        trees, nodes = forest.trees, forest.nodes
        questions = (nodes["line"] << 8) + nodes["last_left"] + 128
        owners = np.repeat(trees, 2 * trees["n_splits"] + 1)
        leaves = np.arange(len(nodes)) - owners["first_node"] - owners["n_splits"]
        is_fork = (leaves < 0) & (owners["n_conditions"] == 0)
        targets = np.where(is_fork, np.cumsum(is_fork) - 1, ~(owners["first_entry"] + leaves))
        children = (targets[owners["first_node"] + nodes[side]] for side in ("left", "right"))
        forks = np.column_stack([questions, *children])[is_fork]

        order = work.order[np.argsort(is_wide[work.order], kind="stable")]
        trees, conditions = trees[order], forest.conditions[order]
        patterned = np.flatnonzero(trees["n_conditions"])
        is_asked = np.arange(MOST_CONDITIONS) < trees["n_conditions"][:, None]
        asked = np.where(is_asked, questions[trees["first_node"][:, None] + conditions], _NEVER)
        first_wide = len(trees) - int(is_wide.sum())
        outputs = work.outputs[trees["first_entry"][:first_wide]]
        outputs = np.full_like(outputs, _ANY_OUTPUT) if work.is_voting else outputs
        starts = np.flatnonzero(np.diff(outputs, prepend=_ANY_OUTPUT - 1))
        return cls(
            forks.astype(np.int32),
            roots=targets[trees["first_node"]].astype(np.int32),
            forking=np.flatnonzero(is_fork[trees["first_node"]]).astype(np.int32),
            patterned=patterned.astype(np.int32),
            first_entries=(trees["first_entry"] + trees["n_splits"] + 1)[patterned].astype("i4"),
            questions=asked[patterned].astype(np.int32).ravel(),
            lines=(asked[patterned] >> 8).astype(np.uint32).ravel(),
            runs=np.column_stack([starts, np.append(starts, first_wide)[1:], outputs[starts]]),
            first_wide=first_wide,
            codes=np.zeros(work.lines.shape[1], np.int32),
            reached=np.zeros(len(trees), np.int32),
            moving=np.zeros(len(trees), np.int32),
        )

    def for_another_thread(self) -> "LoneWalk":
        codes, reached, moving = self.codes.copy(), self.reached.copy(), self.moving.copy()
        return replace(self, codes=codes, reached=reached, moving=moving)


@inlined
def walk_alone(lone: LoneWalk, work: Walk, row: int) -> None:
    """Add the trees to a row's scores, with the same rounding as `walk_rows`."""
    lines, floats, n_lists = work.lines[0], work.floats[0][:1], len(work.forest.features)
    code_rows(work.forest, work.places, row, floats, work.integers[0], lines)
    for line in range(2 * n_lists):
        lone.codes[line] = (line << 8) + lines[line, 0] + 128
    _find_leaves(lone)
    _add_values(lone, work.values, work.outputs, work.scores, row)
    if work.wide.width:
        sums, values, reached = work.wide.sums[0, 0], work.wide.values, lone.reached
        for start in range(0, len(sums), WIDE_LANES):
            total = load(sums, start, WIDE_LANES)
            for turn in range(lone.first_wide, len(reached)):
                total += load(values[~reached[turn]], start, WIDE_LANES)
            store(sums, start, total)
        finish_wide(work.wide, 0, work.places[n_lists:], row, floats, work.scores, row)


@inlined
def _find_leaves(lone: LoneWalk) -> None:
    codes, reached, moving, n_moving = lone.codes, lone.reached, lone.moving, len(lone.forking)
    for turn in range(len(reached)):
        reached[turn] = lone.roots[turn]
    for tree in range(len(lone.patterned)):
        first = tree * MOST_CONDITIONS
        own = gather(codes, lone.lines, first, MOST_CONDITIONS)
        pattern = mask_bits(own > load(lone.questions, first, MOST_CONDITIONS))
        reached[lone.patterned[tree]] = ~(lone.first_entries[tree] + pattern)
    for place in range(n_moving):
        moving[place] = lone.forking[place]
    while n_moving:  # One step in every tree, so that no look-up waits for the one before.
        n_left = 0
        for place in range(n_moving):
            turn = moving[place]
            fork = lone.forks[reached[turn]]
            child = fork[_LEFT + (codes[fork[_QUESTION] >> 8] > fork[_QUESTION])]
            reached[turn], moving[n_left] = child, turn
            n_left += child >= 0
        n_moving = n_left


@inlined
def _add_values(lone: LoneWalk, values: Any, outputs: Any, scores: Any, row: int) -> None:
    for run in range(len(lone.runs)):
        reached, output = lone.reached[lone.runs[run, 0] : lone.runs[run, 1]], lone.runs[run, 2]
        if output == _ANY_OUTPUT:
            for turn in range(len(reached)):
                scores[outputs[~reached[turn]], row] += values[~reached[turn]]
        else:
            total = scores[output, row]
            for turn in range(len(reached)):
                total += values[~reached[turn]]
            scores[output, row] = total
