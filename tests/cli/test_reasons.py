import csv
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stagewise
from stagewise import AdaBoostRegressor, BoostClassifier, BoostRegressor
from stagewise.losses import Quantile


def rows_of(cli, line):
    return list(csv.DictReader(io.StringIO(cli(line).out)))


@pytest.mark.parametrize("n_classes", [2, 3])
def test_reasons_are_the_largest_parts_in_favour_of_the_prediction(
    cli, orders, n_classes, monkeypatch
):
    monkeypatch.setattr("stagewise.cli.reasons._CELLS_AT_ONCE", 1500)
    X = orders.drop(["id", "returned"])
    y = np.where(orders["returned"].to_numpy() == "yes", "yes", "no")
    y[: 100 * (n_classes - 2)] = "?!"
    model = BoostClassifier(n_estimators=10).fit(X, y)
    model.save("model.stagewise")
    rows = rows_of(cli, "predict model.stagewise orders.csv --explain")
    for row, cells, parts in zip(rows, X.to_pylist(), model.explain(X).values, strict=True):
        by_class = parts if n_classes > 2 else np.column_stack([0 * parts, parts])
        is_own = model.classes_ == row["prediction"]
        effects = by_class[:, is_own][:, 0] - by_class[:, ~is_own].mean(axis=1)
        for rank, place in enumerate(np.argsort(-abs(effects)), 1):
            name, value = X.column_names[place], row[f"reason_{rank}_value"]
            assert row[f"reason_{rank}"] == name
            assert float(row[f"reason_{rank}_effect"]) == pytest.approx(effects[place])
            assert float(value) == cells[name] if name == "price" else str(cells[name]) in value


def test_text_stays_text_and_idle_columns_are_no_reasons(cli, save):
    table = pa.table({"=name": ["@cmd", "-1+1", None] * 20, "idle": [1.0] * 60})
    save("rows.csv", table)
    BoostRegressor(n_estimators=5).fit(table, [0.0, 1.0, 5.0] * 20).save("model.stagewise")
    rows = rows_of(cli, "predict model.stagewise rows.csv --explain")[:3]
    assert [row["reason_1"] for row in rows] == ["'=name"] * 3
    assert [row["reason_1_value"] for row in rows] == ["'@cmd", "'-1+1", ""]
    assert float(rows[0]["reason_1_effect"]) < 0
    assert {row[key] for row in rows for key in row if key.startswith("reason_2")} == {""}
    assert "reason_3" not in rows[0]
    cli("predict model.stagewise rows.csv --explain -o out.parquet")
    assert pq.read_table("out.parquet")["reason_1_value"].to_pylist() == table["=name"].to_pylist()


def test_each_output_has_its_reasons(cli, orders):
    X, y = orders.select(["code", "day"]), orders["price"]
    BoostRegressor(n_estimators=3, loss=Quantile([0.1, 0.9])).fit(X, y).save("model.stagewise")
    rows = rows_of(cli, "predict model.stagewise orders.csv --explain")
    parts = stagewise.load("model.stagewise").explain(X).values
    for output, name in enumerate(list(rows[0])[:2]):
        found = [abs(float(row[f"{name}_reason_1_effect"])) for row in rows]
        np.testing.assert_allclose(found, abs(parts[:, :, output]).max(axis=1))


def test_a_file_without_rows_gets_the_same_header(cli, trained, orders, save):
    save("none.csv", orders.slice(0, 0))
    full = cli("predict model.stagewise orders.csv --explain").out
    assert cli("predict model.stagewise none.csv --explain").out == full[: full.index("\n") + 1]


def test_a_median_of_trees_is_refused_before_any_output(cli, orders):
    model = AdaBoostRegressor(n_estimators=2).fit(orders.select(["day"]), orders["price"])
    model.save("model.stagewise")
    done = cli("predict model.stagewise orders.csv --explain", status=1)
    assert "AdaBoost.R2" in done.err
    assert not done.out
