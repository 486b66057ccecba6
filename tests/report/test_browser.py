"""The page as a real browser lays it out. These tests need Chromium or Chrome."""

import json
import os
import re
import shutil
import subprocess

import numpy as np
import pytest

from stagewise import BoostClassifier

NAMES = "chromium", "chromium-browser", "google-chrome", "chrome"
BROWSER = next(filter(None, map(shutil.which, NAMES)), None)
FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
    *("--allow-file-access-from-files", "--dump-dom"),
]
# The report allows no scripts, so it is measured from a page around it.
FRAMES = """
<iframe src="report.html" width="1100"></iframe><iframe src="report.html" width="380"></iframe>
<script>onload = () => {
  const found = [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    title: page.title,
    scripts: page.scripts.length,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    widths: [...page.images].map(image => image.naturalWidth && image.width),
    styled: page.defaultView.getComputedStyle(page.querySelector(".tiles")).display == "grid",
  }));
  document.body.textContent = JSON.stringify(found).replace(/[<>&]/g, "?");
};</script>
"""


@pytest.mark.skipif(BROWSER is None, reason="neither Chromium nor Chrome is installed")
def test_every_chart_shows_and_the_page_fits_wide_and_narrow_windows(rows, tmp_path):
    X = {"<script>document.title = 1</script>": rows[0][:, 0], "年齢" + "w" * 90: rows[0][:, 1]}
    y = np.where(rows[1] > 0, "a\x01b", "W" * 90)
    model = BoostClassifier(n_estimators=5, max_depth=4).fit(X, y)
    model.report(tmp_path / "report.html", X, y, title="Größe <b>", show_values=True)
    (tmp_path / "frames.html").write_text(FRAMES)

    is_root = hasattr(os, "geteuid") and os.geteuid() == 0  # Its sandbox refuses root.
    command = [BROWSER, *FLAGS, *["--no-sandbox"] * is_root, f"--user-data-dir={tmp_path}/profile"]
    command.append((tmp_path / "frames.html").as_uri())
    shown = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    wide, narrow = json.loads(re.search(r"<body>(.*)</body>", shown.stdout, re.DOTALL)[1])
    for window in wide, narrow:
        assert (window["title"], window["scripts"]) == ("Größe ?b?", 0)
        assert window["styled"]
        assert window["overflow"] == 0
        assert len(window["widths"]) == 7
        assert min(window["widths"]) > 280
