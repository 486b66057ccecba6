import numpy as np
import pytest

import stagewise

X = np.random.default_rng(0).normal(size=(100, 2))
Y = X[:, 0]


def by_estimator(X, y, **parameters):
    stagewise.BoostRegressor(**parameters).fit(X, y)


def by_function(X, y, **parameters):
    stagewise.train(X, y, task="regression", **parameters)


@pytest.mark.parametrize("fit", [by_estimator, by_function])
@pytest.mark.parametrize(
    ("X", "y", "rate", "message"),
    [
        (X, Y[:, None], 0.1, "column-vector"),
        (X, Y, 5.0, "training loss rose"),
        ({"a": Y.astype(str)}, Y, 0.1, "read as categories"),
    ],
)
def test_a_fits_warning_points_at_the_caller(fit, X, y, rate, message):
    with pytest.warns(Warning, match=message) as caught:
        fit(X, y, n_estimators=5, learning_rate=rate)
    assert {each.filename for each in caught} == {__file__}
