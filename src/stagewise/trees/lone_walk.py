"""Take one row through a forest. With no other rows to overlap with, the trees go together."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import inlined
from stagewise.native.lanes import gather, load, mask_bits, store
from stagewise.trees.forest import MOST_CONDITIONS, Forest
from stagewise.trees.walk import Walk, code_rows
from stagewise.trees.wide_sums import WIDE_LANES, finish_wide

# A question is a line's number with `last_left` as its low byte. The row's code in that line is
# held likewise, so one comparison of words gives the answer.
_QUESTION, _LEFT = 0, 1  # The right child follows the left. A leaf is its own left child.
_NEVER = 255
_ANY_OUTPUT = -1


class LoneWalk(Bundle):
    """Trees are known by their turn in `Walk.order`."""

    nodes: NDArray[np.uint32]  # (node, question or left child)
    node_entries: NDArray[np.uint32]
    forking: NDArray[np.uint32]  # The turns of the trees that are walked by nodes, deepest first;
    roots: NDArray[np.uint32]
    n_deeper: NDArray[np.int64]  # and how many go on below each level.
    patterned: NDArray[np.uint32]  # The turns of the trees that are answered as a pattern, with
    first_entries: NDArray[np.uint32]
    questions: NDArray[np.uint32]  # MOST_CONDITIONS each,
    lines: NDArray[np.uint32]  # and their lines.
    runs: NDArray[np.int64]  # The first turn, the end and the output of trees that share one.
    first_wide: int
    codes: NDArray[np.uint32]  # The rest is working memory.
    at: NDArray[np.uint32]
    reached: NDArray[np.uint32]  # Each turn's entry.

    @classmethod
    def of(cls, work: Walk) -> "LoneWalk":
        forest, is_wide = work.forest, work.wide.is_wide
        questions = (forest.nodes["line"] << 8) + forest.nodes["last_left"] + 128
        order = work.order[np.argsort(is_wide[work.order], kind="stable")]
        trees, conditions = forest.trees[order], forest.conditions[order]
        forking = np.flatnonzero(trees["n_conditions"] == 0)
        forking = forking[np.argsort(-trees["depth"][forking], kind="stable")]
        depths, patterned = trees["depth"][forking], np.flatnonzero(trees["n_conditions"])
        is_asked = np.arange(MOST_CONDITIONS) < trees["n_conditions"][:, None]
        asked = np.where(is_asked, questions[trees["first_node"][:, None] + conditions], _NEVER)
        first_wide = len(trees) - int(is_wide.sum())
        outputs = work.outputs[trees["first_entry"][:first_wide]]
        outputs = np.full_like(outputs, _ANY_OUTPUT) if work.is_voting else outputs
        starts = np.flatnonzero(np.diff(outputs, prepend=_ANY_OUTPUT - 1))
        return cls(
            *_paired_nodes(forest, questions),
            forking=_words(forking),
            roots=_words(trees["first_node"][forking]),
            n_deeper=np.searchsorted(-depths, -np.arange(depths.max(initial=0))),
            patterned=_words(patterned),
            first_entries=_words((trees["first_entry"] + trees["n_splits"] + 1)[patterned]),
            questions=_words(asked[patterned].ravel()),
            lines=_words(asked[patterned].ravel() >> 8),
            runs=np.column_stack([starts, np.append(starts, first_wide)[1:], outputs[starts]]),
            first_wide=first_wide,
            codes=np.zeros(work.lines.shape[1], np.uint32),
            at=np.zeros(len(forking), np.uint32),
            reached=np.zeros(len(trees), np.uint32),
        )

    def for_another_thread(self) -> "LoneWalk":
        return replace(
            self, codes=self.codes.copy(), at=self.at.copy(), reached=self.reached.copy()
        )


def _words(numbers: NDArray[Any]) -> NDArray[np.uint32]:
    return numbers.astype(np.uint32)


def _paired_nodes(
    forest: Forest, questions: NDArray[Any]
) -> tuple[NDArray[np.uint32], NDArray[np.uint32]]:
    """The nodes and their entries, with the children of a tree's split j at 2j + 1 and 2j + 2."""
    owners = np.repeat(forest.trees, 2 * forest.trees["n_splits"] + 1)
    firsts, places = owners["first_node"], np.arange(len(owners))
    leaves, lefts = places - firsts - owners["n_splits"], 2 * places - firsts + 1
    is_split, sources = leaves < 0, places.copy()
    for step, side in enumerate(["left", "right"]):
        sources[lefts[is_split] + step] = (firsts + forest.nodes[side])[is_split]
    nodes = np.column_stack([np.full_like(places, _NEVER), places])
    nodes[is_split[sources]] = np.column_stack([questions, lefts])[sources[is_split[sources]]]
    return _words(nodes), _words((owners["first_entry"] + leaves)[sources])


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
                total += load(values[reached[turn]], start, WIDE_LANES)
            store(sums, start, total)
        finish_wide(work.wide, 0, work.places[n_lists:], row, floats, work.scores, row)


@inlined
def _find_leaves(lone: LoneWalk) -> None:
    codes, reached, at = lone.codes, lone.reached, lone.at
    for tree in range(len(lone.patterned)):
        first = tree * MOST_CONDITIONS
        own = gather(codes, lone.lines, first, MOST_CONDITIONS)
        pattern = mask_bits(own > load(lone.questions, first, MOST_CONDITIONS))
        reached[lone.patterned[tree]] = lone.first_entries[tree] + pattern
    for tree in range(len(at)):
        at[tree] = lone.roots[tree]
    for level in range(len(lone.n_deeper)):  # So that no look-up waits for the one before.
        for tree in range(lone.n_deeper[level]):
            node = lone.nodes[at[tree]]
            at[tree] = node[_LEFT] + (codes[node[_QUESTION] >> 8] > node[_QUESTION])
    for tree in range(len(at)):
        reached[lone.forking[tree]] = lone.node_entries[at[tree]]


@inlined
def _add_values(lone: LoneWalk, values: Any, outputs: Any, scores: Any, row: int) -> None:
    for run in range(len(lone.runs)):
        reached, output = lone.reached[lone.runs[run, 0] : lone.runs[run, 1]], lone.runs[run, 2]
        if output == _ANY_OUTPUT:
            for turn in range(len(reached)):
                scores[outputs[reached[turn]], row] += values[reached[turn]]
        else:
            total = scores[output, row]
            for turn in range(len(reached)):
                total += values[reached[turn]]
            scores[output, row] = total
