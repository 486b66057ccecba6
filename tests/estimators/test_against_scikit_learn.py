import numpy as np
import pytest
from samples import as_classes, mixed_table, raw_scores
from sklearn import datasets
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.model_selection import KFold, cross_val_score
from threadpoolctl import threadpool_limits

from stagewise import BoostClassifier, BoostRegressor


@pytest.fixture(autouse=True)
def one_openmp_thread():
    with threadpool_limits(1):
        yield


def pair(is_classifier, rounds, depth, leaves=None):
    own, other = BoostRegressor, HistGradientBoostingRegressor
    if is_classifier:
        own, other = BoostClassifier, HistGradientBoostingClassifier
    common = {"max_depth": depth, "min_samples_leaf": 20}
    growth = "leafwise" if leaves else "depthwise"
    return (
        own(n_estimators=rounds, growth=growth, max_leaves=leaves, l2=1, **common),
        other(max_iter=rounds, max_leaf_nodes=leaves, l2_regularization=1, **common),
    )


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("depth", "leaves"), [(3, None), (None, 7)])
@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_with_the_same_bins_the_models_are_the_same(n_classes, depth, leaves, weighted):
    X, y = mixed_table(n_classes, 3000)
    X, y = X.round(1).clip(-3, 8), as_classes(y, n_classes) if n_classes else y
    weights = np.resize([0.5, 1.5], len(y)) if weighted else None
    own, other = (model.fit(X, y, weights) for model in pair(n_classes, 10, depth, leaves))
    found, expected = raw_scores(own, X), raw_scores(other, X)
    if n_classes == 3:
        found, expected = own.predict_proba(X), other.predict_proba(X)
    np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize(
    ("load", "scoring"),
    [
        (datasets.load_diabetes, "neg_mean_squared_error"),
        (datasets.load_breast_cancer, "neg_log_loss"),
        (datasets.load_wine, "neg_log_loss"),
    ],
)
def test_on_real_data_the_held_out_loss_is_as_good(load, scoring):
    folds = KFold(3, shuffle=True, random_state=0)
    own, other = (
        -cross_val_score(model, *load(return_X_y=True), scoring=scoring, cv=folds).mean()
        for model in pair("log" in scoring, 40, 4)
    )
    assert own < 1.05 * other
