import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import stagewise
from stagewise.cli import run

PLAIN = ["--target", "y", "--n-estimators", "5"]


def test_a_folder_gives_the_model_and_scores_of_one_file(parquet_folder, tmp_path, capsys):
    folder, file = parquet_folder
    outputs = []
    for data in file, folder:
        options = ["--weight", "w", "--certify", "-o", str(tmp_path / "model")]
        assert run(["fit", str(data), *PLAIN, *options]) == 0
        assert run(["evaluate", str(tmp_path / "model"), str(data)]) == 0
        model = stagewise.load(tmp_path / "model")
        printed = capsys.readouterr().out.replace(str(data), "DATA").split()
        outputs.append((model.decision_function(pq.read_table(file)).tolist(), printed))
    assert outputs[0] == outputs[1]


def test_automatic_mode_and_folders_named_for_a_column(tmp_path):
    rng = np.random.default_rng(0)
    town = rng.choice(["north", "south"], 600)
    table = pa.table(
        {"x": rng.normal(size=600), "town": town, "y": rng.normal(size=600) + 9 * (town == "north")}
    )
    pq.write_to_dataset(table, tmp_path / "data", partition_cols=["town"])
    (tmp_path / "data" / "_SUCCESS").touch()
    assert run(["fit", str(tmp_path / "data"), "--target", "y", "-o", str(tmp_path / "model")]) == 0
    assert stagewise.load(tmp_path / "model").score(table, table["y"]) > 0.9


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"y": [1], "z": [2]}, "Only one of"),
        ({"y": [1], "x": ["a"]}, "differ in type"),
        (None, "is not Parquet"),
    ],
)
def test_files_that_do_not_belong_together(second, message, tmp_path, capsys):
    (folder := tmp_path / "data").mkdir()
    pq.write_table(pa.table({"y": [1, 2], "x": [3, 4]}), folder / "a.parquet")
    if second:
        pq.write_table(pa.table(second), folder / "b.parquet")
    else:
        (folder / "notes.txt").write_text("Exported on Monday.")
    assert run(["fit", str(folder), *PLAIN, "-o", str(tmp_path / "model")]) == 1
    assert message in " ".join(capsys.readouterr().err.split())


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap")
def test_a_folder_larger_than_the_memory_cap(tmp_path):
    cap, n_files, n_rows, n_columns = 900 << 20, 8, 100_000, 160
    assert 8 * n_files * n_rows * n_columns > cap
    values = np.random.default_rng(0).integers(0, 4, (n_columns, n_rows)).astype(float)
    columns = {f"x{number}": column for number, column in enumerate(values)}
    table = pa.table(columns | {"y": values[7] > values[150]})
    (folder := tmp_path / "data").mkdir()
    pq.write_table(table, folder / "0.parquet")
    for number in range(1, n_files):
        (folder / f"{number}.parquet").hardlink_to(folder / "0.parquet")
    capped = ["prlimit", f"--data={cap}", sys.executable, "-m", "stagewise", "fit", folder, *PLAIN]
    subprocess.run([*capped, "--holdout", "0", "--n-jobs", "1"], cwd=tmp_path, check=True)
    assert stagewise.load(tmp_path / "model.stagewise").score(table, table["y"]) == 1
