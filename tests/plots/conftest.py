from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import stagewise


@pytest.fixture
def ax():
    return Figure().add_subplot()


@pytest.fixture(scope="session")
def shop(tmp_path_factory):
    """Rows of every kind of column, and models of them that were saved and loaded."""
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {
            "price": rng.uniform(0, 100, 900),
            "kind": rng.choice(["a", "b", "c"], 900),
            "day": np.datetime64("2024-01-01") + rng.integers(0, 300, 900),
            "noise": rng.normal(size=900),
        }
    )
    value = X.price / 50 + 3 * (X.kind == "b") + (X.day > "2024-06-01") + rng.normal(0, 0.7, 900)
    label = np.where(value > 2.5, "yes", "no")
    X.loc[::10, "price"] = np.nan

    def loaded(model, y):
        path = tmp_path_factory.mktemp("models") / "model.stagewise"
        model.fit(X[:700], y[:700]).save(path)
        return stagewise.load(path)

    grade = np.array(["low", "mid", "top"])[np.digitize(value, [1.5, 3.5])]
    small = {"n_estimators": 20, "max_depth": 3}
    return SimpleNamespace(
        X=X,
        value=value.to_numpy(),
        label=label,
        grade=grade,
        train=(X[:700], label[:700]),
        test=(X[700:], label[700:]),
        binary=loaded(stagewise.BoostClassifier(**small), label),
        several=loaded(stagewise.BoostClassifier(**small), grade),
        regressor=loaded(stagewise.BoostRegressor(**small), value),
        adaboost=loaded(stagewise.AdaBoostClassifier(n_estimators=20), label),
    )
