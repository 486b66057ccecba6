"""The explained rows' own values, to show beside their parts."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Schema, as_table
from stagewise.data.column import split_seconds
from stagewise.data.matching import match_columns
from stagewise.data.table import DenseTable, SparseTable


def cells(schema: Schema, rows: Any) -> tuple[NDArray[Any], NDArray[np.object_] | None]:
    """(row, training column) as numbers to plot and, unless they are the same, as values to show.

    Text is numbered in sorted order, and dates count seconds. Gaps are NaN.
    """
    table = as_table(rows)
    sources = match_columns(schema.names, schema.n_columns, table)
    if isinstance(table, SparseTable):
        return table.select(sources).toarray(), None
    assert isinstance(table, DenseTable)
    if schema.is_plain:
        return np.hstack(table.numbers(sources)), None
    numbers = np.empty((table.n_rows, schema.n_columns))
    shown = np.empty(numbers.shape, object)
    for position, source in enumerate(sources.tolist()):
        column = table.column(source)
        gaps, values = column.missing(), column.spread().values
        if values.dtype.kind in "fiub":
            numbers[:, position], shown[:, position] = values, values
            shown[gaps, position] = np.nan
        else:
            shown[:, position] = texts = np.where(gaps, "missing", values.astype(str))
            is_time = values.dtype.kind in "mM"
            places = (
                split_seconds(values)[0] if is_time else np.unique(texts, return_inverse=True)[1]
            )
            numbers[:, position] = places
        numbers[gaps, position] = np.nan
    return numbers, shown
