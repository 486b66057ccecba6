"""Split UTF-8 text into batches of cells. An empty cell is null."""

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from stagewise.cli.tables.columns import batch_rows
from stagewise.cli.tables.database import connect, sniff
from stagewise.cli.tables.layout import LONGEST_LINE, SEPARATORS, Layout
from stagewise.cli.tables.threads import map_in_threads

_PIECE = 1 << 22
_BLOCK = 1 << 19  # What one thread takes of a piece at a time.


class NotPlain(Exception):
    """The file has a quote, an unusual separator or a fault."""


def split_plain(path: Path, layout: Layout) -> Iterator[pa.RecordBatch]:
    """Arrow is quick to start and to split, but would pass over a quote that is out of place."""
    n_rows, waiting = batch_rows(layout.width), layout.schema.empty_table()
    for piece in _plain_pieces(path, layout):
        waiting = pa.concat_tables([waiting, piece])
        while len(waiting) >= n_rows:
            yield _joined(waiting[:n_rows])
            waiting = waiting[n_rows:]
    if len(waiting):
        yield _joined(waiting)


def _joined(table: pa.Table) -> pa.RecordBatch:
    columns = map_in_threads(len(table), pa.ChunkedArray.combine_chunks, table.columns)
    return pa.record_batch(columns, schema=table.schema)


def _plain_pieces(path: Path, layout: Layout) -> Iterator[pa.Table]:
    if layout.separator not in SEPARATORS:
        raise NotPlain
    schema = layout.schema
    lines = pyarrow.csv.ParseOptions(
        delimiter=layout.separator, ignore_empty_lines=layout.width > 1
    )
    rows = pyarrow.csv.ReadOptions(
        column_names=schema.names, skip_rows=layout.rows_above_data, block_size=_BLOCK
    )
    cells = pyarrow.csv.ConvertOptions(
        check_utf8=False, column_types=schema, null_values=[""], strings_can_be_null=True
    )
    for piece in _whole_lines(path):
        if ord('"') in np.frombuffer(piece, np.uint8):
            raise NotPlain
        try:
            yield pyarrow.csv.read_csv(piece, rows, lines, cells)
        except pa.ArrowInvalid as error:
            raise NotPlain from error
        rows.skip_rows = 0


def _whole_lines(path: Path) -> Iterator[pa.Buffer]:
    with pa.OSFile(str(path)) as file, path.open("rb") as scout:
        while file.tell() < file.size():
            end = scout.seek(_PIECE, os.SEEK_CUR) + len(scout.readline())
            yield file.read_buffer(end - file.tell())


def split_strictly(path: Path, layout: Layout) -> Iterator[pa.RecordBatch]:
    """DuckDB knows the ways of quoting, and which line is at fault."""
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
    for line, fault, text in rejects:
        cause = {
            "MISSING COLUMNS": f"has fewer fields than the table's {layout.width}",
            "TOO MANY COLUMNS": f"has more fields than the table's {layout.width}",
            "UNQUOTED VALUE": "has a quote out of place",
        }.get(fault, f"cannot be read ({fault.lower()})")
        raise ValueError(
            f"Line {line} {cause}: {text.strip()[:60]!r}; repair or remove it, or give "
            f"--separator if the separator is not {layout.separator!r}."
        )
