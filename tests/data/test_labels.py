import datetime as dt
import json
import uuid

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from stagewise.data import encode_labels, label_codes, labels_from_state, labels_to_state

DAYS = [dt.date(2024, 5, 1), dt.date(2020, 1, 1), dt.date(2024, 5, 1)]
WORDS = ["stay", "leave", "stay"]


@pytest.mark.parametrize(
    "y",
    [
        WORDS,
        DAYS,
        [True, False, True],
        [2**63 + 1, 2**63, 2**63 + 1],
        [b"b", b"a", b"b"],
        [dt.time(9), dt.time(8), dt.time(9)],
        [dt.timedelta(2), dt.timedelta(1), dt.timedelta(2)],
        [dt.datetime(2020, 1, day, tzinfo=dt.UTC) for day in (2, 1, 2)],
        np.array(WORDS),
        np.array([3, -1, 3], np.int8),
        np.array([3, -1, 3], np.float32),
        np.array(DAYS, "M8[ns]"),
        pd.Series(WORDS, index=[2, 0, 1]),
        pd.Series(pd.Categorical(WORDS, ["stay", "unused", "leave"])),
        pd.Categorical([30, 4, 30]),
        pd.Series([30, 4, 30], dtype="Int64"),
        pd.Series(DAYS),
        pl.Series(WORDS, dtype=pl.Categorical),
        pa.chunked_array([WORDS[:1], WORDS[1:]]),
    ],
)
def test_labels_come_back_as_given(y):
    classes, codes = encode_labels(y)
    assert codes.tolist() == label_codes(classes, y, "y_val").tolist() == [1, 0, 1]
    given = y.to_pylist() if isinstance(y, pa.ChunkedArray) else getattr(y, "tolist", lambda: y)()
    restored = labels_from_state(json.loads(json.dumps(labels_to_state(classes))))
    assert restored.dtype == classes.dtype
    for found in classes, restored:
        assert [(type(v), v) for v in found[codes].tolist()] == [(type(v), v) for v in given]


@pytest.mark.parametrize("n_classes", [1, 2, 16, 17, 999])
def test_numeric_labels_agree_with_a_full_sort(n_classes):
    y = np.random.default_rng(n_classes).integers(0, n_classes, 150_000) * 3
    y[-2] = -5  # A class that a sample of the rows misses.
    for found, expected in zip(encode_labels(y), np.unique(y, return_inverse=True), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (None, "y should be a 1d array"),
        (np.ones((3, 2)), "y should be a 1d array"),
        ([], "empty"),
        (["a", None], "missing.*row 1"),
        (np.array([1, np.nan]), "NaN"),
        (np.array([1, np.inf]), "infinity"),
        (np.r_[np.ones(5000), 0.5], "Unknown label type: continuous"),
        ([1, "a"], "mixes number and text"),
        (np.arange(1001), "limit is 1,000 classes"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        encode_labels(y)


def test_known_labels_match_in_any_form_and_others_are_refused():
    classes = np.array([0, 1])
    assert label_codes(classes, [1.0, False], "y_val").tolist() == [1, 0]
    with pytest.raises(ValueError, match="y_val contains the label '2'"):
        label_codes(classes, [1, 2], "y_val")


def test_labels_that_cannot_be_saved_say_so():
    with pytest.raises(TypeError, match="UUID cannot be saved"):
        labels_to_state(encode_labels([uuid.UUID(int=1)])[0])


@pytest.mark.parametrize(
    ("dtype", "values"),
    [
        ("V8", [1]),
        ("int8", []),
        ("int8", [300]),
        ("int8", [0.5]),
        ("int8", [1, 1]),
        ("int8", [[1]]),
        ("O", [["set", ""]]),
        ("O", [["date", "x"]]),
        ("O", [3]),
    ],
)
def test_damaged_label_state_is_refused(dtype, values):
    with pytest.raises(ValueError, match="damaged"):
        labels_from_state({"dtype": dtype, "values": values})
