from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest

from stagewise.cli import run


@pytest.fixture
def cli(capsys, tmp_path, monkeypatch):
    """Run a command line in a folder of its own, and check its exit status."""
    monkeypatch.chdir(tmp_path)

    def cli(line, status=0):
        capsys.readouterr()
        found = run(line.split())
        out, err = capsys.readouterr()
        assert found == status, err
        scores = {
            row[0]: (float(row[1]), float(row[2]))
            for row in map(str.split, out.splitlines())
            if row[-1:] in (["higher"], ["lower"])
        }
        return SimpleNamespace(out=out, err=err, scores=scores)

    return cli


@pytest.fixture
def save(tmp_path):
    def save(name, columns):
        pyarrow.csv.write_csv(pa.table(columns), tmp_path / name)

    return save


@pytest.fixture
def orders(save):
    """A table whose label depends on a number, a code and a date. It is saved as orders.csv."""
    rng = np.random.default_rng(0)
    price = rng.uniform(0, 3000, 400).round(2)
    code = rng.choice(["007", "7", "010"], 400)
    days = rng.integers(0, 300, 400)
    signal = price / 1000 + 2 * (code == "007") + days / 150 + rng.normal(0, 0.3, 400)
    table = pa.table(
        {
            "id": [f"{row:04}" for row in range(400)],
            "price": price,
            "code": code,
            "day": np.datetime64("2024-01-01") + days,
            "returned": np.where(signal > 3.3, "yes", "no"),
        }
    )
    save("orders.csv", table)
    return table


@pytest.fixture
def trained(cli, orders):
    """The output of fitting model.stagewise to the orders."""
    return cli("fit orders.csv --target returned --ignore id --n-estimators 20")
