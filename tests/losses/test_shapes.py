import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import HistGradientBoostingRegressor

from stagewise import BoostRegressor
from stagewise.losses import Custom

pytestmark = pytest.mark.filterwarnings("error")

X, Y = make_friedman1(3000, noise=1, random_state=0)
Y = (Y - Y.mean()) / Y.std()


def pseudo_huber(y, f):
    return np.sqrt(1 + (y - f) ** 2)


def log_cosh(y, f):
    return np.logaddexp(y - f, f - y)


def cauchy(y, f):
    return np.log1p((y - f) ** 2)


def welsch(y, f):
    return -np.expm1(-((y - f) ** 2) / 2)


def score(model, unit):
    return model.fit(X[:1000], unit * Y[:1000]).score(X[1000:], unit * Y[1000:])


@pytest.mark.parametrize("unit", [1, 10, 100])
@pytest.mark.parametrize("loss", [pseudo_huber, log_cosh])
def test_a_loss_with_straight_arms_learns_in_any_unit(loss, unit):
    peer = score(HistGradientBoostingRegressor(loss="absolute_error", max_iter=60), 1)
    assert score(BoostRegressor(loss=loss, n_estimators=60), unit) > peer - 0.05


@pytest.mark.parametrize("loss", [pseudo_huber, lambda y, f: (y - f) ** 4])
def test_curvature_that_suits_the_residuals_is_still_trusted(loss):
    assert Custom(loss).fitted_to(Y)[0].smooth


@pytest.mark.parametrize("loss", [cauchy, welsch])
def test_a_loss_too_narrow_for_the_target_warns_and_starts_at_the_median(loss):
    with pytest.warns(UserWarning, match="almost no slope"):
        _, base = Custom(loss).fitted_to(1000 * Y[:999])
    assert base == pytest.approx(np.median(1000 * Y[:999]), abs=1)


@pytest.mark.parametrize("loss", [cauchy, welsch])
def test_the_warnings_advice_works(loss):
    model = BoostRegressor(loss=lambda y, f: loss(y / 500, f / 500), n_estimators=60)
    assert score(model, 1000) > 0.8


def test_targets_that_mostly_tie_give_no_warning():
    Custom(cauchy).fitted_to(np.where(Y > 1, Y, 0))
