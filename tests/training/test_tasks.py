import subprocess
import sys

import numpy as np
import pytest

import stagewise

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 4))
GRADES = np.digitize(X[:, 0] + RANDOM.normal(size=400), [-1, 1])


@pytest.mark.parametrize(
    ("task", "estimator"),
    [
        ("classification", "BoostClassifier"),
        ("regression", "BoostRegressor"),
        ("ranking", "BoostRanker"),
    ],
)
def test_train_gives_the_estimators_model_as_load_would(task, estimator, tmp_path):
    parameters = {"n_estimators": 10, "max_depth": 3, "n_jobs": 1}
    arguments = {"sample_weight": 1 + np.arange(400) // 40, "groups": np.arange(400) // 20}
    model = stagewise.train(X, GRADES, task=task, **parameters, **arguments)
    fitted = getattr(stagewise, estimator)(**parameters).fit(X, GRADES, **arguments)
    np.testing.assert_array_equal(model.train_loss_, fitted.train_loss_)
    np.testing.assert_array_equal(model.predict(X), fitted.predict(X))
    model.save(tmp_path / "model")
    assert type(model) is type(stagewise.load(tmp_path / "model"))
    assert model.n_jobs == 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, TypeError, "task"),
        ({"task": "binary"}, ValueError, "task must be one of 'classification'"),
        ({"task": "regression", "loss": "log"}, ValueError, "for regression, loss must be"),
        ({"task": "regression", "depth": 3}, TypeError, "no option 'depth'"),
        ({"task": "regression", "max_depth": 0}, ValueError, "max_depth must be"),
        ({"task": "regression", "warm_start": True}, ValueError, "needs an estimator"),
    ],
)
def test_train_refuses(options, error, message):
    with pytest.raises(error, match=message):
        stagewise.train(X, GRADES, **options)


def test_train_does_not_import_scikit_learn():
    script = (
        "import sys, numpy, stagewise; X = numpy.random.default_rng(0).normal(size=(99, 2));"
        "stagewise.train(X, X[:, 0] > 0, task='classification', effort='fast').predict(X);"
        "sys.exit('sklearn' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
