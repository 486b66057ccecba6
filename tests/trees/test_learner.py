import numpy as np
import pytest
from naive import NaiveGrower
from samples import as_classes, mixed_table, raw_scores
from scipy import sparse, special

from stagewise import BoostClassifier, BoostRegressor
from stagewise.trees import partition, workspace

pytestmark = pytest.mark.usefixtures("many_cores")
growths = pytest.mark.parametrize("growth", ["depthwise", "leafwise", "symmetric"])


def table(seed, n_rows, n_columns=6):
    """Few enough distinct values that binning loses nothing."""
    X, y = mixed_table(seed, n_rows, n_columns)
    return np.round(X.clip(-2.5, 6) * 4), y


def uneven_weights(seed, n_rows):
    weights = np.random.default_rng(seed).uniform(0.1, 2, n_rows).clip(max=1.7)
    return weights / weights.mean()


def check(X, y, settings, weights=None, offset=None, convert=np.asarray, n_jobs=1, rtol=1e-3):
    """Each of two rounds adds the naive tree for the derivatives before it."""
    is_binary = y.dtype.kind == "i"
    model = (BoostClassifier if is_binary else BoostRegressor)(
        n_estimators=2, learning_rate=0.5, n_jobs=n_jobs, **settings
    ).fit(convert(X), y, weights, offset=offset)
    scores = [raw_scores(model, X, offset=offset, n_rounds=n) for n in range(3)]
    weights, frame = np.ones(len(y)) if weights is None else weights, model.trees_to_frame()
    for tree in range(2):
        mean = special.expit(scores[tree]) if is_binary else scores[tree]
        curvatures = weights * mean * (1 - mean) if is_binary else weights
        values, gains = NaiveGrower(**settings).fit(X, weights * (mean - y), curvatures)
        np.testing.assert_allclose(scores[tree + 1] - scores[tree], values / 2, atol=1e-6)
        found = frame["gain"][frame["tree"] == tree].dropna()
        np.testing.assert_allclose(np.sort(found), np.sort(gains), rtol=rtol, atol=1e-3)


@growths
@pytest.mark.parametrize("seed", range(24))
def test_random_settings_give_the_naive_tree(growth, seed):
    rng = np.random.default_rng(seed)
    n_rows = int(rng.integers(150, 1500))
    X, y = table(seed, n_rows, int(rng.integers(1, 12)))
    choices = {
        "max_leaves": int(rng.integers(2, 20)),
        "min_samples_leaf": int(rng.choice([1, 2, 7, 30])),
        "min_gain": rng.uniform(0, 2),
        "l1": rng.uniform(0, 4),
        "l2": rng.choice([0, 0.1, 30]),
    }
    settings = {name: value for name, value in choices.items() if rng.random() < 0.5}
    check(
        X,
        as_classes(y, 2) if seed % 2 else y,
        settings | {"growth": growth, "max_depth": int(rng.integers(1, 6))},
        weights=uneven_weights(seed, n_rows) if seed % 3 else None,
        offset=rng.normal(0, 0.5, n_rows),  # It also keeps different cuts from tying.
        convert=sparse.csr_array if seed % 4 == 0 else np.asarray,
        n_jobs=3,
    )


@growths
@pytest.mark.parametrize("min_samples_leaf", [1, 5])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array])
def test_a_weight_that_needs_wide_sums(growth, min_samples_leaf, convert):
    X, y = table(0, 800)
    weights = uneven_weights(0, 800)
    weights[weights.argmax()] = 1e9
    settings = {"growth": growth, "max_depth": 3, "min_samples_leaf": min_samples_leaf}
    check(X, y, settings, weights, convert=convert)


@pytest.mark.parametrize(
    ("growth", "convert", "n_jobs"),
    [("depthwise", np.asarray, 1), ("leafwise", sparse.csr_array, 1), ("symmetric", np.asarray, 3)],
)
@pytest.mark.parametrize("n_rows", [65_536, 70_001])
def test_more_rows_than_sixteen_bits_can_number(growth, convert, n_jobs, n_rows):
    X, y = table(1, n_rows, 5)
    check(X, y, {"growth": growth, "max_depth": 3}, convert=convert, n_jobs=n_jobs)


@pytest.mark.parametrize("n_columns", [13, 20, 27, 33, 70])
def test_rows_of_every_width(n_columns):
    X, y = table(n_columns, 400, n_columns)
    check(X, y, {"max_depth": 3, "min_samples_leaf": 10})
    check(X, y, {"max_depth": 3, "min_samples_leaf": 10}, n_jobs=3)


def test_flags_that_share_bytes():
    rng = np.random.default_rng(0)
    X = rng.integers(0, rng.integers(2, 5, 30), (13_000, 30)).astype(float)
    y = np.sin(X) @ rng.normal(size=30)
    X[:, :8][rng.random((len(X), 8)) < 0.1] = np.nan
    check(X, y, {"max_depth": 4}, n_jobs=2)


@pytest.mark.parametrize("growth", ["depthwise", "leafwise"])
@pytest.mark.parametrize("room", [0, 10_000])
def test_little_room_for_histograms(monkeypatch, growth, room):
    monkeypatch.setattr(workspace, "_HISTOGRAM_BYTES", room)
    monkeypatch.setattr(workspace, "_STEP_BYTES", room // 2)
    X, y = table(2, 3000)
    check(X, y, {"growth": growth, "max_leaves": 50, "min_samples_leaf": 8}, n_jobs=2)


def drawn_rows(n_rows, **sampling):
    """The rows that the first tree sees: a tree without limits fits those and no others."""
    X, y = np.column_stack(divmod(np.arange(n_rows), 40)), np.random.default_rng(0).random(n_rows)
    model = BoostRegressor(n_estimators=1, learning_rate=1, max_depth=64, l2=0, **sampling)
    return np.abs(model.fit(X, y).predict(X) - y) < 1e-9


@growths
def test_a_subsampled_tree_is_the_naive_tree_of_its_rows(growth):
    sampling = {"subsample": 0.4, "random_state": 5}
    (X, y), drawn = table(3, 1000), drawn_rows(1000, **sampling)
    settings = {"growth": growth, "max_depth": 3, "min_samples_leaf": 10}
    model = BoostRegressor(n_estimators=1, learning_rate=1, **settings, **sampling).fit(X, y)
    values, _ = NaiveGrower(**settings).fit(X[drawn], y.mean() - y[drawn], np.ones(drawn.sum()))
    np.testing.assert_allclose(model.predict(X[drawn]), y.mean() + values)
    assert model.train_loss_[0] == pytest.approx(np.mean((model.predict(X) - y) ** 2) / 2)


def test_each_seed_and_each_tree_draws_its_own_rows():
    first, second = (drawn_rows(1000, subsample=0.4, random_state=seed) for seed in (0, 1))
    assert (first & second).mean() == pytest.approx(0.16, abs=0.04)
    model = BoostRegressor(n_estimators=200, max_depth=1, subsample=0.4).fit(*table(0, 1000))
    counts = model.trees_to_frame().query("depth == 0")["n_rows"]
    assert counts.mean() == pytest.approx(400, abs=4)
    assert counts.std() == pytest.approx((1000 * 0.4 * 0.6) ** 0.5, rel=0.2)


@growths
def test_a_root_takes_the_strongest_of_the_columns_drawn_for_it(growth):
    X = np.random.default_rng(0).integers(0, 2, (2000, 5)) * [1, 1, 0, 1, 1]
    model = BoostRegressor(
        n_estimators=600, learning_rate=1e-6, max_depth=1, colsample=0.5, growth=growth
    ).fit(X, X @ [4, 3, 0, 2, 1])
    roots = model.trees_to_frame()["feature"].value_counts(normalize=True)
    shares = roots.reindex(model.schema_.feature_names, fill_value=0)
    np.testing.assert_allclose(shares, [3 / 6, 2 / 6, 0, 1 / 6, 0], atol=0.06)


def test_default_sizes_and_the_limit_that_lifts_the_other():
    X, y = table(4, 4000)

    def size(**settings):
        frame = BoostRegressor(n_estimators=1, **settings).fit(X, y).trees_to_frame()
        return frame["depth"].max(), frame["leaf"].count()

    assert size()[0] == size(growth="symmetric")[0] == 6
    assert size(growth="leafwise")[1] == 31
    assert size(growth="leafwise", max_depth=7)[1] > 31
    assert size(max_leaves=100)[1] == 100


def test_a_stretch_with_no_drawn_row_still_reaches_its_leaves(monkeypatch):
    X, y = table(0, 24)
    model = BoostRegressor(n_estimators=40, subsample=0.2, l2=0, min_samples_leaf=1, n_jobs=4)
    monkeypatch.setattr(partition, "_LONGEST_STRETCH", 3)
    model.fit(X, y)
    assert model.train_loss_[-1] == pytest.approx(np.mean((model.predict(X) - y) ** 2) / 2)


def test_large_histograms_grow_the_same_tree_deepest_leaf_first(monkeypatch):
    monkeypatch.setattr(workspace, "_LARGE_HISTOGRAM_BYTES", 0)
    X, y = table(3, 3000)
    for growth in "depthwise", "leafwise", "symmetric":
        check(X, y, {"growth": growth, "max_depth": 5, "min_samples_leaf": 8}, n_jobs=2)
