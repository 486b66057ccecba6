from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array
from shapley import brute_force

from stagewise.data.derived.ramps import RAMP
from stagewise.explanation import Explainer, plan
from stagewise.trees.ensemble import FITTED_LEAF, FITTED_SPLIT, FITTED_TREE, Ensemble
from stagewise.trees.predictor import Predictor

N_FEATURES = 5


def random_splits(rng, shape, n_features):
    def question():
        return rng.integers(n_features), rng.normal(), rng.random() < 0.5, 1.0

    if shape == "symmetric":
        levels = [question() for _ in range(rng.integers(1, 6))]
        return [(leaf, *asked) for level, asked in enumerate(levels) for leaf in range(2**level)]
    if shape == "chain":
        return [(split, *question()) for split in range(60)]
    return [(rng.integers(split + 1), *question()) for split in range(rng.integers(25))]


def random_ensemble(seed, kind, shapes=("any", "symmetric") * 4, n_features=N_FEATURES):
    """Trees that repeat features and have empty leaves. Some use only their first column."""
    rng = np.random.default_rng(seed)
    splits = [random_splits(rng, shape, n_features) for shape in shapes]
    trees = np.array([(len(own), at, 0.5) for at, own in enumerate(splits)], FITTED_TREE)
    splits = np.array([split for own in splits for split in own], FITTED_SPLIT)
    leaves = np.zeros(len(splits) + len(trees), FITTED_LEAF)
    leaves["n_rows"] = rng.integers(1000, size=len(leaves)) * (rng.random(len(leaves)) < 0.7)
    width = {"vector": 7 + 2 * (seed % 2), "linear": 4 + 4 * (seed % 2)}.get(kind, 1)
    values = rng.normal(size=(len(leaves), width))
    values[np.repeat(rng.random(len(trees)) < 0.3, trees["n_splits"] + 1), 1:] = 0
    if kind == "votes":
        leaves["output"] = rng.integers(11, size=len(leaves))
    base = np.zeros({"vector": width, "votes": 11}.get(kind, 1))
    ramps = [
        (feature, 0.1, 0.8, -1.5, 2.0)
        for feature in (3, 0, 4, 1, 2, 0, 3)[: width - 1]
        if kind == "linear"
    ]
    return Ensemble(base, trees, splits, leaves, values, np.array(ramps, RAMP))


def random_rows(n_rows, n_features=N_FEATURES):
    rng = np.random.default_rng(n_rows)
    X = rng.normal(size=(n_rows, n_features))
    return np.choose(rng.choice(3, X.shape, p=[0.7, 0.2, 0.1]), [X, 0.0, np.nan])


def credits(ensemble, X, n_jobs=1):
    features = [X] if isinstance(X, np.ndarray) else X
    return Explainer(ensemble).credits(features, *X.shape, n_jobs)


@pytest.mark.parametrize("kind", ["plain", "vector", "votes"])
@pytest.mark.parametrize("n_rows", [1, 17, 50])
@pytest.mark.parametrize("seed", range(3))
def test_credits_are_shapley_values(kind, n_rows, seed):
    ensemble, X = random_ensemble(seed, kind), random_rows(n_rows)
    expected, mean = brute_force(ensemble, X)
    np.testing.assert_allclose(credits(ensemble, X), expected, atol=1e-13)
    np.testing.assert_allclose(Explainer(ensemble).mean_scores, mean, atol=1e-13)


@pytest.mark.parametrize("n_rows", [1, 17, 140])
@pytest.mark.parametrize("seed", range(3))
def test_linear_leaves_halve_what_a_ramp_and_a_split_do_together(n_rows, seed):
    ensemble, X = random_ensemble(seed, "linear"), random_rows(n_rows)
    parts, means = brute_force(ensemble, X)
    expected = parts[:, :, 0].copy()
    for column, feature in enumerate(ensemble.ramps["feature"], 1):
        ramp = np.nan_to_num(np.clip((X[:, feature] - 0.1) / 0.8, -1.5, 2.0))
        halves = ramp[:, None] * parts[:, :, column] / 2
        expected += halves
        expected[:, feature] += ramp * means[column] + halves.sum(axis=1)
    np.testing.assert_allclose(credits(ensemble, X)[:, :, 0], expected, atol=1e-13)


@pytest.mark.parametrize("kind", ["plain", "vector", "linear"])
def test_credits_add_up_on_long_paths(kind):
    ensemble, X = random_ensemble(1, kind, ["chain"] * 3, 80), random_rows(40, 80)
    ensemble.splits["threshold"] -= 2.5  # So that rows go far down.
    scores = np.zeros((len(ensemble.base), len(X)))
    Predictor(ensemble).add_scores([X], scores, 1)
    found = Explainer(ensemble).mean_scores + credits(ensemble, X).sum(axis=1)
    np.testing.assert_allclose(found, scores.T, atol=1e-12)


@pytest.mark.parametrize("kind", ["plain", "vector", "linear"])
def test_threads_batches_and_sparse_input_change_no_bit(kind, many_cores, monkeypatch):
    ensemble, X = random_ensemble(1, kind), random_rows(1300)
    expected = credits(ensemble, X)
    monkeypatch.setattr(plan, "_WORK_PER_THREAD", 1)
    np.testing.assert_array_equal(credits(ensemble, X, n_jobs=3), expected)
    monkeypatch.setattr(plan, "_TABLE_CELLS", 50)
    monkeypatch.setattr("stagewise.trees.pieces._DENSE_CELLS", 1)
    np.testing.assert_array_equal(credits(ensemble, X, n_jobs=2), expected)
    np.testing.assert_array_equal(credits(ensemble, csr_array(X)), expected)


@pytest.mark.parametrize("kind", ["plain", "vector", "linear"])
def test_trees_that_say_nothing_give_no_credit(kind):
    ensemble, X = random_ensemble(2, kind), random_rows(40)
    for silent in ensemble.first_rounds(0), replace(ensemble, values=0 * ensemble.values):
        assert not credits(silent, X).any()
        assert not Explainer(silent).mean_scores.any()
