import datetime as dt
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from onnx.reference import ReferenceEvaluator
from samples import as_classes, mixed_table
from served import NAMES, NEW, X, Y, fitted
from sklearn.tree import DecisionTreeRegressor

import stagewise
from stagewise import BoostClassifier, BoostRegressor, losses
from stagewise.data import as_table
from stagewise.export import outputs
from stagewise.export.columns import own_features
from stagewise.export.derived import with_derived
from stagewise.export.graph import Graph
from stagewise.losses.links import LINKS

TABLES = Path(__file__).parents[3] / "shared/data/tables"


def session_of(source):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(source, options)


def feed(session, table, missing_text=""):
    """The inputs for a frame, made as the manual says."""
    inputs = {}
    for wanted in session.get_inputs():
        column = table[wanted.name]
        if wanted.type == "tensor(string)":
            values = column.astype(object).fillna(missing_text).astype(str).to_numpy(object)
        elif wanted.type == "tensor(int64)":
            values = column.to_numpy(np.int64, na_value=-(2**63))
        elif column.dtype.kind in "mM":
            start = pd.Timestamp(0) if column.dtype.kind == "M" else pd.Timedelta(0)
            values = (column - start).dt.total_seconds().to_numpy()
        else:
            values = column.to_numpy(np.float64, na_value=np.nan)
        inputs[wanted.name] = values
    return inputs


@pytest.fixture
def export(tmp_path):
    def export(model, **options):
        model.to_onnx(tmp_path / "model.onnx", **options)
        onnx.checker.check_model(tmp_path / "model.onnx", full_check=True)
        return session_of(tmp_path / "model.onnx")

    return export


def check(model, session, rows, inputs=None, **options):
    inputs = inputs or ({"X": rows} if isinstance(rows, np.ndarray) else feed(session, rows))
    *labels, numbers = session.run(None, inputs)
    expected = (model.predict_proba if labels else model.predict)(rows, **options)
    np.testing.assert_allclose(numbers, expected, rtol=1e-9, atol=1e-9, strict=True)
    if labels:
        assert labels[0].tolist() == model.predict(rows, **options).tolist()


@pytest.mark.parametrize("name", NAMES)
def test_every_kind_of_model_predicts_the_same(name, export):
    model = fitted(name)
    session = export(model)
    assert [wanted.name for wanted in session.get_inputs()] == list(X)
    for rows in X, NEW, NEW[:1]:
        check(model, session, rows)
    if hasattr(model, "classes_"):
        classes = session.get_modelmeta().custom_metadata_map["classes"]
        assert json.loads(classes) == model.classes_.tolist()


def test_every_link_is_exported():
    assert outputs.LINKS.keys() == LINKS.keys()
    links = {fitted(name)._fitted.link for name in NAMES}
    assert links == LINKS.keys()


def test_features_agree_to_the_bit_with_large_ratios_and_any_date():
    schema, rows = fitted("derived").schema_, NEW.sample(4000, replace=True, random_state=0)
    seconds = np.random.default_rng(0).integers(-(10**10), 2 * 10**11, len(rows))
    rows["placed"], rows["height"] = seconds.astype("M8[s]"), rows["height"] * 9
    graph = Graph(list(X))
    features = with_derived(schema, *own_features(graph, schema, list(X), ""))
    graph.output("features", features, (schema.n_features,))
    session = session_of(graph.model({}).SerializeToString())
    inputs = feed(session, rows.assign(placed=seconds))
    expected = np.hstack(schema.encode(as_table(rows)))
    np.testing.assert_array_equal(session.run(None, inputs)[0], expected)


@pytest.mark.parametrize("settings", [{"n_estimators": 20}, {}])
def test_values_on_a_threshold_and_next_to_it(settings, export):
    rows, y = mixed_table(0, 2000)
    model, rng = BoostRegressor(**settings).fit(rows, y), np.random.default_rng(0)
    frame = model.trees_to_frame()
    for column, name in zip(rows.T, model.schema_.feature_names, strict=False):
        cuts = frame["threshold"][frame["feature"] == name].to_numpy(float)
        near = np.nextafter(cuts, np.inf), np.nextafter(cuts, -np.inf)
        column[:] = rng.choice(np.r_[cuts, *near, [np.nan, np.inf, -np.inf] * 9], len(rows))
    check(model, export(model), rows)


def test_the_standards_own_evaluator_agrees(tmp_path):
    rows, y = mixed_table(0, 300)
    model = BoostClassifier(n_estimators=3, max_depth=3).fit(rows, as_classes(y, 3))
    model.to_onnx(tmp_path / "model.onnx")
    check(model, ReferenceEvaluator(str(tmp_path / "model.onnx")), rows[:40])


def test_an_array_with_categories_is_still_one_matrix(export):
    rows, y = mixed_table(0, 500)
    model = BoostRegressor(n_estimators=9, categorical=[1, 3]).fit(rows, y)
    rows[:9, 3], rows[9:19, 1] = 0.5, -0.0
    check(model, export(model), rows)


def test_durations_times_empty_columns_and_large_codes(export):
    rng = np.random.default_rng(0)
    hours, codes = rng.integers(0, 24, (2, 300))
    table = pd.DataFrame(
        {
            "took": pd.to_timedelta(rng.integers(-(10**5), 10**5, 300), unit="ms"),
            "at": [dt.time(hour) for hour in hours],
            "code": 2**60 + codes,
            "hash": rng.integers(-(2**63) + 1, 2**63, 300),
            "nothing": None,
        }
    )
    y = table["took"].dt.total_seconds() / 50 + hours % 3 + codes % 2 + table["hash"] / 2.0**62
    model = BoostRegressor(n_estimators=20, categorical=["code"]).fit(table, y)
    session = export(model)
    check(model, session, table, feed(session, table.assign(at=3600 * hours)))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_an_offset_is_an_input_and_names_give_way_to_columns(n_classes, export):
    table = X[["width", "shop"]].set_axis(["offset", "label"], axis=1)
    offset = np.random.default_rng(0).normal(size=(len(X), 3) if n_classes == 3 else len(X))
    model = BoostClassifier(n_estimators=3).fit(table, as_classes(Y, n_classes), offset=offset)
    session = export(model)
    assert [output.name for output in session.get_outputs()] == ["label_", "probabilities"]
    inputs = feed(session, table.assign(offset_=0)) | {"offset_": offset}
    check(model, session, table, inputs, offset=offset)


def test_a_model_without_trees(export):
    state = fitted("ten classes")._fitted
    model = stagewise.model.Classifier.holding(replace(state, ensemble=state.ensemble.part(0, 0)))
    check(model, export(model), NEW)


def test_empty_text_as_a_level_needs_another_missing_text(export):
    table = pd.DataFrame({"note": ["", "a", None] * 9})
    model = BoostRegressor(n_estimators=3).fit(table, np.arange(27) % 3)
    with pytest.raises(ValueError, match=r"Column 'note'.*missing_text"):
        export(model)
    session = export(model, missing_text="<null>")
    check(model, session, table, feed(session, table, "<null>"))


@pytest.mark.parametrize(
    ("settings", "table", "message"),
    [
        ({"estimator": DecisionTreeRegressor()}, np.eye(2), "estimator"),
        ({"loss": losses.Custom(lambda y, f: (y - f) ** 2, link=np.sin)}, np.eye(2), "link"),
        ({}, pd.DataFrame(np.eye(2), columns=["a", "a"]), "Column 'a'.*name of its own"),
        ({}, {"": [1, 2]}, "Column ''.*name of its own"),
        ({}, {"id": [2**64 - 1, 2**64 - 2]}, "Column 'id'.*int64"),
    ],
)
def test_what_cannot_be_exported_is_named_and_nothing_is_written(
    settings, table, message, tmp_path
):
    model = BoostRegressor(n_estimators=1, **settings).fit(table, [0.0, 1.0])
    (tmp_path / "model.onnx").write_text("earlier")
    with pytest.raises(ValueError, match=message):
        model.to_onnx(tmp_path / "model.onnx")
    assert [file.read_text() for file in tmp_path.iterdir()] == ["earlier"]


def test_labels_that_are_dates_are_refused(export):
    model = BoostClassifier(n_estimators=1).fit(np.eye(2), np.array([1, 2], "M8[ns]"))
    with pytest.raises(ValueError, match=r"The label .* cannot be exported"):
        export(model)


@pytest.mark.skipif(not TABLES.exists(), reason="needs the shared tables")
@pytest.mark.filterwarnings("ignore:Column .* holds text")
@pytest.mark.parametrize("name", ["amazon", "bank", "bike", "california", "satimage"])
def test_default_models_of_real_tables(name, export):
    about = json.loads((TABLES / "datasets.json").read_text())[name]
    table = pd.read_parquet(TABLES / about["file"]).sample(5000, random_state=0)
    y = table.pop(about["target"])
    model = BoostClassifier() if about["task"] in ("binary", "multiclass") else BoostRegressor()
    check(model.fit(table[:4000], y[:4000]), export(model), table)
