"""Hash rows by their values, whatever container holds them."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.fingerprints import hash_block, hash_sparse
from stagewise.data import Schema, Table
from stagewise.data.column import Array, as_floats
from stagewise.data.matching import match_columns
from stagewise.data.table import ArrayTable, DenseTable

_CELLS_AT_ONCE = 1 << 19
_FEW_CELLS = 1 << 14  # Copying these costs less than a second call of a kernel.


def row_hashes(schema: Schema, table: Table, targets: NDArray[Any]) -> NDArray[np.uint32]:
    """A hash of each row's target and of the columns that the model reads."""
    hashes, last = np.zeros(table.n_rows, np.uint32), as_floats(targets)
    last = last[:, None] if last.ndim == 1 else last
    if isinstance(table, ArrayTable) and schema.is_plain:
        _hash_array(table, match_columns(schema.names, schema.n_columns, table), last, hashes)
        return hashes
    hash_block(last, schema.n_columns, hashes)
    if not isinstance(table, DenseTable):
        hash_sparse(Schema.encode(schema, table), hashes)
    else:
        for position, column in enumerate(schema.identities(table)):
            hash_block(column, position, hashes)
    return hashes


def _hash_array(table: ArrayTable, sources: NDArray[np.intp], last: Array, hashes: Array) -> None:
    """Some rows at a time, because integers have to be converted. `last` follows the columns."""
    step = 1 + _CELLS_AT_ONCE // len(sources)
    for start in range(0, table.n_rows, step):
        rows, position = slice(start, start + step), 0
        blocks = [*table.view(rows).numbers(sources), last[rows]]
        if table.n_rows * len(sources) <= _FEW_CELLS:
            blocks = [np.concatenate(blocks, axis=1)]
        for block in blocks:
            hash_block(block, position, hashes[rows])
            position += block.shape[1]
