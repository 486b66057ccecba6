"""Find the best split of a leaf, or of a symmetric tree's level, from histograms."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.fields import VECTOR
from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, inlined, kernel
from stagewise.native.lanes import load, mask_bits
from stagewise.native.machine import prefetch
from stagewise.trees.gains import Scoring, score_class_cuts, score_cuts, value_between
from stagewise.trees.histogram import Plan

# `rank` orders a leaf's candidates: its own gain or, in a symmetric tree, that of its whole level.
CANDIDATE = np.dtype(
    {
        "names": ["rank", "gain", "middle", "field", "last_bin", "missing_left"],
        "formats": ["f8", "f8", "f8", "i8", "i4", "i4"],
        "itemsize": 64,  # Threads write neighbours, so each has a cache line to itself.
    }
)


class Searching(Bundle):
    plan: Plan
    scoring: Scoring
    allowed: NDArray[np.uint8]  # (slot, feature)
    candidates: NDArray[np.void]  # (slot, panel)
    level_slots: NDArray[np.int64]  # For symmetric trees: how many leaves, then their slots.
    gains: NDArray[Any]  # (worker, leaf's or level's, cut and some spare room), as floats.


@inlined
def _has_missing(scoring: Scoring, slot: int, field: Any) -> bool:
    sums, differs = scoring.histograms[slot], False
    whole = (field.start + field.n_bins) * scoring.n_channels
    for channel in range(whole, whole + scoring.n_channels):
        differs |= sums[channel] != sums[channel - scoring.n_channels]
    return differs


@kernel
def _offer(table: Any, best: Any, position: int, gain: float, gains: Any, side: int) -> None:
    """Make the cut that has this gain the candidate, unless an earlier feature ties with it.

    `side` is 1 or 0 when missing values go left or right, and -1 when there are none.
    """
    field = table[position]
    if gain == best.rank and field.feature >= table[best.field].feature:
        return
    first = 0
    while not mask_bits(load(gains, first, VECTOR) == gain):
        first += VECTOR
    while gains[first] != gain:
        first += 1
    last = first
    while last + 1 < field.n_bins and gains[last + 1] == gain:
        last += 1
    # Equal gains mean empty bins. Cut in the middle of the gap, as far as can be from both sides.
    best.rank, best.gain, best.field, best.last_bin = gain, gain, position, (first + last) // 2
    # A value that is first missing at prediction goes the way of the median.
    best.missing_left = side if side >= 0 else field.median_bin <= best.last_bin


@inlined
def _subtract(scoring: Scoring, request: Any, field: Any) -> None:
    """Turn a field of the parent's histogram into the sibling's."""
    if request.sibling_slot >= 0:
        start, size = field.start * scoring.n_channels, field.size * scoring.n_channels
        built = scoring.histograms[request.slot][start:]
        sibling = scoring.histograms[request.sibling_slot][start:]
        for position in range(size):
            sibling[position] -= built[position]
        # The parent has left the nearer caches. Its next field arrives while this one is scored.
        for position in range(size, min(2 * size, len(sibling)), 16):
            prefetch(sibling, position)


@entry
def search_piece(work: Searching, part: int, worker: int) -> None:
    """Find a panel's best cut for a newly built leaf and for its sibling."""
    request, panel = work.plan.requests[work.plan.parts[part].request], work.plan.parts[part].panel
    scoring, fields, gains = work.scoring, work.scoring.fields, work.gains[worker, 0]
    slots, n_slots = (request.slot, request.sibling_slot), 1 + (request.sibling_slot >= 0)
    for turn in range(n_slots):
        best = work.candidates[slots[turn], panel]
        best.rank, best.gain, best.field, best.last_bin = 0.0, 0.0, 0, 0
    for position in range(fields.panel_starts[panel], fields.panel_starts[panel + 1]):
        field = fields.table[position]
        _subtract(scoring, request, field)
        for turn in range(n_slots):
            slot = request.sibling_slot if turn else request.slot
            if not work.allowed[slot, field.feature]:
                continue
            best, has_missing = work.candidates[slot, panel], _has_missing(scoring, slot, field)
            for side in range(1 + has_missing):
                gain = score_cuts(scoring, slot, position, side, gains)
                if gain > scoring.rules[0].min_gain and gain >= best.rank:
                    _offer(fields.table, best, position, gain, gains, side if has_missing else -1)
    for turn in range(n_slots if scoring.monotone else 0):
        best = work.candidates[slots[turn], panel]
        best.middle = value_between(scoring, slots[turn], best)


search_class_piece = search_piece.using(score_cuts=score_class_cuts)


@entry
def subtract_piece(work: Searching, part: int, worker: int) -> None:
    own = work.plan.parts[part]
    fields = work.scoring.fields
    for position in range(fields.panel_starts[own.panel], fields.panel_starts[own.panel + 1]):
        _subtract(work.scoring, work.plan.requests[own.request], fields.table[position])


@entry
def search_level(work: Searching, panel: int, worker: int) -> None:
    """Find the panel's cut that gains most over all leaves of a symmetric tree's level."""
    scoring, fields = work.scoring, work.scoring.fields
    slots, min_gain = work.level_slots[1 : 1 + work.level_slots[0]], scoring.rules[0].min_gain
    own, level, best = (
        work.gains[worker, 0],
        work.gains[worker, 1],
        work.candidates[slots[0], panel],
    )
    best.rank, best.field, best.last_bin, best.missing_left = 0.0, 0, 0, 0
    for position in range(fields.panel_starts[panel], fields.panel_starts[panel + 1]):
        field, has_missing = fields.table[position], False
        if not work.allowed[slots[0], field.feature]:
            continue
        for index in range(len(slots)):
            has_missing |= _has_missing(scoring, slots[index], field)
        for side in range(1 + has_missing):
            for cut in range(field.n_bins):
                level[cut] = 0.0
            for index in range(len(slots)):
                score_cuts(scoring, slots[index], position, side, own)
                for cut in range(field.n_bins):
                    level[cut] += own[cut] if own[cut] > min_gain else 0.0
            gain = 0.0
            for cut in range(field.n_bins):
                gain = max(gain, level[cut])
            if gain > 0.0 and gain >= best.rank:
                _offer(fields.table, best, position, gain, level, side if has_missing else -1)

    for index in range(len(slots)):
        work.candidates[slots[index], panel] = best
        candidate = work.candidates[slots[index], panel]
        candidate.gain = 0.0
        if best.rank > 0.0:
            score_cuts(scoring, slots[index], best.field, best.missing_left, own)
            candidate.gain = own[best.last_bin] if own[best.last_bin] > min_gain else 0.0
            if scoring.monotone:
                candidate.middle = value_between(scoring, slots[index], best)
