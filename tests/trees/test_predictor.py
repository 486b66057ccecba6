import numpy as np
import pytest
from naive import walk
from samples import as_classes, mixed_table, raw_scores
from scipy import sparse

from stagewise import BoostClassifier, BoostRegressor
from stagewise.trees import pieces

# Trees with few distinct questions are answered as a pattern, other small trees by replaying every
# split, and large trees by following nodes.
SHAPES = {
    "stumps": {"max_depth": 1},
    "patterns": {"growth": "symmetric", "max_depth": 8, "l2": 0},
    "replayed": {},
    "most that a byte numbers": {"growth": "leafwise", "max_leaves": 256, "l2": 0},
    "one more": {"growth": "leafwise", "max_leaves": 257, "l2": 0},
    "single leaves": {"min_gain": 1e9},
}


def hard_rows(model, n_rows):
    """New rows, many of them on a threshold or just above it, with gaps and infinities."""
    rng, X = np.random.default_rng(n_rows), mixed_table(9, n_rows)[0]
    frame = model.trees_to_frame()
    for column, name in zip(X.T, model.schema_.feature_names, strict=True):
        cuts = frame["threshold"][frame["feature"] == name].to_numpy(float)
        pool = np.r_[cuts, np.nextafter(cuts, np.inf), np.repeat([np.nan, np.inf, -np.inf, 0], 9)]
        column[:] = np.where(rng.random(n_rows) < 0.4, rng.choice(pool, n_rows), column)
    return X


def check(model, X):
    leaves, terms = walk(model, X)
    expected = (raw_scores(model, X[:1], n_rounds=0) + terms.sum(axis=0).squeeze()).squeeze()
    np.testing.assert_array_equal(model.apply(X), leaves)
    whole = raw_scores(model, X)
    np.testing.assert_allclose(whole, expected, atol=1e-12)
    return whole


@pytest.mark.parametrize("n_classes", [0, 3])
@pytest.mark.parametrize("settings", SHAPES.values(), ids=SHAPES)
def test_every_way_of_walking_agrees_with_the_naive_walk(settings, n_classes):
    X, y = mixed_table(0, 3000)
    model = (BoostClassifier if n_classes else BoostRegressor)(n_estimators=2, **settings)
    model.fit(X, as_classes(y, n_classes) if n_classes else y)
    whole = check(model, rows := hard_rows(model, 1300))
    for n_rows in 1, 2, 24, 25, 127, 129, 256, 257, 1025:
        np.testing.assert_array_equal(raw_scores(model, rows[-n_rows:]), whole[-n_rows:])


@pytest.mark.parametrize("growth", ["symmetric", "leafwise"])
@pytest.mark.parametrize("n_columns", [16, 17, 128, 129])
def test_lone_rows_with_any_number_of_columns_in_use(n_columns, growth):
    """Up to 128, their codes are looked up 16 at a time, with a tree in each vector lane."""
    rng = np.random.default_rng(n_columns)
    X = rng.normal(size=(600, n_columns))
    y = X.sum(axis=1)
    X[rng.random(X.shape) < 0.1] = np.nan
    settings = {"growth": growth, "max_depth": 4, "colsample": 0.02, "random_state": 0}
    model = BoostRegressor(n_estimators=3 * n_columns, **settings).fit(X, y)
    assert np.count_nonzero(model.feature_importances_) == n_columns
    whole = check(model, X[:40])
    np.testing.assert_array_equal(np.ravel([model.predict(row[None]) for row in X[:40]]), whole)


@pytest.fixture(scope="module")
def model():
    return BoostRegressor(n_estimators=8).fit(*mixed_table(0, 2000))


@pytest.mark.parametrize("n_rows", [3, 700])
@pytest.mark.parametrize("dtype", ["f4", "f2", ">f8", "i2", "?"])
def test_arrays_of_any_type_and_layout(model, dtype, n_rows):
    X = mixed_table(1, n_rows, missing=0.1 * ("f" in dtype))[0].astype(dtype)
    expected = check(model, X)
    for view in np.asfortranarray(X), X[::-1, ::-1].copy()[::-1, ::-1], X.repeat(2, 1)[:, ::2]:
        view.flags.writeable = False
        np.testing.assert_array_equal(model.predict(view), expected)


@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_sparse_rows_are_walked_a_piece_at_a_time(monkeypatch, model, kind):
    monkeypatch.setattr(pieces, "_DENSE_CELLS", 2100)
    X = hard_rows(model, 1000)
    np.testing.assert_array_equal(model.predict(kind(X)), model.predict(X))
    np.testing.assert_array_equal(model.apply(kind(X)), model.apply(X))


def test_threads_change_no_bit(many_cores):
    model = BoostRegressor(n_estimators=150, n_jobs=1).fit(*mixed_table(0, 500))
    X = hard_rows(model, 30_000)
    np.testing.assert_array_equal(model.predict(X), model.set_params(n_jobs=8).predict(X))


def test_more_thresholds_on_a_feature_than_a_byte_can_rank():
    model = BoostRegressor(warm_start=True, max_leaves=200, l2=0)
    for rounds in range(1, 6):
        X, y = mixed_table(rounds, 2000, 1)
        model.set_params(n_estimators=rounds).fit(X, y)
    cuts = model.trees_to_frame()["threshold"].dropna().unique()
    assert len(cuts) > 2 * 254
    check(model, np.r_[cuts, np.nextafter(cuts, np.inf), np.nan][:, None])


def test_a_table_too_wide_for_the_short_cut():
    X, y = mixed_table(0, 100, 3000)
    model = BoostRegressor(n_estimators=2, max_depth=3).fit(X, y)
    whole = check(model, X)
    for n_rows in 1, 2, 3:
        np.testing.assert_array_equal(model.predict(X[:n_rows]), whole[:n_rows])
