from dataclasses import replace

import numpy as np
import pytest

from stagewise import BoostClassifier
from stagewise.boosting.dataset import Dataset
from stagewise.data import as_table
from stagewise.guarantees.training import certify_training, check_certifiable, reserve
from stagewise.theory import stump_certificate, tree_certificate


def fitted(**settings):
    """Three yes-or-no columns, which allow one split each."""
    rng = np.random.default_rng(0)
    X = rng.integers(0, 2, (2000, 3))
    y = (X @ [3, -2, 1] + rng.normal(size=2000) > 0.5).astype(int)
    return BoostClassifier(learning_rate=0.5, **settings).fit(X, y), Dataset(as_table(X), y), X, y


@pytest.mark.parametrize(("n_rows", "count"), [(20, 2), (5000, 500), (10**6, 10_000)])
def test_the_reserve_is_a_seeded_tenth_up_to_a_limit(n_rows, count):
    rows = reserve(n_rows, 1)
    assert len(np.unique(rows)) == count
    assert rows.tolist() == reserve(n_rows, 1).tolist() != reserve(n_rows, 2).tolist()


def test_trees_are_charged_for_their_leaves_and_judged_on_unreserved_rows():
    model, rows, X, y = fitted(n_estimators=4, max_depth=2)
    certify_training(model._state, rows, np.arange(200), 6, stumps=False)
    steps = np.diff([model.decision_function(X, n_rounds=n) for n in range(5)], axis=0)
    steps[0] = model.decision_function(X, n_rounds=1)
    leaves = model.apply(X).T
    values = [s[np.unique(own, return_index=True)[1]] for s, own in zip(steps, leaves, strict=True)]
    expected = tree_certificate(model.margins(X[200:], y[200:]), np.concatenate(values), 4, 6)
    assert model.certificate_.n == 1800
    assert model.certificate_.details == pytest.approx(expected.details)
    assert model.certificate_.bound == pytest.approx(expected.bound)


def test_repeated_stumps_are_merged():
    model, rows, X, y = fitted(n_estimators=30, max_depth=1)
    certify_training(model._state, rows, np.arange(200), 6, stumps=True)
    rules = np.column_stack([2 * X - 1, np.ones(len(X))])
    coefficients = np.linalg.lstsq(rules, model.decision_function(X))[0]
    expected = stump_certificate(model.margins(X[200:], y[200:]), coefficients, 7)
    assert model.certificate_.details == pytest.approx(expected.details)
    assert model.certificate_.classical.bound == pytest.approx(expected.classical.bound)


@pytest.mark.parametrize(("n_splits", "stumps"), [(6, True), (2, False)])
def test_a_model_outside_the_counted_family_is_refused(n_splits, stumps):
    model, rows, *_ = fitted(n_estimators=4, max_depth=3)
    with pytest.raises(ValueError, match="count"):
        certify_training(model._state, rows, np.arange(200), n_splits, stumps)


@pytest.mark.parametrize(
    ("extras", "arguments", "message"),
    [
        ({}, {"n_classes": None}, "for classifiers"),
        ({}, {"n_classes": 3}, "two classes"),
        ({}, {"warm_start": True}, "warm_start"),
        ({}, {"foreign_learner": True}, "built-in trees"),
        ({}, {"n_rows_given": 31}, "of zero"),
        ({"groups": np.arange(30)}, {}, "groups"),
        ({"offset": np.zeros((30, 1))}, {}, "offset"),
        ({"table": as_table(np.eye(9))}, {"n_rows_given": 9}, "at least 20 rows"),
    ],
)
def test_what_the_bound_does_not_cover_is_refused(extras, arguments, message):
    rows = Dataset(as_table(np.eye(30)), np.arange(30) % 2, weights=np.arange(1.0, 31))
    covered = {"n_rows_given": 30, "n_classes": 2}
    check_certifiable(rows, **covered)
    with pytest.raises(ValueError, match=message):
        check_certifiable(replace(rows, **extras), **covered | arguments)
