import numpy as np
from scipy.special import expit, softmax

from stagewise.boosting.dataset import Dataset, starting_scores
from stagewise.boosting.fitting import Descent, fit
from stagewise.boosting.recipe import Recipe
from stagewise.boosting.wide_shard import WideLeaves
from stagewise.data import as_table
from stagewise.data.derived.ramps import RAMP
from stagewise.losses import Log, Softmax
from stagewise.trees.predictor import Predictor
from stagewise.trees.settings import TreeSettings

RANDOM = np.random.default_rng(0)
X, WEIGHTS = RANDOM.normal(size=(5003, 8)), RANDOM.uniform(0.5, 1.5, 5003)
NOISY = X[:, :4].sum(axis=1) + RANDOM.normal(size=5003)


def last_tree(loss, y, leaves):
    """The last of 11 trees, the rows' leaves in it, and their scores before it."""
    recipe = Recipe(11, 0.3, TreeSettings(max_depth=3, l2=2.0), wide_leaves=leaves)
    rows = Dataset(as_table(X), y, WEIGHTS)
    result = fit(recipe, Descent(loss), rows, rows)
    np.testing.assert_allclose(result.history["validation_loss"], result.history["train_loss"])
    scores, tree = starting_scores(result.ensemble.base, len(X), None), result.ensemble.part(10, 11)
    Predictor(result.ensemble.first_rounds(10)).add_scores([X], scores, 1)
    return tree, Predictor(tree).leaves([X], len(X), 1)[0], scores.T


def test_a_linear_leaf_solves_its_ridge_regression():
    ramps, y = np.array([(j, 0.1, 2.0, -1.0, 0.8) for j in range(7)], RAMP), (NOISY > 0).astype(int)
    tree, leaves, scores = last_tree(Log(), y, WideLeaves(ramps, 5.0))
    z, shares = np.c_[np.ones(len(X)), np.clip((X[:, :7] - 0.1) / 2, -1, 0.8)], expit(scores[:, 0])
    for leaf, values in enumerate(tree.values):
        weights = WEIGHTS * (leaves == leaf)
        curvature = z.T * (weights * shares * (1 - shares)) @ z + np.diag([2.0] + [5.0] * 7)
        expected = np.linalg.solve(curvature, z.T @ (weights * (y - shares)))
        np.testing.assert_allclose(values, expected, atol=1e-5)


def test_a_vector_leaf_takes_a_newton_step_for_every_class():
    y = np.clip(NOISY + 5, 0, 10).astype(int)
    tree, leaves, scores = last_tree(Softmax(11), y, WideLeaves())
    shares, by_leaf = softmax(scores, axis=1), np.eye(len(tree.values))[leaves].T * WEIGHTS
    expected = by_leaf @ (np.eye(11)[y] - shares) / (by_leaf @ (shares * (1 - shares)) + 2)
    np.testing.assert_allclose(tree.values, expected, atol=1e-10)
