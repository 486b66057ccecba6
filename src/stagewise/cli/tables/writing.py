"""Write batches of rows as CSV or Parquet."""

import itertools
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from stagewise.cli.tables.threads import map_in_threads
from stagewise.files import atomic_write

_SEPARATORS = {".csv": ",", ".txt": ",", ".tsv": "\t", "": ","}
_ROWS_AT_ONCE = 1 << 13
_FORMULA = r"^[\s]*[=+@-]|^[\t\r]"
_NUMBER = r"^ *[+-]?[.,]?\d[\d.,]*([eE][+-]?\d+)? *$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def write_table(batches: Iterable[pa.Table], path: Path | None) -> None:
    """Write to standard output, or replace a file once every batch has been written."""
    if path is None:
        _write_text(batches, sys.stdout.buffer, ",")
        sys.stdout.buffer.flush()
        return
    suffix = path.suffix.lower()
    if suffix != ".parquet" and suffix not in _SEPARATORS:
        raise ValueError(f"Cannot write a {suffix} file; end the name in .csv, .tsv or .parquet.")
    with atomic_write(path) as file:
        if suffix == ".parquet":
            _write_parquet(iter(batches), file)
        else:
            _write_text(batches, file, _SEPARATORS[suffix])


def _write_parquet(batches: Iterator[pa.Table], file: IO[bytes]) -> None:
    import pyarrow.parquet as pq

    first = next(batches)
    with pq.ParquetWriter(file, first.schema) as writer:
        for batch in itertools.chain([first], batches):
            writer.write_table(batch)


def _write_text(batches: Iterable[pa.Table], file: IO[bytes], separator: str) -> None:
    for count, batch in enumerate(batches):
        if count == 0:
            if nested := [field.name for field in batch.schema if pa.types.is_nested(field.type)]:
                raise ValueError(f"Column {nested[0]!r} holds lists or records; write Parquet.")
            _write_rows([pa.array([name]) for name in batch.column_names], file, separator)
        _write_rows(batch.columns, file, separator)


def _write_rows(columns: list[pa.Array], file: IO[bytes], separator: str) -> None:
    needs_quotes = False
    for place, column in enumerate(columns):
        if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
            continue
        text = columns[place] = _defuse(column.cast(pa.large_string()), file.isatty())
        needs_quotes |= bool(pc.any(pc.match_substring_regex(text, f'["\r\n{separator}]')).as_py())
    # Arrow quotes either all text or none.
    style = "needed" if needs_quotes else "none"
    options = pyarrow.csv.WriteOptions(
        include_header=False, delimiter=separator, quoting_style=style
    )
    table = pa.table(columns, names=[""] * len(columns))

    def as_text(start: int) -> pa.Buffer:
        buffer = pa.BufferOutputStream()
        pyarrow.csv.write_csv(table.slice(start, _ROWS_AT_ONCE), buffer, options)
        return buffer.getvalue()

    file.writelines(map_in_threads(len(table), as_text, range(0, len(table), _ROWS_AT_ONCE)))


def _defuse(text: pa.Array, on_terminal: bool) -> pa.Array:
    """Keep text from being run as a spreadsheet formula or a terminal command."""
    is_formula = pc.and_not(
        pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _NUMBER)
    )
    text = pc.if_else(is_formula, pc.utf8_replace_slice(text, 0, 0, "'"), text)
    return pc.replace_substring_regex(text, _CONTROL, "\ufffd") if on_terminal else text
