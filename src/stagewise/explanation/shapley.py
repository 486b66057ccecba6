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
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.explanation.paths import Paths
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import inlined, kernel
from stagewise.native.lanes import convert, load, repeat, store, where

LANES = 8


class Scratch(Bundle):
    """Working memory: for each worker, one group of lanes for each item named."""

    agreements: NDArray[np.int8]  # Branch: whether the row passes all its tests of that feature.
    surprises: NDArray[np.float64]  # Split.
    chances: NDArray[np.float64]  # Split and point.
    means: NDArray[np.float64]  # Point, and the leaf number that the subtree began with.
    credits: NDArray[np.float64]  # Slot.

    @classmethod
    def of(cls, paths: Paths, n_threads: int) -> "Scratch":
        def groups(counts: Any, dtype: Any = np.float64) -> Any:
            return aligned_zeros((n_threads, (int(counts.max(initial=0)) + 4) * LANES), dtype)

        n_leaves = paths.forest.trees["n_splits"] + 1
        by_point = n_leaves * paths.outlines["n_points"]
        agreements = groups(2 * n_leaves, np.int8)
        agreements[:, :LANES] = 1
        chances, means = groups(by_point), groups(by_point)
        return cls(agreements, groups(n_leaves), chances, means, groups(paths.outlines["n_slots"]))


@kernel
def descend(
    paths: Paths, number: int, questions: Any, lines: Any, row: int, scratch: Scratch, worker: int
) -> None:
    """Find the surprises and chances of the rows from `row`, which answer as in a forest."""
    tree, outline = paths.forest.trees[number], paths.outlines[number]
    nodes, forks = paths.forest.nodes[tree.first_node :], paths.forks[outline.first_split :]
    terms, n_splits, n_points = paths.terms[outline.first_term :], tree.n_splits, outline.n_points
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
def _leaf_value(values: Any, column: int, factors: Any, n_factors: int, row: int) -> Any:
    value = repeat(values, values[column], LANES)
    for ramp in range(1, n_factors):
        value += load(factors[ramp], row, LANES) * values[ramp]
    return value


@kernel
def ascend(
    paths: Paths,
    number: int,
    column: int,
    factors: Any,
    n_factors: int,
    row: int,
    scratch: Scratch,
    worker: int,
) -> None:
    """After `descend`, find the credits for one column of the leaves' values.

    Columns 1 up to `n_factors` are added to it, each times the rows' own factors.
    """
    tree, outline = paths.forest.trees[number], paths.outlines[number]
    nodes, forks = paths.forest.nodes[tree.first_node :], paths.forks[outline.first_split :]
    terms, n_splits, n_points = paths.terms[outline.first_term :], tree.n_splits, outline.n_points
    values, surprises = paths.values[outline.first_split + number :], scratch.surprises[worker]
    chances, means = scratch.chances[worker], scratch.means[worker]
    credits, group, zero = scratch.credits[worker], n_points * LANES, repeat(means, 0.0, LANES)
    for slot in range(outline.n_slots):
        store(credits, slot * LANES, zero)
    for split in range(n_splits - 1, -1, -1):
        node, share = nodes[split], forks[split].share
        own_terms, own_chances = terms[split * n_points :], chances[split * group :]
        lefts, rights = means[node.leaf * group :], means[(split + 1) * group :]
        surprise, credit = load(surprises, split * LANES, LANES), zero
        if min(node.left, node.right) >= n_splits:  # Two leaves differ alike at every point.
            left = _leaf_value(values[node.leaf], column, factors, n_factors, row)
            gap = _leaf_value(values[split + 1], column, factors, n_factors, row) - left
            mean, surprise = left + gap * share, surprise * gap
            for point in range(n_points):
                credit += load(own_chances, point * LANES, LANES) * own_terms[point, 1]
                store(lefts, point * LANES, mean + surprise * own_terms[point, 0])
        else:
            if max(node.left, node.right) >= n_splits:
                leaf = max(node.left, node.right) - n_splits
                value = _leaf_value(values[leaf], column, factors, n_factors, row)
                for point in range(n_points):
                    store(means, leaf * group + point * LANES, value)
            for point in range(n_points):
                left = load(lefts, point * LANES, LANES)
                gap = load(rights, point * LANES, LANES) - left
                credit += load(own_chances, point * LANES, LANES) * own_terms[point, 1] * gap
                store(lefts, point * LANES, left + gap * (surprise * own_terms[point, 0] + share))
        at = forks[split].slot * LANES
        store(credits, at, load(credits, at, LANES) + credit * surprise)
