"""Whole fits on data whose true error is known."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import stagewise
from stagewise import AdaBoostClassifier, BoostClassifier

MODELS = {
    "trees": lambda **more: BoostClassifier(
        n_estimators=10, learning_rate=0.5, max_depth=2, **more
    ),
    "stumps": lambda **more: AdaBoostClassifier(n_estimators=20, **more),
}
CELLS = np.indices([4, 4]).reshape(2, -1).T.astype(float)


@pytest.fixture(params=MODELS)
def make(request):
    return MODELS[request.param]


def most_failures(runs, delta=0.05):
    return stats.binom.isf(0.01, runs, delta)


def twonorm(rng, n):
    y = rng.integers(0, 2, n)
    return rng.normal(size=(n, 20)) + (2 * y[:, None] - 1) * 2 / np.sqrt(20), y


def test_bounds_hold_and_say_something(make):
    rng, runs, chances = np.random.default_rng(0), 20, np.where(CELLS[:, 0] > 1, 0.9, 0.15)

    def sample(n):
        rows = rng.integers(0, 16, n)
        return CELLS[rows], rng.random(n) < chances[rows]

    excesses = []
    for seed in range(runs):
        model = make(certifiable=True, random_state=seed).fit(*sample(5000))
        error = np.mean(np.where(model.predict(CELLS), 1 - chances, chances))
        excesses.append(
            [model.certificate_.bound - error, model.certify(*sample(500)).bound - error]
        )
    assert (np.less(excesses, 0).sum(axis=0) <= most_failures(runs)).all()
    assert np.max(excesses) < 0.25


def test_random_labels_certify_nothing(make):
    """A column of many levels lets the model memorise, if its encoding has seen the labels."""
    rng, runs, below = np.random.default_rng(0), 15, np.zeros(2)
    for seed in range(runs):
        X = pd.DataFrame(
            {"x": rng.normal(size=3000), "name": rng.integers(0, 1000, 3000).astype(str)}
        )
        y = rng.integers(0, 2, 3000)
        model = make(certifiable=True, random_state=seed).fit(X[:2500], y[:2500])
        below += [model.certificate_.bound < 0.5, model.certify(X[2500:], y[2500:]).bound < 0.5]
    assert below.max() <= most_failures(runs)


def test_bounds_on_twonorm_are_close_to_the_test_error():
    rng = np.random.default_rng(0)
    model = AdaBoostClassifier(n_estimators=200, certifiable=True).fit(*twonorm(rng, 100_000))
    X, y = twonorm(rng, 100_000)
    error = np.mean(model.predict(X) != y)
    assert model.certify(*twonorm(rng, 20_000), family_size=200).bound < error + 0.01
    assert error < model.certificate_.bound < error + 0.05
    assert model.certificate_.classical.bound > model.certificate_.bound


def test_the_certificate_is_saved_and_a_new_fit_clears_it(make, tmp_path):
    X, y = twonorm(np.random.default_rng(0), 500)
    model = make(certifiable=True).fit(X, y)
    model.save(tmp_path / "model")
    loaded = stagewise.load(tmp_path / "model")
    assert loaded.certificate_ == model.certificate_
    assert loaded.certificate_.n == 450
    np.testing.assert_allclose(loaded.margins(X, y, True), model.margins(X, y, True))
    assert not hasattr(model.set_params(certifiable=False).fit(X, y), "certificate_")
