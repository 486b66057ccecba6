"""A folder of Parquet files as one table, which is read a column or a row group at a time."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.dataset as ds
from numpy.typing import NDArray
from pyarrow.fs import LocalFileSystem

from stagewise.cli.tables.columns import Request, positions
from stagewise.cli.tables.parquet import DAMAGED, PLAIN_TYPES, shown_names
from stagewise.data.column import Column
from stagewise.data.readers import read_column
from stagewise.data.stored import StoredTable


class Piece(NamedTuple):
    """A row group, and the rows of it that are wanted."""

    fragment: Any
    n_stored: int
    kept: NDArray[np.uint8] | None = None  # A bit for each row; None for all.

    def read(self, schema: pa.Schema, names: list[str]) -> pa.Table:
        try:
            table = self.fragment.to_table(schema=schema, columns=names, use_threads=False)
        except (pa.ArrowInvalid, OSError) as error:
            raise ValueError(f"Cannot read {self.fragment.path}: {error}") from error
        return table if self.kept is None else table.filter(self.mask)

    @property
    def mask(self) -> NDArray[np.bool_]:
        if self.kept is None:
            return np.ones(self.n_stored, bool)
        return np.unpackbits(self.kept, count=self.n_stored).view(bool)


class FolderSource:
    """Files are taken in the order of their names. A folder named `key=value` adds a column."""

    def __init__(self, path: Path) -> None:
        reading = ds.ParquetFragmentScanOptions(pre_buffer=False, page_checksum_verification=True)
        form = ds.ParquetFileFormat(default_fragment_scan_options=reading)
        try:
            dataset = ds.dataset(
                str(path.resolve()), format=form, filesystem=LocalFileSystem(), partitioning="hive"
            )
            files = sorted(dataset.get_fragments(), key=lambda file: _natural_order(file.path))
            schemas = [file.physical_schema for file in files]
        except (pa.ArrowInvalid, OSError) as error:
            if not path.exists():
                raise
            raise ValueError(f"{DAMAGED}, or is not Parquet: {error}") from error
        if not files:
            raise ValueError(f"The folder {path} holds no Parquet files.")
        for file, schema in zip(files, schemas, strict=True):
            if odd := set(shown_names(schema)) ^ set(shown_names(schemas[0])):
                raise ValueError(f"Only one of {files[0].path} and {file.path} has {min(odd)!r}.")
        try:
            schema = pa.unify_schemas([dataset.schema, *schemas], promote_options="permissive")
        except pa.ArrowException as error:
            raise ValueError(f"The files' columns differ in type: {error}") from error
        self.schema = pa.schema([f.with_type(PLAIN_TYPES.get(f.type, f.type)) for f in schema])
        self.names, self.has_header = shown_names(schema), True
        self.conventions: dict[str, str] = {}
        self.pieces = [
            Piece(part, part.row_groups[0].num_rows)
            for file in files
            for part in file.split_by_row_group()
        ]

    def read(self, requests: Sequence[Request]) -> Iterator[pa.Table]:
        wanted = [self.names[place] for place in positions(self.names, requests)]
        if not self.pieces:
            yield self.schema.empty_table().select(wanted)
        for piece in self.pieces:
            yield piece.read(self.schema, list(dict.fromkeys(wanted))).select(wanted)

    def table(self, names: list[str], numeric: list[str]) -> "FolderTable":
        """These columns, unread. The `numeric` ones are to be parsed if they are stored as text."""
        fields = [
            f.with_type(pa.float64())
            if f.name in numeric and not pa.types.is_primitive(f.type)
            else f
            for f in self.schema
        ]
        return FolderTable(self.pieces, pa.schema(fields), names)


class FolderTable(StoredTable):
    def __init__(self, pieces: list[Piece], schema: pa.Schema, names: list[str]) -> None:
        self._lengths = [int(np.count_nonzero(piece.mask)) for piece in pieces]
        super().__init__((sum(self._lengths), len(names)), names)
        self._pieces, self._schema, self._names = pieces, schema, names

    def __len__(self) -> int:
        return self.n_rows

    def take(self, row_indices: NDArray[Any]) -> "FolderTable":
        """The table of these rows, which must rise."""
        pieces, start = [], 0
        for piece, length in zip(self._pieces, self._lengths, strict=True):
            first, last = np.searchsorted(row_indices, [start, start + length])
            kept = np.zeros(piece.n_stored, bool)
            kept[np.flatnonzero(piece.mask)[row_indices[first:last] - start]] = True
            if first < last:
                pieces.append(piece if kept.all() else piece._replace(kept=np.packbits(kept)))
            start += length
        return FolderTable(pieces, self._schema, self._names)

    def survey(self) -> tuple[list[int], NDArray[np.bool_]]:
        is_float = [pa.types.is_floating(self._schema.field(name).type) for name in self._names]
        return np.flatnonzero(np.logical_not(is_float)).tolist(), np.zeros(self.n_columns, bool)

    def column(self, position: int) -> Column:
        names = [self._names[position]]
        parts = [piece.read(self._schema, names) for piece in self._pieces]
        return read_column(pa.concat_tables(parts).column(0))

    def pieces(self) -> Iterator[pa.Table]:
        return (piece.read(self._schema, self._names) for piece in self._pieces)

    def null_counts(self) -> Counter[str]:
        """By column, as the files' own statistics give them."""
        counts = Counter[str]()
        for piece in self._pieces:
            group = piece.fragment.row_groups[0].metadata
            for chunk in map(group.column, range(group.num_columns)):
                if chunk.statistics is not None:
                    counts[chunk.path_in_schema] += chunk.statistics.null_count or 0
        return counts

    def to_dask(self) -> Any:
        """A dataframe whose partitions the workers read for themselves."""
        import dask
        import dask.dataframe as dd

        meta = _as_frame(self._schema.empty_table().select(self._names))
        parts = [dask.delayed(_read_frame)(p, self._schema, self._names) for p in self._pieces]
        return dd.from_delayed(parts, meta=meta)


def _read_frame(piece: Piece, schema: pa.Schema, names: list[str]) -> Any:
    return _as_frame(piece.read(schema, names))


def _as_frame(table: pa.Table) -> Any:
    import pandas as pd

    return table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)


def _natural_order(path: str) -> list[Any]:
    """So that part-2 comes before part-10."""
    return [int(run) if i % 2 else run for i, run in enumerate(re.split(r"(\d+)", path))]
