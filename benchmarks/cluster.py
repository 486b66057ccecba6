"""Fitting on a local Dask cluster: speed beside the peers, and the traffic for each tree."""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from importlib import import_module
from typing import Any

import dask.array as da
import numpy as np
from dask import delayed
from distributed import Client, LocalCluster, wait

from benchmarks.cases import synthetic
from benchmarks.libraries import LIBRARIES, OURS, THREADS
from benchmarks.timing import cell, print_header, print_row, race, seconds, speedup

ROWS = {"4Mx28": 4_000_000}
CASES = [*ROWS, "traffic"]
WIDTH = 28
ESTIMATORS = {
    OURS: ("stagewise", "BoostClassifier"),
    "xgboost": ("xgboost.dask", "DaskXGBClassifier"),
    "lightgbm": ("lightgbm.dask", "DaskLGBMClassifier"),
}
PARTITIONS_PER_WORKER = 4
TRAFFIC_ROWS = 200_000
TRAFFIC_WORKERS = 2, 4, 8
TRAFFIC_TREES = 2, 12  # The difference leaves out what is sent once.


@contextmanager
def cluster_of(n_workers: int) -> Iterator[Client]:
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with (
        LocalCluster(
            n_workers=n_workers, memory_limit=0, silence_logs=logging.ERROR, **options
        ) as cluster,
        Client(cluster) as client,
    ):
        yield client


def dealt_out(client: Client, array: Any) -> Any:
    """The array in equal partitions, as many on each worker."""
    workers = sorted(client.nthreads())
    blocks = np.array_split(array, PARTITIONS_PER_WORKER * len(workers))
    sent = [
        client.scatter(block, workers=[workers[number % len(workers)]], hash=False)
        for number, block in enumerate(blocks)
    ]
    pairs = zip(sent, blocks, strict=True)
    whole = da.concatenate([da.from_delayed(delayed(own), b.shape, b.dtype) for own, b in pairs])
    wait(whole := whole.persist())
    return whole


def build(name: str, X: Any, **options: Any) -> Any:
    module, estimator = ESTIMATORS[name]
    arguments = LIBRARIES[name].arguments(X, "log", **options) | {"n_jobs": 1}
    return getattr(import_module(module), estimator)(**arguments)


def compare(names: list[str], shape: str, repeats: int) -> None:
    case = synthetic(ROWS[shape], WIDTH, test_rows=0)
    X, y = case.X, case.y["log"]
    alone = LIBRARIES[OURS].build(X, "log")
    LIBRARIES[OURS].build(X, "log", trees=2).fit(X, y)
    threaded = min(seconds(partial(alone.fit, X, y)) for _ in range(repeats))
    with cluster_of(THREADS) as client:
        spread = dealt_out(client, X), dealt_out(client, y)
        for name in names:
            build(name, X, trees=2).fit(*spread)
        times = race({name: partial(build(name, X).fit, *spread) for name in names}, repeats)
    columns = [f"{OURS}, {THREADS} threads", *names, "against the peers", "against threads"]
    print_header(f"Seconds to fit on {THREADS} workers of one thread", "case", *columns)
    print_row(
        shape,
        *(f"{value:.2f}" for value in (threaded, *times.values())),
        cell(speedup(times)),
        cell(threaded / times.get(OURS, math.nan), "{:.0%}"),
    )


def received(dask_worker: Any) -> list[float]:
    totals = dask_worker.digests_total
    return [totals[f"stagewise-{what}-received"] for what in ("bytes", "messages")]


def traffic() -> None:
    case = synthetic(TRAFFIC_ROWS, WIDTH, test_rows=0)
    print_header("What the busiest worker receives for each tree", "workers", "MB", "round trips")
    for n_workers in TRAFFIC_WORKERS:
        with cluster_of(n_workers) as client:
            spread, totals = (dealt_out(client, case.X), dealt_out(client, case.y["log"])), []
            for trees in TRAFFIC_TREES:
                build(OURS, case.X, trees=trees).fit(*spread)
                totals.append(np.array(list(client.run(received).values())))
        first, second = totals[0], totals[1] - totals[0]
        n_bytes, n_messages = (second - first).max(axis=0) / np.ptp(TRAFFIC_TREES)
        print_row(str(n_workers), f"{n_bytes / 1e6:.2f}", f"{n_messages:.0f}")


def run(names: list[str], cases: list[str], repeats: int) -> None:
    for case in cases:
        traffic() if case == "traffic" else compare(names, case, repeats)
