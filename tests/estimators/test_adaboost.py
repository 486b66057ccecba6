import math
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sklearn import ensemble
from sklearn.datasets import load_digits, make_friedman1
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

import stagewise
from stagewise import AdaBoostClassifier, AdaBoostRegressor


def grid_data(n_classes=2, n_rows=400, seed=0):
    """Values that binning keeps apart, and uneven weights so that no splits tie."""
    random = np.random.default_rng(seed)
    X = random.integers(0, 40, (n_rows, 5)).astype(float)
    signal = X[:, 0] + X[:, 1] - X[:, 2] + random.normal(0, 8, n_rows)
    y = np.digitize(signal, np.quantile(signal, np.arange(1, n_classes) / n_classes))
    return X, y, random.uniform(0.5, 2, n_rows)


@pytest.mark.parametrize(
    ("n_classes", "depth", "criterion", "rate"),
    [
        (2, 1, "gini", 1.0),
        (2, 2, "gini", 0.3),
        (2, 1, "entropy", 1.0),
        (3, 1, "gini", 1.0),
        (3, 2, "entropy", 0.5),
    ],
)
def test_errors_and_coefficients_equal_scikit_learns(n_classes, depth, criterion, rate):
    X, y, weights = grid_data(n_classes)
    settings = {"n_estimators": 30, "learning_rate": rate}
    tree = DecisionTreeClassifier(max_depth=depth, criterion=criterion)
    theirs = ensemble.AdaBoostClassifier(tree, random_state=0, **settings).fit(X, y, weights)
    ours = AdaBoostClassifier(tree, **settings).fit(X, y, weights)
    assert ours.apply(X).shape == (len(X), 30)  # Only the built-in trees have this.
    np.testing.assert_allclose(ours.estimator_errors_, theirs.estimator_errors_, atol=1e-9)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, atol=1e-9)
    np.testing.assert_array_equal(ours.predict(X), theirs.predict(X))
    if depth == 1:  # In a small leaf, two columns can make the same split.
        np.testing.assert_allclose(
            ours.feature_importances_, theirs.feature_importances_, atol=1e-9
        )
    np.testing.assert_array_equal(ours.estimators_[3].predict(X), theirs.estimators_[3].predict(X))
    np.testing.assert_allclose(list(ours.staged_score(X, y)), list(theirs.staged_score(X, y)))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_foreign_classifier_gives_scikit_learns_rounds(n_classes):
    X, y, weights = grid_data(n_classes)
    theirs = ensemble.AdaBoostClassifier(GaussianNB(), n_estimators=4, learning_rate=0.2)
    ours = AdaBoostClassifier(GaussianNB(), n_estimators=4, learning_rate=0.2).fit(X, y, weights)
    theirs.fit(X, y, weights)
    np.testing.assert_allclose(ours.estimator_weights_, theirs.estimator_weights_, atol=1e-9)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(ours)).predict(X), theirs.predict(X))
    with pytest.raises(ValueError, match="pickle"):
        ours.save("unused")


def test_a_script_for_scikit_learn_finds_what_it_expects():
    X, y, _ = grid_data()
    y = np.array(["no", "yes"])[y]
    deep = DecisionTreeClassifier(max_depth=100, min_samples_leaf=30, class_weight={"yes": 2})
    model = AdaBoostClassifier(deep, n_estimators=3).fit(X, y)
    assert len(model) == 3
    assert list(model) == model.estimators_
    assert set(model[0].predict(X)) == {"no", "yes"}
    assert model.estimator_ is deep
    assert "predict_set" in dir(model)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)), model.predict_proba(X))


def test_the_four_row_example():
    X, y = [[1, 0], [1, 1], [1, 0], [0, 0]], [1, 1, -1, -1]
    weights = np.array([1, 1, 9, 1]) / 12
    model = AdaBoostClassifier(n_estimators=2, criterion="error").fit(X, y, weights)
    errors, alphas, normalizers = zip(*model.rounds_, strict=True)
    assert errors == pytest.approx([1 / 12, 9 / 22])
    assert alphas == pytest.approx([math.log(11) / 2, math.log(13 / 9) / 2])
    assert math.prod(normalizers) == pytest.approx(math.sqrt(143) / 22)
    assert model.row_weights(X, y, weights, 1) * 22 == pytest.approx([11, 1, 9, 1])
    assert model.row_weights(X, y, weights) * 26 == pytest.approx([11, 1, 13, 1])


@pytest.mark.parametrize("variant", ["discrete", "m1", "real", "gentle", "max_margin"])
@pytest.mark.parametrize("estimator", [None, LogisticRegression(C=1e4)])
def test_normalizers_multiply_to_the_exponential_loss(variant, estimator):
    X, y, weights = grid_data()
    rate = 1.0 if variant == "max_margin" else 0.6
    model = AdaBoostClassifier(estimator, n_estimators=8, variant=variant, learning_rate=rate)
    model.fit(X, y, weights)
    margins = np.array(list(model.staged_margins(X, y)))
    losses = np.average(np.exp(-margins), axis=1, weights=weights)
    np.testing.assert_allclose(np.cumprod([each.normalizer for each in model.rounds_]), losses)
    assert np.all(np.average(margins <= 0, 1, weights) <= model.training_error_bound_)
    expected = weights * np.exp(-margins[-1])
    np.testing.assert_allclose(model.row_weights(X, y, weights), expected / expected.sum())
    assert np.abs(model.margins(X, y, normalize=True)).max() <= 1


@pytest.mark.parametrize("variant", ["real", "gentle"])
def test_confidence_rated_leaves(variant):
    X, y, weights = grid_data()
    tree = AdaBoostClassifier(n_estimators=1, variant=variant).fit(X, y, weights).estimators_[0]
    shares, leaves = weights / weights.sum(), tree.apply(X)
    up, down = (np.bincount(leaves, shares * (y == label)) for label in (1, 0))
    real = np.log((up + 1 / len(y)) / (down + 1 / len(y))) / 2
    np.testing.assert_allclose(
        tree.leaf_values, real if variant == "real" else (up - down) / (up + down)
    )


def test_m1_drops_the_class_term_and_needs_half_right():
    X, y, _ = grid_data(3)
    model = AdaBoostClassifier(variant="m1", max_depth=3, n_estimators=200).fit(X, y)
    errors = model.estimator_errors_
    assert errors.max() < 0.5
    np.testing.assert_allclose(model.step_sizes_, np.log((1 - errors) / errors) / 2)


def test_the_error_criterion_finds_the_best_stump():
    X, y, weights = grid_data()
    stumps = np.hstack([X[:, [j]] > np.arange(40) for j in range(5)])
    errors = np.average(stumps != y[:, None], axis=0, weights=weights)
    model = AdaBoostClassifier(n_estimators=1, criterion="error").fit(X, y, weights)
    assert model.rounds_[0].error == pytest.approx(min(errors.min(), 1 - errors.max()))


def test_max_margin_comes_within_its_precision_of_the_optimum():
    X = np.random.default_rng(0).integers(0, 4, (40, 3))
    y = np.where(X.sum(axis=1) > 4, 1, -1)
    rules = 2.0 * np.hstack([X[:, [j]] > np.arange(-1, 3) for j in range(3)]) - 1
    agreement = y[:, None] * np.hstack([rules, -rules])
    n_rules = agreement.shape[1]
    best = -linprog(
        np.r_[np.zeros(n_rules), -1],
        A_ub=np.c_[-agreement, np.ones(40)],
        b_ub=np.zeros(40),
        A_eq=[np.r_[np.ones(n_rules), 0]],
        b_eq=[1],
    ).fun
    rounds = math.ceil(2 * math.log(40) / 0.05**2)
    model = AdaBoostClassifier(
        n_estimators=rounds, variant="max_margin", precision=0.05, criterion="error"
    )
    assert best - 0.05 <= model.fit(X, y).margins(X, y, normalize=True).min() <= best + 1e-9


@pytest.mark.parametrize(("rounds", "rate"), [(10_000, 1.0), (300, 2.5), (50, 200.0)])
def test_weights_stay_a_distribution(rounds, rate):
    X, y, _ = grid_data(n_rows=100)
    model = AdaBoostClassifier(n_estimators=rounds, learning_rate=rate).fit(X, y)
    assert model.n_estimators_ == rounds or model.stop_reason_
    assert model.row_weights(X, y).sum() == pytest.approx(1)
    assert np.isfinite(model.predict_proba(X)).all()
    assert np.isfinite(model.estimator_weights_).all()


def test_a_perfect_rule_and_a_useless_one_end_the_fit():
    perfect = AdaBoostClassifier().fit([[0], [1]], ["no", "yes"])
    assert (perfect.n_estimators_, perfect.stop_reason_) == (1, "a weak rule made no error")
    with pytest.warns(UserWarning, match="no better than chance"):
        useless = AdaBoostClassifier().fit([[0], [0]], ["no", "yes"])
    assert useless.decision_function([[0]]) == 0
    assert useless.predict([[0]]) == "yes"


@pytest.mark.parametrize("estimator", [None, KNeighborsClassifier()])
def test_gaps_and_text_columns(estimator):
    random = np.random.default_rng(0)
    shop, size = random.integers(0, 60, 900), random.normal(size=900)
    y = (shop % 2 + size > 0.5).astype(int)
    X = pd.DataFrame({"shop": [f"s{i}" for i in shop], "size": np.where(shop < 3, np.nan, size)})
    model = AdaBoostClassifier(estimator, n_estimators=20).fit(X[:600], y[:600])
    assert model.score(X[600:], y[600:]) > 0.85


def test_row_weights_retrace_a_fit_on_cross_fitted_categories():
    random = np.random.default_rng(0)
    shop = random.integers(0, 100, 500)
    X, y = pd.DataFrame({"shop": [f"s{i}" for i in shop]}), random.random(500) < shop / 100
    seen = []

    class Spy(GaussianNB):
        def fit(self, X, y, sample_weight=None):
            seen.append(sample_weight)
            return super().fit(X, y, sample_weight)

    model = AdaBoostClassifier(Spy(), n_estimators=3, learning_rate=0.5).fit(X, y)
    np.testing.assert_allclose(list(model.staged_row_weights(X, y))[:2], seen[1:])


def test_many_classes_save_and_agree_between_sparse_and_dense(tmp_path):
    X, y = load_digits(return_X_y=True)
    settings = {"n_estimators": 15, "max_depth": 9, "min_samples_leaf": 2}
    model = AdaBoostClassifier(**settings).fit(X[:1200], y[:1200])
    assert model.score(X[1200:], y[1200:]) > 0.88
    twin = AdaBoostClassifier(n_jobs=1, **settings).fit(sparse.csr_array(X[:1200]), y[:1200])
    twin.save(tmp_path / "model")
    loaded = stagewise.load(tmp_path / "model")
    assert loaded.rounds_ == model.rounds_
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))
    votes = sum(tree.coefficient * np.eye(10)[tree.predict(X)] for tree in model.estimators_)
    np.testing.assert_allclose(model.decision_function(X), votes)


@pytest.mark.parametrize("loss", ["linear", "square", "exponential"])
@pytest.mark.parametrize("estimator", [None, LinearRegression()])
def test_r2_follows_its_definition(loss, estimator):
    X, y = make_friedman1(300, noise=1, random_state=0)
    model = AdaBoostRegressor(estimator, n_estimators=9, loss=loss, learning_rate=0.7).fit(X, y)
    predictions = np.array([rule.predict(X) for rule in model.estimators_])
    weights = np.full(300, 1 / 300)
    for own, error, vote in zip(
        predictions, model.estimator_errors_, model.estimator_weights_, strict=True
    ):
        share = np.abs(own - y) / np.abs(own - y).max()
        losses = {"linear": share, "square": share**2, "exponential": 1 - np.exp(-share)}[loss]
        assert error == pytest.approx(weights @ losses)
        assert vote == pytest.approx(0.7 * math.log((1 - error) / error))
        weights *= (error / (1 - error)) ** (0.7 * (1 - losses))
        weights /= weights.sum()
    np.testing.assert_allclose(model.row_weights(X, y), weights)
    median = np.quantile(
        predictions, 0.5, axis=0, weights=model.estimator_weights_, method="inverted_cdf"
    )
    np.testing.assert_allclose(model.predict(X), median)
    np.testing.assert_allclose(list(model.staged_predict(X))[2], model.predict(X, n_rounds=3))


def test_r2_is_as_good_as_scikit_learns(tmp_path):
    X, y = make_friedman1(3000, noise=1, random_state=0)
    tree = DecisionTreeRegressor(max_depth=4)
    theirs = ensemble.AdaBoostRegressor(tree, random_state=0).fit(X[:1500], y[:1500])
    ours = AdaBoostRegressor(tree).fit(X[:1500], y[:1500])
    assert ours.score(X[1500:], y[1500:]) > theirs.score(X[1500:], y[1500:]) - 0.015
    ours.save(tmp_path / "model")
    np.testing.assert_array_equal(stagewise.load(tmp_path / "model").predict(X), ours.predict(X))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"variant": "real"}, "needs two classes"),
        ({"variant": "logit"}, "variant must be"),
        ({"n_estimators": "auto"}, "whole number"),
        ({"estimator": GaussianNB(), "max_depth": 3}, "max_depth is for the built-in trees"),
        ({"estimator": LinearRegression()}, "scikit-learn classifier"),
        ({"precision": 0.1}, "max_margin"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        AdaBoostClassifier(**settings).fit(*grid_data(3))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_training_error_bound_holds_with_rare_categories(n_classes):
    X, y, _ = grid_data(n_classes, n_rows=300)
    X = pd.DataFrame({"size": X[:, 0], "shop": [f"s{int(v)}" for v in X[:, 1] * 2 + X[:, 2] % 2]})
    model = AdaBoostClassifier(max_depth=5, n_estimators=100).fit(X, y)
    assert np.all(1 - np.array(list(model.staged_score(X, y))) <= model.training_error_bound_)


def test_r2_calls_only_an_exact_rule_perfect():
    model = AdaBoostRegressor(learning_rate=100).fit(*make_friedman1(300, noise=1, random_state=0))
    assert model.stop_reason_ != "a weak rule made no error"
