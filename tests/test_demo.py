import re
import runpy
from pathlib import Path


def test_the_demo_beats_its_baseline_and_reloads(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(Path(__file__).parents[1] / "examples" / "demo.py"))
    out = capsys.readouterr().out
    model, baseline = (list(map(float, row)) for row in re.findall(r"(\d\.\d+) +(\d\.\d+)", out))
    assert model[0] > 0.9 > baseline[0]
    assert model[1] < baseline[1] / 2
    assert "after loading: True" in out
    assert out.endswith((tmp_path / "report.html").resolve().as_uri() + "\n")
    assert f"right on {model[0]:.1%}" in (tmp_path / "report.html").read_text(encoding="utf-8")
