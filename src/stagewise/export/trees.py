"""An ensemble's raw scores in the graph."""

import numpy as np
from numpy.typing import NDArray

from stagewise.export.derived import ramp_values
from stagewise.export.graph import Value
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.forest import Forest

_AT_MOST = 0  # ONNX's number for the question "is the feature at most the threshold?"
_VALUES_AT_ONCE = 256  # For each row, which bounds the memory that a large batch takes.


def summed_scores(ensemble: Ensemble, features: Value) -> Value:
    """As (row, output)."""
    base, values = features.graph.constant(ensemble.base), ensemble.contributions
    if not len(ensemble.trees):
        return base.replaced(features.columns([0]).compare("IsNaN"), base)
    trees, scores = _Trees(ensemble, features), base
    plain, wide = np.flatnonzero(~ensemble.is_wide), np.flatnonzero(ensemble.is_wide)
    if len(plain):
        scores += trees.sum(plain, values[:, 0], ensemble.leaves["output"], len(ensemble.base))
    if not len(wide):
        return scores
    # A leaf holds one number in ONNX, so a wide one holds its own row in a table of values.
    step, sums = max(8, _VALUES_AT_ONCE // values.shape[1]), None
    for group in np.split(wide, range(step, len(wide), step)):
        is_used = np.isin(trees.leaf_trees, group)
        rows = trees.apart(group, np.cumsum(is_used, dtype=np.float64) - 1).cast(np.int64)
        more = rows.rows_of(values[is_used]).along_columns("ReduceSum", keepdims=0)
        sums = sums + more if sums else more
    assert sums is not None
    if not len(ensemble.ramps):
        return scores + sums
    slopes = sums.columns(np.arange(1, values.shape[1]))
    rises = (slopes * ramp_values(ensemble.ramps, features)).along_columns("ReduceSum")
    return scores + sums.columns([0]) + rises


def median_scores(ensemble: Ensemble, features: Value, weights: NDArray[np.float64]) -> Value:
    """The least of the trees' predictions with half of their weight at or below it."""
    numbers = np.arange(len(ensemble.trees))
    predictions = _Trees(ensemble, features).apart(numbers, ensemble.contributions[:, 0])
    ordered, order = predictions.sorted(len(numbers))
    below = order.rows_of(weights).apply("CumSum", features.graph.constant(1, np.int64))
    is_short = below.compare("Less", below.columns([-1]) / 2)
    place = is_short.cast(np.int64).along_columns("ReduceSum")
    return ordered.apply("GatherElements", place, axis=1)


class _Trees:
    def __init__(self, ensemble: Ensemble, features: Value) -> None:
        self._ensemble, self._features, self._forest = ensemble, features, Forest.of(ensemble)
        self.leaf_trees = np.repeat(np.arange(len(ensemble.trees)), ensemble.trees["n_splits"] + 1)

    def apart(self, numbers: NDArray[np.intp], values: NDArray[np.float64]) -> Value:
        """The value of the leaf that each row reaches in each of these trees."""
        return self.sum(numbers, values, np.searchsorted(numbers, self.leaf_trees), len(numbers))

    def sum(
        self,
        numbers: NDArray[np.intp],
        values: NDArray[np.float64],
        outputs: NDArray[np.integer],
        n_outputs: int,
    ) -> Value:
        """The sums over these trees, given every leaf's value and output."""
        ensemble, trees = self._ensemble, self._forest.trees[numbers]
        # A tree without splits gets a node that leads to its leaf either way, as that leaf's does.
        sizes, n_leaves = np.maximum(trees["n_splits"], 1), trees["n_splits"] + 1
        roots, owners = np.cumsum(sizes) - sizes, np.repeat(np.arange(len(trees)), sizes)
        own, n_splits = np.arange(len(owners)) - roots[owners], trees["n_splits"][owners]
        nodes = self._forest.nodes[trees["first_node"][owners] + own]
        splits = np.zeros(len(nodes), ensemble.splits.dtype)
        at = ensemble.first_splits[numbers][owners] + own
        splits[n_splits > 0] = ensemble.splits[at[n_splits > 0]]
        branches, first_leaves = {}, (np.cumsum(n_leaves) - n_leaves)[owners]
        for answer, children in ("true", nodes["left"]), ("false", nodes["right"]):
            is_leaf = children >= n_splits
            places = children + np.where(is_leaf, first_leaves - n_splits, roots[owners])
            branches[f"nodes_{answer}leafs"] = is_leaf.astype(int).tolist()
            branches[f"nodes_{answer}nodeids"] = places.tolist()
        is_used = np.isin(self.leaf_trees, numbers)
        return self._features.apply(
            "TreeEnsemble",
            n_targets=n_outputs,
            tree_roots=roots.tolist(),
            nodes_modes=np.full(len(nodes), _AT_MOST, np.uint8),
            nodes_featureids=splits["feature"].tolist(),
            nodes_splits=splits["threshold"],
            nodes_missing_value_tracks_true=splits["missing_left"].astype(int).tolist(),
            leaf_targetids=outputs[is_used].tolist(),
            leaf_weights=values[is_used],
            **branches,
        )
