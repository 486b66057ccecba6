"""Add rows to a worker's tally: a plain histogram of one panel. Most of a fit's time is spent here.

All sums are of 64-bit words, and a word holds one wide channel or two narrow ones. Coarse quanta
first go to a short tally of 16 bits a channel, which fits the first-level cache for a whole panel.
It is emptied into the real one before any bin can overflow, so it changes no sum.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.codes import Codes
from stagewise.binning.fields import LANE_PITCH, PASS_LANES, VECTOR, Fields
from stagewise.native.bundle import Bundle, Constant, aligned_zeros
from stagewise.native.jit import inlined, kernel
from stagewise.native.lanes import load, repeat, store
from stagewise.native.machine import prefetch
from stagewise.trees.fixed_point import CURVATURE, GRADIENT, IS_COARSE, Derivatives

AHEAD = 32  # Lists of rows go on for this many after their end.
_WIDE_AHEAD, _SHORT_AHEAD = 32, 20
_SHORTEST_RUN = 512  # Rows that repay emptying a short tally.
_SPREAD, _WEIGHT, _N_ROWS = range(3)  # What a short tally holds: Σ|g|, Σh and a count.


class Tallying(Bundle):
    codes: Codes
    fields: Fields
    quanta: NDArray[np.int64]
    n_words: Constant
    classes: NDArray[np.int16]  # If given, sums are wide, and a row's quanta are two words.
    counted: Constant
    current: NDArray[np.int64]
    tallies: NDArray[np.int64]  # By worker, as are the rest. All are zero between tasks.
    short_tallies: NDArray[np.int32]
    short_totals: NDArray[np.int64]

    @classmethod
    def of(
        cls,
        codes: Codes,
        fields: Fields,
        quanta: NDArray[np.int64],
        derivatives: Derivatives,
        n_words: Constant,
        counted: Constant,
        n_workers: int,
    ) -> "Tallying":
        return cls(
            codes,
            fields,
            quanta,
            n_words,
            derivatives.classes,
            counted,
            derivatives.current,
            tallies=aligned_zeros((n_workers, (fields.tally_size + VECTOR) * n_words), np.int64),
            short_tallies=aligned_zeros((n_workers, (fields.n_lanes + 4) * LANE_PITCH), np.int32),
            short_totals=aligned_zeros((n_workers, 16), np.int64),
        )


@inlined
def _add_at(work: Tallying, sums: Any, position: int, words: Any) -> None:
    store(sums, position * work.n_words, load(sums, position * work.n_words, work.n_words) + words)


@inlined
def _add_word(work: Tallying, tally: Any, four: int, word: int, n_lanes: int, own: Any) -> None:
    lane = 4 * word * LANE_PITCH
    _add_at(work, tally, lane + (four & 255), own)
    _add_at(work, tally, lane + LANE_PITCH + (four >> 8 & 255), own)
    if n_lanes > 4 * word + 2:
        _add_at(work, tally, lane + 2 * LANE_PITCH + (four >> 16 & 255), own)
        _add_at(work, tally, lane + 3 * LANE_PITCH + (four >> 24), own)


@inlined
def _add_pass(work: Tallying, tally: Any, codes: Any, n_lanes: int, own: Any) -> None:
    """Add a row to the first `n_lanes` of a tally, which are at most PASS_LANES."""
    # A load takes four codes, since the processor runs out of loads before shifts.
    first, second = codes[0], codes[1] if n_lanes > 4 else 0
    third, fourth = codes[2] if n_lanes > 8 else 0, codes[3] if n_lanes > 12 else 0
    _add_word(work, tally, first, 0, n_lanes, own)
    if n_lanes > 4:
        _add_word(work, tally, second, 1, n_lanes, own)
    if n_lanes > 8:
        _add_word(work, tally, third, 2, n_lanes, own)
    if n_lanes > 12:
        _add_word(work, tally, fourth, 3, n_lanes, own)


@inlined
def _within(n_lanes: int, fewest: int, most: int) -> int:
    """Tells the compiler the range, so that each gets a loop with hardly a test of the width."""
    return min(max(n_lanes, fewest), most)


@kernel
def tally_rows(
    work: Tallying, panel: int, wanted: Any, rows: Any, n_rows: int, worker: int
) -> None:
    """`wanted` is the first lane and the end."""
    by_row: Any = work.codes.by_row[panel]  # type: ignore[union-attr]
    (first_lane, end_lane), first = wanted, 0
    is_coarse = work.n_words == 1 and work.current[IS_COARSE]
    if (
        is_coarse
        and end_lane - first_lane == work.fields.n_lanes > PASS_LANES
        and n_rows >= _SHORTEST_RUN
    ):
        first = _tally_short(work, by_row, rows, n_rows, worker)
    while first_lane < end_lane:
        n_lanes = end_lane - first_lane
        if n_lanes > PASS_LANES:
            n_lanes = PASS_LANES if n_lanes > 24 else 12
        lanes, left = work.tallies[worker][first_lane * LANE_PITCH * work.n_words :], rows[first:]
        n_left, word = n_rows - first, first_lane // 4
        if n_lanes <= 8:
            _fill(work, by_row, left, n_left, lanes, word, _within(n_lanes, 1, 8))
        elif n_lanes <= 12:
            _fill(work, by_row, left, n_left, lanes, word, _within(n_lanes, 9, 12))
        else:
            _fill(work, by_row, left, n_left, lanes, word, _within(n_lanes, 13, 16))
        first_lane += n_lanes


@inlined
def _fill(
    work: Tallying, by_row: Any, rows: Any, n_rows: int, tally: Any, word: int, n_lanes: int
) -> None:
    quanta, row = work.quanta, rows[0]
    for position in range(n_rows):
        # Loads that come after the additions wait for those additions' addresses.
        codes, own = by_row[row][word:], load(quanta, row * work.n_words, work.n_words)
        row, coming = rows[position + 1], rows[position + _WIDE_AHEAD]
        prefetch(by_row[coming], word)
        prefetch(quanta, coming * work.n_words)
        _add_pass(work, tally, codes, n_lanes, own)


@kernel
def _tally_short(work: Tallying, by_row: Any, rows: Any, n_rows: int, worker: int) -> int:
    """Add rows for as long as their quanta are small enough to pay; return how many."""
    n_lanes, totals, n_done = work.fields.n_lanes, work.short_totals[worker], 0
    while True:
        left, n_left = rows[n_done:], n_rows - n_done
        if n_lanes <= 20:
            n_added = _fill_short(work, by_row, left, n_left, worker, _within(n_lanes, 17, 20))
        elif n_lanes <= 24:
            n_added = _fill_short(work, by_row, left, n_left, worker, _within(n_lanes, 21, 24))
        elif n_lanes <= 28:
            n_added = _fill_short(work, by_row, left, n_left, worker, _within(n_lanes, 25, 28))
        else:
            n_added = _fill_short(work, by_row, left, n_left, worker, _within(n_lanes, 29, 32))
        n_done += n_added
        totals[_N_ROWS] = n_held = totals[_N_ROWS] + n_added
        if n_done == n_rows:
            return n_done
        empty_short_tally(work, worker)
        if n_held < _SHORTEST_RUN:
            return n_done


@inlined
def _fill_short(
    work: Tallying, by_row: Any, rows: Any, n_rows: int, worker: int, n_lanes: int
) -> int:
    """Add rows until a bin could overflow; return how many."""
    quanta, tally, totals = work.quanta, work.short_tallies[worker], work.short_totals[worker]
    spread, weight, rest = totals[_SPREAD], totals[_WEIGHT], tally[PASS_LANES * LANE_PITCH :]
    row = rows[0]
    for position in range(n_rows):
        codes, gradient, curvature = by_row[row], quanta[row] >> 32, quanta[row] & 0xFFFFFFFF
        row, coming = rows[position + 1], rows[position + _SHORT_AHEAD]
        prefetch(by_row[coming], 0)
        if n_lanes <= 24:  # Such rows may straddle two cache lines.
            prefetch(by_row[coming], n_lanes - 1 >> 2)
        prefetch(quanta, coming)
        spread, weight = spread + 2 * abs(gradient), weight + curvature
        if (spread | weight) >> 16:
            return position
        own = (gradient << 16) + curvature
        _add_pass(work, tally, codes, PASS_LANES, own)
        _add_pass(work, rest, codes[PASS_LANES // 4 :], n_lanes - PASS_LANES, own)
    totals[_SPREAD], totals[_WEIGHT] = spread, weight
    return n_rows


@kernel
def empty_short_tally(work: Tallying, worker: int) -> None:
    short, tally = work.short_tallies[worker], work.tallies[worker]
    totals = work.short_totals[worker]
    for position in range(work.fields.n_lanes * LANE_PITCH if totals[_N_ROWS] else 0):
        both, short[position] = short[position], 0
        tally[position] += ((both & -0x10000) << 16) + (both & 0xFFFF)
    totals[_SPREAD] = totals[_WEIGHT] = totals[_N_ROWS] = 0


@inlined
def _add_class_row(work: Tallying, tally: Any, position: int, row: int) -> None:
    sums, own = tally[position * work.n_words :], work.quanta[2 * row :]
    sums[CURVATURE] += own[CURVATURE]
    sums[GRADIENT + work.classes[row]] += own[GRADIENT]
    if work.counted:
        sums[work.n_words - 1] += 1


@kernel
def tally_class_rows(
    work: Tallying, panel: int, wanted: Any, rows: Any, n_rows: int, worker: int
) -> None:
    """The cost of a row does not grow with the number of classes."""
    by_row: Any = work.codes.by_row[panel]  # type: ignore[union-attr]
    tally = work.tallies[worker]
    for lane in range(wanted[0], wanted[1]):
        word, shift = lane >> 2, 8 * (lane & 3)
        for position in range(n_rows):
            code = by_row[rows[position], word] >> shift & 255
            _add_class_row(work, tally, lane * LANE_PITCH + code, rows[position])


@kernel
def complete_tally(work: Tallying, position: int, tally: Any) -> None:
    """Take a field that shares its lane out of the lane's tally."""
    field, n_words = work.fields.table[position], work.n_words
    lane, digit, count = tally[field.lane * LANE_PITCH * n_words :], 0, 0
    run = repeat(tally, 0, n_words)
    for code in range(field.shared):
        run, count = run + load(lane, code * n_words, n_words), count + 1
        if count == field.stride:
            _add_at(work, tally, field.source + digit, run)
            run, count = repeat(tally, 0, n_words), 0
            digit = digit + 1 if digit + 1 < field.radix else 0
    if field.shared == field.stride * field.radix:  # The lane's last field.
        for word in range(field.shared * n_words):
            lane[word] = 0


@kernel
def tally_sparse_rows(
    work: Tallying, panel: int, wanted: Any, rows: Any, n_rows: int, worker: int
) -> None:
    codes: Any = work.codes
    starts, sources, tally = codes.row_starts[panel], codes.sources, work.tallies[worker]
    for position in range(n_rows):
        row = rows[position]
        own = load(work.quanta, row * work.n_words, work.n_words)
        _add_at(work, tally, work.fields.tally_size, own)
        for value in range(starts[row], starts[row + 1]):
            _add_at(work, tally, sources[value], own)


@kernel
def tally_sparse_class_rows(
    work: Tallying, panel: int, wanted: Any, rows: Any, n_rows: int, worker: int
) -> None:
    codes: Any = work.codes
    starts, tally = codes.row_starts[panel], work.tallies[worker]
    for position in range(n_rows):
        row = rows[position]
        _add_class_row(work, tally, work.fields.tally_size, row)
        for value in range(starts[row], starts[row + 1]):
            _add_class_row(work, tally, codes.sources[value], row)


@kernel
def complete_sparse_tally(work: Tallying, position: int, tally: Any) -> None:
    """Give the zero bin what the stored values leave of the total."""
    codes: Any = work.codes
    field, n_words = work.fields.table[position], work.n_words
    rest = load(tally, work.fields.tally_size * n_words, n_words)
    for source in range(field.source, field.source + field.radix):
        rest -= load(tally, source * n_words, n_words)
    _add_at(work, tally, field.source + codes.zero_codes[position], rest)
