import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from stagewise.data import Guide, Schema, as_table

NO_TARGETS = Guide(lambda: pytest.fail("numeric columns need no targets"))
VALUES = np.random.default_rng(0).integers(0, 4, (12, 3)).astype(float)
NAMES = ["a", "b", "c"]


def features(X):
    return Schema.fit(as_table(X), NO_TARGETS)[1]


class Convertible:
    def __array__(self, dtype=None, copy=None):
        return VALUES


def unaligned(values):
    return np.frombuffer(b"\0" + values.tobytes(), offset=1).reshape(values.shape)


@pytest.mark.parametrize(
    "X",
    [
        *(VALUES.astype(t) for t in ["f2", "f4", ">f8", "g", "i1", ">i4", "i8", "u8", "O", "U"]),
        unaligned(VALUES),
        VALUES.view(np.matrix),
        np.ma.masked_array(VALUES),
        np.rec.fromarrays(VALUES.T, names=NAMES),
        VALUES.tolist(),
        Convertible(),
        dict(zip(NAMES, VALUES.T.tolist(), strict=True)),
        pd.DataFrame(VALUES),
        pd.DataFrame(VALUES, columns=["a", "a", 3]),
        pd.DataFrame(VALUES).astype({0: "Int8", 1: "float32[pyarrow]", 2: "Sparse[float]"}),
        pl.DataFrame(VALUES, NAMES),
        pl.DataFrame(VALUES, NAMES).cast(pl.Int128),
        pa.table(list(VALUES.T), NAMES),
        pa.record_batch(list(VALUES.T), NAMES),
    ],
)
def test_every_container_gives_the_same_native_floats(X):
    blocks = features(X)
    assert all(b.dtype in (np.float32, np.float64) and b.flags.aligned for b in blocks)
    assert all(type(block) is np.ndarray for block in blocks)
    np.testing.assert_array_equal(np.hstack(blocks), VALUES)
    rows = np.array([5, 0, 5])
    np.testing.assert_array_equal(np.hstack(features(as_table(X).take(rows))), VALUES[rows])


@pytest.mark.parametrize("X", [VALUES, np.asfortranarray(VALUES, "f4"), VALUES[::-2, ::2]])
def test_float_arrays_are_not_copied(X):
    (block,) = features(X)
    assert np.shares_memory(block, X)


def test_float_columns_of_large_frames_are_not_copied(monkeypatch):
    monkeypatch.setattr("stagewise.data.containers._CHEAP_COPY", VALUES.size - 1)
    columns = dict(zip(NAMES, VALUES.T.copy(), strict=True))
    for frame in pd.DataFrame(columns, copy=False), pa.table(columns), pl.DataFrame(columns):
        for block, column in zip(features(frame), columns.values(), strict=True):
            assert np.shares_memory(block, column)
    (block,) = features(pd.DataFrame(VALUES, copy=False))
    assert np.shares_memory(block, VALUES)


@pytest.mark.parametrize("dtype", [float, int, np.int8, object])
def test_masked_entries_are_missing(dtype):
    X = np.ma.masked_array(VALUES.astype(dtype), VALUES == 2)
    np.testing.assert_array_equal(np.hstack(features(X)), np.where(VALUES == 2, np.nan, VALUES))


@pytest.mark.parametrize("layout", ["csr", "csc", "coo", "lil", "dok", "dia", "bsr"])
@pytest.mark.parametrize("container", [sparse.coo_array, sparse.coo_matrix])
def test_sparse_formats_become_float_csr(layout, container):
    matrix = features(container(VALUES.astype(int)).asformat(layout))
    assert isinstance(matrix, sparse.csr_array)
    assert matrix.dtype == np.float64
    np.testing.assert_array_equal(matrix.toarray(), VALUES)


def test_csr_is_made_canonical_without_changing_the_original():
    X = sparse.csr_array(([1.0, 2.0, 4.0], [2, 0, 2], [0, 3]), shape=(1, 3))
    matrix = features(X)
    assert (matrix.indices.tolist(), matrix.data.tolist()) == ([0, 2], [2, 5])
    assert (X.indices.tolist(), X.data.tolist()) == ([2, 0, 2], [1, 2, 4])


def test_a_frame_of_sparse_columns_stays_sparse_and_is_matched_by_name():
    frame = pd.DataFrame({"a": VALUES[:, 0], "b": VALUES[:, 1] > 1})
    X = frame.astype({"a": pd.SparseDtype(float, 0), "b": pd.SparseDtype(bool)})
    schema, matrix = Schema.fit(as_table(X), NO_TARGETS)
    np.testing.assert_array_equal(matrix.toarray(), frame.astype(float))
    np.testing.assert_array_equal(
        schema.encode(as_table(X[["b", "a"]])).toarray(), matrix.toarray()
    )


@pytest.mark.parametrize(
    ("X", "error", "message"),
    [
        (np.ones(3), ValueError, "Reshape your data"),
        (pd.Series([1.0]), ValueError, "Reshape your data"),
        (sparse.coo_array(np.ones(3)), ValueError, "Reshape your data"),
        (np.ones((0, 3)), ValueError, r"0 sample\(s\)"),
        (np.ones((12, 0)), ValueError, r"0 feature\(s\) \(shape=\(12, 0\)\) while a minimum of 1"),
        (pd.DataFrame(), ValueError, r"0 sample\(s\)"),
        (VALUES + 1j, ValueError, "Complex data not supported"),
        (pd.DataFrame({"z": [1j]}), ValueError, "'z': Complex data not supported"),
        (np.array([[{}, 1]]), TypeError, "Column 0: .*argument must be .* string.* number"),
        ({"tags": ["a"] * 99 + [[]]}, TypeError, "'tags'.*not list"),
        (pl.DataFrame({"tags": [[1], [2]]}), TypeError, "'tags'.*not list"),
        ([[1, 2], [3]], ValueError, "equally long"),
        ({"a": [1], "b": [1, 2]}, ValueError, "equal length"),
        (sparse.csr_array(([1.0], [7], [0, 1]), shape=(1, 3)), ValueError, "indices"),
        (pl.LazyFrame({"a": [1]}), TypeError, "Collect"),
        ("train.csv", TypeError, "not str"),
    ],
)
def test_bad_tables_are_refused(X, error, message):
    with pytest.raises(error, match=message):
        features(X)


@pytest.mark.parametrize(
    ("table", "allowed"),
    [
        ("np.array([[1, 'a'], [2, 'a']], object)", set()),
        (
            "__import__('polars').DataFrame({'a': ['x', None], 'b': [1, None]})",
            {"pyarrow", "narwhals"},
        ),
    ],
)
def test_only_the_libraries_that_the_input_needs_are_imported(table, allowed):
    script = f"""
import sys, numpy as np
from stagewise.data import Guide, Schema, as_table
Schema.fit(as_table({table}), Guide(lambda: np.ones((2, 1))))
print(*sys.modules)
"""
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"pandas", "scipy.sparse", "sklearn", "pyarrow", "narwhals"}.intersection(
        loaded
    ) <= allowed
