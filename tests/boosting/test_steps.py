import pickle

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from stagewise import BoostClassifier, BoostRegressor
from stagewise.boosting.steps.descent import descend
from stagewise.losses import Quantile

FORMULAS = {
    "squared": lambda y, f: (y - f) ** 2 / 2,
    "absolute": lambda y, f: np.abs(y - f),
    "poisson": lambda y, f: np.exp(f) - y * f,
    Quantile(0.8): lambda y, f: np.maximum(0.8 * (y - f), -0.2 * (y - f)),
}


def counts(n_rows=501, seed=0):
    random = np.random.default_rng(seed)
    X = random.integers(0, 30, (n_rows, 4)).astype(float)
    y = np.exp(X[:, 0] / 15 + np.sin(X[:, 1] / 4)) * random.gamma(4, 1 / 4, n_rows)
    return X, y, random.uniform(0.5, 2, n_rows)


def raw_scores(model, X, loss, n_rounds):
    predictions = model.predict(X, n_rounds=n_rounds)
    return np.log(predictions) if loss == "poisson" else predictions


def minimiser(function, around):
    span = abs(around) + 1e-3
    bounds = around - span, around + span
    return minimize_scalar(function, bounds=bounds, options={"xatol": 1e-11})


@pytest.mark.parametrize("loss", FORMULAS)
def test_each_step_size_is_scipys_minimiser(loss):
    X, y, weights = counts()
    model = BoostRegressor(loss=loss, step="line_search", n_estimators=5, l2=0, learning_rate=0.5)
    model.fit(X, y, weights)
    for number, (tree, size) in enumerate(zip(model.estimators_, model.step_sizes_, strict=True)):
        scores, rule = raw_scores(model, X, loss, number), tree.predict(X)
        best = minimiser(lambda g, f=scores, h=rule: weights @ FORMULAS[loss](y, f + g * h), size)
        assert size == pytest.approx(best.x, rel=1e-6)
        after = raw_scores(model, X, loss, number + 1)
        np.testing.assert_allclose(after, scores + 0.5 * size * rule, atol=1e-12)


def test_squared_error_is_plain_residual_fitting():
    X, y, _ = counts()
    model = BoostRegressor(step="line_search", n_estimators=20, l2=0).fit(X, y)
    np.testing.assert_allclose(model.step_sizes_, 1, atol=1e-12)
    tree, residuals = model.estimators_[7], y - model.predict(X, n_rounds=7)
    means = np.bincount(tree.apply(X), residuals) / np.bincount(tree.apply(X))
    np.testing.assert_allclose(tree.leaf_values, means, atol=1e-12)


@pytest.mark.parametrize("step", ["line_search", "leaf_search"])
def test_searches_include_the_penalties(step):
    X, y, _ = counts()
    y = y > np.median(y)
    model = BoostClassifier(step=step, n_estimators=2, max_depth=2, l2=30, l1=2).fit(X, y)
    tree, scores = model.estimators_[1], model.decision_function(X, n_rounds=1)
    values, leaves = tree.leaf_values * model.step_sizes_[1], tree.apply(X)

    def cost(values):
        loss = np.logaddexp(0, (1 - 2 * y) * (scores + values[leaves])).sum()
        return loss + 15 * values @ values + 2 * np.abs(values).sum()

    directions = [values] if step == "line_search" else np.eye(len(values))
    for direction in directions:
        assert minimiser(lambda t, d=direction: cost(values + t * d), 0).x == pytest.approx(
            0, abs=1e-5
        )


@pytest.mark.parametrize("loss", FORMULAS)
@pytest.mark.parametrize(("weighted", "subsample"), [(False, 1), (True, 1), (True, 0.6)])
def test_each_leaf_minimises_its_own_loss(loss, weighted, subsample):
    X, y, weights = counts()
    weights = weights if weighted else np.ones(len(y))
    model = BoostRegressor(loss=loss, step="leaf_search", n_estimators=2, max_depth=3, l2=0)
    tree = model.set_params(subsample=subsample).fit(X, y, weights).estimators_[1]
    scores, leaves = raw_scores(model, X, loss, 1), tree.apply(X)
    for leaf, value in enumerate(tree.leaf_values):

        def cost(v, own=leaves == leaf):
            return weights[own] @ FORMULAS[loss](y[own], scores[own] + v)

        assert cost(value) <= minimiser(cost, value).fun + 1e-7


def test_exact_quantiles_and_the_general_search_agree_under_a_penalty():
    X, y, weights = counts()
    settings = {"loss": Quantile(0.3), "n_estimators": 1, "max_depth": 3, "l2": 40}
    exact, general = (BoostRegressor(l1=l1, **settings).fit(X, y, weights) for l1 in (0, 1e-12))
    np.testing.assert_allclose(exact.predict(X), general.predict(X), atol=1e-7)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("squared", "squared_error"), ("absolute", "absolute_error"), (Quantile(0.7), "quantile")],
)
def test_leaf_search_agrees_with_scikit_learn(ours, theirs):
    X, y, weights = counts()
    settings = {"n_estimators": 12, "max_depth": 2, "learning_rate": 0.3}
    model = BoostRegressor(loss=ours, step="leaf_search", l2=0, min_samples_leaf=1, **settings)
    oracle = GradientBoostingRegressor(loss=theirs, alpha=0.7, **settings).fit(X, y, weights)
    np.testing.assert_allclose(model.fit(X, y, weights).predict(X), oracle.predict(X), atol=1e-6)


@pytest.mark.parametrize("loss", [*FORMULAS, "huber", "gamma", Quantile([0.2, 0.8])])
@pytest.mark.parametrize("step", ["auto", "line_search", "leaf_search"])
@pytest.mark.parametrize("monotone", [None, {1: -1}])
def test_no_step_raises_a_convex_loss(loss, step, monotone):
    X, y, weights = counts()
    y[:3] *= 1e4
    model = BoostRegressor(
        loss=loss, step=step, n_estimators=15, learning_rate=1, monotone=monotone
    )
    losses = model.fit(X, y, weights).train_loss_
    assert np.all(np.diff(losses) <= 1e-9 * np.abs(losses[:-1]))
    assert losses[-1] < losses[0]


@pytest.mark.parametrize("step", ["newton", "line_search", "leaf_search"])
def test_a_pure_leaf_gets_a_capped_step(step):
    X, y = np.arange(40.0)[:, None], np.arange(40) >= 20
    model = BoostClassifier(step=step, n_estimators=3, learning_rate=1, l2=0).fit(X, y)
    assert 1 < np.abs(model.decision_function(X)).max() <= 30 + 1e-9
    assert model.score(X, y) == 1


def test_a_far_minimiser_is_not_capped():
    X, y, _ = counts()
    y = np.exp(3 * np.log(y))
    model = BoostRegressor(loss="gamma", step="line_search", n_estimators=1, l2=0).fit(X, y)
    start, rule = np.log(y.mean()), model.estimators_[0].predict(X)
    best = minimiser(
        lambda g: np.sum(y * np.exp(-start - g * rule) + g * rule), model.step_sizes_[0]
    )
    assert model.step_sizes_[0] == pytest.approx(best.x, rel=1e-5)
    assert np.abs(best.x * rule).max() > 10


def test_descent_treats_overflow_as_overshoot():
    def slopes(at):
        return np.where(at > 700, np.nan, np.exp(np.minimum(at, 700)) - np.array([2.0, 1e200]))

    found = descend(slopes, slopes(np.zeros(2)), np.array([1e12, 1e-9]), np.inf, is_smooth=True)
    np.testing.assert_allclose(found, np.log([2, 1e200]), rtol=1e-6)


@pytest.mark.parametrize("step", ["line_search", "leaf_search"])
def test_searches_do_not_depend_on_threads(step):
    X, y, weights = counts(20_000)
    one, two = (
        BoostRegressor(loss="poisson", step=step, n_estimators=5, n_jobs=n).fit(X, y, weights)
        for n in (1, 2)
    )
    np.testing.assert_array_equal(one.predict(X), two.predict(X))


def test_a_linear_learner_reaches_least_squares_in_one_step():
    X, y, weights = counts()
    model = BoostRegressor(estimator=LinearRegression(), n_estimators=1, learning_rate=1)
    expected = LinearRegression().fit(X, y, weights).predict(X)
    np.testing.assert_allclose(model.fit(X, y, weights).predict(X), expected)
    assert model.step_sizes_ == pytest.approx([1])


@pytest.mark.parametrize(
    "estimator", [make_pipeline(SplineTransformer(n_knots=8), Ridge()), KNeighborsRegressor(20)]
)
def test_foreign_learners_classify_with_gaps_weights_and_early_stopping(estimator):
    X, y, weights = counts(1200)
    X[::17, 1], y = np.nan, np.digitize(y, [2, 5])
    model = BoostClassifier(estimator=estimator, n_estimators=40, learning_rate=0.3, patience=5)
    model.fit(X[:800], y[:800], weights[:800], X_val=X[800:], y_val=y[800:])
    model = pickle.loads(pickle.dumps(model))
    own = model.predict_proba(X[800:])[np.arange(400), y[800:]]
    assert -np.log(own).mean() == pytest.approx(model.validation_loss_.min())
    assert model.validation_loss_.min() < 0.95


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"loss": "absolute", "step": "newton"}, "no curvature"),
        ({"estimator": Ridge(), "step": "leaf_search"}, "no leaves"),
        ({"estimator": Ridge(), "monotone": {0: 1}}, "monotone is for the built-in trees"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        BoostRegressor(n_estimators=2, **settings).fit(*counts())
