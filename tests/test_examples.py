import re
import runpy
import shutil
from pathlib import Path

import pytest
from matplotlib import pyplot
from pages import Page

import stagewise

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.fixture
def example(tmp_path, monkeypatch, capsys):
    """Run an example in a folder of its own, and give the numbers in each line that it printed."""
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    pyplot.switch_backend("agg")

    def example(name):
        runpy.run_path(f"examples/{name}.py", run_name="__main__")
        lines = capsys.readouterr().out.splitlines()
        return [list(map(float, re.findall(r"-?\d+\.?\d*", line))) for line in lines]

    yield example
    pyplot.close("all")


def test_the_analysts_job_takes_ten_lines(example, tmp_path):
    assert len((EXAMPLES / "analyst.py").read_text(encoding="utf-8").splitlines()) <= 10
    example("analyst")
    kinds = [column.kind for column in stagewise.load("orders.stagewise").schema_.describe()]
    assert kinds == ["date", "category", *["number"] * 4, "category"]
    assert "clearly better" in Page(tmp_path / "orders.html").text


def test_the_real_cost_is_the_cheaper_loss(example):
    _, (plain_cost, _), (cost, sold_out) = example("custom_loss")
    assert cost < 0.8 * plain_cost
    assert 15 < sold_out < 25  # The best stock runs out on one day in five.


def test_margins_grow_after_the_training_error_is_gone(example, tmp_path):
    _, _, middle, last, _, (_, bound), *_ = example("adaboost_margins")
    assert middle[1] == last[1] == 0
    assert 0 < middle[3] < last[3]
    assert last[2] < bound < 5
    assert pyplot.imread(tmp_path / "margins.png").std() > 0
