"""Share a time limit out among the parts of a fit."""

import math
import time
from typing import Any

from stagewise.boosting.recipe import Callback

# Rough costs of one tree on one core. They only choose settings: the clock stops the rounds.
_SECONDS_PER_TREE, _SECONDS_PER_CELL, _CELLS_PER_ROW = 3e-4, 1.2e-9, 10
_CELLS_PER_SPARSE_VALUE = 4


def sparse_width(matrix: Any) -> float:
    """The number of dense features that cost a tree as much as this matrix does."""
    return float(_CELLS_PER_SPARSE_VALUE * matrix.nnz / matrix.shape[0])


class Clock:
    def __init__(self, limit: float | None) -> None:
        self._end = math.inf if limit is None else time.monotonic() + limit
        self._first_run = math.inf

    @property
    def seconds_left(self) -> float:
        return max(self._end - time.monotonic(), 0.0)

    def affordable_trees(self, n_rows: int, n_features: float) -> float:
        cells = n_rows * (n_features + _CELLS_PER_ROW)
        return self.seconds_left / (_SECONDS_PER_TREE + _SECONDS_PER_CELL * cells)

    def alarm(self, time_after: float, n_runs: int = 1) -> Callback:
        """A callback that stops the next of `n_runs` runs when it has had its share of the time.

        What follows the runs takes `time_after` times as long as they and the earlier ones did.
        """
        start = time.monotonic()
        self._first_run = min(self._first_run, start)
        runs_end = self._first_run + (self._end - self._first_run) / (1 + time_after)
        end = start + (runs_end - start) / n_runs
        return lambda _: time.monotonic() >= end
