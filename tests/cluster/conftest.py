from itertools import pairwise

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from model_files import unpack

N_ROWS = 3000


@pytest.fixture(scope="module")
def client():
    options = {"threads_per_worker": 1, "dashboard_address": None, "host": "127.0.0.1"}
    with LocalCluster(n_workers=3, silence_logs=50, **options) as cluster, Client(cluster) as own:
        yield own


@pytest.fixture(scope="session")
def rows():
    """A frame with every kind of column, and things to predict and weigh it by."""
    rng = np.random.default_rng(0)
    numbers = rng.normal(size=(N_ROWS, 3))
    towns = rng.zipf(1.4, N_ROWS) % 500
    X = pd.DataFrame(
        {
            "a": numbers[:, 0].astype(np.float32),
            "b": np.where(rng.random(N_ROWS) < 0.1, np.nan, numbers[:, 1]),
            "late gaps": np.where(np.arange(N_ROWS) > N_ROWS - 5, np.nan, numbers[:, 2]),
            "town": pd.Series([f"t{town}" for town in towns]).mask(np.arange(N_ROWS) < 400),
            "day": pd.Timestamp("2020") + pd.to_timedelta(np.arange(N_ROWS) // 2, unit="h"),
            "serial": 2**60 + rng.integers(0, 100, N_ROWS),
            "flag": numbers[:, 0] > 1,
        }
    )
    y = numbers[:, 0] * numbers[:, 1] + towns % 3 + rng.normal(size=N_ROWS)
    weights = rng.exponential(size=N_ROWS) * (rng.random(N_ROWS) > 0.1) * (np.arange(N_ROWS) > 0)
    # The class "high" is only in the last rows, so some workers never see it.
    grade = np.where(y < 1, "low", np.where(np.arange(N_ROWS) > 2500, "high", "middle"))
    extras = {"y": y, "sign": y > 1, "count": np.floor(np.abs(y)), "grade": grade.astype(object)}
    return {"X": X, "numbers": numbers, "weights": weights, "offset": numbers[:, 2] / 9, **extras}


@pytest.fixture
def spread(client):
    """Cut a value at these rows, and deal the parts out to the workers in turn."""

    def spread(value, cuts=(1, 1, 900, 2990, 2995), n_workers=3):
        workers, ends = sorted(client.nthreads())[:n_workers], [0, *cuts, len(value)]
        parts = [
            client.submit(
                lambda part: part,
                value[start:end],
                workers=[workers[number % len(workers)]],
                allow_other_workers=True,
                pure=False,
            )
            for number, (start, end) in enumerate(pairwise(ends))
        ]
        if isinstance(value, pd.DataFrame):
            return dd.from_delayed(parts, meta=value[:0], verify_meta=False)
        shapes = [(size, *value.shape[1:]) for size in np.diff(ends)]
        pairs = zip(parts, shapes, strict=True)
        return da.concatenate([da.from_delayed(*pair, dtype=value.dtype) for pair in pairs])

    return spread


@pytest.fixture
def assert_same(tmp_path):
    """Compare everything that two models would save, bit for bit."""

    def contents(model):
        model.save(tmp_path / "model")
        header, arrays = unpack(tmp_path / "model")
        return {name: repr(header[name]) for name in header} | {
            name: array.tobytes() for name, array in arrays.items()
        }

    def assert_same(first, second):
        first, second = contents(first), contents(second)
        assert [name for name in first | second if first.get(name) != second.get(name)] == []

    return assert_same
