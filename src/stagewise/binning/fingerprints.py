"""A 32-bit hash of each row, built up from any of its columns in any order.

A value counts at single precision and a zero adds nothing, so that float32, float64 and sparse
copies of a table hash alike.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.columns import locate_columns, read_column
from stagewise.native.bundle import Bundle
from stagewise.native.hashing import mix
from stagewise.native.jit import entry, inlined
from stagewise.native.machine import float_bits

_CHUNK = 128
_MISSING_BITS = 0x7FF8000000000000
_UNUSED_BITS = 29  # Of a float64 that holds a float32.


class _DenseRows(Bundle):
    places: NDArray[np.int64]
    values: NDArray[np.float64]
    hashes: NDArray[np.uint32]


class _SparseRows(Bundle):
    row_starts: NDArray[Any]
    columns: NDArray[Any]
    values: NDArray[Any]
    hashes: NDArray[np.uint32]


def hash_block(block: NDArray[Any], first_column: int, hashes: NDArray[np.uint32]) -> None:
    """Add a float block's columns, numbered from `first_column`, to its rows' hashes."""
    _hash_dense(_DenseRows(locate_columns([block]), np.empty(_CHUNK), hashes), first_column)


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
def _hash_dense(rows: _DenseRows, first_column: int) -> None:
    for start in range(0, len(rows.hashes), _CHUNK):
        values, hashes = rows.values[: min(_CHUNK, len(rows.hashes) - start)], rows.hashes[start:]
        for column in range(len(rows.places)):
            read_column(rows.places[column], start, values)
            key = mix(0, first_column + column)
            for row in range(len(values)):
                hashes[row] += _term(key, values[row])


@entry
def _hash_sparse(rows: _SparseRows) -> None:
    for row in range(len(rows.hashes)):
        total = 0
        for item in range(rows.row_starts[row], rows.row_starts[row + 1]):
            total += _term(mix(0, rows.columns[item]), rows.values[item])
        rows.hashes[row] += total
