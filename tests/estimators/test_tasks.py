"""Targets other than one number or label, from fit to a loaded model."""

import numpy as np
import pytest
from sklearn.metrics import ndcg_score, r2_score

import stagewise
from stagewise import BoostClassifier, BoostRanker, BoostRegressor
from stagewise.losses import Custom, Quantile

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(3000, 4))
SIGNAL, NOISE = X[:, 0] + X[:, 1] * (X[:, 2] > 0), RANDOM.normal(size=3000)
OLD, NEW = slice(2000), slice(2000, None)


@pytest.fixture
def reloaded(tmp_path):
    def reload(model):
        model.save(tmp_path / "model")
        loaded = stagewise.load(tmp_path / "model")
        np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
        np.testing.assert_array_equal(list(loaded.staged_predict(X))[-1], model.predict(X))
        return loaded

    return reload


@pytest.mark.parametrize("rounds", ["auto", 40])
def test_a_ranker_orders_rows_within_queries(rounds, reloaded):
    queries = np.arange(3000) // 20
    grades = np.digitize(SIGNAL + NOISE / 2, [0, 1, 2])
    model = BoostRanker(n_estimators=rounds).fit(X[OLD], grades[OLD], groups=queries[OLD])
    untied = model.predict(X[NEW]) - 1e-12 * grades[NEW]
    expected = ndcg_score(2.0 ** grades[NEW].reshape(-1, 20) - 1, untied.reshape(-1, 20), k=10)
    assert reloaded(model).score(X[NEW], grades[NEW], queries[NEW]) == pytest.approx(expected)
    assert expected > 0.9


def test_a_ranker_needs_its_queries():
    with pytest.raises(ValueError, match="needs groups"):
        BoostRanker().fit(X, np.ones(3000))


@pytest.mark.parametrize("step", ["auto", "line_search"])
def test_cox_recovers_the_log_hazard(step, reloaded):
    random = np.random.default_rng(1)
    death, end = random.exponential(np.exp(-SIGNAL)), random.exponential(2, 3000)
    y = np.column_stack([np.minimum(death, end), death <= end])
    model = BoostRegressor(loss="cox", step=step, max_depth=3).fit(X[OLD], y[OLD])
    assert np.corrcoef(model.predict(X[NEW]), SIGNAL[NEW])[0, 1] > 0.9
    assert reloaded(model).score(X[NEW], y[NEW]) > 0.72


def test_several_quantiles_never_cross(reloaded):
    y = SIGNAL + NOISE
    model = BoostRegressor(loss=Quantile([0.1, 0.5, 0.55, 0.9]), max_depth=3).fit(X[OLD], y[OLD])
    predicted = reloaded(model).predict(X[NEW])
    assert np.diff(predicted, axis=1).min() >= 0
    np.testing.assert_allclose(
        np.mean(y[NEW, None] <= predicted, 0), [0.1, 0.5, 0.55, 0.9], atol=0.05
    )


@pytest.mark.parametrize("step", ["newton", "line_search", "leaf_search"])
def test_a_gaussian_finds_the_mean_and_the_scale(step, reloaded):
    scale = 100 * np.exp(X[:, 3] / 2)
    y = 1000 + 100 * SIGNAL + scale * NOISE
    model = BoostRegressor(loss="gaussian", step=step, max_depth=3).fit(X[OLD], y[OLD])
    means, scales = reloaded(model).predict(X[NEW]).T
    assert np.corrcoef(means, SIGNAL[NEW])[0, 1] > 0.9
    assert np.median(np.abs(np.log(scales / scale[NEW]))) < 0.2


def test_several_targets_are_as_many_single_models(reloaded):
    y = np.column_stack([SIGNAL, 1e6 * X[:, 3]])
    model = reloaded(BoostRegressor(n_estimators=20, max_depth=2).fit(X, y))
    alone = [BoostRegressor(n_estimators=20, max_depth=2).fit(X, own).predict(X) for own in y.T]
    np.testing.assert_allclose(model.predict(X), np.transpose(alone), rtol=1e-6)
    assert model.score(X, y) == pytest.approx(r2_score(y, model.predict(X)))


def test_a_lambda_is_not_needed_after_the_fit(reloaded):
    model = BoostRegressor(loss=lambda y, f: np.logaddexp(y - f, f - y), step="line_search")
    assert reloaded(model.fit(X[OLD], SIGNAL[OLD])).score(X[NEW], SIGNAL[NEW]) > 0.97


@pytest.mark.parametrize(
    "loss",
    [
        Custom(lambda y, f: abs(y - f), derivatives=lambda y, f: (np.sign(f - y), 1)),
        lambda y, f: abs(y - f) / y,
    ],
)
def test_awkward_user_losses_learn_a_large_target(loss):
    y = 1e6 + 1e5 * SIGNAL
    model = BoostRegressor(loss=loss, n_estimators=80, max_depth=3).fit(X[OLD], y[OLD])
    assert model.score(X[NEW], y[NEW]) > 0.8


@pytest.mark.parametrize(
    ("loss", "message"),
    [
        (lambda y, f: np.logaddexp(0, -y * f), "y is 0 or 1"),
        (lambda y, p: -y * np.log(p) - (1 - y) * np.log(1 - p), "not a probability"),
        (Custom(lambda y, f: np.exp((1 - 2 * y) * f), lambda f: np.clip(f, 0, 1)), "rise through"),
        (Custom(lambda y, f: np.exp((1 - 2 * y) * f), "exp"), "each row and class"),
        (lambda y, f: max(0, 1 - (2 * y - 1) * f), "np.maximum"),
    ],
)
def test_a_loss_that_misreads_the_classes_is_refused(loss, message):
    with pytest.raises((ValueError, TypeError), match=message):
        BoostClassifier(loss=loss, n_estimators=2).fit(X, SIGNAL > 0)


def test_the_size_of_a_loss_for_classes_does_not_matter():
    usual, tiny = (
        BoostClassifier(loss=loss, n_estimators=10, max_depth=2).fit(X, SIGNAL > NOISE)
        for loss in ("log", lambda y, f: 1e-4 * (np.logaddexp(0, f) - y * f))
    )
    np.testing.assert_allclose(tiny.predict_proba(X), usual.predict_proba(X), atol=1e-6)


def test_a_falling_link_cannot_be_monotone():
    loss = Custom(lambda y, f: (y + f) ** 2, np.negative)
    with pytest.raises(ValueError, match="rises with the score"):
        BoostRegressor(loss=loss, n_estimators=2, monotone={0: 1}).fit(X, SIGNAL)


def test_a_share_as_the_target(reloaded):
    share = 1 / (1 + np.exp(-SIGNAL))
    loss = Custom(lambda y, f: np.logaddexp(0, f) - y * f, "logistic")
    assert reloaded(BoostRegressor(loss=loss, n_estimators=50).fit(X, share)).score(X, share) > 0.98


def test_a_cox_model_has_no_intervals():
    y = np.column_stack([np.exp(SIGNAL), NOISE > 0])
    with pytest.raises(ValueError, match="not times"):
        BoostRegressor(loss="cox", n_estimators=2).fit(X[OLD], y[OLD]).calibrate(X[NEW], y[NEW, 0])


def test_a_loss_with_a_cusp_is_accepted():
    model = BoostRegressor(loss=lambda y, f: abs(y - f) ** 0.5, n_estimators=20).fit(X, SIGNAL)
    assert model.train_loss_[-1] < model.train_loss_[0]
