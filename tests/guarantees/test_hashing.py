import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from stagewise import BoostRegressor
from stagewise.data import as_table
from stagewise.guarantees.hashing import row_hashes


def hasher(X, **settings):
    y = np.arange(len(X)) % 2
    schema = BoostRegressor(n_estimators=1, **settings).fit(X, y).schema_
    return lambda table, targets=y: row_hashes(schema, as_table(table), targets)


def frame(X):
    return pd.DataFrame(X, columns=list("abcdefghi"))


@pytest.mark.parametrize(
    "convert",
    [
        lambda X: X.astype(np.float32),
        lambda X: np.where(X == 0, -0.0, np.where(np.isnan(X), -np.nan, X)),
        np.asfortranarray,
        np.ndarray.tolist,
        np.ma.masked_invalid,
        sparse.csr_array,
        sparse.csc_matrix,
        lambda X: frame(X)[list("dbcaefgih")],
        lambda X: frame(X).assign(unused="text"),
        lambda X: pl.from_pandas(frame(X)),
        lambda X: pa.table(frame(X)),
    ],
)
def test_the_container_does_not_matter(convert):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 9)) * rng.choice([0, 1, np.nan], (300, 9))
    hashes = hasher(frame(X))
    np.testing.assert_array_equal(hashes(convert(X)), hashes(X))


def test_different_rows_get_different_and_even_hashes():
    X = np.indices([6] * 7).reshape(7, -1).T  # Small integers, over several chunks of rows.
    hashes = hasher(X)
    found = hashes(X)
    assert len(np.unique(found)) > 0.999 * len(X)
    np.testing.assert_allclose(np.bincount(found >> 28), len(X) / 16, rtol=0.05)
    np.testing.assert_array_equal(found, hashes(X.astype(float)))
    assert not (found == hashes(X, np.full(len(X), 2))).any()


def test_categories_and_dates_count_by_their_values():
    table = pd.DataFrame(
        {
            "id": [f"row {i}" for i in range(100)],
            "code": np.arange(100) % 3,
            "day": np.datetime64("2024-01-01", "s") + np.arange(100) % 2 * 86_400,
        }
    )
    hashes = hasher(table, categorical=["code"])
    assert len(np.unique(hashes(table))) == 100
    other = table.astype({"id": "category", "code": str, "day": "M8[ns]"})
    np.testing.assert_array_equal(hashes(other), hashes(table))
    np.testing.assert_array_equal(hashes(pl.from_pandas(table)), hashes(table))
    assert not (hashes(table.assign(day=table["day"] + pd.Timedelta("1D"))) == hashes(table)).any()


@pytest.mark.parametrize("width", [(), (2,)])
def test_a_row_hashes_alike_among_few_rows_and_many(width):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(3000, 9)).astype(np.float32), rng.normal(size=(3000, *width))
    hashes = hasher(X)
    np.testing.assert_array_equal(hashes(X[:5], y[:5]), hashes(X, y)[:5])
