"""Target statistics for combinations of levels, in which no row can find its own target.

Rows stand in a queue, and each sees only the rows ahead of it. Cross-fitting by folds is not
enough here: given many overlapping statistics, trees can work out what a row's fold lacks.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.boosting.shard import Floats
from stagewise.data.derived.cells import number_cells
from stagewise.data.derived.crosses import Cross, Key, combine
from stagewise.data.derived.formulas import GRID
from stagewise.native.bundle import Bundle
from stagewise.native.hashing import uniforms
from stagewise.native.jit import entry

_BATCHES = 64
_FEWEST_RARE_ROWS = 30
_SMOOTHING = 1.0, 50.0


class Queue(Bundle):
    """Rows in batches. A batch sees those before it, and never itself."""

    rows: NDArray[np.int64]
    starts: NDArray[np.int64]

    @classmethod
    def of(cls, n_rows: int, groups: Any, seed: int, turn: int, last: Any = ()) -> "Queue":
        """Groups stay in one batch. An odd `turn` reverses the one before, but for `last` rows."""
        units = np.arange(n_rows) if groups is None else np.unique(groups, return_inverse=True)[1]
        batches = (uniforms(seed, 8 + turn // 2, n_rows)[units] * _BATCHES).astype(np.uint8)
        batches = _BATCHES - 1 - batches if turn % 2 else batches
        batches[np.asarray(last, np.intp)] = _BATCHES
        rows = np.argsort(batches, kind="stable")
        return cls(rows, np.searchsorted(batches[rows], np.arange(_BATCHES + 2)))


class _Averaging(Bundle):
    queue: Queue
    cells: NDArray[np.int64]
    sums: Floats  # By row: weighted targets,
    weights: Floats
    smoothing: float
    totals: Floats  # (cell, the same two)
    means: Floats


def means_ahead(
    queue: Queue,
    cells: NDArray[np.int64],
    n_cells: int,
    sums: Floats,
    weights: Floats,
    ridge: float,
) -> Floats:
    """For each row, the shrunk mean over the rows of its cell that are ahead of it."""
    totals, means = np.zeros((n_cells, 2)), np.empty(len(cells))
    _average(_Averaging(queue, cells, sums, weights, float(ridge), totals, means))
    return means


@dataclass(frozen=True)
class Targets:
    """The centred targets that statistics are taken of, in units of their mean size."""

    sums: Floats  # (channel, row), weighted.
    weights: Floats
    has_groups: bool

    @property
    def n_effective(self) -> float:
        """How many rows carry the target's spread: few, if a class is rare or a tail is long."""
        squares = np.square(self.sums / (np.abs(self.sums).max() or 1.0)).sum(axis=0)
        return round(float(np.sqrt(squares).sum() ** 2 / (squares.sum() or 1.0)), 3)


def _rare_count(counts: NDArray[np.int64]) -> int:
    """Counts up to this are told as 0, like a new cell's, which a few rows must not speak for."""
    ordered = np.sort(counts)
    last = int(np.searchsorted(np.cumsum(ordered), _FEWEST_RARE_ROWS))
    return int(ordered[min(last, len(ordered) - 1)])


class FittedCross:
    """A cross, and its features for the rows that it was fitted on.

    The `guarded` rows, if any, share their cell's mean, which leaves out the hidden rows.
    """

    def __init__(
        self,
        keys: tuple[Key, ...],
        levels: dict[Key, Any],
        targets: Targets,
        is_counted: bool,
        guarded: NDArray[np.bool_] | None = None,
    ) -> None:
        size = int(np.prod([float(key.size) for key in keys]))
        self._cells, codes, _ = number_cells(combine(keys, levels), size)
        self._targets, cells = targets, self._cells
        self._guarded = guarded
        self._counts = counts = np.bincount(cells)
        totals = np.array([np.bincount(cells, sums) for sums in targets.sums], np.float64)
        self._smoothing = self._best_smoothing(totals)
        self._means = _rounded(totals / (np.bincount(cells, targets.weights) + self._smoothing))
        # New groups bring counts that no training row has.
        has_count = is_counted and not targets.has_groups
        self._rare_count = _rare_count(counts)
        told = np.where(counts > self._rare_count, counts, 0).astype(np.float32)
        values = np.vstack([self._means, *[told] * has_count])
        kept = np.flatnonzero(counts > 1)
        kept = kept[np.argsort(codes[kept])]
        self.cross = Cross(keys, codes[kept], np.ascontiguousarray(values[:, kept]), has_count)

    def training_lines(self, queue: Queue, hidden: Any = ()) -> NDArray[np.float32]:
        cells, targets, counts = self._cells, self._targets, self._counts
        lines = np.empty((len(self.cross.values), len(cells)), np.float32)
        # As with single columns, a cell of √n rows or more may include the row itself.
        is_shared = (counts >= np.sqrt(len(cells)))[cells] & (not targets.has_groups)
        by_cell = self._means
        if self._guarded is not None:
            is_shared, by_cell = self._guarded, self._means_without(hidden)
        for line, sums, means in zip(lines, targets.sums, by_cell, strict=False):
            ahead = means_ahead(queue, cells, len(counts), sums, targets.weights, self._smoothing)
            line[:] = np.where(is_shared, means[cells], _rounded(ahead))
        if self.cross.has_count:
            lines[-1] = np.where(counts > self._rare_count, counts - 1, 0)[cells]
        lines *= (counts > 2)[cells]  # A new row would learn nothing from one other row.
        return lines

    def _means_without(self, hidden: Any) -> NDArray[np.float32]:
        parts = np.vstack([self._targets.weights, self._targets.sums])
        parts[:, np.asarray(hidden, np.intp)] = 0
        totals = np.array([np.bincount(self._cells, part) for part in parts], np.float64)
        return _rounded(totals[1:] / (totals[0] + self._smoothing))

    def _best_smoothing(self, totals: Floats) -> float:
        """The variance within cells over that between them, which is the Bayesian shrinkage."""
        squares, counts = np.square(self._targets.sums).sum(axis=0), self._counts
        products = (np.square(totals).sum(axis=0) - np.bincount(self._cells, squares)) / counts
        between = products.sum() / max(len(self._cells) - len(counts), 1)
        ratio = squares.mean() / between - 1 if between > 0 else np.inf
        return round(float(np.clip(ratio, *_SMOOTHING)), 2)


def _rounded(values: Floats) -> NDArray[np.float32]:
    return np.asarray(np.rint(np.clip(values, -1e30, 1e30) * GRID) / GRID, np.float32)


@entry
def _average(work: _Averaging) -> None:
    queue, totals = work.queue, work.totals
    for batch in range(len(queue.starts) - 1):
        rows = queue.rows[queue.starts[batch] : queue.starts[batch + 1]]
        for position in range(len(rows)):
            own = totals[work.cells[rows[position]]]
            work.means[rows[position]] = own[0] / (own[1] + work.smoothing)
        for position in range(len(rows)):
            row = rows[position]
            own = totals[work.cells[row]]
            own[0], own[1] = own[0] + work.sums[row], own[1] + work.weights[row]
