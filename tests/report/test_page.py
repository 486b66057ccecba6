import re

import numpy as np
import pytest
from pages import number
from scipy import sparse, stats
from sklearn import metrics
from sklearn.linear_model import Ridge

import stagewise
from stagewise import AdaBoostClassifier, AdaBoostRegressor, BoostClassifier, BoostRegressor
from stagewise.losses import Quantile, concordance
from stagewise.report.charts import Survival

SMALL = {"n_estimators": 20, "max_depth": 2, "learning_rate": 0.3}
TRAIN, TEST = slice(400), slice(400, None)


def worst_rows(page):
    return [int(number(row)) - 1 for row in page.table("Row")]


def test_two_classes(rows, report):
    X, y = rows[0], np.where(rows[1] > 1, "big", "small")
    model = BoostClassifier(**SMALL).fit(X[TRAIN], y[TRAIN])
    X, y = X[TEST], y[TEST]
    page, chances, said = report(model, X, y), model.predict_proba(X), model.predict(X)

    scores = page.table("Meaning")
    assert scores["Accuracy"][:2] == [f"{np.mean(said == y):.1%}", f"{np.mean(y == 'small'):.1%}"]
    assert scores["Log loss"][0] == f"{metrics.log_loss(y, chances):.3f}"
    assert scores["Ranking (AUC)"][0] == f"{metrics.roc_auc_score(y, chances[:, 1]):.3f}"
    counts = [list(map(int, row[:2])) for row in page.table("Said big").values()]
    assert counts == metrics.confusion_matrix(y, said).tolist()
    assert worst_rows(page) == np.argsort(model.margins(X, y), kind="stable")[:10].tolist()
    assert "clearly better" in page.text
    assert "leans most on “x1”" in page.text
    assert "are training rows" not in page.text
    order = ["How good is it?", "What is guaranteed?", "What drives it?", "most wrong?"]
    assert sorted(order, key=page.text.index) == order


def test_many_classes_under_adaboost_on_training_rows(rows, report):
    X, y = rows[0], np.digitize(rows[1], np.linspace(-4, 4, 11))
    model = AdaBoostClassifier(n_estimators=10, max_depth=3).fit(X, y)
    page, said = report(model, sparse.csr_array(X), y), model.predict(X)
    assert "These are training rows." in page.text
    assert f"right on {model.score(X, y):.1%} of these 600 training rows" in page.text
    assert "confidence" not in page.text
    for label, (count, right, _) in page.table("Most often taken for").items():
        own = said[y == int(label)]
        assert [count, right] == [str(len(own)), f"{np.mean(own == int(label)):.1%}"]


def test_weighted_counts_with_an_offset(rows, report):
    rng, X = np.random.default_rng(1), rows[0]
    offset, weights = rng.normal(size=600), rng.integers(0, 3, 600)
    y = rng.poisson(np.exp(offset + X[:, 1]))
    model = BoostRegressor(loss="poisson", **SMALL).fit(X[TRAIN], y[TRAIN], offset=offset[TRAIN])
    X, y, offset, weights = X[TEST], y[TEST], offset[TEST], weights[TEST]
    page, said = (
        report(model, X, y, sample_weight=weights, offset=offset),
        model.predict(X, offset=offset),
    )
    rmse = metrics.root_mean_squared_error(y, said, sample_weight=weights)
    assert number(page.table("Meaning")["Typical miss (RMSE)"][0]) == pytest.approx(rmse, rel=0.01)
    assert worst_rows(page) == np.argsort(-abs(y - said) * (weights > 0))[:10].tolist()
    with pytest.raises(ValueError, match="needs offset"):
        report(model, X, y)


def test_a_loaded_model_of_quantiles(rows, report, tmp_path):
    (X, y), levels = rows, [0.1, 0.5, 0.8]
    BoostRegressor(loss=Quantile(levels), **SMALL).fit(X[TRAIN], y[TRAIN]).save(tmp_path / "model")
    model, X, y = stagewise.load(tmp_path / "model"), X[TEST], y[TEST]
    page = report(model, X, y)
    columns = zip(model.predict(X).T, levels, strict=True)
    loss = np.mean([metrics.mean_pinball_loss(y, own, alpha=level) for own, level in columns])
    assert number(page.table("Meaning")["Quantile miss (pinball)"][0]) == pytest.approx(loss, 0.01)
    assert "80% quantile" in page.drawn


def test_survival(rows, report):
    X, lifetime = rows[0], np.exp(-rows[1] / 2)
    y = np.column_stack([np.minimum(lifetime, 2), lifetime < 2])
    model = BoostRegressor(loss="cox", **SMALL).fit(X[TRAIN], y[TRAIN])
    page, risk = report(model, X[TEST], y[TEST]), model.predict(X[TEST])
    assert f"first {concordance(*y[TEST].T, risk):.1%} of the time" in page.text
    assert y[TEST][worst_rows(page), 1].all()

    time, event = y[TEST].T
    times, left = Survival(time, event, risk).curves()["lowest"]
    low = risk <= np.quantile(risk, 1 / 3)
    oracle = stats.ecdf(stats.CensoredData.right_censored(time[low], event[low] == 0))
    assert np.allclose(left, oracle.sf.evaluate(times))


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (AdaBoostRegressor(n_estimators=5), "leans most on “x1”"),
        (BoostRegressor(estimator=Ridge(), n_estimators=20), "do not say what they use"),
        (BoostRegressor(loss="gaussian", **SMALL), "predicted standard deviations"),
        (BoostRegressor(loss=lambda y, f: np.logaddexp(y - f, f - y), **SMALL), "loss of its own"),
    ],
)
def test_other_regressors(rows, report, model, words):
    X, y = rows
    page = report(model.fit(X[TRAIN], y[TRAIN]), X[TEST], y[TEST])
    r2 = page.table("Meaning")["Variation explained (R²)"][0]
    assert r2 == f"{model.score(X[TEST], y[TEST]):.3f}"
    assert words in page.text


def test_one_of_several_targets(rows, report):
    X, y = rows[0], np.column_stack([rows[1], 10 * rows[0][:, 0]])
    model = BoostRegressor(**SMALL).fit(X[TRAIN], y[TRAIN])
    with pytest.raises(ValueError, match="choose one with output="):
        report(model, X, y)
    page = report(model, X[TEST], y[TEST], output=1)
    r2 = metrics.r2_score(y[TEST, 1], model.predict(X[TEST])[:, 1])
    assert page.table("Meaning")["Variation explained (R²)"][0] == f"{r2:.3f}"
    assert "leans most on “x0”" in page.text


def test_a_ranker_is_refused_and_nothing_is_written(rows, report, tmp_path):
    X, y = rows[0], (rows[1] > 0) + 0
    model = stagewise.BoostRanker(n_estimators=2).fit(X, y, groups=np.arange(600) // 10)
    with pytest.raises(ValueError, match="a ranker has no report"):
        report(model, X, y)
    assert not list(tmp_path.iterdir())


def test_a_constant_target_and_a_single_row(rows, report):
    model = BoostRegressor(n_estimators=2).fit(rows[0][TRAIN], np.full(400, 3.0))
    page = report(model, rows[0][-1:], [3.0])
    assert "uses none of the columns" in page.text
    assert "needs more than 1 row" in page.text
    assert not re.search(r"\b(nan|inf)\b", page.text)


def test_users_text_stays_text_and_values_stay_out_unless_asked_for(rows, report):
    name, labels = "<script>$a$</script>", np.array(["</td><i>&amp;", '"><img src=x>'])
    people = np.array([f"person {row}" for row in range(600)])
    X = {name: rows[0][:, 1], "who": np.where(rows[1] > 0, "common", people)}
    y = labels[(rows[1] + rows[0][:, 0] > 0) + 0]
    model = BoostClassifier(**SMALL).fit(X, y)

    page = report(model, X, y, title="</title><b>")
    assert not page.tags & {"script", "i", "b"}
    assert all(source.startswith("data:image/svg+xml;") for source in page.sources)
    assert all(text in page.text for text in (name, *labels, "</title><b>"))
    assert name in page.drawn
    assert "person " not in (page.text + " ".join(page.drawn)).replace("person or thing", "")

    page = report(model, X, y, show_values=True)
    values = next(table for table in page.tables if table[-1][0] == "who")
    assert values[-1][1:] == X["who"][worst_rows(page)].tolist()
