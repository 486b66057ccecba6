"""The arguments that have a value for each row: targets, offsets, weights and groups."""

from __future__ import annotations

from typing import Any

import numpy as np

from stagewise.data.column import Array, Column, naming
from stagewise.data.containers import as_table
from stagewise.data.objects import level_texts
from stagewise.data.readers import is_instance, read_as, read_column
from stagewise.data.table import DenseTable
from stagewise.sharing import ALONE, Share


def read_vector(values: Any, name: str, n_rows: int | None = None) -> Column:
    """Read one value per row, from a sequence or from a table of one column."""
    columns = _read_columns(values, name, n_rows)
    if len(columns) != 1:
        raise ValueError(f"{name} should be a 1d array, but it has {len(columns)} columns.")
    return columns[0]


def refuse_missing(column: Column, name: str) -> None:
    gaps = column.missing()
    if gaps.any():
        raise ValueError(
            f"{name} contains missing values (NaN or null): {gaps.sum():,} of them, "
            f"the first in row {gaps.argmax()}."
        )


def sorted_levels(column: Column) -> tuple[Array, Array]:
    """The distinct values in order and each row's rank, for a column without gaps."""
    levels, codes = column.coded()
    if column.codes is None:
        return levels, codes
    if column.kind == "mixed":
        levels = np.array(level_texts("mixed", levels), object)
    levels, ranks = np.unique(levels, return_inverse=True)
    return levels, ranks.astype(np.min_scalar_type(-len(levels))).take(codes)


def as_numbers(values: Any, name: str, n_rows: int, columns: int | None = None) -> Array:
    """Finite float64 of shape (n_rows,), or (n_rows, columns). It may be the caller's own array."""
    if columns is None:
        return _finite_numbers(read_vector(values, name, n_rows), name)
    found = _read_columns(values, name, n_rows)
    if len(found) != columns:
        raise ValueError(f"{name} must have {columns} column(s), but it has {len(found)}.")
    return np.column_stack([_finite_numbers(column, name) for column in found])


def as_weights(values: Any, name: str, n_rows: int, share: Share = ALONE) -> Array | None:
    """Finite, non-negative weights that are not all zero; None stays None."""
    if values is None:
        return None
    weights = as_numbers(values, name, n_rows)
    if weights.min() < 0:
        row = weights.argmin()
        raise ValueError(f"{name} must not be negative, but row {row} has {weights[row]:g}.")
    if share.max(weights) == 0:
        raise ValueError(f"{name} is zero in every row: at least one weight must be above zero.")
    return weights


def group_codes(groups: Any, name: str, n_rows: int) -> Array:
    """The rank of each row's group among the distinct groups, as int64."""
    column = read_vector(groups, name, n_rows)
    refuse_missing(column, name)
    return sorted_levels(column)[1].astype(np.int64, copy=False)


def _read_columns(values: Any, name: str, n_rows: int | None) -> list[Column]:
    if values is None:
        raise ValueError(f"{name} should be a 1d array with a value for each row, not None.")
    if is_instance(values, "scipy.sparse", "sparray", "spmatrix"):
        raise TypeError(f"{name} must be dense, not a sparse matrix.")
    if isinstance(values, range):
        values = np.array(values)
    if isinstance(values, list | tuple):
        n_axes = 2 if values and isinstance(values[0], list | tuple | np.ndarray) else 1
    elif is_instance(values, "pyarrow", "Array", "ChunkedArray"):
        n_axes = 1
    else:
        values = values if hasattr(values, "shape") else np.asarray(values)
        n_axes = len(values.shape)
    if n_axes not in (1, 2):
        raise ValueError(f"{name} should be a 1d array, but its shape is {values.shape}.")
    if n_rows is not None and len(values) != n_rows:
        raise ValueError(f"{name} has {len(values):,} rows, but X has {n_rows:,}.")
    if not len(values):
        raise ValueError(f"{name} is empty.")
    with naming(name):
        if n_axes == 1:
            return [read_column(values)]
        table = as_table(values)
        if not isinstance(table, DenseTable):
            raise TypeError("it must be dense.")
        return [table.column(position) for position in range(table.n_columns)]


def _finite_numbers(column: Column, name: str) -> Array:
    with naming(name):
        column = read_as(column, "number")
    refuse_missing(column, name)
    numbers: Array = np.require(column.values, np.float64, ["C", "A"])
    infinite = np.isinf(numbers)
    if infinite.any():
        raise ValueError(f"{name} must be finite, but row {infinite.argmax()} contains infinity.")
    return numbers
