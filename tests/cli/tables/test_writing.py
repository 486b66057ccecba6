import csv
import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stagewise.cli.tables.writing import write_table

AWKWARD = ["plain", "a,b", 'say "hi"', "two\nlines", "007", "é"]
FORMULAS = ["=1+1", "@SUM(A1)", "+cmd|x", "-2+3", " =A1"]


def rows_of(text):
    return list(csv.reader(io.StringIO(text, newline="")))


def test_batches_make_one_csv_with_exact_numbers(capsys):
    table = pa.table({"a,b": AWKWARD, "x": [0.1 + 0.2, -1e-300, 1 / 3, 5.0, 1e22, -1.0]})
    write_table([table[:1], table[1:]], None)
    header, *rows = rows_of(capsys.readouterr().out)
    assert header == table.column_names
    assert [(text, float(x)) for text, x in rows] == list(
        zip(*table.to_pydict().values(), strict=True)
    )


def test_no_text_becomes_a_formula_and_numbers_are_left_alone(capsys):
    numbers = ["-1", "+2.5", "-1e-3", "-0,5"]
    write_table([pa.table({"=name": FORMULAS + numbers})], None)
    written = [cell for [cell] in rows_of(capsys.readouterr().out)]
    assert written == ["'=name", *("'" + text for text in FORMULAS), *numbers]


def test_parquet_is_exact(tmp_path):
    table = pa.table({"text": AWKWARD + FORMULAS})
    write_table([table[:4], table[4:]], tmp_path / "out.parquet")
    assert pq.read_table(tmp_path / "out.parquet") == table


def test_a_failure_leaves_the_old_file(tmp_path):
    def batches():
        yield pa.table({"x": [1]})
        raise ValueError("late")

    (tmp_path / "out.csv").write_text("old")
    with pytest.raises(ValueError, match="late"):
        write_table(batches(), tmp_path / "out.csv")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
