"""Shapley values from their definition, by trying every set of features."""

import math

import numpy as np


def _subtree(tree, leaf, after):
    """The next split of a leaf, or None, and the training rows below."""
    later = [j for j in range(after, len(tree.splits)) if tree.splits["leaf"][j] == leaf]
    if not later:
        return {"leaf": leaf, "n_rows": tree.leaves["n_rows"][leaf]}
    j = later[0]
    left, right = _subtree(tree, leaf, j + 1), _subtree(tree, j + 1, j + 1)
    n_rows = left["n_rows"] + right["n_rows"]
    return {"split": tree.splits[j], "left": left, "right": right, "n_rows": n_rows}


def _expected(node, vectors, X, is_known):
    """The mean leaf as (set, row, column), given the features in each set."""
    if "leaf" in node:
        return np.broadcast_to(vectors[node["leaf"]], (len(is_known), len(X), vectors.shape[1]))
    split, x = node["split"], X[:, node["split"]["feature"]]
    goes_right = np.where(np.isnan(x), not split["missing_left"], x > split["threshold"])
    share = node["right"]["n_rows"] / node["n_rows"] if node["n_rows"] else 0.5
    chance = np.where(is_known[:, [split["feature"]]], goes_right, share)[:, :, None]
    left, right = (_expected(node[side], vectors, X, is_known) for side in ("left", "right"))
    return (1 - chance) * left + chance * right


def brute_force(ensemble, X):
    """Values as (row, feature, column), and the trees' mean."""
    n, width = X.shape[1], ensemble.values.shape[1]
    sets = np.arange(2**n)
    is_known = (sets[:, None] >> np.arange(n) & 1).astype(bool)
    worth = np.zeros((len(sets), len(X), max(width, len(ensemble.base))))
    for number in range(len(ensemble.trees)):
        tree = ensemble.part(number, number + 1)
        vectors = np.zeros((len(tree.leaves), worth.shape[2]))
        for leaf, output in enumerate(tree.leaves["output"]):
            vectors[leaf, output : output + width] = tree.contributions[leaf]
        worth += _expected(_subtree(tree, 0, 0), vectors, X, is_known)
    values = np.zeros((len(X), n, worth.shape[2]))
    for feature in range(n):
        for others in sets[~is_known[:, feature]].tolist():
            weight = 1 / (n * math.comb(n - 1, others.bit_count()))
            values[:, feature] += weight * (worth[others | 1 << feature] - worth[others])
    return values, worth[0, 0]
