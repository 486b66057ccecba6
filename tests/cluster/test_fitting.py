import gc
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import LinearRegression

from stagewise import (
    AdaBoostClassifier,
    AdaBoostRegressor,
    BoostClassifier,
    BoostRanker,
    BoostRegressor,
    load,
)
from stagewise.cli import run
from stagewise.losses import Quantile

FEW = {"n_estimators": 4, "max_depth": 4}
CASES = {
    "squared": (BoostRegressor(**FEW), "y"),
    "sampled": (BoostClassifier(subsample=0.5, colsample=0.7, **FEW), "sign", "weights"),
    "classes": (BoostClassifier(class_weight="balanced", **FEW), "grade"),
    "line search": (BoostRegressor(loss="huber", step="line_search", **FEW), "y", "weights"),
    "leaf search": (BoostClassifier(step="leaf_search", growth="symmetric", **FEW), "sign"),
    "median": (BoostRegressor(loss="absolute", l2=0, **FEW), "count"),
    "quantiles": (BoostRegressor(loss=Quantile([0.1, 0.8]), **FEW), "y", "weights"),
    "exposure": (BoostRegressor(loss="poisson", growth="leafwise", **FEW), "count", "offset"),
    "own loss": (BoostRegressor(loss=lambda y, f: np.abs(y - f) ** 1.5, **FEW), "y", "offset"),
    "certifiable": (BoostClassifier(certifiable=True, min_samples_leaf=9, **FEW), "sign"),
    "stumps": (AdaBoostClassifier(n_estimators=5, variant="real"), "sign", "weights"),
    "samme": (AdaBoostClassifier(**FEW), "grade"),
    "r2": (AdaBoostRegressor(**FEW), "y", "weights"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_model_is_that_of_one_machine(case, rows, spread, assert_same):
    model, target, *extras = CASES[case]
    given = {"sample_weight" if name == "weights" else name: rows[name] for name in extras}
    expected = clone(model).fit(rows["X"], rows[target], **given)
    given = {name: spread(value) for name, value in given.items()}
    assert_same(clone(model).fit(spread(rows["X"]), spread(rows[target]), **given), expected)


@pytest.mark.parametrize("case", ["quantiles", "samme"])
def test_a_worker_may_have_no_row_of_any_weight(case, rows, spread, assert_same):
    model, target, *_ = CASES[case]
    X, y, weights = rows["X"], rows[target], 1.0 * (np.arange(len(rows["X"])) >= 50)
    expected = clone(model).fit(X, y, weights)
    assert_same(clone(model).fit(spread(X, [50], 2), y, weights), expected)


def test_two_fits_can_share_the_workers(rows, spread, assert_same):
    X, y, model = spread(rows["X"]), rows["y"], CASES["line search"][0]
    with ThreadPoolExecutor(2) as pool:
        assert_same(*pool.map(lambda own: own.fit(X, y), [clone(model), clone(model)]))


@pytest.mark.parametrize("n_workers", [1, 2])
def test_arguments_may_be_cut_differently(n_workers, spread, assert_same):
    rng = np.random.default_rng(1)
    X, weights = rng.normal(size=(70_000, 3)), rng.random(70_000)  # Bins come from a sample.
    y = X[:, 0] + rng.normal(size=len(X))
    model = BoostRegressor(**FEW)
    wide = spread(X, [7, 66_000], n_workers).rechunk({1: 2})
    assert_same(clone(model).fit(wide, spread(y, [50_000]), weights), model.fit(X, y, weights))


@pytest.mark.parametrize(("metric", "cuts"), [(None, [200]), ("auc", [9, 20]), ("accuracy", None)])
def test_early_stopping_with_some_workers_short_of_validation_rows(
    metric, cuts, rows, spread, assert_same
):
    X, y = rows["X"], rows["sign"]
    model = BoostClassifier(n_estimators=50, learning_rate=1, patience=2, metric=metric)
    X_val, y_val = X[2500:], y[2500:]
    expected = clone(model).fit(X[:2500], y[:2500], X_val=X_val, y_val=y_val)
    if cuts:
        X_val, y_val = spread(X_val, cuts), spread(y_val, cuts)
    model.fit(spread(X[:2500], [5, 99]), y[:2500], X_val=X_val, y_val=y_val)
    assert model.n_estimators_ < 40
    assert_same(model, expected)


def test_callbacks_run_on_the_client_and_a_warm_start_continues(rows, spread, assert_same):
    X, y, seen = rows["X"], rows["y"], []

    def stop_at_two(progress):
        seen.append(progress.train_loss)
        return progress.n_rounds == 2

    model, expected = (BoostRegressor(warm_start=True, **FEW) for _ in range(2))
    model.fit(spread(X), y, callbacks=[stop_at_two])
    assert seen == model.train_loss_.tolist()
    expected.fit(X, y, callbacks=[stop_at_two])
    assert_same(model.fit(spread(X), y), expected.fit(X, y))


@pytest.mark.parametrize(
    ("loss", "n_targets"), [("squared", 1), ("squared", 2), (Quantile([0.1, 0.9]), 1)]
)
def test_automatic_mode_learns_alike_on_any_partitions(loss, n_targets, rows, spread, assert_same):
    X, y = rows["numbers"], rows["y"]
    y = y if n_targets == 1 else np.column_stack([y, 1e-3 * y + 1e-3 * np.sin(1e4 * y)])
    model = BoostRegressor(loss=loss, patience=3, learning_rate=0.5)
    first = clone(model).fit(spread(X), y)
    assert first.score(X, y) > 0.3
    assert_same(first, model.fit(spread(X, [1000], 1), y))


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (BoostRegressor(estimator=LinearRegression()), {}, "estimator is not supported"),
        (AdaBoostRegressor(LinearRegression()), {}, "estimator other than .* not supported"),
        (BoostRegressor(loss="cox"), {}, "Cox.* not supported"),
        (BoostRanker(), {"groups": [0] * 9}, "LambdaMART.* not supported"),
        (BoostRegressor(), {"groups": [0] * 9}, "groups is not supported"),
        (BoostRegressor(max_depth=0), {}, "max_depth must be"),
        (BoostRegressor(), {"y_val": [0]}, "need X_val"),
    ],
)
def test_refusals_come_before_any_work(model, arguments, message):
    # There is no cluster here, and computing the array would fail.
    X = da.zeros((9, 2)).map_blocks(lambda _: 1 / 0, meta=np.zeros((0, 0)))
    with pytest.raises(ValueError, match=message):
        model.fit(X, np.zeros(9), **arguments)


@pytest.mark.parametrize("options", [["--certify"], ["--patience", "2", "--weight", "w"]])
def test_the_command_line_sends_a_folder_to_the_cluster(
    options, client, parquet_folder, tmp_path, assert_same
):
    models = []
    for more in [], ["--scheduler", client.scheduler.address]:
        plain = ["--target", "y", "--n-estimators", "4", "-o", str(tmp_path / "fitted")]
        assert run(["fit", str(parquet_folder[0]), *plain, *options, *more]) == 0
        models.append(load(tmp_path / "fitted"))
    assert_same(*models)


def leftovers(client):
    """The tasks, mailboxes and handlers that the cluster still has, after a moment to tidy up."""

    def on_worker(dask_worker):
        from stagewise.cluster.post import MAILBOXES

        handlers = [name for name in dask_worker.handlers if "stagewise" in name]
        return [*dask_worker.state.tasks, *MAILBOXES, *handlers]

    for _ in range(100):
        found = [item for own in client.run(on_worker).values() for item in own]
        if not found:
            break
        gc.collect()
        time.sleep(0.1)
    return found


def test_bad_input_on_one_worker_is_reported(client, rows):
    X, y = da.from_array(rows["numbers"], chunks=(500, 3)), rows["y"].copy()
    y[-1] = np.nan
    with pytest.raises(ValueError, match="y contains missing values"):
        BoostRegressor(**FEW).fit(X, y)
    with pytest.raises(ValueError, match="y has 10 rows, but X has 3,000"):
        BoostRegressor(**FEW).fit(X, y[:10])
    with pytest.raises(TypeError, match="dense NumPy blocks"):
        BoostRegressor(**FEW).fit(X.map_blocks(sparse.csr_array), y)
    assert leftovers(client) == []


def test_an_interrupted_fit_leaves_nothing_behind(client, rows):
    def interrupt(progress):
        raise KeyboardInterrupt

    X = dd.from_pandas(rows["X"], npartitions=6)
    with pytest.raises(KeyboardInterrupt) as kept:
        BoostRegressor(n_estimators=10**6).fit(X, rows["y"], callbacks=[interrupt])
    assert leftovers(client) == []
    assert kept.traceback  # Its frames must not hold on to the rows.


def killer(client, seen, position):
    """A callback that kills a worker after the third round."""
    victim = sorted(client.run(os.getpid).items())[position][1]

    def kill(progress):
        seen.append(progress.n_rounds)
        if progress.n_rounds == 3:
            os.kill(victim, signal.SIGKILL)

    return kill


def test_a_fit_resumes_after_a_worker_is_killed(client, rows, spread, assert_same):
    X, y, seen = rows["X"], rows["y"], []
    model = BoostRegressor(n_estimators=6, subsample=0.8, step="line_search")
    expected = clone(model).fit(X, y)
    assert_same(model.fit(spread(X), spread(y), callbacks=[killer(client, seen, 0)]), expected)
    assert seen == [1, 2, 3, 4, 5, 6]


def test_a_fit_fails_if_lost_rows_cannot_be_rebuilt(client, rows):
    workers = sorted(client.nthreads())
    blocks = np.array_split(rows["numbers"], len(workers))
    sent = [client.scatter(b, workers=[w]) for b, w in zip(blocks, workers, strict=True)]
    X = da.concatenate([da.from_delayed(own, blocks[0].shape, float) for own in sent])
    with pytest.raises(RuntimeError, match="cannot compute again"):
        BoostRegressor(n_estimators=9).fit(X, rows["y"], callbacks=[killer(client, [], 1)])
