import re
import runpy
from pathlib import Path


def test_the_demo_beats_its_baseline_and_reloads(capsys):
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "demo.py"))
    out = capsys.readouterr().out
    model, baseline = (list(map(float, row)) for row in re.findall(r"(\d\.\d+) +(\d\.\d+)", out))
    assert model[0] > 0.9 > baseline[0]
    assert model[1] < baseline[1] / 2
    assert out.endswith("True\n")
