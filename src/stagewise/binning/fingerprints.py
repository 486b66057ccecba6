"""A 32-bit hash of each row, built up from any of its columns in any order.

A value counts at single precision and a zero adds nothing, so that float32, float64 and sparse
copies of a table hash alike.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.columns import locate_columns, read_column
from stagewise.native.hashing import mix
from stagewise.native.jit import entry, inlined
from stagewise.native.machine import float_bits

_CHUNK = 128
_WIDE = 8  # From this many columns on, vectors are better filled along a row.
_MISSING_BITS = 0x7FF8000000000000
_UNUSED_BITS = 29  # Of a float64 that holds a float32.


class _Columns(Bundle):
    places: NDArray[np.int64]
    values: NDArray[np.float64]
    hashes: NDArray[np.uint32]


class _WholeRows(Bundle):
    values: NDArray[Any]
    keys: NDArray[np.int64]
    hashes: NDArray[np.uint32]


class _SparseRows(Bundle):
    row_starts: NDArray[Any]
    columns: NDArray[Any]
    values: NDArray[Any]
    hashes: NDArray[np.uint32]


def hash_block(block: NDArray[Any], first_column: int, hashes: NDArray[np.uint32]) -> None:
    """Add a float block's columns, numbered from `first_column`, to its rows' hashes."""
    if block.flags.c_contiguous and block.shape[1] >= _WIDE:
        _hash_rows(_WholeRows(block, np.empty(block.shape[1], np.int64), hashes), first_column)
    else:
        _hash_columns(_Columns(locate_columns([block]), np.empty(_CHUNK), hashes), first_column)


def hash_sparse(matrix: Any, hashes: NDArray[np.uint32]) -> None:
    """As `hash_block`, for a whole canonical CSR matrix."""
    starts, columns = np.ascontiguousarray(matrix.indptr), np.ascontiguousarray(matrix.indices)
    _hash_sparse(_SparseRows(starts, columns, matrix.data, hashes))


@inlined
def _term(key: int, value: float) -> int:
    """Multiply-shift hashing, under a key for each column."""
    single = np.float64(np.float32(value)) + 0.0  # The sum turns −0 into 0.
    bits: int = float_bits(single) if single == single else _MISSING_BITS
    return ((bits >> _UNUSED_BITS) * (key | 1)) >> 32


@entry
def _hash_columns(work: _Columns, first_column: int) -> None:
    for start in range(0, len(work.hashes), _CHUNK):
        values, hashes = work.values[: min(_CHUNK, len(work.hashes) - start)], work.hashes[start:]
        for column in range(len(work.places)):
            read_column(work.places[column], start, values)
            key = mix(0, first_column + column)
            for row in range(len(values)):
                hashes[row] += _term(key, values[row])


@entry
def _hash_rows(rows: _WholeRows, first_column: int) -> None:
    for column in range(len(rows.keys)):
        rows.keys[column] = mix(0, first_column + column)
    for row in range(len(rows.hashes)):
        values, total = rows.values[row], 0
        for column in range(len(values)):
            total += _term(rows.keys[column], values[column])
        rows.hashes[row] += total


@entry
def _hash_sparse(rows: _SparseRows) -> None:
    for row in range(len(rows.hashes)):
        total = 0
        for item in range(rows.row_starts[row], rows.row_starts[row + 1]):
            total += _term(mix(0, rows.columns[item]), rows.values[item])
        rows.hashes[row] += total
