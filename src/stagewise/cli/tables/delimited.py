"""CSV files and their kin, and workbooks by way of CSV."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from stagewise.cli.options import FileOptions
from stagewise.cli.tables.cells import Cells
from stagewise.cli.tables.columns import Request, positions
from stagewise.cli.tables.decoding import WORKBOOK_SUFFIXES, copy_as_text, copy_sheet
from stagewise.cli.tables.layout import find_layout
from stagewise.cli.tables.parsing import Parser


class DelimitedSource:
    def __init__(
        self,
        path: Path,
        scratch: Path,
        options: FileOptions,
        expected: Sequence[str],
        conventions: Mapping[str, str] | None,
    ) -> None:
        # DuckDB sees only this copy, so it never takes the user's path for a pattern or a URL.
        copy = scratch / "table.csv"
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            copy_sheet(path, copy, options.sheet)
            options = dataclasses.replace(options, separator=",")
        else:
            copy_as_text(path, copy, options)

        layout = find_layout(copy, options, expected)
        self._cells = Cells(copy, layout)
        copy.unlink()
        self._parser = Parser(options, layout.separator, conventions or {})

        header = layout.header or [""] * layout.width
        self._places = list(range(layout.width))
        if layout.header:  # A separator at the end of each line makes no column.
            self._places = [at for at in self._places if header[at] or not self._cells.is_blank(at)]
        self.names = [header[place] or f"column{place + 1}" for place in self._places]
        self.has_header = layout.header is not None
        self.conventions = self._parser.conventions

    def read(self, requests: Sequence[Request]) -> Iterator[pa.Table]:
        places = [self._places[at] for at in positions(self.names, requests)]
        for columns in self._parser.read(self._cells, places, requests):
            yield pa.table(columns, names=[request.column for request in requests])
