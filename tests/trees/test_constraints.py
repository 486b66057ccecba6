import numpy as np
import pandas as pd
import pytest

from stagewise import BoostClassifier, BoostRegressor
from stagewise.losses import Quantile


def wavy(n_rows=1500):
    """A target that pulls against the constraints."""
    random = np.random.default_rng(0)
    X = random.uniform(0, 1, (n_rows, 4))
    y = (
        4
        + 3 * X[:, 0]
        + np.sin(12 * X[:, 0] * X[:, 2])
        - 2 * X[:, 1]
        + np.cos(9 * X[:, 1] + X[:, 3])
    )
    X[random.random(X.shape) < 0.05] = np.nan
    return X, np.abs(y + random.normal(0, 0.5, n_rows))


def curves(predict, X, column):
    """Predictions along one column for 60 rows, as (row, position, output)."""
    grid = np.repeat(X[:60], 80, axis=0)
    grid[:, column] = np.tile(np.linspace(-0.1, 1.1, 80), 60)
    return predict(grid).reshape(60, 80, -1)


@pytest.mark.parametrize("growth", ["depthwise", "leafwise", "symmetric"])
@pytest.mark.parametrize("step", ["auto", "line_search", "leaf_search"])
@pytest.mark.parametrize("loss", ["squared", "poisson", "huber", Quantile([0.1, 0.9])])
def test_monotone_constraints_hold_exactly(loss, step, growth):
    X, y = wavy()
    settings = {
        "n_estimators": 15,
        "learning_rate": 0.5,
        "subsample": 0.8,
        "l1": 0.1 * (step != "auto"),
    }
    model = BoostRegressor(loss=loss, step=step, growth=growth, monotone={0: 1, 1: -1}, **settings)
    model.fit(X, y)
    rising, falling = curves(model.predict, X, 0), curves(model.predict, X, 1)
    assert np.diff(rising, axis=1).min() >= 0
    assert np.diff(falling, axis=1).max() <= 0
    assert np.mean(rising[:, -1] - rising[:, 0]) > 1


def test_a_true_constraint_costs_nothing():
    random = np.random.default_rng(1)
    X = pd.DataFrame(random.normal(size=(6000, 2)), columns=["age", "other"])
    y = random.random(6000) < 1 / (1 + np.exp(-2 * X.age - np.sin(3 * X.other)))
    free, held = (
        BoostClassifier(n_estimators=60, monotone=monotone).fit(X[:2000], y[:2000])
        for monotone in (None, {"age": 1})
    )
    assert held.score(X[2000:], y[2000:]) >= free.score(X[2000:], y[2000:])


@pytest.mark.parametrize("growth", ["depthwise", "leafwise"])
@pytest.mark.parametrize("step", ["newton", "line_search", "leaf_search"])
def test_every_branch_keeps_to_one_group(growth, step):
    X, y = wavy()
    model = BoostRegressor(
        n_estimators=10, growth=growth, step=step, colsample=0.7, interactions=[[0, 1], [1, 2]]
    )
    branches = {}
    for node in model.fit(X, y).trees_to_frame().itertuples():
        above = branches.get((node.tree, node.parent), frozenset()) if node.depth else frozenset()
        branches[node.tree, node.node] = above | ({node.feature} if pd.isna(node.leaf) else set())
    groups = {"x0", "x1"}, {"x1", "x2"}, {"x3"}
    assert all(any(branch <= group for group in groups) for branch in branches.values())
    assert frozenset(groups[0]) in branches.values()


@pytest.mark.parametrize("group", [range(5), range(5, 14), range(14, 41), range(1, 41, 9)])
def test_a_tree_is_that_of_its_roots_group_alone(group):
    rng, group = np.random.default_rng(0), list(group)
    X = rng.normal(size=(2000, 41))
    X[:, ::4] = X[:, ::4] > 0
    y = 3 * X[:, group[1]] + np.sin(2 * X).sum(axis=1) / 3
    settings = {"n_estimators": 2, "max_depth": 4, "min_samples_leaf": 20}
    whole = BoostRegressor(interactions=[group], **settings).fit(X, y)
    alone = BoostRegressor(**settings).fit(X[:, group], y)
    np.testing.assert_array_equal(whole.predict(X), alone.predict(X[:, group]))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotone": {"town": 1}}, "category column 'town'"),
        ({"monotone": {"height": 1}}, "'height', which is not"),
        ({"monotone": {"age": 2}}, "1, -1 or 0"),
        ({"monotone": {"age": 1}, "loss": "gaussian"}, "one score per row"),
        ({"interactions": [["age"]], "growth": "symmetric"}, "interactions needs"),
        ({"interactions": ["age"]}, "list of lists"),
    ],
)
def test_what_cannot_be_honoured_is_refused(settings, message):
    X = pd.DataFrame({"age": np.arange(40), "town": ["a", "b"] * 20})
    with pytest.raises(ValueError, match=message):
        BoostRegressor(n_estimators=2, **settings).fit(X, np.arange(40.0))
