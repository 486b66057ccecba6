"""Find rows that were copied before the fit. Held out, they would vouch for their originals."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.dataset import Dataset
from stagewise.data import Schema
from stagewise.guarantees.hashing import row_hashes
from stagewise.warning import warn

_FEWEST_COPIES, _FEWEST_ORIGINALS = 30, 10
_FEWEST_ROWS, _FEWEST_COLUMNS = 100, 3  # With fewer, the table is a list of cases to look up.
_COPIED, _UNCOPIED = 1.25, 1.05  # How often the mean row occurs.


class Copies(NamedTuple):
    originals: NDArray[np.intp]  # For each row, the first that is like it.
    is_oversampled: bool  # Some classes repeat, and not the whole table.

    @property
    def firsts(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.originals == np.arange(len(self.originals)))

    def __str__(self) -> str:
        n_rows = len(self.originals)
        return f"{n_rows - len(self.firsts):,} of the {n_rows:,} rows are copies of others"


def merge_copies(schema: Schema, rows: Dataset) -> Dataset:
    """Where some classes were oversampled, each row once, with the weight of all its copies.

    New rows may repeat the copies too. Only the user knows, and is warned.
    """
    if not (copies := find_copies(schema, rows)):
        return rows
    if copies.is_oversampled:
        warn(
            f"{copies}, as in an oversampled class, so each is fitted once with the weight of its "
            "copies. If new rows will repeat them too, give each row a group of its own in groups."
        )
        kept, weights = copies.firsts, np.bincount(copies.originals, rows.weights)
        return rows.take(kept).weighted(weights[kept].astype(np.float64))
    warn(
        f"{copies}, so the model learns rows by heart. Unless new rows will repeat them too, keep "
        "one of each and give its count as its weight."
    )
    return rows


def find_copies(schema: Schema, rows: Dataset) -> Copies | None:
    """None if the rows recur no more than they might by chance, or have groups."""
    if rows.groups is not None:
        return None
    classes = rows.targets if rows.targets.dtype.kind == "i" else np.zeros(len(rows.targets), int)
    rest = rows.targets if rows.offset is None else np.column_stack([rows.targets, rows.offset])
    hashes = row_hashes(schema, rows.table, rest)
    if len(hashes) - _n_distinct(hashes) < _FEWEST_COPIES:
        return None
    keys = classes.astype(np.int64) << 32 | hashes
    _, firsts, owners, counts = np.unique(keys, True, True, True)
    by_class = np.split(counts, np.flatnonzero(np.diff(classes[firsts])) + 1)
    largest = max(by_class, key=len)
    if largest.mean() < _UNCOPIED and any(map(_are_copies, by_class)):
        return Copies(firsts[owners], is_oversampled=True)
    if _are_copies(counts) and len(counts) >= _FEWEST_ROWS and schema.n_columns >= _FEWEST_COLUMNS:
        # Rows that are alike by chance would differ in their targets, about as often as any two.
        n_unlike = _n_distinct(row_hashes(schema, rows.table, np.zeros(len(keys))))
        commonest = np.unique(rows.targets, return_counts=True, axis=0)[1].max() / len(keys)
        if len(counts) / n_unlike - 1 < (_UNCOPIED - 1) * min(1, 2 * (1 - commonest)):
            return Copies(firsts[owners], is_oversampled=False)
    return None


def _n_distinct(hashes: NDArray[np.uint32]) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))


def _are_copies(counts: NDArray[np.intp]) -> bool:
    """Resampling repeats rows evenly. In a table as it was gathered, a few rows recur most."""
    if len(counts) < _FEWEST_ORIGINALS or counts.sum() - len(counts) < _FEWEST_COPIES:
        return False
    return bool(counts.mean() >= _COPIED and counts.var() <= 2 * (counts.mean() - 1))
