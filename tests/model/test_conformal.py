import copy
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import pytest

from stagewise import BoostClassifier, BoostRegressor
from stagewise.losses import Quantile

CALIFORNIA = Path(__file__).parents[3] / "shared" / "data" / "tables" / "california.parquet"
LOSSES = ["squared", Quantile([0.05, 0.5, 0.95]), "gaussian"]


def numbers(rng, n):
    X = rng.uniform(size=(n, 2))
    return X, 3 * X[:, 0] + (0.1 + 2 * X[:, 1]) * rng.normal(size=n)


def classes(rng, n, n_classes=3):
    X = rng.normal(size=(n, n_classes))
    return X, (X + rng.normal(size=X.shape) - np.arange(n_classes)).argmax(axis=1)


def covered(intervals, y):
    return np.mean((intervals[:, 0] <= y) & (y <= intervals[:, 1]))


def test_an_interval_is_the_prediction_plus_a_ranked_residual():
    rng = np.random.default_rng(0)
    model, (X, y) = BoostRegressor(n_estimators=5).fit(*numbers(rng, 200)), numbers(rng, 99)
    assert model.calibrate(X, y) is model
    predicted = model.predict(X)
    residuals = np.sort(abs(y - predicted))
    for delta, rank in (None, 90), (0.05, 95):
        expected = predicted[:, None] + residuals[rank - 1] * np.array([-1, 1])
        np.testing.assert_allclose(model.predict_interval(X, delta=delta), expected)
    assert covered(model.predict_interval(X), y) == 90 / 99
    assert (model.predict_interval(X, 0.995) == [-np.inf, np.inf]).all()


@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_intervals_cover_and_adapt(loss):
    rng = np.random.default_rng(0)
    model = BoostRegressor(loss=loss, n_estimators=40, max_depth=2).fit(*numbers(rng, 2000))
    X, y = numbers(rng, 10_000)
    shares = [covered(model.calibrate(*numbers(rng, 99)).predict_interval(X), y) for _ in range(80)]
    assert np.mean(shares) == pytest.approx(0.9, abs=0.013)
    widths = np.ptp(model.predict_interval(X), axis=1)
    ratio = widths[X[:, 1] > 0.8].mean() / widths[X[:, 1] < 0.2].mean()
    assert ratio == pytest.approx(1) if loss == "squared" else ratio > 2


def test_quantiles_that_are_too_wide_are_narrowed_without_crossing():
    rng = np.random.default_rng(0)
    model = BoostRegressor(loss=Quantile([0.01, 0.99]), n_estimators=40, max_depth=2)
    model.fit(*numbers(rng, 2000)).calibrate(*numbers(rng, 2000))
    X, y = numbers(rng, 5000)
    intervals = model.predict_interval(X, 0.2)
    assert (intervals[:, 0] <= intervals[:, 1]).all()
    assert covered(intervals, y) == pytest.approx(0.2, abs=0.03)


def test_tied_targets_are_covered_despite_rounding():
    X = np.arange(40.0)[:, None]
    model = BoostRegressor(n_estimators=1).fit(np.zeros((3, 1)), [0.7, 0.3, 9.1])
    for value in np.linspace(0.01, 1, 30):
        assert covered(model.calibrate(X, np.full(40, value)).predict_interval(X), value) == 1


@pytest.mark.parametrize("n_classes", [2, 3])
def test_sets_cover_overall_and_by_class(n_classes):
    rng = np.random.default_rng(0)
    model = BoostClassifier(n_estimators=20, max_depth=3).fit(*classes(rng, 1000, n_classes))
    X, y = classes(rng, 20_000, n_classes)
    model.calibrate(*classes(rng, 20_000, n_classes))
    hits = model.predict_set(X)[np.arange(len(y)), y]
    assert hits.mean() == pytest.approx(0.9, abs=0.01)
    assert hits[y == n_classes - 1].mean() < 0.8
    for delta, expected in (None, 0.9), (1e-6, 0.92):
        hits = model.predict_set(X, per_class=True, delta=delta)[np.arange(len(y)), y]
        np.testing.assert_allclose(np.bincount(y, hits) / np.bincount(y), expected, atol=0.03)


def test_offsets_move_the_intervals():
    rng = np.random.default_rng(0)
    model, (X, y) = BoostRegressor(n_estimators=5).fit(*numbers(rng, 200)), numbers(rng, 200)
    offset = rng.normal(0, 100, 200)
    expected = model.calibrate(X, y).predict_interval(X) + offset[:, None]
    model.calibrate(X, y + offset, offset=offset)
    np.testing.assert_allclose(model.predict_interval(X, offset=offset), expected)


@pytest.mark.parametrize("warm_start", [False, True])
def test_calibration_belongs_to_one_fit_of_one_model(warm_start):
    rng = np.random.default_rng(0)
    X, y = numbers(rng, 200)
    model = BoostRegressor(n_estimators=5, warm_start=warm_start).fit(X, y)
    with pytest.raises(ValueError, match="used to fit"):
        model.calibrate(X, y)
    twin = copy.copy(model)
    model.calibrate(*numbers(rng, 50)).fit(X, y)
    for each in model, twin:
        with pytest.raises(ValueError, match="not calibrated"):
            each.predict_interval(X)


@pytest.mark.skipif(not CALIFORNIA.exists(), reason="needs the shared data")
@pytest.mark.parametrize("loss", LOSSES, ids=str)
def test_california(loss):
    table = pq.read_table(CALIFORNIA).to_pandas().sample(frac=1, random_state=0)
    X, y = table.drop(columns="median_house_value"), table["median_house_value"].to_numpy()
    model = BoostRegressor(loss=loss, n_estimators=50).fit(X[:8000], y[:8000])
    intervals = model.calibrate(X[8000:14_000], y[8000:14_000]).predict_interval(X[14_000:])
    assert covered(intervals, y[14_000:]) == pytest.approx(0.9, abs=0.016)
