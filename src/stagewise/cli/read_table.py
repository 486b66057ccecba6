"""The command line's reader, for Python."""

import os
from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TypeVar

import pyarrow as pa

from stagewise.cli.options import DateOrder, DecimalMark, FileOptions
from stagewise.cli.tables.columns import Kind, Request, find_columns
from stagewise.cli.tables.reading import open_table
from stagewise.theory.checks import whole_number

Choice = TypeVar("Choice", bound=StrEnum)


def read_table(
    path: str | os.PathLike[str],
    *,
    categorical: Sequence[str] = (),
    numeric: Sequence[str] = (),
    separator: str | None = None,
    encoding: str | None = None,
    header: bool | None = None,
    skip_rows: int = 0,
    decimal: str | None = None,
    date_order: str | None = None,
    missing: Sequence[str] = (),
    sheet: str | None = None,
) -> pa.Table:
    """Read a CSV, Parquet or spreadsheet file into an Arrow table, as `stagewise fit` would.

    Each keyword is the command's option of the same name, and notes go to standard error.
    """
    options = FileOptions(
        separator,
        encoding,
        header,
        whole_number("skip_rows", skip_rows, 0),
        _one_of(DecimalMark, "decimal", decimal),
        _one_of(DateOrder, "date_order", date_order),
        _listed(missing),
        sheet,
    )
    declared = {Kind.CATEGORY: _listed(categorical), Kind.NUMBER: _listed(numeric)}
    with open_table(Path(path), options, [*_listed(categorical), *_listed(numeric)]) as source:
        kinds = dict.fromkeys(source.names, Kind.DETECT)
        for kind, names in declared.items():
            kinds |= dict.fromkeys(find_columns(source, names), kind)
        return pa.concat_tables(source.read([Request(*pair) for pair in kinds.items()]))


def _one_of(choices: type[Choice], name: str, value: str | None) -> Choice | None:
    if value is not None and value not in list(choices):
        raise ValueError(f"{name} must be {' or '.join(choices)}, not {value!r}")
    return None if value is None else choices(value)


def _listed(texts: Sequence[str]) -> list[str]:
    return [texts] if isinstance(texts, str) else list(texts)
