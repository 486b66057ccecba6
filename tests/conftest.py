import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest


@pytest.fixture
def many_cores(monkeypatch):
    """Let `n_jobs` have the threads it asks for, however few cores this machine has."""
    monkeypatch.setattr("stagewise.native.cores.available", lambda: 64)
    monkeypatch.setenv("OMP_NUM_THREADS", "2")


@pytest.fixture
def python(tmp_path):
    """Run a script in a new interpreter and return its output. A variable set to None is unset."""

    def python(script, **variables):
        search = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
        wanted = os.environ | {"PYTHONPATH": search} | variables
        done = subprocess.run(
            [sys.executable, "-c", textwrap.dedent(script)],
            env={name: value for name, value in wanted.items() if value is not None},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=240,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    return python


@pytest.fixture
def parquet_folder(tmp_path):
    """A folder of uneven Parquet files, and one file with the same rows."""
    import numpy as np
    import pyarrow as pa
    import pyarrow.parquet as pq

    rng, n_rows = np.random.default_rng(0), 1200
    x, towns = rng.normal(size=n_rows), rng.zipf(1.5, n_rows) % 50
    labels = np.where(x + towns % 2 + rng.normal(size=n_rows) > 0.5, "yes", "no")
    table = pa.table(
        {
            "x": x,
            "town": pa.array([f"t{town}" for town in towns]),
            "kind": pa.array([f"k{town % 3}" for town in towns]).dictionary_encode(),
            "age": pa.array(rng.integers(0, 90, n_rows), mask=np.arange(n_rows) > 1110),
            "day": np.datetime64("2021-01-01") + rng.integers(0, 400, n_rows),
            "w": rng.integers(0, 4, n_rows),
            "y": pa.array(labels, mask=np.arange(n_rows) % 100 == 7),
        }
    )
    (folder := tmp_path / "parts").mkdir()
    for number, start, end in [(1, 0, 1), (2, 1, 1), (9, 1, 700), (10, 700, n_rows)]:
        pq.write_table(table[start:end], folder / f"part-{number}.parquet", row_group_size=400)
    pq.write_table(table, tmp_path / "whole.parquet")
    return folder, tmp_path / "whole.parquet"
