"""Parquet files, whose columns keep the types that they declare."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from stagewise.cli.tables.columns import Request, batch_rows, positions

DAMAGED = "The Parquet file is damaged or cut short"
# Arrow cannot take or filter the rows of its view types.
PLAIN_TYPES = {pa.string_view(): pa.large_string(), pa.binary_view(): pa.large_binary()}


class ParquetSource:
    def __init__(self, path: Path) -> None:
        self._bytes = pa.OSFile(str(path))  # Given a name, Arrow would also accept a URL.
        try:
            self._file = pq.ParquetFile(
                self._bytes, buffer_size=1 << 20, pre_buffer=False, page_checksum_verification=True
            )
        except (pa.ArrowException, OSError) as error:
            self.close()
            raise ValueError(f"{DAMAGED}: {error}") from error
        self.names = shown_names(self._file.schema_arrow)
        self.has_header = True
        self.conventions: dict[str, str] = {}

    def read(self, requests: Sequence[Request]) -> Iterator[pa.Table]:
        wanted = [self.names[place] for place in positions(self.names, requests)]
        if self._file.metadata.num_rows == 0:
            yield _without_views(self._file.read().select(wanted))
        distinct = list(dict.fromkeys(wanted))
        try:
            for batch in self._file.iter_batches(batch_rows(len(distinct)), columns=distinct):
                yield _without_views(pa.Table.from_batches([batch]).select(wanted))
        except (pa.ArrowInvalid, OSError) as error:
            raise ValueError(f"{DAMAGED}: {error}") from error

    def close(self) -> None:
        self._bytes.close()


def shown_names(schema: pa.Schema) -> list[str]:
    """pandas stores an unnamed index as a column, and does not show it as one."""
    return [
        name
        for name in schema.names
        if not name.startswith(("__index_level_", "__null_dask_index__"))
    ]


def _without_views(table: pa.Table) -> pa.Table:
    columns = [
        each.cast(PLAIN_TYPES[each.type]) if each.type in PLAIN_TYPES else each
        for each in table.columns
    ]
    return pa.table(columns, names=table.column_names)
