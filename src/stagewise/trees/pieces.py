"""Any features as stretches of rows whose columns a kernel can read in place."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data import Features
from stagewise.native.bundle import Bundle
from stagewise.native.columns import locate_columns
from stagewise.native.jit import entry
from stagewise.trees.forest import BLOCK, Forest

_WORK_PER_PIECE = 1 << 34  # Rows times nodes: about a tenth of a second.
_DENSE_CELLS = 1 << 20  # How much of a sparse matrix is made dense at a time.
_FEWEST_ROWS = 16 * BLOCK


class _Spreading(Bundle):
    row_starts: NDArray[Any]
    columns: NDArray[Any]
    values: NDArray[Any]
    slots: NDArray[np.int32]  # For each column, its line in `dense`. Those not wanted share line 0.
    dense: NDArray[Any]  # (slot, row)


@entry
def _spread(work: _Spreading, first_row: int, n_rows: int) -> None:
    for row in range(n_rows):
        for at in range(work.row_starts[first_row + row], work.row_starts[first_row + row + 1]):
            work.dense[work.slots[work.columns[at]], row] = work.values[at]


def dense_pieces(
    forest: Forest, features: Features, n_rows: int, used: NDArray[np.int64]
) -> Iterator[tuple[int, int, Any]]:
    """Stretches of rows: the first, their count, and where their `used` features lie."""
    if isinstance(features, list):
        # Between pieces, Python can notice Ctrl-C.
        step = (_FEWEST_ROWS + _WORK_PER_PIECE // (1 + len(forest.nodes))) & -BLOCK
        for start in range(0, n_rows, step):
            blocks = [block[start : start + step] for block in features]
            yield start, len(blocks[0]), locate_columns(blocks)[used]
        return
    step = min(n_rows, max(BLOCK, _DENSE_CELLS // (len(used) + 1) & -BLOCK))
    slots = np.zeros(features.shape[1], np.int32)
    slots[used] = np.arange(1, len(used) + 1)
    # Lines that are a power of two apart would crowd the same part of the cache.
    dense = np.empty((len(used) + 1, step + 16), features.dtype)
    parts = features.indptr, features.indices, features.data
    row_starts, columns, values = (np.require(part, requirements=["C", "A"]) for part in parts)
    work = _Spreading(row_starts, columns, values, slots, dense)
    places = locate_columns([dense.T])[slots[used]]
    for start in range(0, n_rows, step):
        dense.fill(0)
        _spread(work, start, count := min(step, n_rows - start))
        yield start, count, places
