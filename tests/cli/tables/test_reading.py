import bz2
import datetime as dt
import gzip
import lzma
import random
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from stagewise.cli.options import DateOrder, DecimalMark, FileOptions
from stagewise.cli.tables import columns
from stagewise.cli.tables.columns import Kind, Request, find_columns
from stagewise.cli.tables.reading import open_table

CLEAN = 'name,price,sold\n"Zoë, Jr",1.5,yes\nAnn,,no\nRené,-20.25,yes\n'
EXPECTED = {
    "name": ["Zoë, Jr", "Ann", "René"],
    "price": [1.5, None, -20.25],
    "sold": ["yes", "no", "yes"],
}


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=None, kind=Kind.DETECT, name="t.csv", remembered=None, **options):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        with open_table(path, FileOptions(**options), wanted or (), remembered) as source:
            found = find_columns(source, wanted) if wanted else source.names
            table = pa.concat_tables(source.read([Request(each, kind) for each in found]))
        return table.rename_columns(wanted or found).to_pydict()

    return read


@pytest.fixture
def column(read):
    def column(cells, separator=",", **options):
        rows = "".join(f'"{cell}"{separator}a\n' for cell in cells)
        return read(f"x{separator}other\n{rows}", ["x"], **options)["x"]

    return column


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(columns, "BATCH_CELLS", 1)


SAME_TABLE = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "separate accents": CLEAN.replace("é", "e\u0301"),
    "semicolons": "name;price;sold\nZoë, Jr;1,5;yes\nAnn;?;no\nRené;-20,25;yes",
    "tabs": "name\tprice\tsold\nZoë, Jr\t1.5\tyes\nAnn\tNA\tno\nRené\t-20.25\tyes\n",
    "spaces": 'sold, name, price\nyes, "Zoë, Jr", 1.5\nno, Ann , \nyes, René, -20.25\n',
    "header spelling": CLEAN.replace("name,price,sold", " NAME,Price ,Sold"),
    "title": "Sales,,\n,,\n" + CLEAN,
    "export details": '# From: "a\nb"\n\nsep=,\n' + CLEAN,
    "empty rows": CLEAN.replace("Ann", "\n  \n,,\nAnn") + ",,\n\n",
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "total": CLEAN + "Total,-18.75,\n",
}


@pytest.mark.parametrize("content", SAME_TABLE.values(), ids=SAME_TABLE)
def test_other_ways_to_save_the_same_table(read, content):
    assert read(content, list(EXPECTED)) == EXPECTED


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_compressed(read, suffix, module):
    packed = module.compress(CLEAN.encode())
    assert read(packed, name=f"t.csv.{suffix}") == EXPECTED
    with pytest.raises(ValueError, match="cut short"):
        read(packed[:-12], name=f"t.csv.{suffix}")


def test_zip_and_zstd(read, tmp_path):
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", CLEAN)
    assert read(None, name="t.zip") == EXPECTED
    assert read(pa.compress(CLEAN.encode(), "zstd", asbytes=True), name="t.csv.zst") == EXPECTED


def test_workbook(read, tmp_path):
    def cell(value):
        if isinstance(value, str):
            return f'<c t="inlineStr"><is><t>{value}</t></is></c>'
        return f"<c><v>{value}</v></c>"

    rows = [["code", "price"], [101, 1.234], ["A, 7", 2], ["B", 3]]
    sheet = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    parts = {
        "_rels/.rels": f'<Relationships><Relationship Id="w" Type="{links}/officeDocument" '
        'Target="xl/workbook.xml"/></Relationships>',
        "xl/workbook.xml": f'<workbook xmlns:r="{links}"><sheets>'
        '<sheet name="Sales" sheetId="1" r:id="s"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f'<Relationships><Relationship Id="s" '
        f'Type="{links}/worksheet" Target="worksheets/s.xml"/></Relationships>',
        "xl/worksheets/s.xml": f"<worksheet><sheetData>{sheet}</sheetData></worksheet>",
    }
    with zipfile.ZipFile(tmp_path / "t.xlsx", "w") as archive:
        for name, text in parts.items():
            archive.writestr(name, text)
    assert read(None, name="t.xlsx") == {"code": ["101", "A, 7", "B"], "price": [1.234, 2, 3]}
    with pytest.raises(ValueError, match="no sheet 'Costs'; it has 'Sales'"):
        read(None, name="t.xlsx", sheet="Costs")


@pytest.mark.parametrize("first", [b"1,a", b'1,"a"'])
def test_a_late_byte_of_another_encoding_is_refused(read, first):
    with pytest.raises(ValueError, match="not utf-8 throughout"):
        read(b"x,y\n" + first + b"\n2,b" * 50_000 + b"\xe9", encoding="utf-8")


def test_a_legacy_encoding_is_announced_and_can_be_named(read, capsys):
    assert read(CLEAN.encode("cp1252"), encoding="cp1252") == EXPECTED
    assert read(CLEAN.encode("cp1252"))["price"] == EXPECTED["price"]
    assert "--encoding" in capsys.readouterr().err
    with pytest.raises(ValueError, match="not utf-8 throughout"):
        read(CLEAN.encode("cp1252"), encoding="utf-8")


def test_a_few_accents_among_numbers_are_utf_8(column):
    assert column(["Doë Lénä-Guçnâdî", "Oslo"]) == ["Doë Lénä-Guçnâdî", "Oslo"]


def test_a_name_is_not_a_pattern_or_sql(read, tmp_path):
    (tmp_path / "t1.csv").write_text("other\n1\n")
    name = "x\"); DROP TABLE cells; --'"
    content = '"{}",b\n1,2\n'.format(name.replace('"', '""'))
    assert read(content, name="t[1].csv") == {name: [1], "b": [2]}


def test_rows_passed_over_are_announced(read, capsys):
    read("Sales,,\n" + CLEAN + ",,\nTotal,-18.75,\n")
    notes = capsys.readouterr().err
    assert "1 row above the table" in notes
    assert "1 empty row" in notes
    assert "'Total'" in notes


def test_rows_that_only_look_special_are_kept(read):
    labels = ["#1", "'tis", "Total", "boys'", "Total"]
    assert read("a,b\n" + "".join(f"{each},1\n" for each in labels))["a"] == labels
    assert read("a\n1\n\n2\n") == {"a": [1, None, 2]}


def test_no_header(read):
    assert read("1,a\n2,b\n") == {"column1": [1, 2], "column2": ["a", "b"]}
    assert read("a,b\nc,d\n", header=False) == {"column1": ["a", "c"], "column2": ["b", "d"]}
    assert read("0,1\n5,6\n", header=True) == {"0": [5], "1": [6]}
    assert read("x,2024\n5,6\n", ["x"]) == {"x": [5]}
    with pytest.raises(ValueError, match="no header was found"):
        read("28,1\n5,6\n", ["28"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "Bob,1\n", "Line 5 has fewer fields"),
        (CLEAN + "Bob,1,no,2\nAl,2,no\n", "Line 5 has more fields"),
        (CLEAN + '"Bob,1,no\nAl,2,no\n', "Line 5 has a quote"),
        ("price,price\n1,2\n", "Several columns are named 'price'"),
        ("Price,PRICE\n1,2\n", "could mean any of"),
        ("cost,sold\n1,2\n", "no column 'price'; its columns are 'cost', 'sold'"),
        ("", "empty"),
        (b"PAR1 cut", "damaged"),
    ],
)
def test_broken_files(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content, ["price"])


NUMBER_STYLES = {
    "plain": lambda x: f"{x:.2f}",
    "exponent": lambda x: f"{x:.12E}",
    "thousands": lambda x: f"{x:,.2f}",
    "german": lambda x: f"{x:,.2f}".translate(str.maketrans(",.", ".,")),
    "french": lambda x: f"{x:,.2f} €".translate(str.maketrans(",.-", "\u202f,−")),
    "swiss": lambda x: f"{x:,.2f}".replace(",", "'"),
    "accountant": lambda x: f"(${-x:,.2f})" if x < 0 else f"${x:,.2f}",
    "trailing minus": lambda x: f"{abs(x):.2f}" + "-" * (x < 0),
    "percent": lambda x: f"{100 * x:.0f}%",
    "full width": lambda x: f"{x:.2f}".translate(str.maketrans("0123.", "０１２３．")),
}


@pytest.mark.parametrize("write", NUMBER_STYLES.values(), ids=NUMBER_STYLES)
def test_numbers(column, write):
    rng = random.Random(0)
    numbers = [round(rng.uniform(-1, 1) * 10 ** rng.randrange(8), 2) for _ in range(200)]
    assert column([*map(write, numbers), "-", "#DIV/0!"]) == [*numbers, None, None]


@pytest.mark.parametrize(
    "form",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d-%m-%Y", "%d-%b-%y"),
        *("%B %d, %Y", "%Y-%m-%dT%H:%M:%S", "%m/%d/%Y %I:%M %p", "%Y-%m-%d %I:%M:%S %p"),
        *("%Y-%m-%d %H:%M%z", "%Y-%m", "%b %Y"),
    ],
)
def test_dates(column, form):
    rng = random.Random(0)
    start = dt.datetime(2020, 1, 1, tzinfo=dt.timezone(dt.timedelta(hours=5.5)))
    texts = [f"{start + dt.timedelta(seconds=rng.randrange(10**8)):{form}}" for _ in range(100)]
    assert column(texts) == [dt.datetime.strptime(text, form) for text in texts]


def test_booleans_times_and_long_integers(column):
    assert column(["TRUE", "false", ""]) == [True, False, None]
    assert column(["9:05", "23:59:30"]) == [dt.time(9, 5), dt.time(23, 59, 30)]
    assert column([2**60 + 1, -3, "NA"]) == [2**60 + 1, -3, None]


def test_codes_stay_text(column, capsys):
    assert column(["007", "12"]) == ["007", "12"]
    assert "leading zeros" in capsys.readouterr().err
    assert column(["007", "12"], kind=Kind.NUMBER) == [7, 12]
    assert column(["7", "1.0", "None"], kind=Kind.TEXT) == ["7", "1.0", "None"]
    assert column([" 7", "NA"], kind=Kind.VERBATIM) == [" 7", "NA"]
    assert column(["0x1A", "2024_01"]) == ["0x1A", "2024_01"]


def test_an_ambiguous_number_needs_evidence(column, read):
    with pytest.raises(ValueError, match=r"'1,234' in column 'x', data row 2.*--decimal comma"):
        column(["5", "1,234"])
    with pytest.raises(ValueError, match="--decimal point"):
        column(["1.234"], ";")
    assert column(["1.234"]) == [1.234]
    assert column(["1.234"], decimal=DecimalMark.COMMA) == [1234]
    assert column(["1,234"], remembered={"decimal": "point"}) == [1234]
    assert read("a;b\n1.234;2,5\n", ["a", "b"]) == {"a": [1234], "b": [2.5]}
    assert read("a;b\n1.234;2.5\n", ["a", "b"]) == {"a": [1.234], "b": [2.5]}


def test_an_ambiguous_date_needs_evidence(column, read):
    with pytest.raises(ValueError, match="--date-order day-first or --date-order month-first"):
        column(["01/02/2024"])
    assert column(["01/02/2024"], date_order=DateOrder.MONTH_FIRST) == [dt.datetime(2024, 1, 2)]
    assert read("a,b\n01/02/2024,13/02/2024\n")["a"] == [dt.datetime(2024, 2, 1)]
    with pytest.raises(ValueError, match="does not fit --date-order month-first"):
        column(["13/02/2024"], date_order=DateOrder.MONTH_FIRST)


@pytest.mark.usefixtures("small_batches")
def test_a_late_cell_decides_the_whole_column(column):
    assert column(["1"] * 3000 + ["1.5"]) == [1] * 3000 + [1.5]
    assert column(["1,234"] * 3000 + ["1,5"])[0] == 1.234
    assert column(["1/2/2024"] * 3000 + ["1/13/2024"])[0] == dt.datetime(2024, 1, 2)
    assert column([""] * 3000 + ["a"]) == [None] * 3000 + ["a"]
    with pytest.raises(ValueError, match="data row 3001, is not a number"):
        column(["1"] * 3000 + ["one"])


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("last", ["z", '"z"'])
def test_rows_keep_their_order_across_memory_disk_and_threads(read, monkeypatch, capsys, last):
    monkeypatch.setattr("stagewise.cli.tables.threads._WORTH_SHARING", 1)
    monkeypatch.setattr("stagewise.cli.tables.splitting._PIECE", 1000)
    days = [dt.datetime(2000, 1, 13) + dt.timedelta(day) for day in range(3500)]
    rows = "".join(f"{n}.5,{day:%d/%m/%Y},{day:%m/%d/%Y},a\n" for n, day in enumerate(days))
    found = read(f"n,one,other,t\n,,,\n{rows}-,,,{last}\n")
    assert found["n"] == [*(n + 0.5 for n in range(3500)), None]
    assert found["one"] == found["other"] == [*days, None]
    assert found["t"] == ["a"] * 3500 + ["z"]
    assert capsys.readouterr().err == "Note: Passed over 1 empty row.\n"


def test_dirty_values_never_make_a_category_silently(column, capsys):
    numbers = list(range(20))
    with pytest.raises(ValueError, match=r"'about 5' in column 'x', data row 21.*--missing"):
        column([*numbers, "about 5"])
    with pytest.raises(ValueError, match="'unknown'"):
        column(numbers + ["unknown"] * 30)
    with pytest.raises(ValueError, match=r"'2024-02-30'.*not a date"):
        column(["2024-02-01"] * 20 + ["2024-02-30"])
    with pytest.raises(ValueError, match="one currency"):
        column(["$1", "€2"])
    assert column([*numbers, "unknown"], missing=["unknown"]) == [*numbers, None]
    assert column([*numbers, "20+"], kind=Kind.CATEGORY)[-2:] == ["19", "20+"]
    assert column(["12 kg", "14 kg"]) == ["12 kg", "14 kg"]
    assert "read as categories, because it has values such as '12 kg'" in capsys.readouterr().err


def test_categories_that_differ_only_in_case_are_pointed_out(column, capsys):
    assert column(["male", "MALE"]) == ["male", "MALE"]
    assert "both 'male' and 'MALE'" in capsys.readouterr().err


@pytest.mark.usefixtures("small_batches")
def test_parquet_keeps_its_types_and_order(read, tmp_path):
    table = pa.table({"code": [f"{n:05}" for n in range(3000)], "n": range(2**60, 2**60 + 3000)})
    table = table.append_column("view", table["code"].cast(pa.string_view()))
    pq.write_table(table, tmp_path / "t[1].data", row_group_size=700)
    assert read(None, name="t[1].data") == table.to_pydict()


@pytest.mark.parametrize(
    "written",
    [
        "Friday, February 23, 2024",
        "Fri 23 Feb 2024",
        "Feb. 23rd, 2024",
        "23FEB2024",
        "23/Feb/2024",
        "2024-Feb-23",
        "23. 2. 2024",
        "2024年2月23日",
        "02/23/2024 12:00am",
    ],
)
def test_dates_with_ornaments(column, written):
    assert column([written, "2024-03-01"]) == [dt.datetime(2024, 2, 23), dt.datetime(2024, 3, 1)]


def test_months_twelve_hour_clocks_and_infinity(column):
    assert column(["02/2024", "11/1999"]) == [dt.datetime(2024, 2, 1), dt.datetime(1999, 11, 1)]
    assert column(["12:05 AM", "1:30pm"]) == [dt.time(0, 5), dt.time(13, 30)]
    assert column(["-Infinity", "1,000.5"]) == [float("-inf"), 1000.5]


@pytest.mark.parametrize(
    "form", ["USD {}", "R$ {}", "Feb-{}", "Sat Feb {} 02:25:48 2024", "Sat, {} Feb 2024 1:00 +0000"]
)
def test_values_in_an_unknown_spelling_become_categories_with_a_note(column, capsys, form):
    column([form.format(number) for number in range(10, 28)])
    assert "read as categories" in capsys.readouterr().err


def test_numbers_among_many_words_get_a_note_and_identifiers_do_not(column, capsys):
    column([*range(20), *["unknown", "refused", "later"] * 10])
    assert "read as categories" in capsys.readouterr().err
    column([f"L{number}" for number in range(20)])
    assert not capsys.readouterr().err


def test_rows_between_stray_quotes_are_announced(read, capsys):
    assert read('a,b,c\n1,x,2\n3,"y,4\n5,z,6\n7,w",8\n')["a"] == [1, 3]
    assert "Data row 2 has a quoted cell of 3 lines" in capsys.readouterr().err
    read('a,b,c\n1,"two\nlines, of text",2\n3,y,4\n')
    assert not capsys.readouterr().err


@pytest.mark.parametrize("suffix", ["gz", "bz2", "xz", "zst", "zip"])
def test_a_file_that_is_not_compressed_as_its_name_says(read, suffix):
    with pytest.raises(ValueError, match="compressed file is damaged"):
        read(CLEAN, name=f"t.csv.{suffix}")


def test_a_title_and_a_decimal_comma_in_every_row_do_not_hide_the_semicolons(read):
    rows = "".join(f"{row};{row},5;a\n" for row in range(30))
    assert read(f"Orders\n\nid;price;shop\n{rows}")["price"] == [row + 0.5 for row in range(30)]


def test_options_that_parquet_has_no_use_for_are_announced(read, tmp_path, capsys):
    pq.write_table(pa.table({"x": [1, -999]}), tmp_path / "t.parquet")
    read(None, name="t.parquet")
    assert not capsys.readouterr().err
    assert read(None, name="t.parquet", missing=["-999"]) == {"x": [1, -999]}
    assert "options are not used" in capsys.readouterr().err
