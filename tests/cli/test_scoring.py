import io

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

import stagewise
from stagewise.losses import Quantile

FIT = "fit t.csv --target y --n-estimators 15 --max-depth 2"


@pytest.fixture
def rows(save):
    rng = np.random.default_rng(0)
    x = rng.uniform(size=300)
    frame = pd.DataFrame({"x": x, "y": rng.poisson(1 + 9 * x)})
    save("t.csv", frame)
    return frame[["x"]], frame["y"]


@pytest.mark.parametrize(
    ("option", "loss", "columns"),
    [
        ("--loss poisson", "poisson", ["prediction"]),
        ("--loss quantile", Quantile(0.5), ["prediction"]),
        ("--quantiles 0.1,0.9", Quantile([0.1, 0.9]), ["quantile_0.1", "quantile_0.9"]),
        ("--loss gaussian", "gaussian", ["prediction", "scale"]),
    ],
)
def test_a_loss_gives_the_model_that_python_fits(cli, rows, save, option, loss, columns):
    cli(f"{FIT} {option}")
    expected = stagewise.BoostRegressor(loss=loss, n_estimators=15, max_depth=2).fit(*rows)
    found = pd.read_csv(io.StringIO(cli("predict model.stagewise t.csv").out))
    assert list(found) == columns
    np.testing.assert_allclose(found.squeeze(), expected.predict(rows[0]))
    save("empty.csv", rows[0][:0])
    assert cli("predict model.stagewise empty.csv").out.split() == [",".join(columns)]


@pytest.mark.parametrize("levels", [[0.8], [0.1, 0.5, 0.9]])
def test_quantiles_are_scored_by_their_pinball_loss(cli, rows, levels):
    X, y = rows
    option = f"--quantiles {','.join(map(str, levels))}"
    cli(f"{FIT} {option}")
    model = stagewise.BoostRegressor(loss=Quantile(levels), n_estimators=15, max_depth=2).fit(X, y)
    guess = np.tile(np.quantile(y, levels, method="inverted_cdf"), (300, 1))
    expected = [
        np.mean([metrics.mean_pinball_loss(y, each[:, i], alpha=a) for i, a in enumerate(levels)])
        for each in (model.predict(X).reshape(300, -1), guess)
    ]
    model.save("python.stagewise")
    for line in "model.stagewise t.csv", "python.stagewise t.csv --target y":
        assert cli(f"evaluate {line}").scores == {"pinball": pytest.approx(expected, rel=1e-5)}
    wrong = "evaluate python.stagewise t.csv --target y --quantiles 0.1,0.2"
    assert "a level for each" in cli(wrong, status=1).err


def test_a_scale_is_scored_by_the_normal_density(cli, rows):
    X, y = rows
    cli(f"{FIT} --loss gaussian")
    mean, scale = stagewise.load("model.stagewise").predict(X).T
    scores = cli("evaluate model.stagewise t.csv").scores
    expected = [-stats.norm.logpdf(y, *law).mean() for law in [(mean, scale), stats.norm.fit(y)]]
    assert scores["log_loss"] == pytest.approx(expected, abs=1e-4)
    assert scores["r2"][0] == pytest.approx(metrics.r2_score(y, mean), abs=1e-4)


def test_the_loss_settles_the_task(cli, rows):
    assert "Task: classification" in cli(f"{FIT} --loss log").out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--loss hinge", "--loss takes one of"),
        ("--loss poisson --task classification", "is for regression"),
        ("--loss huber --quantiles 0.5", "for the quantile loss"),
        ("--quantiles 0.9,0.1", "rising levels"),
        ("--quantiles 10,90", "rising levels"),
        ("--quantiles low", "rising levels"),
    ],
)
def test_refusals(cli, rows, options, message):
    assert message in cli(f"{FIT} {options}", status=1).err


@pytest.mark.parametrize("rounds", ["15", "200 --patience 3"])
def test_ranking_is_scored_within_queries(cli, save, rounds):
    rng = np.random.default_rng(0)
    x, query = rng.uniform(size=400), np.repeat([f"q{n}" for n in range(20)], 20)
    grade = np.digitize(x + rng.normal(0, 0.2, 400), [0.5, 0.9])
    save("t.csv", {"query": query, "x": x, "y": grade})
    fit = f"fit t.csv --target y --task ranking --n-estimators {rounds}"
    assert "Ranking needs --group" in cli(fit, 1).err
    held_out, shuffled = cli(f"{fit} --group query").scores["ndcg@10"]
    assert held_out > shuffled + 0.2

    predicted = np.array(cli("predict model.stagewise t.csv").out.split()[1:], float)
    # Ties put the least relevant first, and a grade's gain is 2^grade - 1.
    untied = stats.rankdata(predicted, "dense") - grade / 10
    expected = metrics.ndcg_score((2**grade - 1).reshape(20, 20), untied.reshape(20, 20), k=10)
    found, _ = cli("evaluate model.stagewise t.csv").scores["ndcg@10"]
    assert found == pytest.approx(expected, abs=1e-4)


def test_a_target_that_the_loss_cannot_learn_is_refused_by_name(cli, save):
    row = np.arange(100)
    save(
        "t.csv", {"query": row // 10, "x": row, "y": row % 3, "v": np.where(row == 90, -1, row % 3)}
    )
    rank = "fit t.csv --task ranking --n-estimators 2"
    assert "never differs within a query of 'x'" in cli(f"{rank} --target y --group x", 1).err
    cli(f"{rank} --target y --group query --ignore v")
    assert "evaluate scores it" in cli("report model.stagewise t.csv", 1).err
    for line in (
        f"{rank} --target v --group query",
        "fit t.csv --target v --loss poisson",
        "evaluate model.stagewise t.csv --target v",
    ):
        complaint = cli(line, 1).err
        assert "Column 'v' must" in complaint
        assert "data row 91 has -1" in complaint


@pytest.mark.parametrize(
    ("last", "line", "fault"),
    [
        ("4,-1,1", "fit t.csv --target y --loss poisson", "but data row 4 has -1"),
        ("4,inf,1", "fit t.csv --target y", "but data row 4 contains infinity"),
        ("4,1,-1", "fit t.csv --target y --weight w", "but data row 4 has -1"),
        ("4,1,", "fit t.csv --target y --weight w", "the first in data row 4."),
        ("4,1,", "fit t.csv --target y --group w", "the first in data row 4."),
        ("4,1,-1", "evaluate model.stagewise t.csv --weight w", "but data row 4 has -1"),
    ],
)
def test_a_refusal_counts_rows_as_the_reader_does(cli, tmp_path, last, line, fault):
    top = "x,y,w\n1,2,1\n2,,1\n3,5,2\n"
    (tmp_path / "t.csv").write_text(top)
    cli("fit t.csv --target y --task regression --ignore w --n-estimators 1")
    (tmp_path / "t.csv").write_text(top + last)
    assert fault in cli(line, 1).err


def test_a_cox_model_is_scored_by_concordance(cli, save):
    rng = np.random.default_rng(0)
    x, died = rng.normal(size=300), rng.uniform(size=300) < 0.7
    time = rng.exponential(np.exp(-2 * x))
    save("t.csv", {"x": x, "died": died, "y": time})
    assert "go together" in cli(f"{FIT} --loss cox", 1).err
    assert "'x' must be 1 for an event" in cli(f"{FIT} --loss cox --event x", 1).err
    assert cli(f"{FIT} --loss cox --event died").scores["concordance"][0] > 0.7

    model = stagewise.BoostRegressor(loss="cox", n_estimators=15, max_depth=2)
    risk = model.fit({"x": x}, np.column_stack([time, died])).predict({"x": x})
    pairs = died[:, None] & (time[:, None] < time)
    expected = (np.sign(risk[:, None] - risk)[pairs].mean() + 1) / 2
    model.save("python.stagewise")
    assert "give --event" in cli("evaluate python.stagewise t.csv --target y", 1).err
    assert "only for a ranker" in cli("evaluate model.stagewise t.csv --group x", 1).err
    for line in "model.stagewise t.csv", "python.stagewise t.csv --target y --event died":
        scores = cli(f"evaluate {line}").scores
        assert scores["concordance"] == pytest.approx((expected, 0.5), abs=1e-4)
