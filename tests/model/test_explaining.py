import pickle

import numpy as np
import pandas as pd
import pytest
from samples import as_classes, mixed_table, raw_scores
from scipy.sparse import csr_array
from shapley import brute_force
from sklearn.exceptions import NotFittedError
from sklearn.inspection import PartialDependenceDisplay, partial_dependence, permutation_importance
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeRegressor

import stagewise
from stagewise import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BoostClassifier,
    BoostRanker,
    BoostRegressor,
)

MODELS = {
    "stumps": (BoostRegressor(n_estimators=8, max_depth=1), 0),
    "depthwise": (BoostRegressor(n_estimators=4, max_depth=6), 0),
    "leafwise": (
        BoostClassifier(n_estimators=3, growth="leafwise", max_leaves=60, max_depth=20),
        2,
    ),
    "symmetric": (BoostRegressor(n_estimators=4, growth="symmetric", max_depth=6), 0),
    "classes": (BoostClassifier(n_estimators=3, max_depth=3), 4),
    "two votes": (AdaBoostClassifier(n_estimators=6, max_depth=2), 2),
    "many votes": (AdaBoostClassifier(n_estimators=6, max_depth=3), 5),
    "voting stumps": (AdaBoostClassifier(n_estimators=9), 7),
    "real": (AdaBoostClassifier(n_estimators=4, max_depth=2, variant="real"), 2),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("n_rows", [1, 90])
def test_values_are_shapley_values_and_add_up(name, n_rows):
    (model, n_classes), (X, y) = MODELS[name], mixed_table(0, 400)
    model.fit(X, as_classes(y, n_classes) if n_classes else y)
    rows = mixed_table(1, n_rows)[0]
    found, expected = model.explain(rows), brute_force(model._trees, rows)[0]
    np.testing.assert_allclose(
        found.values, expected if n_classes > 2 else expected[..., 0], 0, 1e-12
    )
    np.testing.assert_allclose(found.base + found.values.sum(1), raw_scores(model, rows), 0, 1e-12)
    np.testing.assert_allclose(found.base[0], raw_scores(model, X).mean(axis=0), 0, 1e-12)


@pytest.fixture
def frame():
    """Columns of several kinds, and a target that depends on all but `idle`."""
    rng = np.random.default_rng(0)
    days = rng.integers(400, size=300)
    X = pd.DataFrame(
        {
            "size": rng.normal(size=300),
            "day": pd.Timestamp("2024") + pd.to_timedelta(days, "D"),
            "town": rng.choice(["Bern", "Oslo", "Riga"], 300),
            "idle": 1.0,
        }
    )
    return X, X["size"] + days / 200 + 5 * (X["town"] == "Oslo")


@pytest.mark.parametrize("n_classes", [0, 2, 5])
@pytest.mark.parametrize("n_estimators", [6, "auto"])
def test_parts_belong_to_the_users_columns(frame, n_classes, n_estimators, tmp_path, monkeypatch):
    X, y = frame
    model = (BoostClassifier if n_classes else BoostRegressor)(n_estimators=n_estimators)
    model.fit(X, as_classes(y, n_classes) if n_classes else y).save(tmp_path / "model")
    found = model.explain(X)
    assert found.names == list(X)
    assert found.values.shape == (300, 4, 5)[: 2 + (n_classes > 2)]
    assert not found.values[:, 3].any()
    np.testing.assert_allclose(found.base + found.values.sum(1), raw_scores(model, X), 0, 1e-10)
    monkeypatch.setattr("stagewise.explanation.explainer._CELLS_AT_ONCE", 1000)
    again = stagewise.load(tmp_path / "model").explain(X.iloc[:, ::-1])
    np.testing.assert_allclose(pickle.loads(pickle.dumps(again)).values, found.values, 0, 1e-12)


def test_an_offset_joins_the_base_and_rounds_can_stop_early():
    (X, y), offset = mixed_table(0, 200), np.linspace(-1, 1, 200)
    model = BoostRegressor(n_estimators=5, loss="poisson")
    model.fit(X, np.exp(y).round(), np.linspace(0, 2, 200), offset=offset)
    for n_rounds in 0, 2, None:
        found = model.explain(X, offset=offset, n_rounds=n_rounds)
        expected = model.predict(X, offset=offset, n_rounds=n_rounds)
        np.testing.assert_allclose(np.exp(found.base + found.values.sum(axis=1)), expected)
        assert np.ptp(found.base - offset) < 1e-12


def test_a_ranker_explains_sparse_rows():
    X, y = mixed_table(0, 200)
    model = BoostRanker(n_estimators=4).fit(X, as_classes(y, 3), groups=np.arange(200) // 10)
    for rows in X, X[:1]:
        found = model.explain(csr_array(rows))
        np.testing.assert_array_equal(found.values, model.explain(rows).values)
        np.testing.assert_allclose(found.base + found.values.sum(1), model.predict(rows), 0, 1e-12)


def test_answers_for_few_rows_do_not_share_memory():
    X, y = mixed_table(0, 200)
    model = BoostRegressor(n_estimators=4).fit(X, y)
    singles = [model.explain(X[row : row + 1]).values for row in range(5)]
    np.testing.assert_array_equal(np.vstack(singles), model.explain(X).values[:5])


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (AdaBoostRegressor(n_estimators=2), "AdaBoost.R2"),
        (AdaBoostClassifier(GaussianNB(), n_estimators=2), "own estimator"),
        (BoostRegressor(estimator=DecisionTreeRegressor(), n_estimators=2), "own estimator"),
    ],
)
def test_models_that_are_not_sums_of_our_trees_are_refused(model, cause):
    X, y = mixed_table(0, 100, missing=0)
    with pytest.raises(NotFittedError):
        model.explain(X)
    model.fit(X, as_classes(y, 2))
    with pytest.raises(ValueError, match=cause):
        model.explain(X)


@pytest.mark.parametrize("estimator", [BoostRegressor, BoostClassifier, AdaBoostClassifier])
def test_scikit_learns_inspection_takes_text_columns(frame, estimator):
    import matplotlib.figure

    (X, y), towns = frame, ["Bern", "Oslo", "Riga"]
    y = y if estimator is BoostRegressor else y > 3.5
    model = estimator(n_estimators=5).fit(X, y)
    predict = getattr(model, "predict_proba", model.predict)
    means = [predict(X.assign(town=town)).reshape(300, -1)[:, -1].mean() for town in towns]
    found = partial_dependence(model, X, ["town"], categorical_features=["town"])
    np.testing.assert_allclose(found["average"][0], means)
    display = PartialDependenceDisplay.from_estimator(
        model, X, ["town"], categorical_features=["town"], ax=matplotlib.figure.Figure().gca()
    )
    np.testing.assert_allclose([bar.get_height() for bar in display.axes_[0, 0].patches], means)
    losses = permutation_importance(model, X, y, n_repeats=1, random_state=0).importances_mean
    assert (losses.argmax(), losses[3]) == (2, 0)
