import csv
import io
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stagewise
from stagewise.cli.tables import columns


def parse(text):
    header, *rows = csv.reader(io.StringIO(text))
    return {name: [row[at] for row in rows] for at, name in enumerate(header)}


def test_it_gives_what_python_gives_in_input_order(cli, trained, orders, save, monkeypatch):
    monkeypatch.setattr(columns, "BATCH_CELLS", 1)
    many = orders.take(np.random.default_rng(0).integers(0, 400, 2500))
    save("many.csv", many)
    found = parse(cli("predict model.stagewise many.csv --keep id").out)
    model = stagewise.load("model.stagewise")
    assert list(found) == ["id", "prediction", "probability_no", "probability_yes"]
    assert found["id"] == many["id"].to_pylist()
    assert found["prediction"] == model.predict(many).tolist()
    assert list(map(float, found["probability_yes"])) == model.predict_proba(many)[:, 1].tolist()


def test_another_spelling_gives_the_same_predictions(cli, trained, orders):
    lines = ["Export", "DAY; Price ;Code"] + [
        f"{row['day']:%d.%m.%Y};{row['price']:_.2f};{row['code']}".replace("_", " ")
        for row in orders.to_pylist()
    ]
    Path("other.csv").write_text("\r\n".join(lines), "utf-16")
    pq.write_table(orders, "other.parquet")
    expected = cli("predict model.stagewise orders.csv").out
    assert cli("predict model.stagewise other.csv").out == expected
    assert cli("predict model.stagewise other.parquet").out == expected


def test_a_row_alone_is_read_by_the_models_kinds(cli, trained):
    model = stagewise.load("model.stagewise")
    answers = set()
    for code in ("007", "7"):
        Path("one.csv").write_text(f"price,code,day\n1500,{code},\n")
        [answer] = parse(cli("predict model.stagewise one.csv").out)["probability_yes"]
        row = pa.table({"price": [1500], "code": [code], "day": [None]})
        assert float(answer) == model.predict_proba(row)[0, 1]
        answers.add(answer)
    assert len(answers) == 2


def test_categories_of_a_model_from_python(cli):
    frame = pa.table(
        {
            "region": [" North", "NA", "South", None] * 30,
            "size": [1.0, 2.5, 3.0] * 40,
            "open": [True, False, True, True, False] * 24,
        }
    )
    y = np.tile([0, 5, 10, 15], 30) + np.tile([0, 2, 1], 40) + 3 * np.array(frame["open"])
    model = stagewise.BoostRegressor(n_estimators=20, categorical=["size", "open"]).fit(frame, y)
    model.save("m.stagewise")
    rows = ["North,1.0,True", 'NA,"2,5",FALSE', "SOUTH,3,true", "?,1,true"]
    Path("new.csv").write_text("\n".join(["region,size,open", *rows]).replace("1.0", '"1,0"'))
    found = parse(cli("predict m.stagewise new.csv").out)["prediction"]
    assert list(map(float, found)) == model.predict(frame[:4]).tolist()


def test_codes_that_lost_their_zeros_are_pointed_out(cli, trained, orders, save):
    save("new.csv", orders.drop_columns("code").append_column("code", [[10] * 400]))
    assert "none that the model knows" in cli("predict model.stagewise new.csv").err


def test_a_model_without_names_takes_columns_in_order(cli, save):
    X = np.random.default_rng(0).normal(size=(50, 2))
    model = stagewise.BoostRegressor(n_estimators=3).fit(X, X[:, 0])
    model.save("m.stagewise")
    save("new.csv", {"id": range(50), "b": X[:, 0], "a": X[:, 1]})
    found = parse(cli("predict m.stagewise new.csv --keep id").out)["prediction"]
    assert list(map(float, found)) == model.predict(X).tolist()
    assert "2 columns without names" in cli("predict m.stagewise new.csv", status=1).err


def test_files_without_a_header_with_and_without_the_target(cli):
    rows = [(n % 7 + n % 3, n % 7, n % 3) for n in range(60)]
    Path("all.csv").write_text("".join(f"{y},{a},{b}\n" for y, a, b in rows))
    Path("inputs.csv").write_text("".join(f"{a},{b}\n" for _, a, b in rows))
    cli("fit all.csv --target column1 --n-estimators 80")
    out = cli("predict model.stagewise inputs.csv").out
    assert out == cli("predict model.stagewise all.csv").out
    np.testing.assert_allclose(np.array(out.split()[1:], float), [y for y, *_ in rows], atol=0.5)


def test_output_files(cli, trained, orders):
    pq.write_table(orders, "orders.parquet")
    printed = cli("predict model.stagewise orders.parquet --keep day,id").out
    cli("predict model.stagewise orders.parquet --keep day,id -o out.csv")
    cli("predict model.stagewise orders.parquet --keep day --keep id -o out.parquet")
    assert Path("out.csv").read_text() == printed
    written = pq.read_table("out.parquet")
    assert written.select(["day", "id"]) == orders.select(["day", "id"])
    assert written["prediction"].to_pylist() == parse(printed)["prediction"]


def test_no_rows_give_a_header(cli, trained):
    Path("none.csv").write_text("price,code,day\n")
    out = cli("predict model.stagewise none.csv").out
    assert out == "prediction,probability_no,probability_yes\n"


@pytest.mark.parametrize(
    ("arguments", "content", "message"),
    [
        ("model.stagewise new.csv", "price,day\n1,2024-01-01\n", "no column 'code'"),
        ("model.stagewise new.csv", "price,code,day\ncheap,7,\n", "'cheap' in column 'price'"),
        ("model.stagewise new.csv", "price,code,day\n1,7,45340\n", "is not a date"),
        ("model.stagewise new.csv -o new.csv", "price,code,day\n", "overwrite an input"),
        ("model.stagewise new.csv -o link.csv", "price,code,day\n", "overwrite an input"),
        ("model.stagewise new.csv -o model.stagewise", "price,code,day\n", "overwrite an input"),
        ("model.stagewise new.csv -o out.xlsx", "price,code,day\n", "Cannot write a .xlsx"),
        ("new.csv model.stagewise", "price,code,day\n", "new.csv"),
    ],
)
def test_refusals(cli, trained, arguments, content, message):
    Path("new.csv").write_text(content)
    Path("link.csv").symlink_to("new.csv")
    result = cli(f"predict {arguments}", status=1)
    [error] = result.err.splitlines()
    assert message in error
    assert result.out == ""
    assert Path("new.csv").read_text() == content
