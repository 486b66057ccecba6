"""Take one row through a forest. With no other rows to go with, the trees go together."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.coder import find_bin
from stagewise.native.bundle import Bundle
from stagewise.native.columns import read_value
from stagewise.native.jit import inlined
from stagewise.native.lanes import load, store
from stagewise.trees.route import ANY_OUTPUT, WIDE, Route
from stagewise.trees.tree_lanes import PAGE, TreeLanes, fits_lanes, key_in, step_lanes
from stagewise.trees.walk import Walk
from stagewise.trees.wide_sums import WIDE_LANES, finish_wide, values_at

# A question is a line's number with `last_left` as its low byte. The row's code in that line is
# held likewise, so one comparison of words gives the answer.
_FORK = np.dtype([("question", "u4"), ("left", "u4")])  # The right child follows the left.
_NEVER = 255  # A leaf asks this, and is its own left child.


class LoneWalk(Bundle):
    """Trees that do not fit in lanes are followed from fork to fork."""

    lanes: TreeLanes
    forks: NDArray[np.void]
    fork_entries: NDArray[np.uint32]
    forking: NDArray[np.uint32]  # Those trees, deepest first;
    roots: NDArray[np.uint32]
    n_deeper: NDArray[np.int64]  # and how many go on below each level.
    runs: NDArray[np.int64]  # The first tree, the end and the output of trees that share one.
    codes: NDArray[np.int8]  # The rest is working memory: by list,
    words: NDArray[np.uint32]  # by line,
    at: NDArray[np.uint32]
    reached: NDArray[np.uint32]  # and each tree's entry, but for its key in the lanes.

    @classmethod
    def of(cls, route: Route) -> "LoneWalk":
        forest, trees, outputs = route.forest, route.forest.trees, route.tree_outputs
        in_lanes, n_lists = fits_lanes(forest), len(forest.features)
        forking = np.flatnonzero(~in_lanes)
        forking = forking[np.argsort(-trees["depth"][forking], kind="stable")]
        depths = trees["depth"][forking]
        starts = np.flatnonzero(np.diff(outputs, prepend=ANY_OUTPUT - 1))
        forks, fork_entries, roots = _forks(route, forking)
        return cls(
            TreeLanes.of(forest, np.flatnonzero(in_lanes)),
            forks,
            fork_entries,
            forking=forking.astype(np.uint32),
            roots=roots,
            n_deeper=np.searchsorted(-depths, -np.arange(depths.max(initial=0))),
            runs=np.column_stack([starts, np.append(starts, len(trees))[1:], outputs[starts]]),
            codes=np.zeros(max(PAGE, n_lists + -n_lists % PAGE), np.int8),
            words=np.zeros(2 * n_lists if len(forking) else 0, np.uint32),
            at=np.zeros(len(forking), np.uint32),
            reached=trees["first_entry"].astype(np.uint32),
        )

    def for_another_thread(self) -> "LoneWalk":
        own = {name: getattr(self, name).copy() for name in ("codes", "words", "at", "reached")}
        return replace(self, lanes=self.lanes.for_another_thread(), **own)


def _forks(route: Route, chosen: NDArray[np.int64]) -> tuple[NDArray[Any], ...]:
    """Forks, their entries and the roots. A tree's split j has children 2j + 1 and 2j + 2."""
    forest = route.forest
    sizes = 2 * forest.trees["n_splits"][chosen] + 1
    roots, owners = np.cumsum(sizes) - sizes, forest.trees[chosen].repeat(sizes)
    firsts, places = roots.repeat(sizes), np.arange(len(owners))
    own = owners["first_node"] + places - firsts
    nodes, lefts = forest.nodes[own], 2 * places - firsts + 1
    is_split, sources = places - firsts < owners["n_splits"], places.copy()
    for step, side in enumerate(["left", "right"]):
        sources[lefts[is_split] + step] = (firsts + nodes[side])[is_split]
    questions = np.where(is_split, (nodes["line"] << 8) + nodes["last_left"] + 128, _NEVER)
    forks = np.empty(len(places), _FORK)
    forks["question"] = questions[sources]
    forks["left"] = np.where(is_split[sources], lefts[sources], places)
    # Where several entries stand for a leaf, any will do.
    first_leaves = forest.trees["first_node"] + forest.trees["n_splits"]
    entries = np.zeros(len(forest.nodes), np.uint32)
    leaves = first_leaves.repeat(np.diff(route.first_entries)) + forest.entry_leaves
    entries[leaves] = np.arange(len(leaves))
    return forks, entries[own[sources]], roots.astype(np.uint32)


@inlined
def walk_alone(lone: LoneWalk, work: Walk, row: int) -> None:
    """Add the trees to a row's scores, with the same rounding as `walk_rows`."""
    forest, wide, value = work.route.forest, work.route.wide, work.floats[0][:1]
    n_lists = len(forest.features)
    for item in range(n_lists):
        lone.codes[item] = find_bin(forest.coder, item, read_value(work.places[item], row))
    step_lanes(lone.lanes, lone.codes)
    _follow_forks(lone)
    for run in range(len(lone.runs)):
        _add_run(lone, work, lone.runs[run], row)
    if wide.width:
        finish_wide(wide, work.wide_sums[0], work.places[n_lists:], row, value, work.scores, row)


@inlined
def _follow_forks(lone: LoneWalk) -> None:
    words, at = lone.words, lone.at
    for line in range(len(words)):
        words[line] = (line << 8) + ((lone.codes[line >> 1] + (line & 1)) & 255)
    for tree in range(len(at)):
        at[tree] = lone.roots[tree]
    for level in range(len(lone.n_deeper)):  # So that no look-up waits for the one before.
        for tree in range(lone.n_deeper[level]):
            fork = lone.forks[at[tree]]
            at[tree] = fork.left + (words[fork.question >> 8] > fork.question)
    for tree in range(len(at)):
        lone.reached[lone.forking[tree]] = lone.fork_entries[at[tree]]


@inlined
def _entry(lone: LoneWalk, tree: int) -> Any:
    return lone.reached[tree] + key_in(lone.lanes, tree)


@inlined
def _add_run(lone: LoneWalk, work: Walk, run: Any, row: int) -> None:
    route, scores, sums = work.route, work.scores, work.wide_sums[0]
    first, end, output = run[0], run[1], run[2]
    if route.wide.width and output == WIDE:
        for strip in range(len(sums)):
            totals = load(sums[strip], 0, WIDE_LANES)
            for tree in range(first, end):
                totals += values_at(route.wide, strip, _entry(lone, tree))
            store(sums[strip], 0, totals)
    elif output == ANY_OUTPUT:
        for tree in range(first, end):
            scores[route.outputs[_entry(lone, tree)], row] += route.values[_entry(lone, tree)]
    else:
        total = scores[output, row]
        for tree in range(first, end):
            total += route.values[_entry(lone, tree)]
        scores[output, row] = total
