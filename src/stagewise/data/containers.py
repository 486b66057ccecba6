"""Choose the table for a user's container, without importing its library."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from stagewise.data.column import (
    EXACT_INTEGERS,
    Array,
)
from stagewise.data.objects import COMPLEX_REFUSAL
from stagewise.data.readers import is_dask, is_instance, read_column
from stagewise.data.table import EMPTY_REFUSAL, ArrayTable, FrameTable, SparseTable, Table

_NUMERIC = "fiub"
_CHEAP_COPY = 1 << 17  # Cells that are quicker copied than read a column at a time.


def as_table(X: Any) -> Table:
    """Wrap an array, a frame, a sparse matrix, a list of rows or a dict of columns."""
    table = _wrap(X)
    if table.n_rows == 0:
        raise ValueError(EMPTY_REFUSAL.format("sample", (0, table.n_columns)))
    return table


def _wrap(X: Any) -> Table:
    if isinstance(X, np.ndarray):
        return _from_array(X)
    if isinstance(X, Table):
        return X
    if isinstance(X, list | tuple):
        return _from_rows(X)
    if is_instance(X, "pandas", "DataFrame"):
        return _from_pandas(X)
    if is_instance(X, "polars", "DataFrame"):
        return _from_polars(X)
    if is_instance(X, "scipy.sparse", "sparray", "spmatrix"):
        return SparseTable(X)
    if is_instance(X, "pyarrow", "Table", "RecordBatch"):
        return FrameTable(X.shape, X.schema.names, lambda i: read_column(X.column(i)))
    if isinstance(X, Mapping):
        return _from_columns(X)
    return _from_other(X)


def _from_array(array: Array) -> Table:
    if array.dtype.names is not None and array.ndim == 1:
        return _from_columns({name: array[name] for name in array.dtype.names})
    if is_instance(array, "numpy.ma", "MaskedArray"):
        array = np.ma.MaskedArray(np.asarray(array), np.ma.getmaskarray(array))
    else:
        array = np.asarray(array)
    if array.dtype.kind == "c":
        raise ValueError(COMPLEX_REFUSAL)
    if array.dtype.kind in _NUMERIC:
        return ArrayTable(array)
    table = FrameTable(array.shape, None, lambda i: read_column(array[:, i]))
    table.holds_only_text = array.dtype.kind in "SUT"
    return table


def _from_rows(rows: Sequence[Any]) -> Table:
    try:
        array = np.asarray(rows)
    except ValueError:
        raise ValueError("The rows of X must be equally long and hold single values.") from None
    # One dtype for all columns would turn numbers into text, or round large integers.
    rounds = array.dtype.kind == "f" and (np.abs(array) >= EXACT_INTEGERS).any()
    is_faithful = array.dtype.kind in _NUMERIC and not rounds
    return _from_array(array if is_faithful else np.array(rows, object))


def _from_columns(columns: Mapping[Any, Any]) -> Table:
    sources = list(columns.values())
    lengths = {
        -1 if isinstance(source, str | bytes) or not hasattr(source, "__len__") else len(source)
        for source in sources
    }
    if len(lengths) > 1 or -1 in lengths:
        raise ValueError("The columns of X must be sequences of equal length.")
    shape = max(lengths, default=0), len(sources)
    return FrameTable(shape, list(columns), lambda i: read_column(sources[i]))


def _from_pandas(frame: Any) -> Table:
    labels, by_column = np.asarray(frame.columns, object).tolist(), frame.dtypes.values
    size = len(frame) * len(labels)
    if size and all(dtype.kind in _NUMERIC for dtype in by_column):
        dtypes = set(by_column)
        if all(is_instance(d, "pandas", "SparseDtype") and d.fill_value == 0 for d in dtypes):
            if len(dtypes) > 1:  # pandas would find no common type for booleans and numbers.
                frame = frame.astype(type(dtypes.pop())(np.float64, 0))
            return SparseTable(frame.sparse.to_coo(), labels)
        is_uniform = len(dtypes) == 1 and isinstance(dtypes.pop(), np.dtype)
        if is_uniform and (size <= _CHEAP_COPY or _is_one_block(frame)):
            return ArrayTable(frame.to_numpy(), labels)
    columns = [series for _, series in frame.items()]
    return FrameTable(frame.shape, labels, lambda i: read_column(columns[i]))


def _is_one_block(frame: Any) -> bool:
    head = frame.iloc[:1]  # Shows cheaply whether `to_numpy` is a view or a copy.
    return np.may_share_memory(head.to_numpy(), head.iloc[:, 0].to_numpy())


def _from_polars(frame: Any) -> Table:
    shape, dtypes = frame.shape, frame.dtypes
    is_uniform = len(set(map(type, dtypes))) == 1
    if is_uniform and dtypes[0].is_float() and 0 < shape[0] * shape[1] <= _CHEAP_COPY:
        return ArrayTable(frame.to_numpy(), frame.columns)
    return FrameTable(shape, frame.columns, lambda i: read_column(frame.to_series(i)))


def _from_other(X: Any) -> Table:
    if is_dask(X):
        raise TypeError("a Dask collection is not supported here. Compute it first, if it fits.")
    if hasattr(X, "collect_schema") or hasattr(X, "columns"):
        import narwhals as nw

        frame = nw.from_native(X, pass_through=True)
        if isinstance(frame, nw.LazyFrame):
            raise TypeError("X is a lazy frame. Collect it first.")
        if isinstance(frame, nw.DataFrame):
            names = frame.columns
            return FrameTable(frame.shape, names, lambda i: read_column(frame.get_column(names[i])))
    if not hasattr(X, "__array__"):
        raise TypeError(
            "X must be an array, a data frame, a sparse matrix or a list of rows, "
            f"not {type(X).__name__}."
        )
    return _from_array(np.asarray(X))
