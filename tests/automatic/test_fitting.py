import itertools
import time

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import make_friedman1
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.tree import DecisionTreeRegressor

import stagewise
from stagewise import BoostClassifier, BoostRegressor
from stagewise.losses import Quantile


def sample(n_rows, seed=0):
    """A slanting edge, a ratio, and an effect of each pair of two categories."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(0, 9, (n_rows, 4)), columns=list("abcd"))
    shop, item = random.integers(0, 12, (2, n_rows))
    X["shop"], X["item"] = np.char.add("s", shop.astype(str)), np.char.add("i", item.astype(str))
    effects = np.random.default_rng(99).normal(size=(12, 12))
    truth = 2.0 * (X.a > X.b) + 2.0 * (X.c > 2 * X.d) - 2.0 * (2 * X.c > X.d) + effects[shop, item]
    return X, truth.to_numpy() + random.normal(0, 0.7, n_rows), truth.to_numpy()


X, Y, _ = sample(4000)
NEW, NEW_Y, TRUTH = sample(4000, 1)


def error(model):
    return np.sqrt(np.mean((model.predict(NEW) - TRUTH) ** 2))


@pytest.fixture(scope="module")
def model():
    return BoostRegressor().fit(X, Y)


def test_the_hidden_features_are_found_and_named(model):
    choices = model.choices_
    assert {"shop & item (mean)"} <= set(choices["derived_features"])
    assert {"+1·a -1·b", "+1·b -1·a"} & set(choices["derived_features"])
    assert {"c / d", "d / c"} & set(choices["derived_features"])
    assert [(m["growth"], m["leaves"]) for m in choices["members"]] == [
        ("symmetric", "linear"),
        ("leafwise", "constant"),
    ]
    assert sum(member["weight"] for member in choices["members"]) == pytest.approx(1)
    assert sum(member["rounds"] for member in choices["members"]) == len(model.estimators_)
    assert error(model) < 0.75 * error(BoostRegressor(n_estimators=150).fit(X, Y))


def test_it_is_one_model(model, tmp_path):
    model.save(tmp_path / "model")
    loaded, predicted = stagewise.load(tmp_path / "model"), model.predict(NEW)
    assert loaded.choices_ == model.choices_
    np.testing.assert_array_equal(loaded.predict(NEW), predicted)
    np.testing.assert_array_equal(list(model.staged_predict(NEW))[-1], predicted)
    np.testing.assert_array_equal(model.predict(NEW[:1]), predicted[:1])
    by_tree = sum(tree.coefficient * tree.predict(NEW[:50]) for tree in model.estimators_)
    np.testing.assert_allclose(model.predict(NEW[:50], n_rounds=0) + by_tree, predicted[:50])
    explanation = model.explain(NEW[:50])
    np.testing.assert_allclose(explanation.base + explanation.values.sum(1), predicted[:50])
    assert model.feature_importances_.sum() == pytest.approx(1)
    assert len(model.train_loss_) == model.best_iteration_ == model.validation_loss_.argmin() + 1


@pytest.mark.parametrize("estimator", [BoostRegressor, BoostClassifier])
def test_threads_do_not_change_the_model(estimator, tmp_path):
    y = Y if estimator is BoostRegressor else np.digitize(Y, [0, 1.5, 3])
    for n_jobs in 1, 2:
        estimator(n_jobs=n_jobs, effort="fast").fit(X, y).save(tmp_path / f"{n_jobs}")
    assert (tmp_path / "1").read_bytes() == (tmp_path / "2").read_bytes()


def test_more_effort_is_more_accurate(model):
    fast, best = (BoostRegressor(effort=effort).fit(X, Y) for effort in ("fast", "best"))
    assert error(best) < error(model) < error(fast)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_are_calibrated(n_classes):
    edges = np.quantile(Y, np.arange(1, n_classes) / n_classes)
    shares = BoostClassifier().fit(X, np.digitize(Y, edges)).predict_proba(NEW).ravel()
    happened = np.eye(n_classes)[np.digitize(NEW_Y, edges)].ravel()
    gaps = np.bincount((shares * 10).astype(int), shares - happened)
    assert np.abs(gaps).sum() / len(shares) < 0.025


def test_validation_rows_replace_the_split_and_stay_out_of_the_fit():
    model = BoostRegressor().fit(X, Y, X_val=NEW, y_val=NEW_Y)
    for losses, rows, y in (model.validation_loss_, NEW, NEW_Y), (model.train_loss_, X, Y):
        expected = [np.mean((scores - y) ** 2) / 2 for scores in model.staged_predict(rows)]
        np.testing.assert_allclose(losses[: len(expected)], expected)
    assert model.n_estimators_ == model.validation_loss_.argmin() + 1


def test_the_users_settings_hold_in_every_member():
    settings = {"learning_rate": 0.3, "max_depth": 3, "l2": 7.0, "max_bins": 20, "colsample": 0.9}
    model = BoostRegressor(min_samples_leaf=40, **settings).fit(X, Y)
    assert all(member.items() >= settings.items() for member in model.choices_["members"])
    nodes = model.trees_to_frame()
    assert (nodes["depth"].max(), nodes["n_rows"].min() >= 40) == (3, True)


@pytest.mark.parametrize("direction", [1, -1])
def test_monotone_holds_through_derived_features(direction):
    model = BoostRegressor(monotone={"a": direction}, effort="fast").fit(X, Y)
    curves = np.array([model.predict(NEW[:300].assign(a=a)) for a in np.linspace(0, 10, 30)])
    assert (direction * np.diff(curves, axis=0) >= -1e-12).all()
    assert model.choices_["derived_features"]


@pytest.mark.parametrize("settings", [{"max_depth": 1}, {"interactions": [["a", "c"], ["b", "d"]]}])
def test_forbidden_interactions_stay_out(settings):
    model = BoostRegressor(**settings, learning_rate=0.5).fit(X, Y)
    corners = [model.predict(NEW[:99].assign(a=a, b=b)) for a in (2, 8) for b in (3, 7)]
    np.testing.assert_allclose(corners[0] - corners[1], corners[2] - corners[3], atol=1e-9)


def test_an_empty_list_of_interactions_changes_nothing():
    free, listed = (
        BoostRegressor(interactions=given).fit(X[:600], Y[:600]) for given in (None, [])
    )
    assert "symmetric" in str(free.choices_)
    np.testing.assert_array_equal(listed.predict(NEW), free.predict(NEW))


def test_a_loss_without_curvature_is_honoured():
    model = BoostRegressor(loss=Quantile([0.1, 0.9]), effort="fast").fit(X, Y)
    np.testing.assert_allclose((NEW_Y[:, None] < model.predict(NEW)).mean(0), [0.1, 0.9], atol=0.07)


def band_coverage(route, seed):
    rows, targets = make_friedman1(6000, noise=1, random_state=seed)
    rows, targets, new_rows, new_targets = rows[:1000], targets[:1000], rows[1000:], targets[1000:]
    model = BoostRegressor(loss=Quantile([0.1, 0.9]))
    if route == "validation":
        model.fit(rows[:700], targets[:700], X_val=rows[700:], y_val=targets[700:])
    elif route == "estimator":
        model.set_params(estimator=DecisionTreeRegressor(max_depth=5), effort="fast")
        model.fit(rows, targets)
    else:
        model.fit(rows, targets, offset=10 * rows[:, [3, 3]] if route == "offset" else None)
    low, high = model.predict(new_rows, offset=10 * new_rows[:, [3, 3]] * (route == "offset")).T
    return np.mean((low <= new_targets) & (new_targets <= high))


@pytest.mark.parametrize("route", ["blend", "validation", "estimator", "offset"])
def test_quantiles_hold_their_share_of_new_rows(route):
    # With 150 held-out rows, one fit's coverage has a standard error of 0.033.
    coverage = np.mean([band_coverage(route, seed) for seed in range(4)])
    assert coverage == pytest.approx(0.8, abs=0.05)


def test_one_extreme_held_out_row_does_not_move_a_quantile():
    model, targets = BoostRegressor(loss=Quantile(0.99), effort="fast"), NEW_Y[:50].copy()
    targets[0] = 1e6
    assert model.fit(X, Y, X_val=NEW[:50], y_val=targets).predict(NEW).max() < 2 * Y.max()


def test_weights_decide_between_rows_that_disagree():
    weights = np.repeat([1.0, 1e-3], len(X))
    model = BoostRegressor(effort="fast").fit(pd.concat([X, X]), np.append(Y, -Y), weights)
    assert error(model) < 0.4 * TRUTH.std()


def test_groups_keep_related_rows_from_vouching_for_each_other():
    random = np.random.default_rng(0)
    groups = np.repeat(np.arange(300), 10)
    rows = pd.DataFrame(random.normal(size=(300, 3))[groups]).assign(who=[f"p{g}" for g in groups])
    y = random.normal(size=300)[groups]
    grouped, naive = (BoostRegressor(effort="fast").fit(rows, y, groups=g) for g in (groups, None))
    assert grouped.predict(rows).std() < 0.3 < 0.8 < naive.predict(rows).std()


def test_noise_in_many_small_levels_is_not_learned():
    random = np.random.default_rng(0)
    levels = random.zipf(1.3, (6000, 5)) % 900
    rows, y = pd.DataFrame(np.char.add("v", levels.astype(str))), random.random(6000) < 0.3
    model = BoostClassifier().fit(rows[:3000], y[:3000])
    guess = log_loss(y[3000:], np.full(3000, y[:3000].mean()))
    assert log_loss(y[3000:], model.predict_proba(rows[3000:])) < 1.01 * guess
    assert model.train_loss_[-1] > 0.5


@pytest.mark.parametrize("settings", [{}, {"max_depth": 2}, {"interactions": [[0, 1]]}])
def test_noise_in_many_large_levels_is_not_learned(settings):
    random = np.random.default_rng(0)
    rows = pd.DataFrame(np.char.add("v", random.integers(0, 15, (3000, 20)).astype(str)))
    y = random.normal(size=3000)
    model = BoostRegressor(**settings).fit(rows[:500], y[:500])
    assert np.mean((model.predict(rows[500:]) - y[500:]) ** 2) < 1.04 * y[500:].var()
    assert 2 * model.validation_loss_.min() > 0.9 * y[:500].var()


def test_large_levels_do_not_give_away_a_rare_class():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(np.char.add("v", random.integers(0, 30, (9000, 6)).astype(str)))
    y = random.random(9000) < 0.01
    shares = BoostClassifier().fit(rows[:4000], y[:4000]).predict_proba(rows[4000:])
    assert log_loss(y[4000:], shares) < 1.03 * log_loss(y[4000:], np.full(5000, y[:4000].mean()))


def test_large_levels_do_not_give_away_a_held_out_group():
    random, groups = np.random.default_rng(0), np.repeat(np.arange(200), 15)
    rows = pd.DataFrame(np.char.add("v", random.integers(0, 9, (3000, 16)).astype(str)))
    y = random.normal(size=3000)
    model = BoostRegressor().fit(rows.iloc[groups], y[groups], groups=groups)
    assert np.mean((model.predict(rows[200:]) - y[200:]) ** 2) < 1.05 * y[200:].var()


def test_combinations_seen_once_are_not_stored():
    crosses = BoostRegressor(effort="fast").fit(X, Y).schema_.crosses
    rare = X.copy()
    is_pair = (X.shop == "s1") & (X.item == "i1")
    rare.loc[rare.index[is_pair][1:], "item"] = "i2"
    fewer = BoostRegressor(effort="fast").fit(rare, Y).schema_.crosses
    assert (len(crosses[0].cells), len(fewer[0].cells)) == (144, 143)


@pytest.mark.parametrize("n_rows", [12, 45, 150])
def test_tiny_tables_learn(n_rows):
    rows = np.random.default_rng(0).normal(size=(1000, 3))
    model = BoostClassifier().fit(rows[:n_rows], rows[:n_rows, 0] > 0)
    assert model.score(rows, rows[:, 0] > 0) > 0.8


def test_a_rare_class_is_found():
    rows = np.random.default_rng(0).normal(size=(24_000, 6))
    y = rows[:, 0] + rows[:, 1] + rows[:, 5] / 2 > 3.5
    shares = BoostClassifier().fit(rows[:4000, :5], y[:4000]).predict_proba(rows[4000:, :5])[:, 1]
    assert roc_auc_score(y[4000:], shares) > 0.97
    assert shares.mean() == pytest.approx(y.mean(), abs=0.004)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_wide_tables_learn(container):
    random = np.random.default_rng(0)
    rows = random.normal(size=(900, 600)) * (random.random((900, 600)) < 0.3)
    y = rows[:, 7] - rows[:, 500]
    model = BoostRegressor(effort="fast").fit(container(rows[:400]), y[:400])
    assert model.score(container(rows[400:]), y[400:]) > 0.85


def test_a_callback_stops_every_member():
    seen = []
    model = BoostRegressor().fit(X, Y, callbacks=[lambda p: seen.append(p) or p.n_rounds == 7])
    assert (len(seen), [member["rounds"] for member in model.choices_["members"]]) == (7, [7, 7])


def test_the_time_limit_is_shared_out_and_leaves_a_useful_model(monkeypatch):
    ticks = itertools.count()  # Each look at this clock, one a round, takes a millisecond.
    monkeypatch.setattr(time, "monotonic", lambda: next(ticks) / 1000)
    model = BoostRegressor(time_limit=0.06).fit(X, Y)
    assert 30 <= model.n_estimators_ <= next(ticks) <= 60
    assert error(model) < 0.7 * TRUTH.std()


def test_a_fit_on_a_sample_says_so(model):
    hurried = BoostRegressor(time_limit=1e-6).fit(pd.concat([X, NEW]), np.append(Y, NEW_Y))
    assert hurried.choices_["sampled_rows"] == 5000
    assert "sampled_rows" not in model.choices_


@pytest.mark.parametrize("settings", [{"effort": "fast"}, {"time_limit": 5}])
def test_a_plain_model_refuses_what_only_automatic_mode_takes(settings):
    with pytest.raises(ValueError, match=next(iter(settings))):
        BoostRegressor(n_estimators=5, **settings).fit(X, Y)


def test_warm_start_refuses_to_continue_a_blend():
    model = BoostRegressor(effort="fast").fit(X, Y)
    with pytest.raises(ValueError, match="warm_start cannot continue"):
        model.set_params(effort=None, warm_start=True, n_estimators=999).fit(X, Y)


@pytest.mark.parametrize(
    "settings", [{}, {"step": "line_search"}, {"estimator": DecisionTreeRegressor(max_depth=4)}]
)
def test_a_target_column_in_large_units_does_not_stop_the_others(settings):
    X, y = make_friedman1(1500, noise=1, random_state=0)
    noise = np.random.default_rng(0).normal(size=len(y))
    targets = np.column_stack([1e4 * noise, y, np.full(len(y), 0.1)])
    model = BoostRegressor(effort="fast", **settings).fit(X[:1000], targets[:1000])
    errors = np.mean((model.predict(X[1000:]) - targets[1000:]) ** 2, axis=0)
    assert errors[0] < 1.2e8
    assert errors[1] < 0.2 * y.var()
    assert errors[2] < 1e-20


@pytest.mark.parametrize("where", [*range(6), "validation"])
def test_a_column_with_one_large_value_does_not_stop_the_others(where):
    X, y = make_friedman1(1500, noise=1, random_state=0)
    claims = np.random.default_rng(0).uniform(0, 1e-3, len(y)) * (X[:, 9] > 0.5)
    claims[-1 if where == "validation" else where] = 1e3
    targets = np.column_stack([y, claims])
    held = {"X_val": X[1300:], "y_val": targets[1300:]} if where == "validation" else {}
    model = BoostRegressor(effort="fast").fit(X[:1000], targets[:1000], **held)
    assert np.mean((model.predict(X[1000:])[:, 0] - y[1000:]) ** 2) < 0.25 * y.var()


def test_each_target_column_stops_at_its_own_round(tmp_path):
    X, y = make_friedman1(1500, noise=1, random_state=0)
    targets = np.column_stack([y, np.random.default_rng(0).normal(size=len(y))])
    model = BoostRegressor().fit(X[:1000], targets[:1000])
    n_trees = np.bincount([tree.output for tree in model.estimators_])
    assert n_trees[0] > 5 * n_trees[1]
    model.save(tmp_path / "model")
    predicted = stagewise.load(tmp_path / "model").predict(X)
    np.testing.assert_allclose(predicted, list(model.staged_predict(X))[-1])
    assert (
        np.mean((predicted[1000:] - targets[1000:]) ** 2, axis=0)[1]
        < 1.05 * targets[1000:, 1].var()
    )
