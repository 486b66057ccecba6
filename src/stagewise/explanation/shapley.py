"""Exact Shapley values of one tree, for rows in vector lanes.

Let each feature be known with probability t. A row follows its own answer at a split on a known
feature, and the training rows' shares at the others. A feature's Shapley value is the integral
over t of the derivative of the expected leaf value in that feature's own t.

The chance of going right is `share + surprise × u(t)`. The surprise is the row's answer less the
share, or 0 if the path has contradicted the row on this feature, which then cannot be known.
Otherwise it is known with probability u(t) = t / (t + (1 − t) × prior). By the chain rule, a split
gives its feature: the chance of reaching it × surprise × u′(t) × (right mean − left mean).

These sum to a polynomial, which a few Gauss-Legendre points integrate exactly. A split's two
terms at a point are u and the point's weight times u′. One pass down finds the chances and one
pass up the means, so the work is splits × points.

Where leaves hold many values, the pass up finds each leaf's weight in each split above it
instead. That costs more, but serves every column.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.explanation.paths import COLUMN_GROUP, Paths
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import inlined, kernel
from stagewise.native.lanes import convert, load, repeat, store, where

LANES = 8
_MANY_COLUMNS = 8


class Scratch(Bundle):
    """Working memory: for each worker, one group of lanes for each item named."""

    agreements: NDArray[np.int8]  # Branch: whether the row passes all its tests of that feature.
    surprises: NDArray[np.float64]  # Split.
    chances: NDArray[np.float64]  # Split and point.
    means: NDArray[np.float64]  # Leaf and point.
    weights: NDArray[np.float64]  # Leaf.
    credits: NDArray[np.float64]  # Column and slot.

    @classmethod
    def of(cls, paths: Paths, n_threads: int) -> "Scratch":
        def groups(counts: Any, dtype: Any = np.float64) -> Any:
            return aligned_zeros((n_threads, (int(counts.max(initial=0)) + 8) * LANES), dtype)

        n_leaves = paths.forest.trees["n_splits"] + 1
        by_point = n_leaves * paths.outlines["n_points"]
        agreements = groups(2 * n_leaves, np.int8)
        agreements[:, :LANES] = 1
        credits = groups(paths.outlines["n_slots"] * paths.values.shape[1])
        surprises, chances, means, weights = map(groups, (n_leaves, by_point, by_point, n_leaves))
        return cls(agreements, surprises, chances, means, weights, credits)


@kernel
def find_credits(
    paths: Paths,
    number: int,
    questions: Any,
    lines: Any,
    start: int,
    factors: Any,
    row: int,
    scratch: Scratch,
    worker: int,
) -> None:
    """Fill in a tree's credits for the lanes from `start` of `lines`, which are as in a forest.

    With `factors`, the columns make one: they are added, times the factors from `row` on.
    """
    outline, credits = paths.outlines[number], scratch.credits[worker]
    n_columns = 1 if len(factors) else outline.width
    for item in range(outline.n_slots * n_columns):
        store(credits, item * LANES, repeat(credits, 0.0, LANES))
    _descend(paths, number, questions, lines, start, scratch, worker)
    if n_columns >= _MANY_COLUMNS:
        _ascend_by_leaf(paths, number, scratch, worker)
        return
    for column in range(n_columns):
        _ascend(
            paths, number, column, factors[: min(len(factors), outline.width)], row, scratch, worker
        )


@inlined
def _tree_parts(paths: Paths, number: int) -> tuple[Any, Any, Any, int, int]:
    """A tree's nodes, forks and terms, and its numbers of splits and of points."""
    tree, outline = paths.forest.trees[number], paths.outlines[number]
    nodes, forks = paths.forest.nodes[tree.first_node :], paths.forks[outline.first_split :]
    return nodes, forks, paths.terms[outline.first_term :], tree.n_splits, outline.n_points


@kernel
def _descend(
    paths: Paths, number: int, questions: Any, lines: Any, row: int, scratch: Scratch, worker: int
) -> None:
    """Find the surprises, and the chances of reaching each split."""
    nodes, forks, terms, n_splits, n_points = _tree_parts(paths, number)
    agreements, chances = scratch.agreements[worker], scratch.chances[worker]
    surprises, group = scratch.surprises[worker], n_points * LANES
    for point in range(n_points):
        store(chances, point * LANES, repeat(chances, 1.0, LANES))
    for split in range(n_splits):
        question, share = questions[split], forks[split].share
        agrees = load(agreements, forks[split].earlier * LANES, LANES)
        goes_right = where(load(lines[question.line], row, LANES) > question.last_left, agrees, 0)
        store(agreements, (2 * split + 1) * LANES, agrees - goes_right)
        store(agreements, (2 * split + 2) * LANES, goes_right)
        surprise = convert(goes_right, chances) - convert(agrees, chances) * share
        store(surprises, split * LANES, surprise)
        left, right = min(nodes[split].left, n_splits), min(nodes[split].right, n_splits)
        if min(left, right) < n_splits:  # Leaves need no chance: theirs go to a spare place.
            for point in range(n_points):
                here = load(chances, split * group + point * LANES, LANES)
                onward = here * (surprise * terms[split * n_points + point, 0] + share)
                store(chances, left * group + point * LANES, here - onward)
                store(chances, right * group + point * LANES, onward)


@inlined
def _leaf_value(values: Any, column: int, factors: Any, row: int) -> Any:
    value = repeat(values, values[column], LANES)
    for ramp in range(1, len(factors)):
        value += load(factors[ramp], row, LANES) * values[ramp]
    return value


@kernel
def _ascend(
    paths: Paths, number: int, column: int, factors: Any, row: int, scratch: Scratch, worker: int
) -> None:
    """Credit one column. A subtree's mean is kept under the number of its leftmost leaf."""
    nodes, forks, terms, n_splits, n_points = _tree_parts(paths, number)
    outline = paths.outlines[number]
    values, surprises = paths.values[outline.first_split + number :], scratch.surprises[worker]
    chances, means = scratch.chances[worker], scratch.means[worker]
    credits = scratch.credits[worker][column * outline.n_slots * LANES :]
    group, zero = n_points * LANES, repeat(means, 0.0, LANES)
    for split in range(n_splits - 1, -1, -1):
        node, share = nodes[split], forks[split].share
        own_terms, own_chances = terms[split * n_points :], chances[split * group :]
        lefts, rights = means[node.leaf * group :], means[(split + 1) * group :]
        surprise, credit = load(surprises, split * LANES, LANES), zero
        if min(node.left, node.right) >= n_splits:  # Two leaves differ alike at every point.
            left = _leaf_value(values[node.leaf], column, factors, row)
            gap = _leaf_value(values[split + 1], column, factors, row) - left
            mean, surprise = left + gap * share, surprise * gap
            for point in range(n_points):
                credit += load(own_chances, point * LANES, LANES) * own_terms[point, 1]
                store(lefts, point * LANES, mean + surprise * own_terms[point, 0])
        else:
            if max(node.left, node.right) >= n_splits:
                leaf = max(node.left, node.right) - n_splits
                value = _leaf_value(values[leaf], column, factors, row)
                for point in range(n_points):
                    store(means, leaf * group + point * LANES, value)
            for point in range(n_points):
                left = load(lefts, point * LANES, LANES)
                gap = load(rights, point * LANES, LANES) - left
                credit += load(own_chances, point * LANES, LANES) * own_terms[point, 1] * gap
                store(lefts, point * LANES, left + gap * (surprise * own_terms[point, 0] + share))
        _add(credits, forks[split].slot, credit * surprise)


@kernel
def _ascend_by_leaf(paths: Paths, number: int, scratch: Scratch, worker: int) -> None:
    """Credit all columns. `means` holds each leaf's chance from the top of its subtree so far."""
    _, forks, terms, n_splits, n_points = _tree_parts(paths, number)
    outline = paths.outlines[number]
    first_leaf, n_slots = outline.first_split + number, outline.n_slots
    values, order = paths.values[first_leaf:], paths.leaf_order[first_leaf:]
    below, weights = scratch.means[worker], scratch.weights[worker]
    zero = repeat(weights, 0.0, LANES)
    for item in range((n_splits + 1) * n_points):
        store(below, item * LANES, zero + 1.0)
    for split in range(n_splits - 1, -1, -1):
        first, middle, end = forks[split].first, forks[split].middle, forks[split].end
        surprise = load(scratch.surprises[worker], split * LANES, LANES)
        for rank in range(first, end):
            store(weights, rank * LANES, zero)
        for point in range(n_points):
            at, own = split * n_points + point, below[point * (n_splits + 1) * LANES :]
            pull = load(scratch.chances[worker], at * LANES, LANES) * surprise * terms[at, 1]
            to_right = surprise * terms[at, 0] + forks[split].share
            _weigh(own, weights, first, middle, zero - pull, 1.0 - to_right)
            _weigh(own, weights, middle, end, pull, to_right)
        for column in range(0, outline.width, COLUMN_GROUP):
            one, two, three, four = zero, zero, zero, zero
            for rank in range(first, end):
                weight, leaf = load(weights, rank * LANES, LANES), values[order[rank]][column:]
                one, two = one + weight * leaf[0], two + weight * leaf[1]
                three, four = three + weight * leaf[2], four + weight * leaf[3]
            credits = scratch.credits[worker][(column * n_slots + forks[split].slot) * LANES :]
            _add(credits, 0, one)
            _add(credits, n_slots, two)
            _add(credits, 2 * n_slots, three)
            _add(credits, 3 * n_slots, four)


@inlined
def _weigh(below: Any, weights: Any, first: int, end: int, pull: Any, chance: Any) -> None:
    for rank in range(first, end):
        own = load(below, rank * LANES, LANES)
        _add(weights, rank, own * pull)
        store(below, rank * LANES, own * chance)


@inlined
def _add(groups: Any, item: int, lanes: Any) -> None:
    store(groups, item * LANES, load(groups, item * LANES, LANES) + lanes)
