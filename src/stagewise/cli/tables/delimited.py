"""CSV files and their kin, and workbooks by way of CSV."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pyarrow as pa

from stagewise.cli.options import FileOptions
from stagewise.cli.tables.cells import Cells
from stagewise.cli.tables.columns import Request, positions
from stagewise.cli.tables.decoding import WORKBOOK_SUFFIXES, decoded, sheet_as_text
from stagewise.cli.tables.layout import find_layout
from stagewise.cli.tables.parsing import Parser
from stagewise.cli.tables.text import Text


class DelimitedSource:
    def __init__(
        self,
        path: Path,
        scratch: Path,
        options: FileOptions,
        expected: Sequence[str],
        conventions: Mapping[str, str] | None,
    ) -> None:
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            sheet = sheet_as_text(path, options.sheet)
            text = Text(lambda: [sheet], scratch)
            options = dataclasses.replace(options, separator=",")
        else:
            text = Text(decoded(path, options.encoding), scratch)

        layout = find_layout(text, options, expected)
        self._cells = Cells(text, layout, scratch / "table.arrow")
        text.remove_copy()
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
