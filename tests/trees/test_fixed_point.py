import numpy as np
import pytest
from samples import as_classes, mixed_table

from stagewise import BoostClassifier, BoostRegressor


def error(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


@pytest.mark.parametrize("outlier", [1e6, 1e10, 1e13])
def test_one_huge_target_does_not_erase_the_other_rows(outlier):
    X, y = mixed_table(0, 5000)
    X[:, 1] = np.arange(len(y)) == 0
    settings = {"n_estimators": 20, "learning_rate": 1, "max_depth": 3, "l2": 0}
    usual = error(BoostRegressor(**settings).fit(X, y), X[1:], y[1:])
    y[0] = outlier
    assert error(BoostRegressor(**settings).fit(X, y), X[1:], y[1:]) < 1.1 * usual


def test_targets_that_dwarf_the_rest_for_many_rounds_do_not_erase_them():
    X, y = mixed_table(0, 5000)
    X[:, 1] = np.r_[-1, 1, np.zeros(len(y) - 2)]
    usual = error(BoostRegressor(n_estimators=30).fit(X, y), X[2:], y[2:])
    y[:2] = -1e12, 1e12
    deeper = BoostRegressor(n_estimators=30, max_depth=8)  # Two levels set those rows apart.
    assert error(deeper.fit(X, y), X[2:], y[2:]) < 1.05 * usual


@pytest.mark.parametrize("heavy", [1e4, 1e8, 1e12])
def test_one_huge_weight_does_not_erase_the_other_rows(heavy):
    X, y = mixed_table(1, 5000)
    weights, labels = np.r_[heavy, np.ones(len(y) - 1)], as_classes(y, 2)
    usual, weighted = (BoostRegressor(n_estimators=60).fit(X, y, w) for w in (None, weights))
    assert error(weighted, X, y) < 1.15 * error(usual, X, y)
    usual, weighted = (BoostClassifier(n_estimators=60).fit(X, labels, w) for w in (None, weights))
    assert weighted.score(X, labels) > usual.score(X, labels) - 0.05


@pytest.mark.parametrize("scale", [2.0**-300, 2.0**-40, 2.0**40, 2.0**300])
def test_the_targets_unit_changes_nothing(scale):
    X, y = mixed_table(2, 1000)
    usual, scaled = (BoostRegressor(n_estimators=10).fit(X, y * unit) for unit in (1, scale))
    np.testing.assert_array_equal(scaled.predict(X) / scale, usual.predict(X))


def test_a_target_far_from_zero_is_fitted_as_well():
    X, y = mixed_table(3, 1000)
    usual, moved = (BoostRegressor(n_estimators=30).fit(X, y + shift) for shift in (0, 1e12))
    assert error(moved, X, y + 1e12) == pytest.approx(error(usual, X, y), rel=0.05)


def test_separable_classes_stay_finite_and_right_without_a_penalty():
    X = mixed_table(4, 500, missing=0)[0]
    labels = as_classes(X[:, 0].round(1), 3)
    model = BoostClassifier(n_estimators=300, learning_rate=1, l2=0, min_samples_leaf=1)
    probabilities = model.fit(X.round(1), labels).predict_proba(X.round(1))
    np.testing.assert_allclose(probabilities, np.eye(3)[labels], atol=1e-3)


@pytest.mark.filterwarnings("ignore::RuntimeWarning", "ignore:the training loss rose")
@pytest.mark.parametrize(("scale", "rate"), [(1e307, 0.1), (1, 1e30), (1e300, 1e300)])
@pytest.mark.parametrize("n_estimators", [1, 40])
def test_overflow_is_an_error_and_never_a_model_that_predicts_nan(scale, rate, n_estimators):
    X, y = mixed_table(5, 300)
    model = BoostRegressor(n_estimators=n_estimators, learning_rate=rate)
    try:
        outcome = np.isfinite(model.fit(X, y * scale).predict(X)).all()
    except ValueError as refusal:
        outcome = "overflow" in str(refusal)
    assert outcome
