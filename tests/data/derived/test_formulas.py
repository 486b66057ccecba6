import numpy as np
import pytest

from stagewise.data.derived.formulas import FLOOR, PAIR, Formulas
from stagewise.data.derived.ramps import RAMP, fit_ramp, ramp_values

X = np.random.default_rng(0).lognormal(size=(300, 3)).round(2)


def ramps_of(X):
    return np.array([fit_ramp(feature, X[:, feature], 0.3) for feature in range(3)], RAMP)


def test_formulas_match_numpy_for_gaps_and_infinities():
    ramps, rows = ramps_of(X), np.vstack([X, [np.nan, np.inf, -np.inf]])
    z = np.clip((rows - ramps["centre"]) / ramps["scale"], ramps["least"], ramps["greatest"])
    z = np.nan_to_num(z)
    heights, weights = z - ramps["least"] + FLOOR, np.array([[1.0, 0, -0.4]])
    expected = [z @ weights[0], heights[:, 0] / heights[:, 1], heights[:, 1] * heights[:, 2]]
    formulas = Formulas(ramps, weights, np.array([(0, 1, 1), (1, 2, 0)], PAIR))
    np.testing.assert_allclose(formulas.evaluate([rows]), expected, rtol=1e-6, atol=1e-5)
    assert formulas.names(list("abc")) == ["+1·a -0.4·c", "a / b", "b × c"]
    joined = Formulas(ramps, np.eye(3)[:1]).joined(formulas)
    np.testing.assert_array_equal(joined.evaluate([rows])[1:], formulas.evaluate([rows]))


@pytest.mark.parametrize(("unit", "origin"), [(1e-200, 0), (1e200, 0), (7.0, 1e4)])
def test_ramps_do_not_depend_on_unit_or_origin(unit, origin):
    moved = X * unit + origin
    found, expected = (ramp_values(ramps_of(rows), [rows]) for rows in (moved, X))
    np.testing.assert_allclose(found, expected, atol=1e-9)


def test_an_outlier_does_not_flatten_a_ramp_and_a_constant_has_none():
    assert fit_ramp(0, np.append(X[:, 0], 1e200), 0.3)[2] < 2 * X[:, 0].std()
    assert fit_ramp(0, np.array([3.0, 3.0, np.nan, np.inf]), 0.3) is None
