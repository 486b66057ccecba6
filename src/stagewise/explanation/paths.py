"""What explaining needs to know of each tree, whatever the rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, kernel
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.forest import Forest

COLUMN_GROUP = 4  # Leaves with several values are padded to whole groups.

# Split j has the branches 2j + 1 (left) and 2j + 2 (right). Branch 0 leads to the root.
FORK = np.dtype(
    [
        ("branch", "i4"),  # That leads here.
        ("earlier", "i4"),  # The last branch above that tests the same feature, or 0.
        ("slot", "i4"),  # The feature's place among those of its tree.
        ("n_tested", "i4"),  # Distinct features from the root to here, inclusive.
        ("first", "i4"),  # The leaves below, counted from the left: the first,
        ("middle", "i4"),  # the first on the right,
        ("end", "i8"),  # and the end.
        ("share", "f8"),  # Of the training rows here, those that go right.
        ("prior", "f8"),  # The product of the shares of the branches above on the same feature.
    ]
)
# A tree adds to `width` scores from `output`. Its integrals take `n_points` points.
OUTLINE = np.dtype(
    [
        (name, "i8")
        for name in ("first_split", "n_slots", "output", "width", "n_points", "first_term")
    ]
)


class Paths(Bundle):
    forest: Forest
    outlines: NDArray[np.void]
    forks: NDArray[np.void]
    slot_features: NDArray[np.int64]  # Each tree's start at its first split.
    values: NDArray[np.float64]  # (leaf, width)
    leaf_order: NDArray[np.int64]  # Each tree's leaves from left to right.
    chances: NDArray[np.float64]  # For each leaf, its share of the training rows.
    terms: NDArray[np.float64]  # (split and point, 2): see `shapley.py`.

    @classmethod
    def of(cls, ensemble: Ensemble, forest: Forest) -> "Paths":
        outlines, n_splits = np.zeros(len(ensemble.trees), OUTLINE), len(ensemble.splits)
        outlines["first_split"] = ensemble.first_splits[:-1]
        values, outlines["output"], outlines["width"] = _leaf_vectors(ensemble)
        forks, slot_features = np.zeros(n_splits, FORK), np.zeros(n_splits, np.int64)
        chances = np.maximum(ensemble.leaves["n_rows"], 0).astype(np.float64)
        order = np.zeros(len(values), np.int64)
        parts = forest, outlines, forks, slot_features, values, order, chances
        slots = np.full(forest.features.max(initial=0) + 1, -1, np.int64)
        _trace(_Tracing(cls(*parts, np.empty((0, 2))), slots))

        n_terms = outlines["n_points"] * forest.trees["n_splits"]
        outlines["first_term"] = np.cumsum(n_terms) - n_terms
        paths = cls(*parts, np.empty((n_terms.sum(), 2)))
        for n_points in np.unique(outlines["n_points"][n_terms > 0]).tolist():
            points, weights = np.polynomial.legendre.leggauss(n_points)
            _fill_terms(_Quadrature(paths, (points + 1) / 2, weights / 2))
        return paths


def _leaf_vectors(ensemble: Ensemble) -> tuple[NDArray[np.float64], Any, Any]:
    """Each leaf's values, counted from its tree's first score; those scores; the widths in use."""
    firsts, outputs = ensemble.first_leaves[:-1], ensemble.leaves["output"]
    given = ensemble.contributions
    lowest = np.minimum.reduceat(outputs, firsts)
    shifts = outputs - np.repeat(lowest, np.diff(ensemble.first_leaves))  # For votes.
    width = shifts.max(initial=0) + given.shape[1]
    values = np.zeros((len(given), width + -width % COLUMN_GROUP * (width > 1)))
    np.put_along_axis(values, shifts[:, None] + np.arange(given.shape[1]), given, axis=1)
    in_use = np.logical_or.reduceat(values != 0, firsts)
    return values, lowest, (in_use * np.arange(1, values.shape[1] + 1)).max(axis=1)


class _Tracing(Bundle):
    paths: Paths
    slots: NDArray[np.int64]  # For each feature; -1 between trees.


class _Quadrature(Bundle):
    """A Gauss-Legendre rule on [0, 1]."""

    paths: Paths
    points: NDArray[np.float64]
    weights: NDArray[np.float64]


@entry
def _trace(work: _Tracing) -> None:
    paths, forest = work.paths, work.paths.forest
    for number in range(len(paths.outlines)):
        tree, outline = forest.trees[number], paths.outlines[number]
        nodes = forest.nodes[tree.first_node :][: tree.n_splits]
        forks, features = paths.forks[outline.first_split :], paths.slot_features
        for split in range(len(nodes)):
            feature = forest.features[nodes[split].line >> 1]
            if work.slots[feature] < 0:
                work.slots[feature] = outline.n_slots
                features[outline.first_split + outline.n_slots] = feature
                outline.n_slots += 1
            forks[split].slot = work.slots[feature]
        for slot in range(outline.n_slots):
            work.slots[features[outline.first_split + slot]] = -1
        _find_shares(nodes, forks, paths.chances[outline.first_split + number :])
        _order_leaves(nodes, forks, paths.leaf_order[outline.first_split + number :])
        # A path that tests d features gives a polynomial of degree d - 1.
        outline.n_points = (_find_repeats(nodes, forks) + 1) // 2


@kernel
def _find_shares(nodes: Any, forks: Any, chances: Any) -> None:
    """Set the shares from the leaves' row counts, and replace those by chances."""
    for split in range(len(nodes) - 1, -1, -1):
        leaf = nodes[split].leaf
        chances[leaf] += chances[split + 1]
        forks[split].share = chances[split + 1] / chances[leaf] if chances[leaf] > 0 else 0.5
    chances[0] = 1.0
    for split in range(len(nodes)):
        leaf = nodes[split].leaf
        chances[split + 1] = chances[leaf] * forks[split].share
        chances[leaf] *= 1 - forks[split].share


@kernel
def _order_leaves(nodes: Any, forks: Any, order: Any) -> None:
    n_splits = len(nodes)
    for split in range(n_splits - 1, -1, -1):  # At first, count from each split's own first leaf.
        node, fork = nodes[split], forks[split]
        fork.middle = forks[node.left].end if node.left < n_splits else 1
        fork.end = fork.middle + (forks[node.right].end if node.right < n_splits else 1)
    for split in range(n_splits):
        node, fork = nodes[split], forks[split]
        fork.middle, fork.end = fork.first + fork.middle, fork.first + fork.end
        order[fork.middle] = split + 1
        if node.left < n_splits:
            forks[node.left].first = fork.first
        if node.right < n_splits:
            forks[node.right].first = fork.middle


@kernel
def _find_repeats(nodes: Any, forks: Any) -> int:
    """Link splits to those above on the same feature. Returns the most features on a path."""
    most = 0
    for split in range(len(nodes)):
        node, fork = nodes[split], forks[split]
        if node.left < len(nodes):
            forks[node.left].branch = 2 * split + 1
        if node.right < len(nodes):
            forks[node.right].branch = 2 * split + 2
        earlier = fork.branch
        while earlier and forks[(earlier - 1) >> 1].slot != fork.slot:
            earlier = forks[(earlier - 1) >> 1].branch
        fork.earlier, fork.prior = earlier, 1.0
        if earlier:
            above = forks[(earlier - 1) >> 1]
            fork.prior = above.prior * (1 - above.share if earlier & 1 else above.share)
        fork.n_tested = (forks[(fork.branch - 1) >> 1].n_tested if split else 0) + (earlier == 0)
        most = max(most, fork.n_tested)
    return most


@entry
def _fill_terms(rule: _Quadrature) -> None:
    paths, n_points = rule.paths, len(rule.points)
    for number in range(len(paths.outlines)):
        outline = paths.outlines[number]
        if outline.n_points != n_points:
            continue
        for split in range(paths.forest.trees[number].n_splits):
            prior = paths.forks[outline.first_split + split].prior
            terms = paths.terms[outline.first_term + split * n_points :]
            for point in range(n_points):
                known = rule.points[point]
                scale = 1 / (known + (1 - known) * prior)
                terms[point, 0] = known * scale
                terms[point, 1] = rule.weights[point] * prior * scale * scale
