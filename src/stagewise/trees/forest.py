"""An ensemble rearranged for walking on byte codes."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.coder import MISSING, Coder
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, inlined
from stagewise.trees.ensemble import Ensemble

BLOCK = 512  # Rows that go through a tree together.
TOGETHER = 8  # Trees whose values are added in one pass over the scores.
MOST_CONDITIONS = 8
MOST_STEPS = 255  # So that a byte can number the entries.
_MOST_EDGES = MISSING - 1
_MOST_PATTERNS_PER_LEAF = 4

# A tree's nodes are its splits and then its leaves, which lead to themselves. Each of the coder's
# lists gives two lines of signed codes, one with missing values above all others and one with them
# below. A row goes right if its code in the node's line is above `last_left`.
NODE = np.dtype(
    [("line", "i4"), ("left", "i4"), ("right", "i4"), ("leaf", "u2"), ("last_left", "i2")]
)
# A tree's steps are its splits, and its entries are its leaves. But if it asks few distinct
# questions, those conditions are its steps, and it has an entry for every pattern of answers.
_SHAPE = "number", "first_node", "n_splits", "depth", "n_conditions"
TREE = np.dtype([(name, "i8") for name in (*_SHAPE, "first_step", "n_steps", "first_entry")])


class Forest(Bundle):
    coder: Coder  # Its lists hold only the thresholds in use.
    features: NDArray[np.int64]  # For each list.
    trees: NDArray[np.void]
    nodes: NDArray[np.void]
    conditions: NDArray[np.int64]  # (tree, bit of the pattern): a node that asks the question.
    steps: NDArray[np.void]  # Copies of nodes.
    entry_leaves: NDArray[np.int64]  # Each entry's leaf, counted within its tree.

    @classmethod
    def of(cls, ensemble: Ensemble, order: NDArray[np.int64] | None = None) -> "Forest":
        """The trees, and their steps and entries, lie in `order` if one is given."""
        splits, sizes = ensemble.splits, ensemble.trees["n_splits"].astype(np.int64)
        coder, features, items, ranks = _list_thresholds(splits["feature"], splits["threshold"])
        trees = np.zeros(len(sizes), TREE)
        trees["number"] = numbers = np.arange(len(sizes)) if order is None else order
        trees["first_node"] = (ensemble.first_splits + ensemble.first_leaves)[numbers]
        trees["n_splits"] = sizes[numbers]
        nodes = np.zeros(len(splits) + len(ensemble.leaves), NODE)
        at = np.arange(len(splits)) + np.repeat(ensemble.first_leaves[:-1], sizes)
        missing_left = splits["missing_left"]
        nodes["line"][at], nodes["leaf"][at] = 2 * items + missing_left, splits["leaf"]
        nodes["last_left"][at] = ranks + missing_left - 128
        conditions = np.zeros((len(sizes), MOST_CONDITIONS), np.int64)
        leaves = np.zeros(_MOST_PATTERNS_PER_LEAF * len(ensemble.leaves), np.int64)
        steps = np.zeros(len(splits), NODE)
        forest = cls(coder, features, trees, nodes, conditions, steps, leaves)
        _link(forest)
        n_entries = np.where(trees["n_conditions"], 1 << trees["n_conditions"], sizes[numbers] + 1)
        steps, leaves = steps[: trees["n_steps"].sum()], leaves[: n_entries.sum()]
        return replace(forest, steps=steps, entry_leaves=leaves)


def _list_thresholds(
    features: NDArray[Any], thresholds: NDArray[np.float64]
) -> tuple[Coder, NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """A coder for the distinct thresholds; its lists' features; each split's list and rank."""
    order = np.lexsort((thresholds, features))
    features, thresholds = features[order], thresholds[order]
    is_new = np.ones(len(order), bool)
    is_new[1:] = (features[1:] != features[:-1]) | (thresholds[1:] != thresholds[:-1])
    features, thresholds = features[is_new], thresholds[is_new]
    # A feature with more thresholds than a byte can rank, as after a warm start, gets more lists.
    ranks = (np.arange(len(features)) - np.searchsorted(features, features)) % _MOST_EDGES
    items = np.cumsum(ranks == 0) - 1
    distinct = np.empty(len(order), np.int64)
    distinct[order] = np.cumsum(is_new) - 1
    # Nothing is above infinity, and leaving it out keeps the interpolation useful.
    listed, n_lists = thresholds < np.inf, np.count_nonzero(ranks == 0)
    coder = Coder.of(thresholds[listed], np.searchsorted(items[listed], np.arange(n_lists + 1)))
    return coder, features[ranks == 0].astype(np.int64), items[distinct], ranks[distinct]


@inlined
def condition_of(nodes: Any, conditions: Any, n_conditions: int, split: int) -> int:
    """Which of the first conditions a split asks, or their number if none."""
    own = nodes[split]
    for bit in range(n_conditions):
        other = nodes[conditions[bit]]
        if own.line == other.line and own.last_left == other.last_left:
            return bit
    return n_conditions


@entry
def _link(forest: Forest) -> None:
    """Fill in children, depths, conditions, steps and entries."""
    n_entries = n_steps = 0
    for number in range(len(forest.trees)):
        tree, conditions = forest.trees[number], forest.conditions[number]
        tree.first_entry, forest.entry_leaves[n_entries] = n_entries, 0
        nodes, leaves = forest.nodes[tree.first_node :], forest.entry_leaves[tree.first_entry :]
        n_splits, n_conditions = tree.n_splits, 0
        for split in range(n_splits):  # For now the entries hold each leaf's depth,
            leaves[split + 1] = leaves[nodes[split].leaf] = leaves[nodes[split].leaf] + 1
            tree.depth = max(tree.depth, leaves[split + 1])
            if n_conditions <= MOST_CONDITIONS:
                is_new = condition_of(nodes, conditions, n_conditions, split) == n_conditions
                if is_new and n_conditions < MOST_CONDITIONS:
                    conditions[n_conditions] = split
                n_conditions += is_new
        for leaf in range(n_splits + 1):  # and then the next node that its rows will meet.
            nodes[n_splits + leaf].left = nodes[n_splits + leaf].right = n_splits + leaf
            leaves[leaf] = n_splits + leaf
        for split in range(n_splits - 1, -1, -1):
            node = nodes[split]
            node.left, node.right, leaves[node.leaf] = leaves[node.leaf], leaves[split + 1], split
        for leaf in range(n_splits + 1):
            leaves[leaf] = leaf
        most_patterns = _MOST_PATTERNS_PER_LEAF * (n_splits + 1)
        if n_conditions <= MOST_CONDITIONS and 1 << n_conditions <= most_patterns:
            tree.n_conditions = n_conditions
            for pattern in range(1 << n_conditions):
                at = 0
                while at < n_splits:
                    goes_right = pattern >> condition_of(nodes, conditions, n_conditions, at) & 1
                    at = nodes[at].right if goes_right else nodes[at].left
                leaves[pattern] = at - n_splits
        n_entries += 1 << n_conditions if tree.n_conditions else n_splits + 1
        tree.first_step, tree.n_steps = n_steps, tree.n_conditions or n_splits
        for step in range(tree.n_steps):
            forest.steps[n_steps + step] = nodes[conditions[step] if tree.n_conditions else step]
        n_steps += tree.n_steps
