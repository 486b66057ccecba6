import numpy as np
import pytest
from pages import Page

from stagewise.report import drivers


@pytest.fixture
def rows():
    """Inputs and a number that mostly follows the second; the first 400 are for training."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2))
    return X, 0.3 * X[:, 0] + 2 * X[:, 1] + rng.normal(size=600)


@pytest.fixture
def report(tmp_path, monkeypatch):
    monkeypatch.setattr(drivers, "_EFFECTS", 1)  # Drawing takes most of the time.

    def report(model, X, y, **options):
        model.report(tmp_path / "report.html", X, y, **options)
        return Page(tmp_path / "report.html")

    return report
