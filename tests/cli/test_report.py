import numpy as np
import pyarrow as pa
from pages import Page

import stagewise


def test_rows_keep_their_numbers_in_the_file(cli, trained, orders, save, tmp_path):
    labels = orders["returned"].to_pylist()
    labels[3] = labels[10] = None
    labels[200] = "lost"
    prices = np.asarray(orders["price"]) + 0.01
    columns = dict(zip(orders.column_names, orders.columns, strict=True))
    save("new.csv", columns | {"price": prices, "returned": pa.array(labels)})

    assert "398 rows" in cli("report model.stagewise new.csv --show-values").out
    page = Page(tmp_path / "report.html")
    assert "Predicting “returned”" in page.text
    assert next(iter(page.table("Row").items()))[0] == "201"
    assert page.table("Row")["201"][0] == "(unknown to the model)"
    accuracy = cli("evaluate model.stagewise new.csv").scores["accuracy"][0]
    assert page.table("Meaning")["Accuracy"][0] == f"{accuracy:.1%}"
    assert "95% confidence" in page.text


def test_the_training_file_is_called_so(cli, trained, tmp_path):
    assert "trained on" in cli("report model.stagewise orders.csv -o page.html").err
    assert "These are training rows." in Page(tmp_path / "page.html").text


def test_refusals(cli, trained, orders):
    assert "overwrite" in cli("report model.stagewise orders.csv -o orders.csv", 1).err
    X, y = orders.select(["price"]), np.column_stack([orders["price"], np.ones(400)])
    stagewise.BoostRegressor(loss="cox", n_estimators=2).fit(X, y).save("cox.stagewise")
    assert "several columns" in cli("report cox.stagewise orders.csv --target price", 1).err
