import numpy as np
import pytest
from sklearn.calibration import calibration_curve

from stagewise import BoostRegressor
from stagewise.losses import Quantile
from stagewise.plots import CalibrationDisplay


def test_two_classes_match_scikit_learn(shop, ax):
    X, y = shop.test
    CalibrationDisplay.from_estimator(shop.binary, X, y, n_bins=7, ax=ax)
    chances = shop.binary.predict_proba(X)[:, 1]
    observed, predicted = calibration_curve(y == "yes", chances, n_bins=7, strategy="quantile")
    assert np.allclose(ax.lines[1].get_data(), (predicted, observed))


def test_several_classes_show_the_predicted_one_and_weights_count(shop, ax):
    X, y, weights = shop.X, shop.grade, np.arange(900) % 4
    options = {"n_bins": 1, "sample_weight": weights, "ax": ax}
    display = CalibrationDisplay.from_estimator(shop.several, X, y, **options)
    assert display.observed == pytest.approx([shop.several.score(X, y, weights)])
    display = CalibrationDisplay.from_estimator(shop.several, X, y, output="top", **options)
    assert display.observed == pytest.approx([np.average(y == "top", weights=weights)])


def test_quantiles_are_set_against_their_levels(shop, ax):
    model = BoostRegressor(loss=Quantile([0.2, 0.9]), n_estimators=10).fit(shop.X, shop.value)
    display = CalibrationDisplay.from_estimator(model, shop.X, shop.value, ax=ax)
    assert list(display.predicted) == [0.2, 0.9]
    assert np.allclose(display.observed, (shop.value <= model.predict(shop.X).T).mean(axis=1))
