import numpy as np
import pytest

from stagewise import BoostClassifier
from stagewise.plots import BoundDisplay, MarginDisplay, WeightDisplay


def test_margin_curves_are_distribution_functions(shop, ax):
    MarginDisplay.from_estimator(shop.several, shop.X, shop.grade, rounds=[2, 20], ax=ax)
    for line, count in zip(ax.lines, [2, 20], strict=False):
        margins = shop.several.margins(shop.X, shop.grade, True, count)
        levels, shares = line.get_data()
        last = np.r_[np.diff(levels) > 0, True]
        assert np.allclose(shares[last], (margins <= levels[last, None]).mean(axis=1))


def test_weight_curves_add_up_the_heaviest_rows(shop, ax):
    WeightDisplay.from_estimator(shop.adaboost, *shop.train, rounds=[0, 20], ax=ax)
    start, end, _ = ax.lines
    assert np.allclose(*start.get_data())
    assert start.get_label().endswith("half on 350 rows")
    weights = np.sort(np.exp(-shop.adaboost.margins(*shop.train)))
    assert end.get_ydata()[70] == pytest.approx(weights[-70:].sum() / weights.sum())


@pytest.mark.parametrize("method", ["binomial", "hoeffding"])
def test_the_bound_is_the_certificates_even_on_early_stopping_rows(shop, ax, method):
    (X, y), levels = shop.test, [0, 0.1, 0.3]
    model = BoostClassifier(n_estimators=30, max_depth=2).fit(*shop.train, X_val=X, y_val=y)
    terms = {"delta": 0.1, "method": method, "family_size": 3}
    display = BoundDisplay.from_estimator(model, X, y, levels=levels, ax=ax, **terms)
    certificates = [model.certify(X, y, margin=level, **terms) for level in levels]
    assert list(ax.lines[0].get_ydata()) == [each.bound for each in certificates]
    assert list(display.empirical) == [each.empirical for each in certificates]


def test_refusals(shop):
    with pytest.raises(ValueError, match="used to fit"):
        BoundDisplay.from_estimator(shop.binary, *shop.train)
    with pytest.raises(ValueError, match="levels must"):
        BoundDisplay.from_estimator(shop.binary, *shop.test, levels=[-0.1])
    with pytest.raises(ValueError, match="needs a classifier"):
        MarginDisplay.from_estimator(shop.regressor, shop.X, shop.value)
    with pytest.raises(ValueError, match="from 0 to 20, not 21"):
        MarginDisplay.from_estimator(shop.binary, *shop.test, rounds=[21])
    with pytest.raises(ValueError, match="needs AdaBoost"):
        WeightDisplay.from_estimator(shop.binary, *shop.train)
