"""Keep track of which rows are in which leaf, a stretch of rows at a time.

A tree is a list of splits. Split j moves some rows of one leaf into the new leaf j + 1.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.codes import Codes, SparseCodes, sparse_column
from stagewise.binning.codes import dense_column as column_codes
from stagewise.native.bundle import Bundle, aligned_zeros
from stagewise.native.jit import Entry, entry, inlined, kernel
from stagewise.native.lanes import gather, load, mask_bits, permute_bytes, store
from stagewise.native.machine import call_task
from stagewise.native.team import Job
from stagewise.sharing import ALONE, Share

SPLIT = np.dtype(
    [("leaf", "i4"), ("field", "i4"), ("last_bin", "i4"), ("missing_left", "i4"), ("gain", "f8")]
)
START, END = 0, 1
_GROUP, _GROUP_BYTES = 8, 16  # Rows divided at once.
_LONGEST_STRETCH = 65_536  # Rows are numbered within their stretch, in 16 bits.


class Partition(Bundle):
    codes: Codes
    first_rows: NDArray[np.int64]  # Of each stretch, then the number of rows.
    first_numbers: NDArray[np.int64]  # Of each stretch's first row, in the whole table.
    order: NDArray[np.uint16]  # Each stretch's rows, grouped by leaf.
    bounds: NDArray[np.int32]  # (stretch, leaf, START or END) in that stretch's order.
    # Rows that were not drawn go through a finished tree last. The others' bounds then move here.
    drawn_bounds: NDArray[np.int32]
    leaf_of_row: NDArray[np.uint16]
    splits: NDArray[np.void]
    n_splits: NDArray[np.int64]  # One cell.
    n_applied: NDArray[np.int64]  # For each stretch, how many splits its rows have been through.
    spare_rows: NDArray[np.uint16]
    spare_codes: NDArray[np.uint8]
    shuffles: NDArray[np.uint8]

    @classmethod
    def of(cls, codes: Codes, max_leaves: int, n_threads: int, share: Share = ALONE) -> "Partition":
        n_rows = codes.n_rows
        n_stretches = n_threads * max(1, -(-n_rows // (n_threads * _LONGEST_STRETCH)))
        longest = 64 * (n_rows // n_stretches // 64 + 2)
        # A stretch lies within one piece of the table, so its rows' numbers follow each other.
        starts, numbers = np.array([(own.start, first) for own, first in share.pieces(n_rows)]).T
        cuts = np.array(sorted({*(n_rows * k // n_stretches for k in range(n_stretches)), *starts}))
        pieces, n_stretches = np.searchsorted(starts, cuts, "right") - 1, len(cuts)
        return cls(
            codes,
            first_rows=np.append(cuts, n_rows),
            first_numbers=cuts + (numbers - starts)[pieces],
            order=np.empty(n_rows, np.uint16),
            bounds=aligned_zeros((n_stretches, max_leaves + 8, 2), np.int32),
            drawn_bounds=aligned_zeros((n_stretches, max_leaves + 8, 2), np.int32),
            leaf_of_row=np.zeros(n_rows, np.uint16),
            splits=np.zeros(max_leaves, SPLIT),
            n_splits=np.zeros(1, np.int64),
            n_applied=np.zeros(n_stretches, np.int64),
            spare_rows=np.empty((n_threads, longest), np.uint16),
            spare_codes=np.empty((n_threads, 2, longest), np.uint8),
            shuffles=_SHUFFLES,
        )

    @property
    def n_stretches(self) -> int:
        return len(self.n_applied)

    def adopt(self, splits: NDArray[np.void]) -> None:
        self.splits[: len(splits)], self.n_splits[0] = splits, len(splits)

    def leaf_sizes(self) -> NDArray[np.int32]:
        """The rows of a finished tree, by stretch and leaf."""
        n_leaves = self.n_splits[0] + 1
        both = self.bounds[:, :n_leaves] + self.drawn_bounds[:, :n_leaves]
        return both[..., END] - both[..., START]

    def splitter(self) -> Job:
        """The job that takes a stretch through the splits that are new to it."""
        is_sparse = isinstance(self.codes, SparseCodes)
        return Job.of(_apply_sparse_splits if is_sparse else _apply_splits, self)


def _shuffles() -> NDArray[np.uint8]:
    """For each mask of rows that go right: byte orders that put the left rows first, and the right
    rows first, and then the number that go right."""
    goes_right = np.arange(2**_GROUP)[:, None] >> np.arange(_GROUP) & 1
    table = aligned_zeros((2**_GROUP, 8 * _GROUP), np.uint8)
    rows = np.hstack([np.argsort(last, kind="stable") for last in (goes_right, 1 - goes_right)])
    table[:, 0 : 4 * _GROUP : 2], table[:, 1 : 4 * _GROUP : 2] = 2 * rows, 2 * rows + 1
    table[:, 4 * _GROUP] = goes_right.sum(axis=1)
    return table


_SHUFFLES = _shuffles()


@inlined
def _codes_of(rows: Any, column: Any, spare: Any) -> Any:
    """`column[rows]`. In a loop of its own, it does not hold up the division."""
    # A leaf's rows rise or, if they were not drawn, fall.
    if len(rows) == len(column) > 0 and rows[0] == 0:
        return column
    n_grouped = len(rows) & -_GROUP
    for start in range(0, n_grouped, _GROUP):
        store(spare, start, gather(column, rows, start, _GROUP))
    for position in range(n_grouped, len(rows)):
        spare[position] = column[rows[position]]
    return spare


@inlined
def _divide(rows: Any, codes: Any, split: Any, shuffles: Any, moved: Any) -> int:
    """Put the rows that go left first, keeping their order; return how many they are."""
    # The missing code is the largest byte: adding one wraps it round to the smallest.
    shift, last_left = split.missing_left, split.last_bin + split.missing_left
    n_right, n_grouped = 0, len(rows) & -_GROUP
    for start in range(0, n_grouped, _GROUP):
        group, own = load(rows, start, _GROUP), load(codes, start, _GROUP)
        shuffle = shuffles[mask_bits(own + (shift ^ 128) > (last_left ^ 128))]
        store(rows, start - n_right, permute_bytes(group, load(shuffle, 0, _GROUP_BYTES)))
        store(moved, n_right, permute_bytes(group, load(shuffle, _GROUP_BYTES, _GROUP_BYTES)))
        n_right += shuffle[2 * _GROUP_BYTES]
    for position in range(n_grouped, len(rows)):
        rows[position - n_right] = moved[n_right] = rows[position]
        n_right += (codes[position] + shift) & 255 > last_left
    right_rows = rows[len(rows) - n_right :]
    for position in range(n_right):
        right_rows[position] = moved[position]
    return len(rows) - n_right


@entry
def _apply_splits(partition: Partition, stretch: int, worker: int) -> None:
    first_row, end_row = partition.first_rows[stretch], partition.first_rows[stretch + 1]
    order, bounds = partition.order[first_row:end_row], partition.bounds[stretch]
    moved, spare = partition.spare_rows[worker], partition.spare_codes[worker]
    for index in range(partition.n_applied[stretch], partition.n_splits[0]):
        split = partition.splits[index]
        start, end = bounds[split.leaf, START], bounds[split.leaf, END]
        column = column_codes(partition.codes, split.field, first_row, spare[0][: len(order)])  # type: ignore
        rows = order[start:end]
        n_left = _divide(rows, _codes_of(rows, column, spare[1]), split, partition.shuffles, moved)
        bounds[split.leaf, END] = bounds[index + 1, START] = start + n_left
        bounds[index + 1, END] = end
    partition.n_applied[stretch] = partition.n_splits[0]


_apply_sparse_splits: Entry = _apply_splits.using(column_codes=sparse_column)


@inlined
def leaf_rows(partition: Partition, stretch: int, leaf: int, half: int) -> Any:
    """Half 0 or 1 of a finished leaf's rows in a stretch, by their numbers within it."""
    bounds = (partition.drawn_bounds if half else partition.bounds)[stretch, leaf]
    return partition.order[partition.first_rows[stretch] :][bounds[START] : bounds[END]]


@kernel
def restart(partition: Partition, stretch: int, start: int, end: int) -> None:
    """Make `order[start:end]` of a stretch the root."""
    partition.bounds[stretch, 0, START], partition.bounds[stretch, 0, END] = start, end
    partition.n_applied[stretch] = 0


@kernel
def label_rows(partition: Partition, splitter: Job, stretch: int, worker: int) -> None:
    """Finish a stretch's splits, and record the leaf of every row under its root."""
    call_task(splitter.function, splitter.work, stretch, worker)
    first_row, bounds = partition.first_rows[stretch], partition.bounds[stretch]
    order: Any = partition.order[first_row:]
    labels = partition.leaf_of_row[first_row:]
    for leaf in range(partition.n_splits[0] + 1):
        for position in range(bounds[leaf, START], bounds[leaf, END]):
            labels[order[position]] = leaf
