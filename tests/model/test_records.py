import copy
import datetime as dt
import gc
import json
import pickle
import sys
from collections import ChainMap, defaultdict
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from samples import as_classes, mixed_table
from served import NAMES, NEW, X, Y, as_records, fitted
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeRegressor

import stagewise
from stagewise import BoostClassifier, BoostRegressor, losses
from stagewise.model import base

RECORDS = as_records(NEW)


def check(model, table, records):
    assert [model.predict_one(record) for record in records] == model.predict(table).tolist()
    if hasattr(model, "classes_"):
        shares = [model.predict_proba_one(record) for record in records]
        assert list(shares[0]) == model.classes_.tolist()
        assert [list(own.values()) for own in shares] == model.predict_proba(table).tolist()


@pytest.mark.parametrize("name", NAMES)
def test_a_record_gets_every_bit_of_its_rows_prediction(name, tmp_path, monkeypatch):
    fitted(name).save(tmp_path / "model")
    if name != "median":
        monkeypatch.delattr(base, "record_table")  # JSON's own values never need a table.
    for model in fitted(name), stagewise.load(tmp_path / "model"):
        check(model, NEW, RECORDS)
    json.dumps(model.predict_one(RECORDS[0]))


def test_the_default_models_here_have_linear_and_vector_leaves():
    assert len(fitted("default")._fitted.ensemble.ramps)
    assert fitted("default, three classes")._fitted.ensemble.values.shape[1] == 3


@pytest.mark.parametrize(
    "model",
    [
        BoostRegressor(n_estimators=3, estimator=DecisionTreeRegressor(max_depth=2)),
        BoostRegressor(n_estimators=3, loss=losses.Custom(lambda y, f: (y - f) ** 2, link=np.sin)),
    ],
)
def test_a_foreign_estimator_and_a_users_own_link(model):
    check(model.fit(X, Y), NEW[:9], RECORDS[:9])


ODD_VALUES = {
    "width": ["0.25", "-3", True, 10**30, np.float32(0.1), Decimal("0.5"), pd.NA, float("nan")],
    "shop": [3, 2.5, True, b"shop 3", "", float("nan"), pd.NA, np.str_("shop 4")],
    "size": ["0.50", "1", "true", "big", 1, True, np.float32(1.5), float("nan"), 10**30],
    "is new": [1, 0.0, np.True_],
    "placed": [
        "2001-02-28T23:30:00-05:00",
        "1969-12-31T23:59:59.5Z",
        "1999-07-01",
        dt.date(1980, 3, 2),
        dt.datetime(1990, 1, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=3))),
        np.datetime64("1975-06-01T01:02:03.123456789"),
        pd.NaT,
    ],
    "serial": [2**60 + 49, 2**60 + 1, str(2**60 + 30), 2.0**60, 0, 2**70],
}


@pytest.mark.parametrize("name", ODD_VALUES)
@pytest.mark.parametrize("kind", ["default", "derived"])
def test_values_are_read_as_in_a_table(name, kind):
    model = fitted(kind)
    for value in ODD_VALUES[name]:
        record = RECORDS[30] | {name: value, "extra": {"nested": []}}
        expected = model.predict({key: [own] for key, own in record.items()})
        assert model.predict_one(dict(reversed(record.items()))) == expected[0], value


def test_numbers_find_levels_that_were_text_and_times_are_read():
    table = {
        "code": ["007", "8", "08", "x"] * 9,
        "at": [dt.time(hour % 24) for hour in range(36)],
        "took": [dt.timedelta(hours=hour % 5) for hour in range(36)],
    }
    model = BoostRegressor(n_estimators=9).fit(table, np.arange(36) % 4 + np.arange(36) % 5 / 9)
    for code in 7, 7.0, 8, "7", "007", 9, None:
        record = {"code": code, "at": "13:00:01", "took": dt.timedelta(hours=3)}
        assert model.predict_one(record) == model.predict({k: [v] for k, v in record.items()})[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"width": "wide"}, "Column 'width': expected numbers, but found the text 'wide'"),
        ({"width": "1_0"}, "Column 'width'"),
        ({"height": [1.0]}, "Column 'height'.* not list"),
        ({"height": np.timedelta64(1, "ns")}, "Column 'height': expected numbers"),
        ({"height": 10**400}, "Column 'height'"),
        ({"shop": {"a": 1}}, "Column 'shop'.* not dict"),
        ({"placed": "Monday"}, "Column 'placed': expected dates"),
        ({"placed": 5}, "Column 'placed': expected dates"),
    ],
)
def test_a_value_of_the_wrong_kind_is_refused_by_name(change, message):
    model = fitted("two classes")
    for method in model.predict_one, model.predict_proba_one:
        with pytest.raises((TypeError, ValueError), match=message):
            method(RECORDS[0] | change)
    check(model, NEW[:3], RECORDS[:3])


def test_a_dict_with_defaults_makes_up_no_column():
    model, record = fitted("two classes"), defaultdict(float, RECORDS[0])
    check(model, NEW[:1], [record])
    del record["size"]
    for method in model.predict_one, model.predict_proba_one:
        with pytest.raises(ValueError, match="The record has no 'size'"):
            method(record)


def test_what_is_not_a_whole_record_is_refused():
    model = fitted("plain")
    with pytest.raises(ValueError, match="The record has no 'shop', 'size'"):
        model.predict_one({k: v for k, v in RECORDS[0].items() if k not in ("shop", "size")})
    for other in RECORDS, json.dumps(RECORDS[0]), None, np.zeros(8):
        with pytest.raises(TypeError, match="record must be a dict"):
            model.predict_one(other)
    with pytest.raises(NotFittedError):
        BoostClassifier().predict_one({})
    twins = BoostRegressor(n_estimators=1).fit(pd.DataFrame(np.eye(2), columns=["a", "a"]), [0, 1])
    with pytest.raises(ValueError, match="share the name 'a'"):
        twins.predict_one({"a": 1})


@pytest.mark.parametrize("n_columns", [1, 4])
def test_columns_without_names_are_x0_and_so_on(n_columns):
    rows, y = mixed_table(0, 200, n_columns)
    model = BoostRegressor(n_estimators=5).fit(rows, y)
    check(model, rows, [{f"x{i}": row[i] for i in reversed(range(n_columns))} for row in rows])
    with pytest.raises(ValueError, match="no 'x0'"):
        model.predict_one(dict.fromkeys("abcd"[:n_columns], 1.0))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_offsets(n_classes):
    offsets = np.random.default_rng(0).normal(size=(len(X), 3) if n_classes == 3 else len(X))
    model = BoostClassifier(n_estimators=4).fit(X, as_classes(Y, n_classes), offset=offsets)
    for offset in 0, 1.5, 0.0, np.float32(2), offsets[0].tolist():
        given = [offset] if isinstance(offset, list) else offset
        shares = model.predict_proba_one(RECORDS[0], offset=offset)
        assert list(shares.values()) == model.predict_proba(NEW[:1], offset=given)[0].tolist()
        assert model.predict_one(RECORDS[0], offset=offset) == max(shares, key=shares.get)
    for method in model.predict_one, model.predict_proba_one:
        with pytest.warns(UserWarning, match="fitted with an offset"):
            assert method(RECORDS[0]) == method(RECORDS[0], offset=0)
        for offset in float("nan"), "x", [1, 2]:
            with pytest.raises(ValueError, match="offset"):
                method(RECORDS[0], offset=offset)


def test_any_mapping_is_read_and_no_reference_is_kept_or_lost():
    model, good = fitted("plain"), RECORDS[30] | {"width": -1, "height": -1.0}
    bad = good | {"placed": "".join(["no ", "date"])}
    expected = model.predict({key: [value] for key, value in good.items()})[0]
    assert model.predict_one(ChainMap({}, good)) == model.predict_one(pd.Series(good)) == expected
    level_cells = model._fitted.records._reader._readers[1][good["shop"]]
    watched = [good, bad, good["shop"], good["serial"], good["placed"], bad["placed"], level_cells]

    def counts_after(n_calls):
        for _ in range(n_calls):
            model.predict_one(good)
            with pytest.raises(ValueError, match="placed"):
                model.predict_one(bad)
        gc.collect()
        return list(map(sys.getrefcount, watched))

    assert counts_after(1) == counts_after(20)


def test_threads_and_copies_share_no_memory():
    model, records = fitted("derived"), RECORDS * 20
    expected = model.predict(NEW).tolist() * 20
    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(model.predict_one, records)) == expected
    for other in copy.deepcopy(model), pickle.loads(pickle.dumps(model)):
        check(other, NEW[:5], RECORDS[:5])


@pytest.mark.parametrize("n_classes", [2, 3])
def test_small_arrays_get_the_bits_of_large_ones_from_a_default_model(n_classes, monkeypatch):
    rng = np.random.default_rng(0)
    rows = np.c_[rng.normal(size=(3000, 2)), rng.integers(0, 14, (3000, 2))]
    signal = np.tanh(4 * (rows[:, 0] - rows[:, 1])) + np.sin(7 * rows[:, 2] * rows[:, 3])
    rows[rng.random(rows.shape) < 0.03] = np.nan
    model = BoostClassifier().fit(rows, as_classes(signal, n_classes))
    assert model.schema_.n_features > 4
    whole = model.predict_proba(rows)
    monkeypatch.delattr(base, "as_table")
    for n_rows in 256, 1, 2, 8, 9, 130:
        np.testing.assert_array_equal(model.predict_proba(rows[-n_rows:]), whole[-n_rows:])


@pytest.mark.parametrize("growth", ["depthwise", "leafwise", "symmetric"])
def test_more_trees_than_one_group_of_lanes_holds(growth):
    model = BoostRegressor(n_estimators=300, growth=growth, min_gain=0.01).fit(X, Y)
    assert list(map(model.predict_one, RECORDS)) == model.predict(NEW).tolist()
