"""Any two-dimensional input behind one small interface."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from stagewise.data.column import (
    EXACT_INTEGERS,
    Array,
    Column,
    as_floats,
    exceeds_float64,
    naming,
)
from stagewise.data.objects import COMPLEX_REFUSAL
from stagewise.data.readers import is_dask, is_instance, read_as, read_column
from stagewise.sharing import ALONE

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Features: TypeAlias = "list[Array] | csr_array"
"""Float32 or float64 blocks of n_rows x k, laid side by side, or one canonical CSR matrix."""

MOST_COLUMNS = 1 << 24
_NUMERIC = "fiub"
_CHEAP_COPY = 1 << 17  # Cells that are quicker copied than read a column at a time.
_EMPTY = "X has 0 {}(s) (shape={}) while a minimum of 1 is required."


class Table(ABC):
    """Rows and columns. `labels` are a frame's column labels as text, whatever their type."""

    share = ALONE  # Of a larger table, in a fit on a cluster.

    def __init__(self, shape: tuple[int, ...], labels: Sequence[Any] | None) -> None:
        if len(shape) != 2:
            raise ValueError(
                f"X must have rows and columns, but its shape is {shape}. Reshape your data with "
                "X.reshape(-1, 1) if it is one column, or X.reshape(1, -1) if it is one row."
            )
        if shape[1] == 0:
            raise ValueError(_EMPTY.format("feature" if shape[0] else "sample", shape))
        if shape[1] > MOST_COLUMNS:
            raise ValueError(f"X has {shape[1]:,} columns, but the limit is {MOST_COLUMNS:,}.")
        self.n_rows, self.n_columns = shape
        self._source_labels = labels
        self.labels = None if labels is None else list(map(str, labels))
        # pandas numbers the columns that nobody named.
        is_numbered = labels is not None and all(map(_is_position, labels, count()))
        self.names = None if is_numbered else self.labels

    @property
    def is_at_hand(self) -> bool:
        """Whether all the rows are in this process's memory."""
        return not self.share.peers

    def subject(self, position: int) -> str:
        """How an error message refers to a column."""
        return f"Column {position if self.names is None else self.names[position]!r}"

    @abstractmethod
    def take(self, row_indices: Array) -> Table:
        """The table of these rows."""


class DenseTable(Table):
    """A table whose columns can be read one at a time."""

    holds_only_text = False

    @abstractmethod
    def column(self, position: int) -> Column: ...

    def survey(self) -> tuple[list[int], Array]:
        """The columns that must be read to learn their kind, and a mask of known booleans."""
        return list(range(self.n_columns)), np.zeros(self.n_columns, bool)

    def keep(self, make: Callable[[], Array], block: Array) -> Array:
        """What to hold of a block of features that `make` could make again."""
        return block

    def numbers(self, positions: Array) -> list[Array]:
        """These columns as float blocks."""
        blocks = []
        for position in positions.tolist():
            with naming(self.subject(position)):
                column = read_as(self.column(position), "number")
            blocks.append(as_floats(column.values, column.mask)[:, None])
        return blocks


class ArrayTable(DenseTable):
    """A numeric array, perhaps masked, that is converted in whole blocks."""

    def __init__(self, array: Array, labels: Sequence[Any] | None = None) -> None:
        super().__init__(array.shape, labels)
        self.array = array

    def take(self, row_indices: Array) -> Table:
        return ArrayTable(self.array[row_indices], self._source_labels)

    def view(self, rows: slice) -> ArrayTable:
        """These rows without their labels, and without a copy."""
        return ArrayTable(self.array[rows])

    def column(self, position: int) -> Column:
        return read_column(self.array[:, position])

    def survey(self) -> tuple[list[int], Array]:
        huge = np.flatnonzero(exceeds_float64(np.asarray(self.array)))
        return huge.tolist(), np.full(self.n_columns, self.array.dtype == bool)

    def numbers(self, positions: Array) -> list[Array]:
        breaks = (np.flatnonzero(positions[1:] != positions[:-1] + 1) + 1).tolist()
        runs = zip([0, *breaks], [*breaks, len(positions)], strict=True)
        blocks = (self.array[:, positions[start] : positions[stop - 1] + 1] for start, stop in runs)
        return [as_floats(np.asarray(block), getattr(block, "mask", None)) for block in blocks]


class FrameTable(DenseTable):
    """Columns of any kinds. Each is read once, and only if it is asked for."""

    def __init__(
        self, shape: tuple[int, ...], labels: Sequence[Any] | None, read: Callable[[int], Column]
    ) -> None:
        super().__init__(shape, labels)
        self._read = cache(read)

    def take(self, row_indices: Array) -> Table:
        rows = np.arange(self.n_rows)[row_indices]
        shape = len(rows), self.n_columns
        part = FrameTable(shape, self._source_labels, lambda i: self.column(i).take(rows))
        part.holds_only_text = self.holds_only_text
        return part

    def column(self, position: int) -> Column:
        return self._read(position)


class SparseTable(Table):
    """A sparse matrix, kept as canonical float CSR."""

    def __init__(self, matrix: Any, labels: Sequence[Any] | None = None) -> None:
        from scipy.sparse import csr_array

        super().__init__(matrix.shape, labels)
        if matrix.dtype.kind == "c":
            raise ValueError(COMPLEX_REFUSAL)
        rows = csr_array(matrix)  # Shares the arrays of a CSR input, so never sort it in place.
        rows.check_format(full_check=True)  # Kernels trust the indices.
        if not rows.has_canonical_format:
            rows = rows.copy()
            rows.sum_duplicates()
        rows.data = np.ascontiguousarray(as_floats(rows.data))
        self.matrix = rows

    def take(self, row_indices: Array) -> Table:
        return SparseTable(self.matrix[row_indices], self._source_labels)

    def select(self, positions: Array) -> csr_array:
        if np.array_equal(positions, np.arange(self.n_columns)):
            return self.matrix
        return SparseTable(self.matrix[:, positions]).matrix


def as_table(X: Any) -> Table:
    """Wrap an array, a frame, a sparse matrix, a list of rows or a dict of columns."""
    table = _wrap(X)
    if table.n_rows == 0:
        raise ValueError(_EMPTY.format("sample", (0, table.n_columns)))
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


def _is_position(label: Any, position: int) -> bool:
    return isinstance(label, int) and label == position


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
