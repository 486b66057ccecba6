import pytest
from sklearn.datasets import load_wine
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from stagewise import AdaBoostClassifier, AdaBoostRegressor, BoostClassifier, BoostRegressor

# scikit-learn's own boosters fail these too. Here weights are relative, so that their scale does
# not matter, and a weight of 2 is therefore not a repeated row.
WEIGHTS_ARE_NOT_REPEATS = dict.fromkeys(
    [
        "check_sample_weight_equivalence_on_dense_data",
        "check_sample_weight_equivalence_on_sparse_data",
    ],
    "weights are relative",
)


@parametrize_with_checks(
    [
        BoostClassifier(),
        BoostRegressor(),
        BoostClassifier(n_estimators=20),
        BoostRegressor(n_estimators=20),
        AdaBoostClassifier(n_estimators=20),
        AdaBoostRegressor(n_estimators=20),
    ],
    expected_failed_checks=lambda _: WEIGHTS_ARE_NOT_REPEATS,
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_grid_search_over_a_pipeline(n_jobs):
    X, y = load_wine(return_X_y=True)
    pipeline = make_pipeline(StandardScaler(), BoostClassifier(max_depth=2))
    grid = {"boostclassifier__n_estimators": [1, 60]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss", n_jobs=n_jobs).fit(X, y)
    assert search.best_params_ == {"boostclassifier__n_estimators": 60}
    assert search.best_score_ > -0.3
