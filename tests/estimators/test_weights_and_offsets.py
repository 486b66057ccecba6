import numpy as np
import pytest
from samples import as_classes, mixed_table, raw_scores
from scipy import special
from sklearn.metrics import accuracy_score, log_loss, r2_score
from sklearn.utils.class_weight import compute_sample_weight

from stagewise import BoostClassifier, BoostRegressor, load

X, Y = mixed_table(0, 600)
WEIGHTS = np.random.default_rng(0).lognormal(size=len(Y))
LABELS = np.array(["high", "low", "usual"])[np.digitize(Y, [-0.5, 0]) - 1]


def probabilities(weights=None, rows=slice(None), **settings):
    model = BoostClassifier(n_estimators=5, max_depth=3, **settings)
    return model.fit(X[rows], LABELS[rows], weights).predict_proba(X)


@pytest.mark.parametrize("scale", [2.0**-1000, 2.0**1000])
def test_the_scale_of_weights_does_not_matter(scale):
    np.testing.assert_array_equal(probabilities(WEIGHTS * scale), probabilities(WEIGHTS))
    np.testing.assert_array_equal(probabilities(np.full(len(Y), scale)), probabilities())


def test_a_row_of_weight_zero_is_absent():
    kept = WEIGHTS > 0.7
    np.testing.assert_array_equal(probabilities(WEIGHTS * kept), probabilities(WEIGHTS[kept], kept))


def test_without_penalties_a_whole_weight_is_a_repeated_row():
    counts, few = np.random.default_rng(1).integers(1, 4, len(Y)), X.round(1)
    model = BoostRegressor(n_estimators=5, max_depth=3, l2=0, min_samples_leaf=1)
    expected = model.fit(few.repeat(counts, axis=0), Y.repeat(counts)).predict(few)
    np.testing.assert_allclose(model.fit(few, Y, counts).predict(few), expected)


@pytest.mark.parametrize("class_weight", ["balanced", {"high": 3, "low": 0.5}])
def test_class_weights_are_scikit_learns_row_weights(class_weight):
    weights = compute_sample_weight(class_weight, LABELS)
    np.testing.assert_allclose(probabilities(class_weight=class_weight), probabilities(weights))


def test_class_weights_multiply_row_weights_and_balance_their_totals():
    expected = probabilities(WEIGHTS * np.where(LABELS == "low", 4, 1))
    np.testing.assert_allclose(probabilities(WEIGHTS, class_weight={"low": 4}), expected)
    model = BoostClassifier(n_estimators=1, class_weight="balanced").fit(X, LABELS, WEIGHTS)
    np.testing.assert_allclose(model.predict_proba(X, n_rounds=0), 1 / 3)


def test_a_class_of_weight_zero_is_listed_and_never_predicted():
    found = probabilities(class_weight={"low": 0})
    assert found.shape == (len(Y), 3)
    assert found[:, 1].max() < 1e-9


def test_an_offset_is_subtracted_from_a_numeric_target():
    offset, model = 5 * WEIGHTS, BoostRegressor(n_estimators=5, max_depth=3)
    expected = model.fit(X, Y - offset).predict(X)
    np.testing.assert_allclose(model.fit(X, Y, offset=offset).predict(X, offset=0), expected)
    np.testing.assert_allclose(model.predict(X, offset=offset), expected + offset)


@pytest.mark.parametrize(("estimator", "y"), [(BoostRegressor, Y), (BoostClassifier, LABELS)])
def test_a_forgotten_offset_is_never_silent(tmp_path, estimator, y):
    offset = WEIGHTS if y is Y else np.outer(WEIGHTS, [1, 0, -1])
    model = estimator(n_estimators=2).fit(X, y, offset=offset)
    model.save(tmp_path / "model")
    for each in model, load(tmp_path / "model"):
        for rows in X[:1], X:
            with pytest.warns(UserWarning, match="fitted with an offset"):
                np.testing.assert_array_equal(each.predict(rows), each.predict(rows, offset=0))
        with pytest.raises(ValueError, match="score needs offset"):
            each.score(X, y)
        judge = r2_score if y is Y else accuracy_score
        expected = judge(y, each.predict(X, offset=offset))
        assert each.score(X, y, offset=offset) == pytest.approx(expected)


@pytest.mark.parametrize("centre", [0, -8, 40])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_with_an_offset_the_start_is_the_best_constant(n_classes, centre):
    codes = as_classes(Y, n_classes)
    offset = np.random.default_rng(2).normal([centre, 0, 0], 2, (len(Y), 3))
    offset = offset[:, 0] if n_classes == 2 else offset
    model = BoostClassifier(n_estimators=3).fit(X, codes, WEIGHTS, offset=offset)
    start = model.predict_proba(X, offset=offset, n_rounds=0)
    residuals = np.average(start - np.eye(n_classes)[codes], axis=0, weights=WEIGHTS)
    np.testing.assert_allclose(residuals, 0, atol=1e-4)
    loss = log_loss(codes, model.predict_proba(X, offset=offset), sample_weight=WEIGHTS)
    assert model.train_loss_[-1] == pytest.approx(loss)


def test_boosting_from_a_models_scores_continues_that_model():
    codes = as_classes(Y, 2)
    first, whole = (BoostClassifier(n_estimators=n).fit(X, codes) for n in (10, 20))
    offset = raw_scores(first, X)
    second = BoostClassifier(n_estimators=10).fit(X, codes, offset=offset)
    loss = log_loss(codes, special.expit(offset + raw_scores(second, X, offset=0)))
    assert loss == pytest.approx(whole.train_loss_[-1], rel=0.03)
