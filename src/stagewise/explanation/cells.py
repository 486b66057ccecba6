"""The explained rows' own values, to show beside their parts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Schema
from stagewise.data.matching import match_columns
from stagewise.data.table import DenseTable, SparseTable, Table


def cells(schema: Schema, table: Table) -> NDArray[Any]:
    """(row, training column): floats if all are numbers, else objects. Gaps are NaN."""
    sources = match_columns(schema.names, schema.n_columns, table)
    if isinstance(table, SparseTable):
        return np.asarray(table.select(sources).toarray())
    assert isinstance(table, DenseTable)
    if schema.is_plain:
        return np.hstack(table.numbers(sources))
    found = np.empty((table.n_rows, schema.n_columns), object)
    for position, source in enumerate(sources.tolist()):
        column = table.column(source).spread()
        is_time = column.values.dtype.kind in "mM"
        found[:, position] = column.values.astype(str) if is_time else column.values
        found[column.missing(), position] = np.nan
    return found
