"""The same data and seed give the same bits, whatever the threads, storage or processor."""

import hashlib

import numpy as np
import pytest
from samples import as_classes, fingerprint, mixed_table, raw_scores
from scipy import sparse

from stagewise import AdaBoostClassifier, AdaBoostRegressor, BoostClassifier, BoostRegressor

pytestmark = pytest.mark.usefixtures("many_cores")

SAMPLED = {"subsample": 0.7, "colsample": 0.6, "random_state": 3}
CASES = {  # Rows, columns, classes and settings.
    "plain": (6000, 12, 0, {}),
    "long": (140_000, 3, 2, SAMPLED),
    "wide": (300, 400, 2, {"growth": "leafwise", "min_samples_leaf": 3, **SAMPLED}),
    "symmetric": (5000, 37, 3, {"growth": "symmetric", "l1": 0.5, **SAMPLED}),
    "uneven weights": (5000, 9, 0, {"growth": "leafwise"}),
    "constrained": (5000, 8, 2, {"monotone": {0: 1, 2: -1}, "interactions": [[0, 1], [2, 3, 4]]}),
    "line search": (5000, 8, 3, {"step": "line_search", **SAMPLED}),
    "leaf search": (5000, 8, 0, {"loss": "absolute", **SAMPLED}),
}
cases = pytest.mark.parametrize("case", CASES)


def problem(case, **options):
    n_rows, n_columns, n_classes, settings = CASES[case]
    X, y = mixed_table(0, n_rows, n_columns)
    X[:, -1] = X[:, 0]  # Ties between columns must be broken the same way too.
    weights = 10.0 ** (12 * (np.arange(n_rows) == 7)) if case == "uneven weights" else None
    kind = BoostClassifier if n_classes else BoostRegressor
    model = kind(n_estimators=4, **settings, **options)
    return model, X, as_classes(y, n_classes) if n_classes else y, weights


@cases
def test_any_number_of_threads(case, tmp_path):
    found = set()
    for n_jobs in 1, 2, 3, 8:
        model, X, y, weights = problem(case, n_jobs=n_jobs)
        model.fit(X, y, weights, X_val=X[:1500:3], y_val=y[:1500:3])
        found.add(fingerprint(model, tmp_path / "model"))
    assert len(found) == 1


@pytest.mark.parametrize("n_classes", [0, 2, 5])
def test_adaboost_on_any_number_of_threads_and_on_sparse_rows(n_classes):
    X, y = mixed_table(0, 5000, 12)
    kind = AdaBoostClassifier if n_classes else AdaBoostRegressor
    y, found = as_classes(y, n_classes) if n_classes else y, set()
    for n_jobs, rows in (1, X), (3, X), (8, X), (2, sparse.csr_array(X)):
        model = kind(n_estimators=6, max_depth=3, n_jobs=n_jobs, random_state=0).fit(rows, y)
        found.add(raw_scores(model, X).tobytes())
    assert len(found) == 1


@cases
def test_sparse_and_dense(case):
    model, X, y, weights = problem(case, n_jobs=3)
    expected = raw_scores(model.fit(X, y, weights), X)
    model.fit(sparse.csr_array(X), y, weights)
    np.testing.assert_array_equal(raw_scores(model, X), expected)


@cases
def test_a_warm_start_and_one_fit(case, tmp_path):
    model, X, y, weights = problem(case)
    expected = fingerprint(model.fit(X, y, weights), tmp_path / "model")
    model.set_params(n_estimators=1).fit(X, y, weights)
    model.set_params(n_estimators=4, warm_start=True).fit(X, y, weights)
    assert fingerprint(model, tmp_path / "model") == expected


def digests(path):
    """Of each case's saved model and of its raw scores."""
    found = []
    for case in CASES:
        model, X, y, weights = problem(case)
        scores = raw_scores(model.fit(X, y, weights), X).tobytes()
        found += fingerprint(model, path), hashlib.sha256(scores).hexdigest()
    return found


def test_another_process_compiled_for_this_machine(python, tmp_path):
    """`make test` also runs this from code that is bounds-checked, or for another processor."""
    usual = dict.fromkeys(["NUMBA_CPU_NAME", "NUMBA_CPU_FEATURES", "NUMBA_BOUNDSCHECK"])
    printed = python("from test_determinism import digests; print(*digests('model'))", **usual)
    assert printed.split() == digests(tmp_path / "model")
