import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from stagewise.data import Guide, Schema, as_table


def fit(column, **options):
    guide = Guide(lambda: np.random.default_rng(0).normal(size=(len(column), 1)))
    return Schema.fit(as_table({"x": column}), guide, **options)[0]


def encode(schema, column):
    return np.hstack(schema.encode(as_table({"x": column})))


def assert_interchangeable(forms, kind, **options):
    """Whichever form trains and whichever is served, the features are the same."""
    expected = encode(fit(forms[0], **options), forms[0])
    for trained in forms:
        schema = fit(trained, **options)
        assert schema.describe()[0].kind == kind
        for served in forms:
            np.testing.assert_array_equal(encode(schema, served), expected)
    return expected


def common_forms(values):
    arrow = pa.array(values)
    sliced = pa.array(values[-3:] + values)[3:]
    chunked = pa.chunked_array([arrow[:2], arrow[2:]])
    backed = pd.Series(pd.arrays.ArrowExtensionArray(arrow))
    return [values, pd.Series(values, dtype=object), sliced, chunked, backed, pl.Series(values)]


def test_numbers():
    values = [0.1, None, -2.675, 1234567.891]
    decimals = [None if value is None else Decimal(str(value)) for value in values]
    forms = [*common_forms(values), *common_forms(decimals), pd.Series(values, dtype="Float64")]
    found = assert_interchangeable([*forms, [0.1, pd.NA, *values[2:]]], "number")
    np.testing.assert_array_equal(found[:, 0], np.array(values, float))
    for served in pd.Series(values, dtype="category"), ["0.1", None, "-2.675", "1234567.891"]:
        np.testing.assert_array_equal(encode(fit(values), served), found)


def test_booleans():
    values = [True, None, False, True]
    found = assert_interchangeable(
        [*common_forms(values), pd.Series(values, dtype="boolean")], "boolean"
    )
    np.testing.assert_array_equal(found[:, 0], [1, np.nan, 0, 1])
    np.testing.assert_array_equal(encode(fit(values), [1, None, 0, 1.0]), found)


@pytest.mark.parametrize("base", [2**62, -(2**62), 2**53])
def test_large_integers_stay_distinct(base):
    values = [base + 1, None, base + 2, base + 5]
    forms = [*common_forms(values), pd.Series(values, dtype="Int64")]
    found = assert_interchangeable(forms, "number")[:, 0]
    np.testing.assert_array_equal(found - found[0], [0, np.nan, 1, 4])
    assert encode(fit(values), [float(base)]) == encode(fit(values), [base])


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_the_whole_integer_range_keeps_its_order(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    values = np.array([low, high - 2, high - 1, high], dtype)
    for X in np.c_[values, values % 2], [[value, 0.5] for value in values.tolist()]:
        blocks = Schema.fit(as_table(X), Guide(list))[1]
        assert (np.diff(blocks[0][:, 0]) > 0).all()


def test_dates_in_any_unit_or_zone():
    moments = [dt.datetime(1969, 12, 31, 23, 0, 1, 250_000), None]
    moments += [dt.datetime(2024, 2, 29, 8, 30), dt.datetime(2024, 7, 1, 17)]
    series = pd.Series(moments)
    zoned = series.dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo")
    forms = [*common_forms(moments), series.dt.as_unit("ms"), series.dt.as_unit("ns")]
    forms += [zoned, zoned.astype(object), pl.from_pandas(zoned), pa.array(zoned).to_pylist()]
    found = assert_interchangeable(forms, "date")
    assert fit(moments).feature_names == ["x", "x (weekday)", "x (month)", "x (hour)"]
    elapsed = [(moment - moments[2]).total_seconds() if moment else np.nan for moment in moments]
    expected = np.c_[elapsed, series.dt.day_of_week, series.dt.month, series.dt.hour]
    np.testing.assert_array_equal(found, expected)
    texts = [moment and moment.isoformat() for moment in moments]
    np.testing.assert_array_equal(encode(fit(moments), texts), found)


def test_days_get_only_the_calendar_parts_that_vary():
    days = [dt.date(2024, 3, 1), None, dt.date(2024, 3, 2), dt.date(2024, 3, 9)]
    series = pd.Series(pd.to_datetime(days))
    forms = [*common_forms(days), series, series.dt.to_period("D"), pa.array(days, pa.date64())]
    assert_interchangeable(forms, "date")
    assert fit(days).feature_names == ["x", "x (weekday)"]


def test_nanoseconds_stay_distinct():
    moments = np.datetime64("2024-01-01", "ns") + np.arange(5)
    assert (np.diff(encode(fit(moments), moments)[:, 0]) > 0).all()


@pytest.mark.parametrize(
    "column",
    [
        pd.Series([pd.Timestamp.min, pd.Timestamp("2020"), pd.Timestamp.max]),
        [dt.date.min, pd.Timestamp("2020").as_unit("ns"), dt.date.max],
        [dt.timedelta.min, dt.timedelta(1), dt.timedelta.max],
    ],
)
def test_sentinel_times_keep_their_order(column):
    assert (np.diff(encode(fit(column), column)[:, 0]) > 0).all()


def test_durations_and_times_become_seconds():
    seconds = [1.5, np.nan, 3600, 86_399]
    spans = [None if np.isnan(value) else dt.timedelta(seconds=value) for value in seconds]
    times = [span and (dt.datetime.min + span).time() for span in spans]
    in_ms = pd.Series(spans).dt.as_unit("ms")
    for forms, kind in ([*common_forms(spans), in_ms], "duration"), (common_forms(times), "time"):
        np.testing.assert_array_equal(assert_interchangeable(forms, kind)[:, 0], seconds)


def test_text_in_any_representation():
    values = ["b", None, "é", "", "a\0b", "a\0c"] * 3
    levels = ["unused", *sorted(set(values) - {None}, reverse=True)]
    forms = [
        *common_forms(values),
        pd.Series(values, dtype="string[python]"),
        pd.Series(values, dtype="string[pyarrow]"),
        pd.Series(pd.Categorical(values, [*levels, *map(str, range(2000))])),
        pl.Series(values, dtype=pl.Categorical),
        pl.Series(values, dtype=pl.Enum(levels)),
        pa.array(values, pa.string_view()),
        pa.chunked_array([pa.array(v).dictionary_encode() for v in (values[:4], values[4:])]),
        pa.array(values).dictionary_encode(null_encoding="encode"),
        [None if value is None else value.encode() for value in values],
    ]
    assert len(np.unique(assert_interchangeable(forms, "category"))) == 6


def test_numbers_as_categories():
    values = [1, 0, None, 7] * 3
    floats = np.array(values, float)
    forms = [
        *common_forms(values),
        floats,
        floats.astype("f4"),
        pd.Series(floats, dtype="category"),
    ]
    forms += [[True, False, None, Decimal("7.0")] * 3, ["1", "0", None, "7"] * 3]
    found = assert_interchangeable(forms, "category", categorical=["x"])
    assert len(np.unique(found)) == 4
    served = ["1.0", "false", None, "07"] * 3
    np.testing.assert_array_equal(encode(fit(values, categorical=[0]), served), found)


def test_codes_read_back_as_numbers_find_their_levels():
    schema = fit(["007", "012", "x"] * 4)
    np.testing.assert_array_equal(encode(schema, [7, 12.0]), encode(schema, ["007", "012"]))
    assert encode(schema, ["7"]) == 0


def test_intervals_and_uuids_are_levels():
    for column in pd.Series(pd.cut(range(8), 2)), [uuid.UUID(int=1), uuid.UUID(int=2)] * 4:
        assert fit(column).describe()[0].detail == "2 levels"


@pytest.mark.parametrize(
    "trained", [[1.5], [2**60], [dt.date(2020, 1, 1)], [dt.timedelta(1)], ["a", "a", None]]
)
def test_a_column_of_nulls_may_have_any_type(trained):
    schema = fit(trained)
    expected = encode(schema, [None, None])
    types = [pa.null(), pa.string(), pa.int8(), pa.bool_(), pa.timestamp("s"), pa.list_(pa.int8())]
    forms = [pa.nulls(2, arrow_type) for arrow_type in types]
    forms += [pd.Series([None] * 2, dtype=t) for t in ("f8", "M8[ns]", "category", "string")]
    for served in forms:
        np.testing.assert_array_equal(encode(schema, served), expected)
    assert np.isnan(expected).all() == (trained[0] != "a")


@pytest.mark.parametrize(
    ("trained", "served", "message"),
    [
        ([1.0], [2.0, "n/a"], "'x': expected numbers, but found the text 'n/a'"),
        ([1.0], pl.Series(["3", "1_000"]), "'x'.*'1_000'"),
        ([1.0], [dt.date(2020, 1, 2)], "'x'.*date 2020-01-02"),
        ([dt.date(2020, 1, 2)], [20200102], "'x': expected dates, but found the number 20200102"),
    ],
)
def test_values_of_another_kind_are_refused(trained, served, message):
    with pytest.raises(ValueError, match=message):
        encode(fit(trained), served)


def test_a_mixed_column_is_a_category_only_when_declared():
    with pytest.raises(ValueError, match=r"'x': it mixes the text '\?' and the number '1.5'"):
        fit([1.5, 2, "?"])
    assert fit([1.5, 1.5, "?", "?"], categorical="x").describe()[0].detail == "2 levels"
    kept = as_table({"x": [1.5, 2, "?"]}).take(np.arange(2))
    assert Schema.fit(kept, Guide(list))[0].is_plain
