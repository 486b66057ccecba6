import pytest

import stagewise


def test_columns_are_read_as_the_command_line_reads_them(tmp_path):
    path = tmp_path / "t.csv"
    path.write_text("when;cost;code;note\n01/02/2024;1.234,5;007;-9\n03/02/2024;N/A;010;x\n")
    with pytest.raises(ValueError, match="date-order"):
        stagewise.read_table(path, missing="-9")
    table = stagewise.read_table(str(path), date_order="day-first", missing="-9").to_pydict()
    assert [str(day)[:10] for day in table.pop("when")] == ["2024-02-01", "2024-02-03"]
    assert table == {"cost": [1234.5, None], "code": ["007", "010"], "note": [None, "x"]}
    table = stagewise.read_table(path, date_order="month-first", numeric=["Code"], missing=["-9"])
    assert table["code"].to_pylist() == [7, 10]


@pytest.mark.parametrize("option", [{"decimal": "dot"}, {"skip_rows": -1}, {"numeric": "absent"}])
def test_bad_options_are_named(tmp_path, option):
    (tmp_path / "t.csv").write_text("a,b\n1,2\n")
    with pytest.raises(ValueError, match=r"decimal|skip_rows|absent"):
        stagewise.read_table(tmp_path / "t.csv", **option)
