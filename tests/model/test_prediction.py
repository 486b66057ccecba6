import numpy as np
import pytest
from samples import as_classes, mixed_table, raw_scores
from scipy import special
from sklearn.datasets import make_friedman1
from sklearn.metrics import r2_score

from stagewise import BoostClassifier, BoostRegressor
from stagewise.losses import Quantile
from stagewise.trees import predictor

X, Y = mixed_table(0, 400)


def fitted(n_classes, rounds=7):
    if not n_classes:
        return BoostRegressor(n_estimators=rounds).fit(X, Y)
    labels = np.array(["z", "y", "x"])[as_classes(Y, n_classes)]
    return BoostClassifier(n_estimators=rounds).fit(X, labels)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_stages_and_n_rounds_are_the_shorter_models(monkeypatch, n_classes):
    monkeypatch.setattr(predictor, "_LEAVES_AT_ONCE", 1)
    model, shorter = fitted(n_classes), [fitted(n_classes, rounds) for rounds in range(1, 8)]
    offset = np.random.default_rng(0).normal(size=raw_scores(model, X).shape)
    for name in ["predict", "predict_proba", "decision_function"] if n_classes else ["predict"]:
        for extra in {}, {"offset": offset}:
            expected = [getattr(short, name)(X, **extra) for short in shorter]
            stopped = [getattr(model, name)(X, n_rounds=n, **extra) for n in range(1, 8)]
            staged = list(getattr(model, f"staged_{name}")(X, **extra))
            np.testing.assert_array_equal(stopped, expected)
            np.testing.assert_array_equal(staged, expected)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_probabilities_and_labels_follow_from_the_scores(n_classes):
    model = fitted(n_classes)
    offset = np.random.default_rng(0).normal(0, 100, model.decision_function(X).shape)
    scores = model.decision_function(X, offset=offset)
    expected = special.softmax(np.c_[0 * scores, scores] if n_classes == 2 else scores, axis=1)
    np.testing.assert_allclose(model.predict_proba(X, offset=offset), expected, rtol=1e-12)
    labels = model.classes_[expected.argmax(axis=1)]
    np.testing.assert_array_equal(model.predict(X, offset=offset), labels)


def test_a_result_is_not_overwritten_by_the_next_call():
    model = fitted(2)
    rows = [model.predict_proba(X[[row]]) for row in range(20)]
    np.testing.assert_array_equal(np.vstack(rows), model.predict_proba(X)[:20])


def test_a_new_fit_replaces_what_prediction_had_prepared():
    model = fitted(0)
    before = model.predict(X[:1])
    np.testing.assert_allclose(model.fit(X, -Y).predict(X[:1]), -before, rtol=1e-3)


@pytest.mark.parametrize("n_rounds", [-1, 8, 2.0, "all"])
def test_rounds_that_the_model_lacks_are_refused(n_rounds):
    with pytest.raises(ValueError, match="n_rounds must be a whole number from 0 to 7"):
        fitted(0).predict(X, n_rounds=n_rounds)


def test_rows_of_the_wrong_shape_are_refused():
    model = fitted(0)
    for rows in X[:1, 1:], X[:, 1:], X[0], X[None]:
        with pytest.raises(ValueError, match=r"features|columns|2-?D|dimension"):
            model.predict(rows)


@pytest.mark.parametrize("n_rows", [1, 400, 1400])
def test_stages_are_alike_however_many_are_linked_at_once(n_rows):
    X, y = mixed_table(0, 1400)
    model, rows = BoostClassifier(n_estimators=9).fit(X, as_classes(y, 3)), X[:n_rows]
    expected = [model.predict_proba(rows, n_rounds=count) for count in range(1, 10)]
    np.testing.assert_array_equal(list(model.staged_predict_proba(rows)), expected)


@pytest.mark.parametrize(
    ("levels", "shares"),
    [([0.5, 0.9, 0.99], [1, 0, 0]), ([0.1, 0.9], [0.5, 0.5]), ([0.01, 0.1, 0.2], [0, 0, 1])],
)
def test_quantiles_are_scored_at_the_median(levels, shares):
    X, y = make_friedman1(300, noise=1, random_state=0)
    model = BoostRegressor(loss=Quantile(levels), n_estimators=10).fit(X, y)
    assert model.score(X, y) == pytest.approx(r2_score(y, model.predict(X) @ shares))
