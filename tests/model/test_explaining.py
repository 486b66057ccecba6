import numpy as np
import pytest
from samples import as_classes, mixed_table, raw_scores
from shapley import brute_force

from stagewise import AdaBoostClassifier, BoostClassifier, BoostRegressor

MODELS = {
    "stumps": (BoostRegressor(n_estimators=8, max_depth=1), 0),
    "depthwise": (BoostRegressor(n_estimators=4, max_depth=6), 0),
    "leafwise": (
        BoostClassifier(n_estimators=3, growth="leafwise", max_leaves=60, max_depth=20),
        2,
    ),
    "symmetric": (BoostRegressor(n_estimators=4, growth="symmetric", max_depth=6), 0),
    "classes": (BoostClassifier(n_estimators=3, max_depth=3), 4),
    "two votes": (AdaBoostClassifier(n_estimators=6, max_depth=2), 2),
    "many votes": (AdaBoostClassifier(n_estimators=6, max_depth=3), 5),
    "voting stumps": (AdaBoostClassifier(n_estimators=9), 7),
    "real": (AdaBoostClassifier(n_estimators=4, max_depth=2, variant="real"), 2),
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("n_rows", [1, 90])
def test_values_are_shapley_values_and_add_up(name, n_rows):
    (model, n_classes), (X, y) = MODELS[name], mixed_table(0, 400)
    model.fit(X, as_classes(y, n_classes) if n_classes else y)
    rows = mixed_table(1, n_rows)[0]
    found, expected = model.explain(rows), brute_force(model._trees, rows)[0]
    np.testing.assert_allclose(
        found.values, expected if n_classes > 2 else expected[..., 0], 0, 1e-12
    )
    np.testing.assert_allclose(found.base + found.values.sum(1), raw_scores(model, rows), 0, 1e-12)
    np.testing.assert_allclose(found.base[0], raw_scores(model, X).mean(axis=0), 0, 1e-12)
