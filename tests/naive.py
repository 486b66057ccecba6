"""Boosted trees written for clarity alone, as oracles for the compiled ones."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass
class NaiveGrower:
    """Tries every cut between distinct values, with missing values on either side."""

    growth: str = "depthwise"
    max_depth: float = np.inf
    max_leaves: float = np.inf
    min_samples_leaf: int | None = None
    min_gain: float = 0.0
    l1: float = 0.0
    l2: float = 1.0

    def fit(self, X, gradients, curvatures):
        """Each row's leaf value, and the gains of all splits."""
        ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in X.T])
        self.n_cuts = ranks.max() + 1
        self.ranks = np.where(np.isnan(X), self.n_cuts, ranks)
        self.terms = np.column_stack([gradients, curvatures, np.ones(len(X))])
        leaves, gains, level = [self.leaf(np.arange(len(X)), 0)], [], 0
        whole_levels = np.floor(np.log2(self.max_leaves)) if self.growth == "symmetric" else np.inf
        while len(leaves) < self.max_leaves and level < min(self.max_depth, whole_levels):
            is_open = [leaf["depth"] < self.max_depth for leaf in leaves]
            tables = np.array([leaf["gains"] for leaf in leaves]) * np.c_[is_open]
            cuts = tables.argmax(axis=1)
            if self.growth == "symmetric":
                cuts[:] = tables.sum(axis=0).argmax()
            best = tables[np.arange(len(leaves)), cuts]
            if best.max() == 0:
                break
            room = 1 if self.growth == "leafwise" else min(self.max_leaves - len(leaves), len(best))
            for index in np.argsort(-best)[: min(room, np.count_nonzero(best))]:
                leaves[index], right = self.split(leaves[index], cuts[index])
                leaves.append(right)
                gains.append(best[index])
            level += self.growth != "leafwise"
        values = np.empty(len(X))
        for leaf in leaves:
            gradient, curvature, _ = self.terms[leaf["rows"]].sum(axis=0)
            values[leaf["rows"]] = -self.shrink(gradient) / (curvature + self.l2)
        return values, gains

    def shrink(self, gradient):
        return np.sign(gradient) * np.maximum(np.abs(gradient) - self.l1, 0)

    def score(self, sums):
        return self.shrink(sums[..., 0]) ** 2 / np.maximum(sums[..., 1] + self.l2, 1e-9) / 2

    def leaf(self, rows, depth):
        """The rows with the gain of every (feature, side for missing values, last rank left)."""
        sums = np.zeros((self.ranks.shape[1], self.n_cuts + 1, 3), np.longdouble)
        for feature, ranks in enumerate(self.ranks[rows].T):
            np.add.at(sums[feature], ranks, self.terms[rows].astype(np.longdouble))
        below, whole = sums[:, :-1].cumsum(axis=1), sums[0].sum(axis=0)
        left = np.stack([below, below + sums[:, -1:]], axis=1)
        gains = self.score(left) + self.score(whole - left) - self.score(whole)
        least = [1e-3, self.min_samples_leaf] if self.min_samples_leaf else [1, 1]
        allowed = np.all(np.minimum(left, whole - left)[..., 1:] >= least, axis=-1)
        gains = np.where(allowed & (gains > self.min_gain), gains, 0)
        return {"rows": rows, "depth": depth, "gains": gains.ravel().astype(np.float64)}

    def split(self, leaf, cut):
        feature, missing_left, last = np.unravel_index(cut, (self.ranks.shape[1], 2, self.n_cuts))
        ranks = self.ranks[leaf["rows"], feature]
        left = np.where(ranks == self.n_cuts, missing_left == 1, ranks <= last)
        return [self.leaf(leaf["rows"][side], leaf["depth"] + 1) for side in (left, ~left)]


def walk(model, X):
    """Each row's leaf as (row, tree), and what each tree adds as (tree, row, output)."""
    frame, leaves, terms = model.trees_to_frame(), [], []
    names = pd.Index(model.schema_.feature_names)
    for _, nodes in frame.groupby("tree"):
        at = np.zeros(len(X), int)
        for node in nodes[nodes["leaf"].isna()].itertuples():  # Parents come before children.
            column = X[:, names.get_loc(node.feature)].astype(np.float64)
            left = np.where(np.isnan(column), node.missing_left, column <= node.threshold)
            at = np.where(at == node.node, np.where(left, node.left, node.right), at)
        leaves.append(nodes["leaf"].iloc[at].to_numpy(int))
        outputs = np.eye(int(frame["output"].max()) + 1)[nodes["output"].iloc[at].to_numpy(int)]
        terms.append(nodes["value"].to_numpy(float)[at, None] * outputs)
    return np.column_stack(leaves), np.array(terms)
