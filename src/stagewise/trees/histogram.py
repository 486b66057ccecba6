"""Sum the rows of a leaf by field and bin.

Histograms are cumulative: position b holds bins 0 to b, and the positions after the last bin hold
the leaf's total with missing values. They add and subtract like plain ones. All sums here are of
64-bit words, and a word holds one wide channel or two narrow ones.
"""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.codes import SparseCodes
from stagewise.binning.fields import LANE_PITCH, Fields
from stagewise.native.bundle import Bundle, Constant
from stagewise.native.jit import Entry, entry, inlined, kernel
from stagewise.native.lanes import load, repeat, store
from stagewise.native.machine import atomic_add, call_task, prefetch
from stagewise.native.team import Job
from stagewise.trees.constraints import Permissions, is_open
from stagewise.trees.fixed_point import CURVATURE, GRADIENT
from stagewise.trees.partition import END, START, Partition

BATCH = 2048  # Rows taken together: they stay in cache from one group of lanes to the next.
AHEAD = 32
_PASS_LANES = 16  # Their tallies fill the first-level cache.

# One leaf's histogram for one panel is a piece. A large piece is shared out in parts, by stretch;
# the first goes straight to the leaf's slot, and the others to spare buffers.
PART = np.dtype(
    [
        ("request", "i8"),
        ("panel", "i8"),
        ("first_stretch", "i8"),
        ("end_stretch", "i8"),
        ("index", "i8"),
        ("n_parts", "i8"),
        ("first_spare", "i8"),
    ]
)
REQUEST = np.dtype([("leaf", "i8"), ("slot", "i8"), ("sibling_slot", "i8"), ("n_rows", "i8")])


class Plan(Bundle):
    """The histograms that the grower wants next."""

    requests: NDArray[np.void]
    parts: NDArray[np.void]
    parts_done: NDArray[np.int64]  # By first spare buffer.


class Building(Bundle):
    plan: Plan
    fields: Fields
    partition: Partition
    quanta: NDArray[np.int64]
    n_words: Constant
    histograms: NDArray[np.int64]  # (slot, position and word)
    permissions: Permissions
    classes: NDArray[np.int16]  # If given, sums are wide, and a row's quanta are two words.
    counted: Constant
    spares: NDArray[np.int64]
    tallies: NDArray[np.int64]  # Each worker's plain histogram of a panel; zero between tasks.
    batches: NDArray[np.int64]
    when_built: Job  # Called on a piece's last part, while the piece is still in cache.
    is_partial: int  # Whether other processes have rows to add first, so that it is not called.

    def job(self) -> Job:
        is_sparse = isinstance(self.partition.codes, SparseCodes)
        return Job.of(_BUILDERS[is_sparse, len(self.classes) > 0], self)


@inlined
def _add_at(work: Building, sums: Any, position: int, words: Any) -> None:
    store(sums, position * work.n_words, load(sums, position * work.n_words, work.n_words) + words)


@inlined
def _add_word(work: Building, tally: Any, codes: Any, word: int, n_lanes: int, own: Any) -> None:
    # One load for four codes: the processor runs out of loads before it runs out of shifts.
    four, lane = codes[word], 4 * word * LANE_PITCH
    _add_at(work, tally, lane + (four & 255), own)
    _add_at(work, tally, lane + LANE_PITCH + (four >> 8 & 255), own)
    if n_lanes > 4 * word + 2:
        _add_at(work, tally, lane + 2 * LANE_PITCH + (four >> 16 & 255), own)
        _add_at(work, tally, lane + 3 * LANE_PITCH + (four >> 24), own)


@kernel
def tally_rows(work: Building, panel: int, wanted: Any, rows: Any, n_rows: int, tally: Any) -> None:
    """`wanted` is the first lane and the end. `rows` go on for AHEAD after their `n_rows`."""
    by_row: Any = work.partition.codes.by_row[panel]  # type: ignore[union-attr]
    quanta, (first_lane, end_lane) = work.quanta, wanted
    while first_lane < end_lane:
        n_lanes = end_lane - first_lane
        if n_lanes > _PASS_LANES:
            n_lanes = _PASS_LANES if n_lanes > 24 else 12
        lanes, first_word = tally[first_lane * LANE_PITCH * work.n_words :], first_lane // 4
        for position in range(n_rows):
            row, coming = rows[position], rows[position + AHEAD]
            prefetch(by_row[coming], first_word)
            prefetch(quanta, coming * work.n_words)
            codes, own = by_row[row][first_word:], load(quanta, row * work.n_words, work.n_words)
            _add_word(work, lanes, codes, 0, n_lanes, own)
            if n_lanes > 4:
                _add_word(work, lanes, codes, 1, n_lanes, own)
            if n_lanes > 8:
                _add_word(work, lanes, codes, 2, n_lanes, own)
            if n_lanes > 12:
                _add_word(work, lanes, codes, 3, n_lanes, own)
        first_lane += n_lanes


@inlined
def _add_class_row(work: Building, tally: Any, position: int, row: int) -> None:
    sums, own = tally[position * work.n_words :], work.quanta[2 * row :]
    sums[CURVATURE] += own[CURVATURE]
    sums[GRADIENT + work.classes[row]] += own[GRADIENT]
    if work.counted:
        sums[work.n_words - 1] += 1


@kernel
def _tally_class_rows(
    work: Building, panel: int, wanted: Any, rows: Any, n_rows: int, tally: Any
) -> None:
    """The cost of a row does not grow with the number of classes."""
    by_row: Any = work.partition.codes.by_row[panel]  # type: ignore[union-attr]
    for lane in range(wanted[0], wanted[1]):
        word, shift = lane >> 2, 8 * (lane & 3)
        for position in range(n_rows):
            code = by_row[rows[position], word] >> shift & 255
            _add_class_row(work, tally, lane * LANE_PITCH + code, rows[position])


@kernel
def complete_tally(work: Building, position: int, tally: Any) -> None:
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
def _tally_sparse_rows(
    work: Building, panel: int, wanted: Any, rows: Any, n_rows: int, tally: Any
) -> None:
    codes: Any = work.partition.codes
    starts, sources = codes.row_starts[panel], codes.sources
    for position in range(n_rows):
        row = rows[position]
        own = load(work.quanta, row * work.n_words, work.n_words)
        _add_at(work, tally, work.fields.tally_size, own)
        for value in range(starts[row], starts[row + 1]):
            _add_at(work, tally, sources[value], own)


@kernel
def _tally_sparse_class_rows(
    work: Building, panel: int, wanted: Any, rows: Any, n_rows: int, tally: Any
) -> None:
    codes: Any = work.partition.codes
    starts = codes.row_starts[panel]
    for position in range(n_rows):
        row = rows[position]
        _add_class_row(work, tally, work.fields.tally_size, row)
        for value in range(starts[row], starts[row + 1]):
            _add_class_row(work, tally, codes.sources[value], row)


@kernel
def _complete_sparse_tally(work: Building, position: int, tally: Any) -> None:
    """Give the zero bin what the stored values leave of the total."""
    codes: Any = work.partition.codes
    field, n_words = work.fields.table[position], work.n_words
    rest = load(tally, work.fields.tally_size * n_words, n_words)
    for source in range(field.source, field.source + field.radix):
        rest -= load(tally, source * n_words, n_words)
    _add_at(work, tally, field.source + codes.zero_codes[position], rest)


@inlined
def _open_lanes(work: Building, panel: int, leaf: int) -> tuple[int, int]:
    """The stretch of lanes that a leaf or its descendants may split, in whole words."""
    fields = work.fields
    if len(work.permissions.members) == 1 or not fields.n_lanes:
        return 0, fields.n_lanes
    first, end = fields.n_lanes, 0
    for position in range(fields.panel_starts[panel], fields.panel_starts[panel + 1]):
        field = fields.table[position]
        if is_open(work.permissions, leaf, field.feature):
            first, end = min(first, field.lane & -4), max(end, (field.lane | 3) + 1)
    return first, min(end, fields.n_lanes)


@entry
def _build_part(work: Building, task: int, worker: int) -> None:
    part, fields, partition = work.plan.parts[task], work.fields, work.partition
    request = work.plan.requests[part.request]
    tally, batch, n_batched = work.tallies[worker], work.batches[worker], 0
    wanted = _open_lanes(work, part.panel, request.leaf)
    for stretch in range(part.first_stretch, part.end_stretch):
        first_row, bounds = partition.first_rows[stretch], partition.bounds[stretch, request.leaf]
        rows = partition.order[first_row + bounds[START] : first_row + bounds[END]]
        while True:
            count = min(len(rows), BATCH + AHEAD - n_batched)
            for position in range(count):
                batch[n_batched + position] = first_row + rows[position]
            rows, n_batched = rows[count:], n_batched + count
            is_last = not len(rows) and stretch + 1 == part.end_stretch
            if not (len(rows) or is_last):
                break
            tally_rows(work, part.panel, wanted, batch, n_batched if is_last else BATCH, tally)
            if is_last:
                break
            for position in range(AHEAD):
                batch[position] = batch[BATCH + position]
            n_batched = AHEAD

    first_field, end_field = fields.panel_starts[part.panel], fields.panel_starts[part.panel + 1]
    n_words, origin = work.n_words, fields.table[first_field].start
    piece = work.histograms[request.slot][origin * n_words :]
    target = work.spares[part.first_spare + part.index - 1] if part.index else piece
    end = 0
    for position in range(first_field, end_field):
        field = fields.table[position]
        end = (field.start - origin + field.size) * n_words
        if fields.n_lanes and not wanted[0] <= field.lane < wanted[1]:
            continue  # Nothing will read its sums.
        complete_tally(work, position, tally)
        bins = tally[field.source * n_words : (field.source + field.size) * n_words]
        sums, run = target[end - len(bins) : end], repeat(tally, 0, n_words)
        for index in range(field.size):
            run += load(bins, index * n_words, n_words)
            store(sums, index * n_words, run)
        for word in range(len(bins)):
            bins[word] = 0
    # Lanes that only pad the row tallied everything in their first bin, as did a sparse total.
    for lane in range(fields.n_lanes + 1):
        store(tally, lane * LANE_PITCH * n_words, repeat(tally, 0, n_words))
    store(tally, fields.tally_size * n_words, repeat(tally, 0, n_words))

    if part.n_parts > 1:
        if atomic_add(work.plan.parts_done, part.first_spare, 1) + 1 < part.n_parts:
            return
        for spare in range(part.first_spare, part.first_spare + part.n_parts - 1):
            other = work.spares[spare]
            for word in range(end):
                piece[word] += other[word]
    if not work.is_partial:
        call_task(work.when_built.function, work.when_built.work, task, worker)


_sparse = partial(_build_part.using, complete_tally=_complete_sparse_tally)
# By whether the codes are sparse, and whether rows have classes.
_BUILDERS: dict[tuple[bool, bool], Entry] = {
    (False, False): _build_part,
    (False, True): _build_part.using(tally_rows=_tally_class_rows),
    (True, False): _sparse(tally_rows=_tally_sparse_rows),
    (True, True): _sparse(tally_rows=_tally_sparse_class_rows),
}
