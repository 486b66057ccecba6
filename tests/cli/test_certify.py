import re

import numpy as np
import pyarrow as pa
import pytest
from scipy import stats

import stagewise
from stagewise.boosting.holdout import hold_out

FIT = "fit orders.csv --target returned --ignore id --n-estimators 20"


def printed_bound(result):
    return float(re.search(r"at most ([\d.]+)%", result.out)[1]) / 100


@pytest.fixture
def new_rows(cli, orders, save):
    """Rows in new.csv that model.stagewise never saw."""
    save("orders.csv", orders[:250])
    save("new.csv", orders[250:].append_column("w", [[1, 2] * 75]))
    cli(FIT)
    return orders[250:]


def test_it_prints_the_certificate_that_python_gives(cli, new_rows):
    model = stagewise.load("model.stagewise")
    for options, arguments in [
        ("", {}),
        ("--delta 0.01 --family-size 7", {"delta": 0.01, "family_size": 7}),
        ("--margin 0.1 --method kl", {"margin": 0.1, "method": "kl"}),
        ("--weight w --weight-cap 2", {"sample_weight": [1, 2] * 75, "weight_cap": 2}),
    ]:
        expected = model.certify(new_rows, new_rows["returned"], **arguments)
        assert cli(f"certify model.stagewise new.csv {options}").out == f"{expected}\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("orders.csv", "used to fit"),
        ("new.csv --weight w", "needs --weight-cap"),
        ("new.csv --weight-cap 2", "with --weight"),
        ("new.csv --weight w --weight-cap 1", "between 0 and weight_cap"),
        ("new.csv --delta 5", "delta"),
    ],
)
def test_refusals(cli, new_rows, arguments, message):
    assert message in cli(f"certify model.stagewise {arguments}", status=1).err


@pytest.mark.parametrize("option", ["", "--margin 0"])
def test_an_unknown_label_is_a_mistake(cli, save, option):
    save("t.csv", {"x": [0, 1] * 30, "y": ["a", "b"] * 30})
    cli("fit t.csv --target y --n-estimators 5")
    save("new.csv", {"x": [0, 1, 1, 0], "y": ["a", "b", "b", "c"]})
    assert "25.00% (share" in cli(f"certify model.stagewise new.csv {option}").out


@pytest.mark.parametrize("options", ["", "--n-estimators 50 --patience 3"])
def test_fit_certifies_the_model_that_it_saves(cli, save, options):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=500), rng.choice(["a", "b"], 500)
    save("t.csv", {"x": x, "y": y})
    result = cli(f"fit t.csv --target y --certify --delta 0.1 --random-state 3 {options}")
    assert "fitted on 400 rows and certified on the other 100" in result.out
    model, held = stagewise.load("model.stagewise"), hold_out(500, 0.2, 3)[1]
    k = (model.predict(pa.table({"x": x[held]})) != y[held]).sum()
    assert printed_bound(result) == pytest.approx(stats.beta.isf(0.1, k + 1, 100 - k), abs=1e-4)
    assert "vacuous" in result.out
    save("held.csv", {"x": x[held], "y": y[held]})
    again = cli("certify model.stagewise held.csv --delta 0.1")
    assert printed_bound(again) == printed_bound(result)
    assert "used to fit" in cli("certify model.stagewise t.csv", status=1).err


def test_fit_counts_a_class_that_only_held_out_rows_have(cli, save):
    x = np.arange(100)
    y = np.where(x < 50, "b", "c")
    y[hold_out(100, 0.2, 0)[1][0]] = "a"
    save("t.csv", {"x": x // 50, "y": y})
    assert "5.00% (share" in cli("fit t.csv --target y --n-estimators 5 --certify").out
    assert cli("evaluate model.stagewise t.csv").scores["accuracy"][0] == 0.99


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--certify --group code", "independent rows"),
        ("--certify --time day", "independent rows"),
        ("--certifiable --time day", "independent rows"),
        ("--certify --holdout 0", "cannot be 0"),
        ("--certify --delta 1", "--delta"),
        ("--certify --target price", "for classification"),
        ("--delta 0.1", "needs --certify"),
    ],
)
def test_fit_refuses(cli, orders, options, message):
    assert message in cli(f"{FIT} {options}", status=1).err


def test_certifiable_prints_the_saved_certificate(cli, orders):
    out = cli(f"{FIT} --certifiable").out
    assert str(stagewise.load("model.stagewise").certificate_) in out


def test_a_regressor_is_refused(cli, orders):
    cli(f"{FIT} --target price")
    assert "Only a classifier" in cli("certify model.stagewise orders.csv", status=1).err
