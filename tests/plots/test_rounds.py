import numpy as np
import pytest

from stagewise import BoostRegressor
from stagewise.plots import AdaBoostDisplay, LossDisplay


def test_losses_and_steps_are_drawn_from_round_one(shop, ax):
    X, y = shop.X, shop.value
    model = BoostRegressor(n_estimators=200, learning_rate=0.8, step="line_search", patience=3)
    model.fit(X[:700], y[:700], X_val=X[700:], y_val=y[700:])
    display = LossDisplay.from_estimator(model, ax=ax)
    _, validation, kept = ax.lines
    rounds, losses = validation.get_data()
    assert rounds[np.argmin(losses)] == kept.get_xdata()[0] == model.n_estimators_
    assert losses.min() == pytest.approx(np.mean((model.predict(X[700:]) - y[700:]) ** 2) / 2)
    assert np.array_equal(display.lower_ax_.lines[0].get_ydata(), model.step_sizes_)


def test_the_product_of_normalisers_lies_over_the_training_error(shop, ax):
    display = AdaBoostDisplay.from_estimator(shop.adaboost, *shop.train, *shop.test, ax=ax)
    bound, training, test = (line.get_ydata() for line in ax.lines)
    assert np.all(training <= bound)
    assert training[-1] == pytest.approx(1 - shop.adaboost.score(*shop.train))
    assert test[-1] == pytest.approx(1 - shop.adaboost.score(*shop.test))
    errors, alphas = (line.get_ydata() for line in display.lower_ax_.lines)
    assert np.allclose(alphas, np.log((1 - errors) / errors) / 2)


def test_only_an_adaboost_classifier_has_that_plot(shop):
    with pytest.raises(ValueError, match="needs an AdaBoost classifier"):
        AdaBoostDisplay.from_estimator(shop.binary, *shop.train)
    with pytest.raises(ValueError, match="go together"):
        AdaBoostDisplay.from_estimator(shop.adaboost, *shop.train, shop.test[0])
