import numpy as np
import pytest
from samples import as_classes, mixed_table
from scipy import sparse

from stagewise import BoostClassifier, BoostRegressor

X, Y = mixed_table(0, 200)
WRONG = {
    "n_estimators": [0, 2.5, "many", True, [1, 2]],
    "learning_rate": [0, np.nan, np.inf, "0.1"],
    "growth": ["random", ["depthwise"]],
    "max_depth": [0, -1, 65, 3.0],
    "max_leaves": [1, 2**16],
    "min_samples_leaf": [0, 0.1],
    "min_gain": [-1, np.nan],
    "l1": [-1],
    "l2": [-1, np.inf],
    "subsample": [0, 1.5],
    "colsample": [0, "sqrt"],
    "max_bins": [1, 256],
    "patience": [0, 5],  # There is nothing to watch.
    "metric": ["auc"],
    "loss": ["cubic", 3],
    "class_weight": ["even", {7: 1}, {0: -1}, {0: np.nan}, {0: "x"}, {0: 0, 1: 0}],
    "categorical": [[99], ["absent"]],
    "warm_start": ["yes"],
    "n_jobs": [0, 1.5],
    "random_state": [-1, "seed"],
    "verbose": ["yes"],
}


@pytest.mark.parametrize("kind", [BoostClassifier, BoostRegressor])
@pytest.mark.parametrize("name", WRONG)
def test_a_wrong_parameter_is_named(kind, name):
    for value in WRONG[name]:
        with pytest.raises((ValueError, TypeError), match=name):
            kind(**{"n_estimators": 2, name: value}).fit(X, as_classes(Y, 2))


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        ({"y": Y[1:]}, "y has 199"),
        ({"y": np.r_[np.nan, Y[1:]]}, "y"),
        ({"sample_weight": -np.ones(200)}, "sample_weight"),
        ({"sample_weight": np.zeros(200)}, "sample_weight"),
        ({"offset": np.full(200, np.inf)}, "offset"),
        ({"offset": np.zeros((200, 2))}, "offset"),
        ({"groups": [1, 2]}, "groups"),
        ({"X_val": X}, "y_val"),
        ({"y_val": Y}, "X_val"),
        ({"X_val": X, "y_val": Y[1:]}, "y_val"),
        ({"X_val": X[:, 1:], "y_val": Y}, "X_val"),
        ({"X_val": X, "y_val": Y, "offset": Y}, "offset_val"),
        ({"callbacks": print}, "callbacks"),
    ],
)
def test_a_wrong_argument_is_named(arguments, named):
    with pytest.raises((ValueError, TypeError), match=named):
        BoostRegressor(n_estimators=2).fit(**{"X": X, "y": Y} | arguments)


@pytest.mark.parametrize(
    "settings",
    [
        {"min_samples_leaf": 10**30},
        {"min_gain": 1e308},
        {"l1": 1e308},
        {"l2": 1e308},
        {"subsample": 1e-300},
    ],
    ids=str,
)
def test_the_strongest_regularisation_leaves_the_mean(settings):
    model = BoostRegressor(n_estimators=3, **settings).fit(X, Y)
    np.testing.assert_allclose(model.predict(X), Y.mean())


@pytest.mark.parametrize(
    "settings",
    [
        {"max_bins": 2},
        {"colsample": 1e-9},
        {"max_depth": 64, "max_leaves": 2**16 - 1},
        {"growth": "symmetric", "max_depth": 12},
        {"growth": "symmetric", "max_leaves": 2},
        {"max_depth": np.int8(3), "learning_rate": np.float32(0.3), "n_jobs": np.uint8(2)},
        {"subsample": 0.5, "random_state": 2**63 - 1},
        {"subsample": 0.5, "random_state": np.random.RandomState(0)},
        {"subsample": 0.5, "random_state": np.random.default_rng(0)},
    ],
)
def test_settings_at_their_limits_still_learn(settings):
    assert BoostRegressor(n_estimators=40, **settings).fit(X, Y).score(X, Y) > 0.4


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("n_estimators", [3, "auto"])
@pytest.mark.parametrize(("n_rows", "value"), [(1, 1), (2, 0), (200, 0), (200, 1), (200, np.nan)])
def test_with_nothing_to_split_on_the_model_is_constant(convert, n_estimators, n_rows, value):
    flat = convert(np.full((n_rows, 6), value))
    model = BoostRegressor(n_estimators=n_estimators).fit(flat, Y[:n_rows])
    np.testing.assert_allclose(model.predict(convert(X)), Y[:n_rows].mean(), atol=0.1)
    assert np.ptp(model.predict(X)) == model.feature_importances_.max() == 0


def test_the_plain_model_learns_from_thirty_rows():
    x = np.arange(30.0)[:, None]
    for labels in x[:, 0] >= 15, x[:, 0] // 10, x[:, 0] >= 27:
        assert BoostClassifier(n_estimators=100).fit(x, labels).score(x, labels) == 1


def test_a_rate_that_makes_the_loss_rise_draws_a_warning():
    with pytest.warns(UserWarning, match="learning_rate"):
        BoostRegressor(n_estimators=20, learning_rate=3).fit(X, Y)
