import random

import pytest

from stagewise.cli.tables import columns, splitting
from stagewise.cli.tables.layout import Layout
from stagewise.cli.tables.splitting import NotPlain, split_plain, split_strictly
from stagewise.cli.tables.text import Text

CELLS = ["", "", " ", "1.5", " x ", "NA", "é", "#c", "a\\", "'t", "\\N"]


def by_line(content, scratch):
    return Text(lambda: content.encode().splitlines(keepends=True), scratch)


@pytest.mark.parametrize(
    ("separator", "width"), [(",", 1), (",", 3), (";", 2), ("\t", 4), ("|", 2)]
)
def test_arrow_and_duckdb_give_the_same_batches(tmp_path, monkeypatch, separator, width):
    monkeypatch.setattr(columns, "BATCH_CELLS", 1)
    monkeypatch.setattr(splitting, "_PIECE", 1000)
    rng = random.Random(width)
    rows = [rng.choices(CELLS, k=rng.choice([width] * 20 + [0])) for _ in range(2500)]
    text = by_line("\n".join(["Title", "", *map(separator.join, rows)]), tmp_path)
    layout = Layout(separator, 0, 2, None, width)
    plain, strict = (
        [batch.to_pydict() for batch in split(text, layout)]
        for split in (split_plain, split_strictly)
    )
    assert plain == strict
    assert len(plain) == 3


@pytest.mark.parametrize("last_line", ['"1",2', "1", "1,2,3"])
def test_a_late_quote_or_fault_is_left_to_duckdb(tmp_path, monkeypatch, last_line):
    monkeypatch.setattr(splitting, "_PIECE", 100)
    text = by_line("1,2\n" * 100 + last_line, tmp_path)
    with pytest.raises(NotPlain):
        list(split_plain(text, Layout(",", 0, 0, None, 2)))
