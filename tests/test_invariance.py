"""Changes to the data that must not matter, for every estimator and in automatic mode."""

from functools import cache, partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from samples import raw_scores

from stagewise import AdaBoostClassifier, AdaBoostRegressor, BoostClassifier, BoostRegressor

REGRESSORS = {
    "squared": partial(BoostRegressor, n_estimators=25),
    "absolute": partial(BoostRegressor, n_estimators=25, loss="absolute"),
    "huber": partial(BoostRegressor, n_estimators=25, loss="huber"),
    "automatic": BoostRegressor,
    "adaboost_r2": partial(AdaBoostRegressor, n_estimators=25),
}
CLASSIFIERS = {
    "log": partial(BoostClassifier, n_estimators=25),
    "automatic_log": BoostClassifier,
    "adaboost": partial(AdaBoostClassifier, n_estimators=25, max_depth=2),
}
regressors = pytest.mark.parametrize("name", REGRESSORS)
estimators = pytest.mark.parametrize("name", REGRESSORS | CLASSIFIERS)


def sample(seed, n_rows=400):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": rng.normal(size=n_rows),
            "count": rng.integers(0, 12, n_rows),
            "shop": rng.choice(list("abcd"), n_rows),
            "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 90, n_rows), "D"),
        }
    )
    signal = 2 * frame["size"] + frame["count"] / 6 - 1.5 * (frame.shop == "b")
    return frame, signal.to_numpy() + rng.normal(0, 0.2, n_rows)


(X, Y), (NEW, NEW_Y) = sample(0), sample(1)
WEIGHTS = np.random.default_rng(2).lognormal(size=len(Y))


def fitted(name, X=X, y=Y, weights=None):
    return (REGRESSORS | CLASSIFIERS)[name]().fit(X, y > 0.5 if name in CLASSIFIERS else y, weights)


usual = cache(fitted)


def assert_close(found, expected):
    """Equal, but for the few rows where rounding has chosen between equally good splits."""
    assert np.abs(found - expected).mean() < 0.02 * expected.std()


@estimators
def test_the_form_of_new_rows_does_not_matter(name):
    model = usual(name)
    forms = [
        NEW[NEW.columns[::-1]].assign(extra="text"),
        NEW.astype({"count": "Float32", "shop": pd.CategoricalDtype(list("zdcba"))}),
        NEW.assign(day=NEW.day.dt.as_unit("s").dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")),
        pa.Table.from_pandas(NEW),
        NEW.to_dict("list"),
        NEW.to_numpy(object).tolist(),
    ]
    for form in forms:
        np.testing.assert_array_equal(raw_scores(model, form), raw_scores(model, NEW))


@estimators
def test_a_real_difference_in_new_rows_is_refused_by_name(name):
    for other in NEW.drop(columns="count"), NEW.assign(count=["few", *NEW["count"][1:]]):
        with pytest.raises(ValueError, match="'count'"):
            usual(name).predict(other)


@estimators
@pytest.mark.parametrize(
    "change",
    [
        {"size": lambda frame: frame["size"] * 3.7e-200},
        {"size": lambda frame: frame["size"] * 1e200},
        {"count": lambda frame: frame["count"] + 2.0**52},
        {"count": lambda frame: frame["count"] - 2**62},
    ],
    ids=["shrunk", "grown", "float_shift", "integer_shift"],
)
def test_a_features_unit_and_origin_do_not_matter(name, change):
    found = raw_scores(fitted(name, X.assign(**change)), NEW.assign(**change))
    assert_close(found, raw_scores(usual(name), NEW))


@estimators
def test_neither_the_weights_unit_nor_rows_of_weight_zero_matter(name):
    padded = pd.concat([NEW.assign(size=NEW["size"] * 9, shop="e"), X])
    model = fitted(name, padded, np.r_[NEW_Y * -50, Y], np.r_[0 * WEIGHTS, WEIGHTS * 2.0**-700])
    expected = raw_scores(fitted(name, weights=WEIGHTS), NEW)
    np.testing.assert_array_equal(raw_scores(model, NEW), expected)


@regressors
@pytest.mark.parametrize(("unit", "origin"), [(3.7e-60, 0), (1e60, 0), (1, 1e8)])
def test_the_targets_unit_and_origin_do_not_matter(name, unit, origin):
    found = (fitted(name, y=Y * unit + origin).predict(NEW) - origin) / unit
    assert_close(found, usual(name).predict(NEW))


@pytest.mark.parametrize("name", ["squared", "automatic"])
@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_a_target_whose_loss_would_overflow_or_vanish_is_refused(name, unit):
    with pytest.raises(ValueError, match=r"of y .* limits of 1e-100 and 1e\+100"):
        fitted(name, y=Y * unit)


@estimators
@pytest.mark.parametrize("heavy", [1e6, 1e300])
def test_one_enormous_weight_leaves_the_other_rows_their_say(name, heavy):
    model = fitted(name, weights=np.r_[heavy, np.ones(len(Y) - 1)])
    scores = raw_scores(model, NEW)
    assert np.corrcoef(scores, NEW_Y)[0, 1] > 0.7
    assert scores.std() > 0.5 * raw_scores(usual(name), NEW).std()


def test_enormous_weights_keep_their_ratios():
    model = BoostRegressor(n_estimators=1)
    model.fit(np.zeros((100, 1)), np.r_[0, 4, np.full(98, 9)], np.r_[1e200, 3e200, np.ones(98)])
    assert model.predict([[0]]) == pytest.approx(3, abs=1e-5)


@estimators
def test_identifiers_have_no_effect_and_are_not_saved(name, tmp_path):
    labels = [f"customer-{rank}" for rank in np.argsort(np.argsort(Y))]
    model = fitted(name, X.assign(id=labels))
    assert model.feature_importances_[-1] == 0
    model.save(tmp_path / "model")
    assert b"customer-" not in (tmp_path / "model").read_bytes()


@estimators
def test_two_rows_with_constant_and_empty_columns_give_a_model(name):
    tiny = X[:2].assign(constant=1.0, empty=np.nan, blank=None)
    assert np.isfinite(raw_scores(fitted(name, tiny, np.array([0.0, 1.0])), tiny)).all()


@regressors
@pytest.mark.parametrize("value", [0.0, -7.3])
def test_a_constant_target_is_predicted(name, value):
    np.testing.assert_allclose(fitted(name, y=np.full(len(Y), value)).predict(NEW), value)


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_a_class_of_one_row_is_listed_and_leaves_the_others_alone(name):
    labels = np.r_[["rare"], np.where(Y[1:] > 0.5, "high", "low")]
    model = CLASSIFIERS[name]().fit(X, labels)
    assert model.classes_.tolist() == ["high", "low", "rare"]
    assert model.score(NEW, np.where(NEW_Y > 0.5, "high", "low")) > 0.85
