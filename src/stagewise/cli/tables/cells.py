"""A delimited file's cells as text, kept on disk in batches that can be read again."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.compute as pc

from stagewise.cli.tables.columns import batch_rows
from stagewise.cli.tables.layout import LONGEST_LINE, Layout
from stagewise.cli.terminal import note
from stagewise.wording import counted

_TEXT_GAPS = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>", r"\N")
# These could be a category's name, so they are gaps only among numbers and dates.
_VALUE_GAPS = (
    *("na", "n/a", "n.a.", "nan", "NaT", "null", "none", ".", "-", "--", "–", "—"),
    *("#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"),
)
_TOTAL = r"(?i)^\s*(grand )?(totals?|sum|average|mean):?\s*$"


class Gaps:
    """Trims cells, and makes null the ones that stand for a missing value."""

    def __init__(self, declared: Sequence[str]) -> None:
        in_text = [*_TEXT_GAPS, *map(str.strip, declared)]
        in_values = [case(gap) for gap in _VALUE_GAPS for case in (str, str.upper, str.title)]
        self._in_text = pa.array(in_text)
        self._in_values = pa.array(in_text + in_values)

    def text(self, cells: pa.Array) -> pa.Array:
        return _clean(cells, self._in_text)

    def values(self, cells: pa.Array) -> pa.Array:
        return _clean(cells, self._in_values)


def _clean(cells: pa.Array, gaps: pa.Array) -> pa.Array:
    if pc.all(pc.string_is_ascii(cells), min_count=0).as_py():
        cells = pc.ascii_trim_whitespace(cells)
    else:
        cells = pc.utf8_normalize(pc.replace_substring(cells, "\u00a0", " "), "NFC")
        cells = pc.utf8_trim_whitespace(cells)
    is_gap = pc.is_in(cells, gaps)
    return pc.if_else(is_gap, None, cells) if is_gap.true_count else cells


class Cells:
    def __init__(self, database: duckdb.DuckDBPyConnection, path: Path, layout: Layout) -> None:
        self._store = path.with_suffix(".arrow")
        self.n_rows = 0
        self._load(database, path, layout)
        _refuse_broken_lines(database, layout)

    def batches(self) -> Iterator[pa.RecordBatch]:
        """Give at least one batch."""
        with pa.OSFile(str(self._store)) as file, pa.ipc.open_stream(file) as reader:
            start = 0
            for batch in reader:
                if start < self.n_rows:
                    yield batch.slice(0, self.n_rows - start)
                start += len(batch)
            if not self.n_rows:
                yield pa.RecordBatch.from_pylist([], reader.schema)

    def is_blank(self, place: int) -> bool:
        return not any(_is_filled(batch.column(place)).true_count for batch in self.batches())

    def _load(self, database: duckdb.DuckDBPyConnection, path: Path, layout: Layout) -> None:
        reader = database.sql(
            f"""FROM read_csv(
                    ?, delim = ?, escape = ?, skip = ?, columns = ?, quote = '"', new_line = '\\n',
                    auto_detect = false, header = false, hive_partitioning = false,
                    max_line_size = {LONGEST_LINE}, buffer_size = {2 * LONGEST_LINE},
                    store_rejects = true, rejects_limit = 100)""",
            params=[
                str(path),
                layout.separator,
                layout.escape,
                layout.rows_above_data,
                {f"c{place}": "VARCHAR" for place in range(layout.width)},
            ],
        ).to_arrow_reader(batch_rows(layout.width))
        n_empty, last_row, doubt = 0, [], None
        with pa.ipc.new_stream(str(self._store), reader.schema) as writer:
            for batch in reader:
                doubt = doubt or _swallowed_rows(batch, layout, self.n_rows + n_empty)
                # In a file of one column, an empty line is the only way to write a gap.
                kept = _without_empty_rows(batch) if layout.width > 1 else batch
                n_empty += len(batch) - len(kept)
                self.n_rows += len(kept)
                if len(kept):
                    writer.write_batch(kept)
                    last_row = [column[-1].as_py() for column in kept.columns]
        if doubt:
            note(doubt)
        if n_empty:
            note(f"Passed over {counted(n_empty, 'empty row')}.")
        if layout.width > 1 and self.n_rows > 2:
            self._drop_total(last_row)

    def _drop_total(self, last_row: list[str | None]) -> None:
        cells = pa.array(last_row, pa.string())
        place = pc.index(_is_filled(cells), True).as_py()
        if pc.match_substring_regex(cells[place], _TOTAL).as_py():
            # The word is a real category if other rows have it too.
            uses = (pc.equal(batch.column(place), cells[place]) for batch in self.batches())
            if sum(each.true_count for each in uses) == 1:
                self.n_rows -= 1
                note(f"Passed over the last row, which is headed {last_row[place]!r}.")


def _is_filled(cells: pa.Array) -> pa.Array:
    return pc.not_equal(pc.ascii_trim(cells, " -"), "").fill_null(False)


def _without_empty_rows(batch: pa.RecordBatch) -> pa.RecordBatch:
    filled = _is_filled(batch.column(0))
    for column in batch.columns:
        filled = pc.or_(filled, _is_filled(column))
        if not filled.false_count:
            return batch
    return batch.filter(filled)


def _swallowed_rows(batch: pa.RecordBatch, layout: Layout, start: int) -> str | None:
    """Two stray quotes make one valid cell of all the rows between them."""
    for column in batch.columns:
        text = column.buffers()[2]
        if text is None or b"\n" not in text.to_pybytes():  # Far quicker than a search by cell.
            continue
        breaks = pc.count_substring(column, "\n")
        expected = pc.multiply(breaks, layout.width - 1)
        is_rows = pc.greater_equal(pc.count_substring(column, layout.separator), expected)
        row = pc.index(pc.and_(is_rows, pc.greater(breaks, 0)), True).as_py()
        if row >= 0:
            return (
                f"Data row {start + row + 1} has a quoted cell of {breaks[row].as_py() + 1:,} "
                "lines that look like rows. They are read as one; remove the quote if it is stray."
            )
    return None


def _refuse_broken_lines(database: duckdb.DuckDBPyConnection, layout: Layout) -> None:
    query = "SELECT line, error_type, csv_line FROM reject_errors ORDER BY line LIMIT 1"
    for line, fault, text in database.execute(query).fetchall():
        cause = {
            "MISSING COLUMNS": f"has fewer fields than the table's {layout.width}",
            "TOO MANY COLUMNS": f"has more fields than the table's {layout.width}",
            "UNQUOTED VALUE": "has a quote out of place",
        }.get(fault, f"cannot be read ({fault.lower()})")
        raise ValueError(
            f"Line {line} {cause}: {text.strip()[:60]!r}; repair or remove it, or give "
            f"--separator if the separator is not {layout.separator!r}."
        )
