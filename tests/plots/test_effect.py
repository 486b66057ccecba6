import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from stagewise import BoostRegressor
from stagewise.plots import EffectDisplay


@pytest.mark.parametrize("column", ["price", "kind", "day"])
def test_effects_are_averages_with_the_column_set(shop, ax, column):
    X = shop.test[0]
    display = EffectDisplay.from_estimator(shop.several, X[X.columns[::-1]], column, ax=ax)
    assert list(display.effects) == ["low", "mid", "top"]
    assert len(display.grid) >= 3
    for place, value in list(enumerate(display.grid))[::8]:
        expected = shop.several.predict_proba(X.assign(**{column: value})).mean(axis=0)
        assert np.allclose([curve[place] for curve in display.effects.values()], expected)


def test_gaps_get_a_value_of_their_own(shop, ax):
    X = shop.test[0]
    display = EffectDisplay.from_estimator(shop.binary, X, 0, output="no", ax=ax)
    expected = shop.binary.predict_proba(X.assign(price=np.nan))[:, 0].mean()
    assert display.if_missing == {"no": pytest.approx(expected)}


def test_sparse_and_dense_rows_agree(ax):
    X = sparse.random_array((150, 4), density=0.4, rng=0).toarray()
    model = BoostRegressor(n_estimators=10).fit(X, X[:, 0] + X[:, 3])
    for column in 0, 3:
        dense, thin = (
            EffectDisplay.from_estimator(model, rows, column, ax=ax).effects["output 0"]
            for rows in (X, sparse.csr_array(X))
        )
        assert np.array_equal(dense, thin)
        assert dense[-1] > dense[0] + 0.3


def test_durations_are_in_hours_and_rare_levels_can_be_left_out(ax):
    hours = np.arange(60) % 4
    X = pd.DataFrame({"wait": pd.to_timedelta(hours, unit="h"), "who": ["a", "b"] * 29 + ["c"] * 2})
    model = BoostRegressor(n_estimators=5).fit(X, hours)
    assert list(EffectDisplay.from_estimator(model, X, "wait", ax=ax).grid) == [0, 1, 2, 3]
    assert list(EffectDisplay.from_estimator(model, X, "who", min_rows=3, ax=ax).grid) == ["a", "b"]


def test_unknown_columns_and_classes_are_named(shop):
    with pytest.raises(ValueError, match="no column 'size'"):
        EffectDisplay.from_estimator(shop.binary, shop.X, "size")
    with pytest.raises(ValueError, match="one of the classes"):
        EffectDisplay.from_estimator(shop.binary, shop.X, "kind", output="maybe")
