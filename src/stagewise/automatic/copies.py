"""Find rows that were copied before the fit. Held out, they would vouch for their originals."""

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.dataset import Dataset
from stagewise.data import Schema
from stagewise.guarantees.hashing import row_hashes
from stagewise.warning import warn

_FEWEST_COPIES, _FEWEST_ORIGINALS = 30, 10
_FEWEST_ROWS, _FEWEST_COLUMNS = 100, 3  # With fewer, the table is a list of cases to look up.
_COPIED, _UNCOPIED = 1.25, 1.05  # How often the mean row occurs.


def merge_copies(schema: Schema, rows: Dataset) -> Dataset:
    """Where some classes were oversampled, each row once, with the weight of all its copies.

    If the whole table repeats, new rows may do so too. Only the user knows, and is warned.
    """
    if rows.groups is not None:
        return rows
    classes = rows.targets if rows.targets.dtype.kind == "i" else np.zeros(len(rows.targets), int)
    rest = rows.targets if rows.offset is None else np.column_stack([rows.targets, rows.offset])
    hashes = row_hashes(schema, rows.table, rest)
    if len(hashes) - _n_distinct(hashes) < _FEWEST_COPIES:
        return rows
    keys = classes.astype(np.int64) << 32 | hashes
    _, firsts, owners, counts = np.unique(keys, True, True, True)
    by_class = np.split(counts, np.flatnonzero(np.diff(classes[firsts])) + 1)
    largest = max(by_class, key=len)
    if largest.mean() < _UNCOPIED and any(map(_are_copies, by_class)):
        kept, weights = np.sort(firsts), np.bincount(owners, rows.weights).astype(np.float64)
        return rows.take(kept).weighted(weights[owners[kept]])
    if _are_copies(counts) and len(counts) >= _FEWEST_ROWS and schema.n_columns >= _FEWEST_COLUMNS:
        # Rows that are alike by chance would often differ in their targets.
        n_unlike = _n_distinct(row_hashes(schema, rows.table, np.zeros(len(keys))))
        if len(counts) < _UNCOPIED * n_unlike:
            warn(
                f"{len(keys) - len(counts):,} of the {len(keys):,} rows are copies of others, so "
                "the model learns rows by heart. Unless new rows will repeat them too, keep one of "
                "each and give its count as its weight."
            )
    return rows


def _n_distinct(hashes: NDArray[np.uint32]) -> int:
    return 1 + int(np.count_nonzero(np.diff(np.sort(hashes))))


def _are_copies(counts: NDArray[np.intp]) -> bool:
    """Resampling repeats rows evenly. In a table as it was gathered, a few rows recur most."""
    if len(counts) < _FEWEST_ORIGINALS or counts.sum() - len(counts) < _FEWEST_COPIES:
        return False
    return bool(counts.mean() >= _COPIED and counts.var() <= 2 * (counts.mean() - 1))
