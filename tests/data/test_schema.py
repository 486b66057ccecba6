import copy
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from stagewise.data import Guide, Schema, as_table

GUIDE = Guide(lambda: np.linspace(-1, 1, 6)[:, None])
FRAME = pd.DataFrame(
    {
        "size": np.arange(6.0),
        "city": list("aabbcc"),
        "when": pd.date_range("2024-01-01", periods=6),
        "paid": [True, False] * 3,
        "serial": 2**60 + np.arange(6),
        "wait": pd.to_timedelta(np.arange(6), "s"),
    }
)


def fit(X, categorical=None):
    return Schema.fit(as_table(X), GUIDE, categorical)[0]


def encode(schema, X):
    return np.hstack(schema.encode(as_table(X)))


def test_the_schema_describes_its_features():
    schema = fit(FRAME)
    assert schema.names == list(FRAME)
    assert schema.feature_names[:4] == ["size", "city", "when", "when (weekday)"]
    assert schema.feature_columns.tolist() == [0, 1, 2, 2, 3, 4, 5]
    assert encode(schema, FRAME).shape[1] == schema.n_features
    kinds = [reading.kind for reading in schema.describe()]
    assert kinds == ["number", "category", "date", "boolean", "number", "duration"]
    assert not schema.is_plain
    assert fit(FRAME[["size", "paid"]]).is_plain


def test_frames_are_matched_by_name_and_arrays_by_position():
    schema = fit(FRAME)
    shuffled = FRAME.iloc[:, ::-1].assign(unreadable=[[1]] * 6)
    forms = [shuffled, pl.from_pandas(shuffled), pa.table(shuffled), shuffled.to_dict("list")]
    rows = FRAME.to_numpy()
    for X in [*forms, rows, rows.tolist(), pd.DataFrame(rows)]:
        np.testing.assert_array_equal(encode(schema, X), encode(schema, FRAME))


@pytest.mark.parametrize("labels", [[0, 1, 2], [2, 0, 1], [1.5, ("a", 1), None], ["a", "b", "a"]])
def test_odd_labels_are_matched_too(labels):
    values = np.arange(18.0).reshape(6, 3)
    X = pd.DataFrame(values, columns=pd.Index(labels, dtype=object))
    order = [1, 2, 0] if labels[0] == 2 else [1, 0, 2]
    np.testing.assert_array_equal(encode(fit(X), X.iloc[:, order]), values)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (FRAME.drop(columns="city"), "missing columns .*'city'"),
        (FRAME[[*FRAME, "city"]], "2 column.* named 'city'"),
        (np.ones((2, 3)), r"X has 3 features, but \w+ is expecting 6 features as input"),
        (sparse.eye(6), "'city'.*sparse"),
    ],
)
def test_other_columns_are_refused(X, message):
    with pytest.raises(ValueError, match=message):
        encode(fit(FRAME), X)


@pytest.mark.parametrize(
    ("X", "categorical", "error", "message"),
    [
        (FRAME, ["town"], ValueError, "'town'"),
        (FRAME, [6], ValueError, "position 6"),
        (FRAME, [True, False], TypeError, "names or positions"),
        (sparse.eye(6), [0], ValueError, "sparse"),
    ],
)
def test_bad_categorical_options_are_refused(X, categorical, error, message):
    with pytest.raises(error, match=message):
        fit(X, categorical)


def test_a_declared_column_leaves_its_neighbours_as_views():
    X = np.arange(30.0).reshape(6, 5) // 10
    blocks = Schema.fit(as_table(X), GUIDE, [2])[1]
    assert [block.shape[1] for block in blocks] == [2, 1, 2]
    assert [np.shares_memory(block, X) for block in blocks] == [True, False, True]


@pytest.mark.parametrize("X", [FRAME, np.eye(6)])
def test_state_and_pickle_round_trips(X):
    schema = fit(X)
    header, arrays = schema.to_state()
    assert not any(array.dtype.hasobject for array in arrays.values())
    restored = Schema.from_state(json.loads(json.dumps(header)), arrays)
    for other in restored, pickle.loads(pickle.dumps(schema)):
        assert other.describe() == schema.describe()
        np.testing.assert_array_equal(encode(other, X), encode(schema, X))


def damaged_states(header, arrays):
    for junk in None, -1, 10**30, 0.5, "x", [], [[]], {}, True:
        yield junk, arrays
        for key in header:
            yield header | {key: junk}, arrays
        for index, entry in enumerate(header["encoders"]):
            for key in entry:
                changed = copy.deepcopy(header)
                changed["encoders"][index][key] = junk
                yield changed, arrays
    for key, array in arrays.items():
        for junk in None, array[:0], array[:-2], array[None], array.astype(int):
            yield header, arrays | {key: junk}


def test_damaged_state_is_refused_or_still_consistent():
    refusals = []
    for header, arrays in damaged_states(*fit(FRAME).to_state()):
        try:
            schema = Schema.from_state(header, arrays)
        except ValueError as error:
            refusals.append(str(error))
        else:
            nulls = [[None] * schema.n_columns]
            assert encode(schema, nulls).shape[1] == len(schema.feature_names)
    assert len(refusals) > 100
    assert all("damaged" in message for message in refusals)
