"""Every Python sample in the manual runs. A page's samples share one namespace, in order."""

import re
import runpy
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SAMPLE = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def script_of(page):
    """The page's samples, each on its own lines, so that a traceback points into the page."""
    text, script = page.read_text(encoding="utf-8"), ""
    for sample in SAMPLE.finditer(text):
        script += "\n" * (text.count("\n", 0, sample.start(1)) - script.count("\n")) + sample[1]
    return script


@pytest.mark.parametrize("page", list(filter(script_of, PAGES)), ids=lambda page: page.name)
def test_samples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    script = tmp_path / page.name
    script.write_text(script_of(page), encoding="utf-8")
    runpy.run_path(str(script), run_name="__main__")
