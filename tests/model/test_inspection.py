import numpy as np
import pandas as pd
import pytest
from samples import as_classes, mixed_table, raw_scores

from stagewise import BoostClassifier, BoostRegressor

X, Y = mixed_table(0, 500)


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_the_trees_add_up_to_the_model(n_classes):
    model = (BoostClassifier if n_classes else BoostRegressor)(n_estimators=4)
    model.fit(X, as_classes(Y, n_classes) if n_classes else Y)
    scores = raw_scores(model, X, n_rounds=0).reshape(len(X), -1)
    for tree, leaves in zip(model.estimators_, model.apply(X).T, strict=True):
        np.testing.assert_array_equal(tree.apply(X), leaves)
        assert set(leaves) == set(range(tree.n_leaves))
        terms = tree.coefficient * tree.predict(X).reshape(len(X), -1)
        scores[:, tree.output : tree.output + terms.shape[1]] += terms
    np.testing.assert_allclose(scores.squeeze(), raw_scores(model, X))


def test_the_frame_counts_rows_and_gains_are_falls_in_loss():
    model = BoostRegressor(n_estimators=3, learning_rate=1, l2=0, growth="leafwise").fit(X, Y)
    frame = model.trees_to_frame()
    falls = -np.diff([Y.var() / 2, *model.train_loss_]) * len(Y)
    np.testing.assert_allclose(frame.groupby("tree")["gain"].sum(), falls, rtol=1e-4)
    for (_, nodes), reached in zip(frame.groupby("tree"), model.apply(X).T, strict=True):
        leaves = nodes.dropna(subset="leaf").sort_values("leaf")
        np.testing.assert_array_equal(leaves["n_rows"], np.bincount(reached))
        children, parents = nodes[1:], nodes.iloc[nodes["parent"][1:]]
        np.testing.assert_array_equal(children["depth"], parents["depth"] + 1)
        assert nodes["n_rows"].iloc[0] == nodes["curvature"].iloc[0] == len(X)


def test_importances_are_shares_of_explained_variance_by_input_column():
    grid = np.indices((3, 2, 2, 40)).reshape(4, -1)
    frame = pd.DataFrame({"text": np.array(list("abc"))[grid[0]], "flag": grid[1] > 0, "idle": 1})
    effects = [np.array([0.0, 3, 1])[grid[0]], 2.0 * grid[1], 0 * grid[2]]
    model = BoostRegressor(n_estimators=60, max_depth=2).fit(frame, sum(effects))
    variances = np.var(effects, axis=1)
    np.testing.assert_allclose(model.feature_importances_, variances / variances.sum(), atol=0.02)
