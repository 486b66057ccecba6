import warnings

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from stagewise import BoostClassifier, BoostRegressor


def imbalanced(n_rows=1200):
    random = np.random.default_rng(0)
    X = random.normal(size=(n_rows, 5))
    y = (X[:, 0] + random.logistic(size=n_rows) > 2.5).astype(int)
    rare = np.flatnonzero(y)
    return X, y, np.append(np.arange(n_rows), random.choice(rare, n_rows - 2 * len(rare)))


def with_text(X):
    return pd.DataFrame({"a": X[:, 0], "b": X[:, 1], "c": X[:, 2].round(1).astype(str) + "m"})


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, with_text])
@pytest.mark.parametrize("is_weighted", [False, True])
def test_an_oversampled_class_gives_the_model_of_its_weights(convert, is_weighted):
    X, y, drawn = imbalanced()
    weights = 1.0 + is_weighted * (np.arange(len(y)) % 2)
    with pytest.warns(UserWarning, match="oversampled class"):
        copied = BoostClassifier().fit(convert(X[drawn]), y[drawn], weights[drawn])
    weighted = BoostClassifier().fit(convert(X), y, weights * np.bincount(drawn))
    new = convert(X + 0.1)
    np.testing.assert_allclose(copied.predict_proba(new), weighted.predict_proba(new), atol=1e-6)
    assert "sampled_rows" not in copied.choices_


def test_a_class_that_recurs_by_nature_is_learned_by_the_warnings_advice():
    random = np.random.default_rng(0)
    X, y = random.normal(size=(3000, 5)), random.random(3000) < 0.3
    X[y] = random.normal(size=(40, 5))[random.integers(0, 40, y.sum())]
    with warnings.catch_warnings(action="error"):
        model = BoostClassifier(effort="fast").fit(X[:1500], y[:1500], groups=np.arange(1500))
    assert model.score(X[1500:], y[1500:]) > 0.97


def test_copies_with_different_offsets_are_different_rows():
    X, y, drawn = imbalanced()
    offset = np.random.default_rng(1).normal(0, 0.1, len(drawn))
    model = BoostClassifier().fit(X[drawn], y[drawn], offset=offset)
    assert model.trees_to_frame()["n_rows"].max() > len(X)


@pytest.mark.parametrize("estimator", [BoostClassifier, BoostRegressor])
def test_a_table_that_repeats_throughout_gets_a_warning(estimator):
    X, y, _ = imbalanced(200)
    again = np.tile(np.arange(200), 3)
    with pytest.warns(UserWarning, match="400 of the 600 rows are copies"):
        estimator(effort="fast").fit(X[again], y[again])


def test_rows_that_are_alike_by_chance_are_left_alone():
    random = np.random.default_rng(0)
    flags, items = random.integers(0, 2, (3000, 8)), random.integers(0, 150, 3000)
    prices = random.normal(size=150)[items]
    names = pd.DataFrame({"item": np.char.add("item ", items.astype(str))})
    with warnings.catch_warnings(action="error"):
        BoostClassifier(effort="fast").fit(flags, random.integers(0, 2, 3000))
        more_flags, events = random.integers(0, 2, (3000, 10)), random.random(3000) < 0.01
        BoostClassifier(effort="fast").fit(more_flags, events)
        BoostRegressor(effort="fast", loss="poisson").fit(more_flags, events)
        assert BoostRegressor(effort="fast").fit(names, prices).score(names, prices) > 0.95
