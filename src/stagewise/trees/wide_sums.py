"""Add up leaves that have several values, a strip of one cache line at a time."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.data.derived.ramps import NO_RAMPS, read_ramp
from stagewise.native.bundle import Bundle, Constant, aligned_zeros
from stagewise.native.jit import inlined
from stagewise.native.lanes import load, store
from stagewise.native.machine import prefetch
from stagewise.trees.ensemble import Ensemble
from stagewise.trees.forest import BLOCK

WIDE_LANES = 8


class WideValues(Bundle):
    width: Constant  # Values added at once, or 0 if no leaf has several.
    first_entry: int  # The entries of wide trees come last.
    values: NDArray[np.float64]  # (strip, entry and lane), and room to prefetch in.
    ramps: NDArray[np.void]

    @classmethod
    def none(cls) -> "WideValues":
        return cls(Constant(0), 0, np.zeros((0, 0)), NO_RAMPS)

    @classmethod
    def of(cls, ensemble: Ensemble, first_entry: int, leaves: NDArray[np.int64]) -> "WideValues":
        """`leaves` are the ensemble's, one for each entry from the first on."""
        if (width := ensemble.values.shape[1]) == 1:
            return cls.none()
        n_strips = -(-width // WIDE_LANES)
        values = aligned_zeros((n_strips, len(leaves) + BLOCK, WIDE_LANES), np.float64)
        for strip, start in zip(values, range(0, width, WIDE_LANES), strict=True):
            own = ensemble.contributions[leaves, start : start + WIDE_LANES]
            strip[: len(own), : own.shape[1]] = own
        flat = values.reshape(n_strips, -1)
        return cls(Constant(WIDE_LANES), first_entry, flat, ensemble.ramps.copy())


@inlined
def _get(strip: Any, at: int) -> Any:
    return load(strip, at * WIDE_LANES, WIDE_LANES)


@inlined
def _put(strip: Any, at: int, lanes: Any) -> None:
    store(strip, at * WIDE_LANES, lanes)


@inlined
def values_at(wide: WideValues, strip: int, entry: int) -> Any:
    return _get(wide.values[strip], entry - wide.first_entry)


@inlined
def add_wide_leaf(wide: WideValues, sums: Any, row: int, entry: int) -> None:
    for strip in range(len(sums)):
        _put(sums[strip], row, _get(sums[strip], row) + values_at(wide, strip, entry))


@inlined
def add_wide_trees(wide: WideValues, sums: Any, firsts: Any, words: Any, n_rows: int) -> None:
    """Add the trees whose entries lie between `firsts`. A word holds four rows' entries."""
    n_trees = len(firsts) - 1
    for strip in range(len(sums)):
        # Rows pick their values at random, so fetch the next strip or the next trees in order.
        is_last, own = strip == len(sums) - 1, sums[strip]
        coming = wide.values[0 if is_last else strip + 1]
        ahead = firsts[n_trees if is_last else 0] - wide.first_entry
        for row in range(0, n_rows & -4, 4):
            for line in range(4):
                prefetch(coming, (ahead + row + line) * WIDE_LANES)
            one, two = _get(own, row), _get(own, row + 1)
            three, four = _get(own, row + 2), _get(own, row + 3)
            for tree in range(n_trees):
                values = wide.values[strip][(firsts[tree] - wide.first_entry) * WIDE_LANES :]
                word = words[(tree * BLOCK + row) >> 2]
                one, two = one + _get(values, word & 255), two + _get(values, word >> 8 & 255)
                three, four = (
                    three + _get(values, word >> 16 & 255),
                    four + _get(values, word >> 24),
                )
            _put(own, row, one)
            _put(own, row + 1, two)
            _put(own, row + 2, three)
            _put(own, row + 3, four)
    for row in range(n_rows & -4, n_rows):
        for tree in range(n_trees):
            key = words[(tree * BLOCK + row) >> 2] >> 8 * (row & 3) & 255
            add_wide_leaf(wide, sums, row, firsts[tree] + key)


@inlined
def finish_wide(
    wide: WideValues, sums: Any, places: Any, start: int, floats: Any, scores: Any, first_row: int
) -> None:
    """Move a block's sums to the scores: each to its own, or slopes times ramps to the only one."""
    for column in range(len(scores) + len(wide.ramps)):
        is_slope = column >= len(scores)
        if is_slope:
            read_ramp(wide.ramps[column - 1], places[column - 1], start, floats)
        own = scores[0 if is_slope else column][first_row:]
        lane = sums[column // WIDE_LANES][column % WIDE_LANES :]
        for row in range(len(floats)):
            own[row] += lane[row * WIDE_LANES] * (floats[row] if is_slope else 1.0)
            lane[row * WIDE_LANES] = 0.0
