"""Find the bins of values: a jump by linear interpolation, then a short binary search."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, inlined, kernel

MISSING = 255
_MOST_BUCKETS = 1024
_FEW_EDGES = 8  # Comparing with them all, in vectors, is quicker than a search.
_TABLE_BYTES = 4 << 20
_INDEX = np.dtype([("origin", "f8"), ("scale", "f8"), ("first_step", "i8")])


class Coder(Bundle):
    """Lists of edges, ready for searching."""

    edges: NDArray[np.float64]  # Each list is followed by as many infinities, and one more.
    starts: NDArray[np.int64]
    indexes: NDArray[np.void]
    edges_below: NDArray[np.uint8]  # For each list and bucket. The last bucket is for NaN.

    @classmethod
    def of(cls, edges: NDArray[np.float64], starts: NDArray[np.int64]) -> "Coder":
        """List k is `edges[starts[k] : starts[k + 1]]`: at most 254, in rising order."""
        n_lists = len(starts) - 1
        padded_starts = 2 * starts + np.arange(n_lists + 1)
        padded = np.full(padded_starts[-1] + 2 * MISSING, np.inf)  # A missing value looks this far.
        padded[
            np.arange(len(edges)) + np.repeat((padded_starts - starts)[:-1], np.diff(starts))
        ] = edges
        n_buckets = min(_MOST_BUCKETS, 2 + _TABLE_BYTES // (n_lists + 1))
        table = np.empty((n_lists, n_buckets), np.uint8)
        coder = cls(padded, padded_starts, np.zeros(n_lists, _INDEX), table)
        _index_edges(coder)
        return coder


@inlined
def _bucket(value: float, origin: float, scale: float, last: float) -> Any:
    """Never falls as the value rises, even after rounding, so the search stays exact."""
    position = (value - origin) * scale
    position = position if position > 0.0 else 0.0
    return np.int32(position if position < last else last)


@entry
def _index_edges(coder: Coder) -> None:
    for item in range(len(coder.indexes)):
        edges, index = coder.edges[coder.starts[item] :], coder.indexes[item]
        n_edges, table = (coder.starts[item + 1] - coder.starts[item]) // 2, coder.edges_below[item]
        last, table[len(table) - 1] = len(table) - 2.0, MISSING
        if n_edges > 1:
            scale = last / (edges[n_edges - 1] - edges[0])
            index.origin, index.scale = edges[0], scale if scale < np.inf else 0.0
        edge = 0
        for bucket in range(len(table) - 1):
            table[bucket] = edge
            while (
                edge < n_edges and _bucket(edges[edge], index.origin, index.scale, last) == bucket
            ):
                edge += 1
            while 2 * index.first_step <= edge - table[bucket] > 0:
                index.first_step = max(1, 2 * index.first_step)


@inlined
def _place(value: float, origin: float, scale: float, n_buckets: int) -> Any:
    """Where in a list's table the search for a value starts."""
    bucket = _bucket(value, origin, scale, n_buckets - 2.0)
    return bucket if value == value else np.int32(n_buckets - 1)


@inlined
def _narrowed(edges: Any, below: int, step: int, value: float) -> Any:
    return below + step * (edges[below + step - 1] < value)


@inlined
def find_bin(coder: Coder, item: int, value: float) -> Any:
    """A value's bin among the edges of list `item`, or MISSING."""
    edges, table = coder.edges[coder.starts[item] :], coder.edges_below[item]
    index = coder.indexes[item]
    below, step = table[_place(value, index.origin, index.scale, len(table))], index.first_step
    while step > 1:
        below, step = _narrowed(edges, below, step, value), step >> 1
    return _narrowed(edges, below, 1, value)


@kernel
def find_bins(
    coder: Coder, item: int, values: NDArray[np.float64], work: NDArray[Any], codes: NDArray[Any]
) -> None:
    """`find_bin` for many values, a step at a time so that their look-ups overlap."""
    edges, table = coder.edges[coder.starts[item] :], coder.edges_below[item]
    index = coder.indexes[item]
    origin, scale, step = index.origin, index.scale, index.first_step
    n_edges = (coder.starts[item + 1] - coder.starts[item]) // 2
    if n_edges <= _FEW_EDGES:
        _count_edges(edges[:n_edges], values, work, codes)
        return
    for row in range(len(values)):
        work[row] = _place(values[row], origin, scale, len(table))
    if step <= 1:  # The usual case, in one pass.
        for row in range(len(values)):
            codes[row] = _narrowed(edges, table[work[row]], 1, values[row])
        return
    for row in range(len(values)):
        work[row] = table[work[row]]
    while step > 1:
        for row in range(len(values)):
            work[row] = _narrowed(edges, work[row], step, values[row])
        step >>= 1
    for row in range(len(values)):
        codes[row] = _narrowed(edges, work[row], 1, values[row])


@inlined
def _count_edges(edges: Any, values: Any, work: Any, codes: Any) -> None:
    for row in range(len(values)):
        work[row] = 0 if values[row] == values[row] else MISSING
    for at in range(len(edges)):
        edge = edges[at]
        for row in range(len(values)):
            work[row] += edge < values[row]
    for row in range(len(values)):
        codes[row] = work[row]
