import re

import numpy as np
import pytest
from pages import number
from scipy import stats

from stagewise import BoostClassifier, BoostRegressor
from stagewise.losses import Quantile
from stagewise.report.case import Case
from stagewise.report.promises import promises

SMALL = {"n_estimators": 20, "max_depth": 2, "learning_rate": 0.3}


def promise(model, X, y, delta=0.05, family_size=1):
    return promises(Case.of(model, X, y, None, None, None, None), delta, family_size)


@pytest.mark.parametrize("chose_the_rounds", [False, True])
def test_the_accuracy_is_a_binomial_bound_rounded_down(rows, chose_the_rounds):
    X, y = rows[0], rows[1] > 0
    watched = {"X_val": X[400:], "y_val": y[400:]} if chose_the_rounds else {}
    model = BoostClassifier(**SMALL).fit(X[:400], y[:400], **watched)
    wrong, family = np.sum(model.predict(X[400:]) != y[400:]), 3 * (20 if watched else 1)
    exact = 100 * (1 - stats.beta.isf(0.1 / family, wrong + 1, 200 - wrong))
    section = promise(model, X[400:], y[400:], 0.1, 3)
    assert exact - 0.1 < number(section.tiles[0].value) <= exact
    assert section.lead.startswith("With 90% confidence")
    assert f"among {family} candidates" in section.points[1]


def test_training_rows_promise_only_what_a_certifiable_fit_proved():
    X = np.random.default_rng(0).normal(size=(5000, 1))
    y, stumps = X[:, 0] > 0, {"n_estimators": 2, "max_depth": 1}
    assert promise(BoostClassifier(**stumps).fit(X, y), X[:900], y[:900]).lead == "Nothing."
    model = BoostClassifier(**stumps, certifiable=True).fit(X, y)
    section = promise(model, X, y)
    assert section.technical == str(model.certificate_)
    assert "comes from the training rows" in section.paragraphs[0]


def test_a_bound_that_is_no_better_than_guessing_says_so(rows):
    X, y = rows[0], np.arange(600) % 2
    section = promise(BoostClassifier(**SMALL).fit(X[:400], y[:400]), X[400:], y[400:])
    assert section.tiles[0].value == "None"
    assert "promises nothing" in section.paragraphs[1]


@pytest.mark.parametrize("loss", ["squared", Quantile([0.3, 0.7]), Quantile([0.001, 0.999])])
def test_the_interval_is_an_order_statistic_rounded_up(rows, loss):
    X, y = rows
    model = BoostRegressor(loss=loss, **SMALL).fit(X[:400], y[:400])
    predicted = model.predict(X[400:]).reshape(200, -1)
    misses = np.sort(np.maximum(predicted[:, 0] - y[400:], y[400:] - predicted[:, -1]))
    exact = misses[int(stats.binom.ppf(0.95, 200, 0.9))]
    way, size = re.search(
        r"(within|\w+ed by) ([\d.]+)", promise(model, X[400:], y[400:]).lead
    ).groups()
    assert exact <= float(size) * (-1 if "narrowed" in way else 1) < exact + 0.011
    with pytest.raises(ValueError, match="not calibrated"):
        model.predict_interval(X)
    assert promise(model, X[:400], y[:400]).lead == "Nothing."
