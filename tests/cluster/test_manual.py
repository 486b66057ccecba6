import re
from pathlib import Path

import stagewise

PAGE = Path(__file__).parents[2] / "docs" / "cluster.md"


def test_the_sample_that_needs_a_scheduler(client, rows, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (folder := tmp_path / "flights").mkdir()
    rows["X"].assign(late=rows["sign"]).to_parquet(folder / "0.parquet")
    [sample] = re.findall(r"^```py\n(.*?)^```$", PAGE.read_text(encoding="utf-8"), re.M | re.S)
    sample = sample.replace("tcp://scheduler:8786", client.scheduler.address)
    names = {}
    exec(sample.replace("n_estimators=300", "n_estimators=3"), names)
    with names["client"]:
        risk = names["risk"].compute()
    assert (risk == stagewise.load("late.stagewise").predict_proba(rows["X"])).all()
