import numpy as np
import pyarrow as pa
import pytest
from sklearn import metrics

import stagewise


def test_classification_scores_match_scikit_learn(cli, trained, orders, save):
    rows = orders[:150]
    save("test.csv", rows)
    scores = cli("evaluate model.stagewise test.csv").scores
    y = np.array(rows["returned"]) == "yes"
    share = np.mean(np.array(orders["returned"]) == "yes")
    guesses = stagewise.load("model.stagewise").predict_proba(rows)[:, 1], np.full(150, share)
    expected = {
        "accuracy": [metrics.accuracy_score(y, p > 0.5) for p in guesses],
        "log_loss": [metrics.log_loss(y, p) for p in guesses],
        "auc": [metrics.roc_auc_score(y, p) for p in guesses],
    }
    assert scores == {name: pytest.approx(pair, abs=1e-4) for name, pair in expected.items()}


def test_weighted_regression_scores_match_scikit_learn(cli, save):
    x, noise, w = np.random.default_rng(0).uniform(size=(3, 200))
    y = x + noise
    save("t.csv", {"x": x, "w": w, "y": y})
    cli("fit t.csv --target y --weight w --n-estimators 10")
    model = stagewise.load("model.stagewise")
    guesses = model.predict(pa.table({"x": x})), np.full(200, np.average(y, weights=w))
    scores = cli("evaluate model.stagewise t.csv").scores
    for name, score in [
        ("rmse", metrics.root_mean_squared_error),
        ("mae", metrics.mean_absolute_error),
        ("r2", metrics.r2_score),
    ]:
        expected = [score(y, guess, sample_weight=w) for guess in guesses]
        assert scores[name] == pytest.approx(expected, abs=1e-4)

    save("bare.csv", {"x": x, "y": y})
    assert "rows weigh the same" in cli("evaluate model.stagewise bare.csv").err


@pytest.mark.parametrize("labels", [[0.0, 1.0], [False, True], ["01", "1"]])
def test_a_model_from_python_needs_the_target_named(cli, save, labels):
    table = pa.table({"x": [0, 1] * 30, "y": labels * 30})
    model = stagewise.BoostClassifier(n_estimators=5).fit(table.select(["x"]), table["y"])
    model.save("m.stagewise")
    save("t.csv", table)
    assert "--target" in cli("evaluate m.stagewise t.csv", status=1).err
    assert cli("evaluate m.stagewise t.csv --target y").scores["accuracy"] == (1, 0.5)


def test_unknown_and_missing_labels(cli, save):
    save("t.csv", {"x": [0, 1] * 30, "y": ["a", "b"] * 30})
    cli("fit t.csv --target y --n-estimators 5")
    save("new.csv", {"x": [0, 1, 1, 1, 0], "y": ["a", "b", "b", "c", None]})
    result = cli("evaluate model.stagewise new.csv")
    assert result.scores["accuracy"][0] == 0.75
    assert "never saw 'c'" in result.err
    assert "Left out 1 row" in result.err
    save("new.csv", {"x": [0, 1], "y": [0, 1]})
    assert "classes are 'a', 'b'" in cli("evaluate model.stagewise new.csv", status=1).err


def test_a_model_with_an_offset_predicts_with_a_note_and_is_not_scored(cli, orders):
    prices = orders["price"].to_numpy()
    model = stagewise.BoostRegressor(n_estimators=1)
    model.fit(orders.select(["day"]), prices, offset=prices / 2).save("model.stagewise")
    assert "taken as 0" in cli("predict model.stagewise orders.csv").err
    assert "offset" in cli("evaluate model.stagewise orders.csv --target price", status=1).err


@pytest.mark.parametrize(
    "change", [{"target": 3}, {"new": 1}, {"baseline": ["a"]}, {"conventions": {"decimal": "x"}}]
)
def test_a_damaged_training_record_is_refused(cli, trained, change):
    model = stagewise.load("model.stagewise")
    model.metadata_["command_line"] |= change
    model.save("model.stagewise")
    assert "damaged" in cli("evaluate model.stagewise orders.csv", status=1).err
