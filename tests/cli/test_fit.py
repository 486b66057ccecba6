from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stagewise

SHARED = Path(__file__).parents[3] / "shared" / "data" / "csv"


def test_it_reports_columns_task_and_scores(trained):
    lines = {line.split()[0]: line.split()[1:] for line in trained.out.splitlines() if line}
    kinds = {name: lines[name][0] for name in ("id", "price", "code", "day", "returned")}
    assert list(kinds.values()) == ["ignored", "number", "category", "date", "target"]
    assert "Task: classification" in trained.out
    assert "20 rounds, refitted on all 400 rows" in trained.out
    model, baseline = trained.scores["accuracy"]
    assert model > 0.8 > baseline


def test_the_saved_model_is_the_one_python_fits_on_all_rows(cli, orders):
    pq.write_table(orders, "orders.parquet")
    inputs = orders.select(["price", "code", "day"])
    model = stagewise.BoostClassifier(n_estimators=5, max_depth=2, l2=3)
    expected = model.fit(inputs, orders["returned"]).predict_proba(inputs)
    for name in ("orders.csv", "orders.parquet"):
        cli(f"fit {name} --target Returned --ignore id --n-estimators 5 --max-depth 2 --l2 3")
        np.testing.assert_array_equal(
            stagewise.load("model.stagewise").predict_proba(inputs), expected
        )


@pytest.mark.parametrize("rounds", ["auto", "50"])
def test_noise_scores_no_better_than_the_baseline(cli, save, rounds):
    rng = np.random.default_rng(0)
    save("noise.csv", {name: rng.normal(size=500) for name in "abcy"})
    result = cli(f"fit noise.csv --target y --n-estimators {rounds}")
    assert "Task: regression" in result.out
    assert result.scores["r2"][0] < 0.03


def test_groups_keep_near_copies_out_of_the_score(cli, save):
    rng = np.random.default_rng(0)
    person = np.repeat(np.arange(60), 8)
    save(
        "t.csv",
        {"person": person, "x": rng.normal(size=60)[person], "y": rng.normal(size=60)[person]},
    )
    fit = "fit t.csv --target y --n-estimators 60"
    assert cli(f"{fit} --ignore person").scores["r2"][0] > 0.8
    assert cli(f"{fit} --group person").scores["r2"][0] < 0.2


@pytest.mark.parametrize("rounds", ["auto", "30"])
def test_time_scores_the_latest_rows_and_then_learns_from_them(cli, save, rounds):
    days = np.random.default_rng(0).permutation(500)
    save("t.csv", {"day": np.datetime64("2024-01-01") + days, "y": days})
    result = cli(f"fit t.csv --target y --time day --n-estimators {rounds}")
    assert "100 latest rows" in result.out
    assert result.scores["mae"][1] == 250  # From the mean of 0..399 to that of 400..499.
    assert result.scores["mae"][0] > 50
    predictions = np.array(cli("predict model.stagewise t.csv").out.split()[1:], float)
    assert predictions.max() > 450


def test_time_gives_a_plain_model_unless_an_effort_is_asked_for(cli, orders):
    line = "fit orders.csv --target returned --ignore id --time day"
    plain = cli(line)
    assert "--time fits a plain model" in plain.err
    assert stagewise.load("model.stagewise").choices_ is None
    automatic = cli(f"{line} --effort fast")
    assert "plain model" not in automatic.err
    assert stagewise.load("model.stagewise").choices_["members"]
    assert "latest rows" in automatic.out
    assert automatic.scores["log_loss"][1] == plain.scores["log_loss"][1]


def test_a_class_that_appears_only_in_the_latest_rows(cli, save):
    labels = ["b", "c"] * 40 + ["a"] * 20
    save("t.csv", {"t": range(100), "x": [0, 1] * 50, "y": labels})
    assert cli("fit t.csv --target y --time t --n-estimators 5").scores["accuracy"][0] == 0
    assert list(stagewise.load("model.stagewise").classes_) == ["a", "b", "c"]


def test_weights_are_used_and_are_not_an_input(cli, save):
    save("t.csv", {"x": [1] * 100, "w": [3, 1] * 50, "y": [0, 8] * 50})
    cli("fit t.csv --target y --task regression --weight w --n-estimators 3")
    save("new.csv", {"x": [1]})
    assert float(cli("predict model.stagewise new.csv").out.split()[1]) == pytest.approx(
        2, abs=1e-3
    )


@pytest.mark.parametrize(
    ("values", "option", "classes"),
    [
        ([0.0, 1.0], "", [0, 1]),
        ([True, False], "", [False, True]),
        ([0.5, 1.5], "", ["0.5", "1.5"]),
        ([3, 4, 5], "", None),
        ([3, 4, 5], "--task classification", [3, 4, 5]),
        ([0, 1], "--task regression", None),
    ],
)
def test_the_choice_of_task(cli, save, values, option, classes):
    save("t.csv", {"x": range(20 * len(values)), "y": values * 20})
    cli(f"fit t.csv --target y --n-estimators 2 {option}")
    found = getattr(stagewise.load("model.stagewise"), "classes_", None)
    assert (found if found is None else found.tolist()) == classes
    assert cli("evaluate model.stagewise t.csv").err == ""


def test_rows_without_a_target_are_announced(cli, save):
    save("t.csv", {"x": range(30), "y": [1, 2, None] * 10})
    result = cli("fit t.csv --target y --n-estimators 2")
    assert "Left out 10 rows with no value for 'y'" in result.err
    assert "all 20 rows" in result.out


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--target sold", "no column 'sold'"),
        ("--target returned --ignore id,cost", "no column 'cost'"),
        ("--target returned --ignore id,price,code,day", "no column to learn from"),
        (
            "--target returned --task regression",
            "in column 'returned', data row 1, is not a number",
        ),
        ("--target price --weight price", "both target and weight"),
        ("--target day", "holds dates"),
        ("--target price --time returned", "--time needs dates or numbers"),
        ("--target price --time day --group code", "not both"),
        ("--target price --n-estimators many", "--n-estimators"),
        ("--target price --learning-rate -1", "learning"),
        ("--target price -o orders.csv", "overwrite an input"),
        ("--target price -o nowhere/m.stagewise", "does not exist"),
    ],
)
def test_refusals(cli, orders, tmp_path, options, message):
    error = cli(f"fit orders.csv {options}", status=1).err.splitlines()[-1]
    assert error.startswith("Error: ")
    assert message in error
    assert [path.name for path in tmp_path.iterdir()] == ["orders.csv"]


def test_text_is_not_markup(cli, save):
    save("t.csv", {"[bold]x\x1b[2J": range(20), "y": ["[red]a", "\x1b[1mb"] * 10})
    out = cli("fit t.csv --target y --n-estimators 2").out
    assert "[bold]x\\x1b[2J" in out
    assert "[red]a" in out
    assert "\x1b" not in out


@pytest.mark.skipif(not SHARED.exists(), reason="needs the shared data")
@pytest.mark.parametrize(
    ("name", "target", "score"),
    [
        ("titanic", "Survived", "accuracy"),
        ("horse-colic", "column24", "accuracy"),
        ("winequality-red", "quality", "r2"),
    ],
)
def test_real_files(cli, name, target, score):
    Path("t.csv").write_bytes((SHARED / f"{name}.csv").read_bytes())
    model, baseline = cli(f"fit t.csv --target {target} --n-estimators 30").scores[score]
    assert model > baseline + 0.1


@pytest.mark.parametrize(
    ("options", "stops_on_its_own"),
    [
        ("", True),
        ("--holdout 0", True),
        ("--n-estimators 300 --patience 3", False),
        ("--time day", False),
    ],
)
def test_the_saved_model_has_all_rows_and_all_settings(cli, orders, options, stops_on_its_own):
    cli(f"fit orders.csv --target returned --ignore id --max-depth 2 {options}")
    saved, inputs = stagewise.load("model.stagewise"), orders.select(["price", "code", "day"])
    assert stops_on_its_own or saved.n_estimators_ < 300
    rounds = "auto" if stops_on_its_own else saved.n_estimators_
    model = stagewise.BoostClassifier(n_estimators=rounds, max_depth=2)
    model.fit(inputs, orders["returned"])
    np.testing.assert_array_equal(saved.predict_proba(inputs), model.predict_proba(inputs))


def test_unusual_parquet_types(cli):
    table = pa.table(
        {
            "view": pa.array(["a", "b", None] * 20, pa.string_view()),
            "empty": pa.nulls(60),
            "bytes": [b"\xff", b"a"] * 30,
            "grade": [np.nan, 1, 2] * 20,
            "nested": [[1]] * 60,
            "constant": [5] * 60,
            "y": pa.array(["p", "q", "q"] * 20).dictionary_encode(),
        }
    )
    pq.write_table(table, "t.parquet")
    assert "'nested' holds lists" in cli("fit t.parquet --target y", status=1).err
    fit = "fit t.parquet --ignore nested --n-estimators 20 --target"
    assert "'constant' is 5 in every row" in cli(f"{fit} constant", status=1).err
    cli(f"{fit} y")
    assert cli("evaluate model.stagewise t.parquet").scores["accuracy"][0] == 1
    cli(f"{fit} grade")
    assert "Left out 20 rows" in cli("evaluate model.stagewise t.parquet").err


def test_a_column_that_was_empty_accepts_anything_later(cli):
    Path("t.csv").write_text("x,remark,y\n" + "1,,a\n2,,b\n" * 10)
    cli("fit t.csv --target y --n-estimators 5")
    Path("new.csv").write_text("x,remark\n2,urgent\n")
    assert cli("predict model.stagewise new.csv").out.split()[1].startswith("b,")


def test_a_continuous_target_is_not_taken_for_classes(cli, orders):
    refusal = cli("fit orders.csv --target price --task classification", status=1).err
    assert "'price' is continuous" in refusal


def save_copied_noise(save, is_oversampled):
    rng = np.random.default_rng(0)
    columns = {name: rng.normal(size=2000) for name in "abc"}
    columns |= {"k": rng.choice(["p", "q"], 2000), "y": rng.random(2000) < 0.2}
    again = np.flatnonzero(columns["y"] | (not is_oversampled))
    rows = np.concatenate([np.arange(2000), again, again, again])
    save("copied.csv", {name: column[rows] for name, column in columns.items()})


@pytest.mark.parametrize("options", ["", "--n-estimators 100", "--n-estimators 100 --patience 9"])
def test_an_oversampled_class_of_noise_scores_as_noise(cli, save, options):
    save_copied_noise(save, is_oversampled=True)
    result = cli(f"fit copied.csv --target y {options}")
    assert "keeps copies together" in result.err
    assert result.err.count("are copies") == 1
    assert result.scores["auc"][0] == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("option", ["--certify", "--certifiable"])
def test_an_oversampled_class_gets_no_certificate(cli, save, option):
    save_copied_noise(save, is_oversampled=True)
    result = cli(f"fit copied.csv --target y --n-estimators 5 {option}", status=1)
    assert "needs independent rows" in result.err


def test_the_scores_of_a_table_that_repeats_come_with_a_note(cli, save):
    save_copied_noise(save, is_oversampled=False)
    result = cli("fit copied.csv --target y --n-estimators 5")
    assert "6,000 of the 8,000 rows are copies" in result.err
