"""Split UTF-8 text into batches of cells. An empty cell is null."""

from collections.abc import Iterator
from itertools import chain, repeat

import pyarrow as pa
import pyarrow.csv

from stagewise.cli.tables.columns import batch_rows
from stagewise.cli.tables.database import connect, sniff
from stagewise.cli.tables.layout import LONGEST_LINE, SEPARATORS, Layout
from stagewise.cli.tables.text import Text
from stagewise.cli.tables.threads import map_ahead, map_in_threads

_PIECE = 1 << 20  # What one thread splits at a time.


class NotPlain(Exception):
    """The file has a quote, an unusual separator or a fault."""


def split_plain(text: Text, layout: Layout) -> Iterator[pa.RecordBatch]:
    """Arrow is quick to start and to split, but would pass over a quote that is out of place."""
    n_rows, waiting = batch_rows(layout.width), layout.schema.empty_table()
    for piece in _plain_pieces(text, layout):
        waiting = pa.concat_tables([waiting, piece])
        while len(waiting) >= n_rows:
            yield _joined(waiting[:n_rows])
            waiting = waiting[n_rows:]
    if len(waiting):
        yield _joined(waiting)


def _joined(table: pa.Table) -> pa.RecordBatch:
    columns = map_in_threads(len(table), pa.ChunkedArray.combine_chunks, table.columns)
    return pa.record_batch(columns, schema=table.schema)


def _plain_pieces(text: Text, layout: Layout) -> Iterator[pa.Table]:
    if layout.separator not in SEPARATORS:
        raise NotPlain
    schema = layout.schema
    lines = pyarrow.csv.ParseOptions(
        delimiter=layout.separator, ignore_empty_lines=layout.width > 1
    )
    cells = pyarrow.csv.ConvertOptions(
        check_utf8=False, column_types=schema, null_values=[""], strings_can_be_null=True
    )

    def split(piece: bytearray, skip_rows: int) -> pa.Table:
        if b'"' in piece:
            raise NotPlain
        rows = pyarrow.csv.ReadOptions(
            use_threads=False, block_size=2 * _PIECE, column_names=schema.names, skip_rows=skip_rows
        )
        try:
            return pyarrow.csv.read_csv(pa.py_buffer(piece), rows, lines, cells)
        except pa.ArrowInvalid as error:
            raise NotPlain from error

    return map_ahead(split, text.pieces(_PIECE), chain([layout.rows_above_data], repeat(0)))


def split_strictly(text: Text, layout: Layout) -> Iterator[pa.RecordBatch]:
    """DuckDB knows the ways of quoting, and which line is at fault."""
    path = text.copy()
    with connect() as database:
        yield from database.sql(
            f"""FROM read_csv(
                    ?, delim = ?, escape = ?, skip = ?, columns = ?, quote = '"', new_line = '\\n',
                    auto_detect = false, header = false, hive_partitioning = false,
                    max_line_size = {LONGEST_LINE}, buffer_size = {2 * LONGEST_LINE},
                    store_rejects = true, rejects_limit = 100)""",
            params=[
                str(path),
                layout.separator,
                sniff(database, path, layout.skip_rows).escape,
                layout.rows_above_data,
                dict.fromkeys(layout.schema.names, "VARCHAR"),
            ],
        ).to_arrow_reader(batch_rows(layout.width))
        query = "SELECT line, error_type, csv_line FROM reject_errors ORDER BY line LIMIT 1"
        rejects = database.execute(query).fetchall()
    for line, fault, written in rejects:
        cause = {
            "MISSING COLUMNS": f"has fewer fields than the table's {layout.width}",
            "TOO MANY COLUMNS": f"has more fields than the table's {layout.width}",
            "UNQUOTED VALUE": "has a quote out of place",
        }.get(fault, f"cannot be read ({fault.lower()})")
        raise ValueError(
            f"Line {line} {cause}: {written.strip()[:60]!r}; repair or remove it, or give "
            f"--separator if the separator is not {layout.separator!r}."
        )
