import os
import subprocess
import sys
import textwrap
from pathlib import Path

import joblib
import pytest


@pytest.fixture
def many_cores(monkeypatch):
    """Let `n_jobs` have the threads it asks for, however few cores this machine has."""
    monkeypatch.setattr(joblib, "cpu_count", lambda: 64)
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
