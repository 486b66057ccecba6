from pathlib import Path

import pytest
from click.testing import CliRunner

from stagewise.cli.commands import Command
from stagewise.cli.trace import trace

EXAMPLE = Path(__file__).parents[2] / "examples" / "four_rows.toml"


def run_trace(path):
    return CliRunner().invoke(Command(trace), [str(path)], catch_exceptions=False).output


def test_the_shipped_example():
    lines = [" ".join(line.split()) for line in run_trace(EXAMPLE).splitlines()]
    assert "Round 1: error ε = 1/12, α = 1.198948, Z = 0.552771" in lines
    assert "1 +1 -1 wrong 1/12 11/22 +0.549306 -0.649641 fell" in lines
    assert "3 -1 +1 wrong 9/22 13/26 +0.649641 +0.465779 fell" in lines
    assert lines.count("Total new weight: right rows 1/2, wrong rows 1/2") == 2


def test_the_shipped_example_with_shrinkage(tmp_path):
    path = tmp_path / "halved.toml"
    path.write_text(EXAMPLE.read_text("utf-8").replace("rate = 1", "rate = 0.5"), "utf-8-sig")
    output = run_trace(path)
    assert "ε = 0.62864," in output
    assert "no better than chance" in output


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("y = [1, -1]\nrules = [[1, 1]]\nweights = [1/2, 1/2]", "not valid TOML.*line 3"),
        ("y = [1, -1]\nrules = [[1, 1]]\nweight = [1, 0]", "unknown key 'weight'"),
        ("y = [1, -1]", "lacks the key 'rules'"),
        ("y = [1, -1]\nrules = [[1, 0]]", r"rule 1 must hold only -1 and \+1"),
        ("y = [1, -1]\nrules = [[1, 1]]\nweights = ['1/2', '1/3']", "sum to 5/6"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, text, message):
    path = tmp_path / "bad.toml"
    path.write_text(text)
    with pytest.raises(ValueError, match=message):
        run_trace(path)
