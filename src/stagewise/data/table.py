"""Any two-dimensional input behind one small interface."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from stagewise.data.column import (
    Array,
    Column,
    as_floats,
    exceeds_float64,
    naming,
)
from stagewise.data.objects import COMPLEX_REFUSAL
from stagewise.data.readers import read_as, read_column
from stagewise.sharing import ALONE

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Features: TypeAlias = "list[Array] | csr_array"
"""Float32 or float64 blocks of n_rows x k, laid side by side, or one canonical CSR matrix."""

MOST_COLUMNS = 1 << 24
EMPTY_REFUSAL = "X has 0 {}(s) (shape={}) while a minimum of 1 is required."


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
            raise ValueError(EMPTY_REFUSAL.format("feature" if shape[0] else "sample", shape))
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


def _is_position(label: Any, position: int) -> bool:
    return isinstance(label, int) and label == position
