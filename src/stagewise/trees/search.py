"""Find the best split of a leaf from its histogram.

With G and H a leaf's sums of gradients and curvatures, a leaf scores G²/(H + λ), and a split
gains its children's scores less its parent's. Everything here is measured in quanta.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.fields import VECTOR, Fields
from stagewise.native.bundle import Bundle, Constant
from stagewise.native.jit import entry, inlined, kernel
from stagewise.native.lanes import convert, every, largest, load, mask_bits, repeat, store, where
from stagewise.trees.fixed_point import COUNT, CURVATURE, GRADIENT
from stagewise.trees.histogram import Plan

# `rank` orders a leaf's candidates: its own gain or, in a symmetric tree, that of its whole level.
CANDIDATE = np.dtype(
    {
        "names": ["rank", "gain", "field", "last_bin", "missing_left"],
        "formats": ["f8", "f8", "i8", "i4", "i4"],
        "itemsize": 64,  # Threads write neighbours, so each has a cache line to itself.
    }
)
RULES = np.dtype([("l1", "f8"), ("l2", "f8"), ("min_gain", "f8"), ("min_curvature", "i8")])
CUTS = 256


class Searching(Bundle):
    plan: Plan
    fields: Fields
    histograms: NDArray[Any]  # (slot, position and channel), as int32 or int64.
    n_channels: Constant
    vector_size: Constant  # The channels of VECTOR positions.
    rules: NDArray[np.void]  # One record.
    min_rows: int
    allowed: NDArray[np.uint8]  # (slot, feature)
    candidates: NDArray[np.void]  # (slot, panel)
    level_slots: NDArray[np.int64]  # For symmetric trees: how many leaves, then their slots.
    gains: NDArray[Any]  # (worker, leaf's or level's, cut and as much room again), as floats.


@inlined
def _shrink(gradient: Any, l1: float) -> Any:
    return gradient - where(gradient > l1, l1, where(gradient > -l1, gradient, -l1))


@kernel
def _score_cuts(work: Searching, sums: Any, n_bins: int, missing_left: int, gains: Any) -> float:
    """Write the gain of every cut of one field, 0 or NaN where not allowed; return the largest."""
    rules, width = work.rules[0], work.n_channels
    l1, l2, min_curvature, min_rows = rules.l1, rules.l2, rules.min_curvature, work.min_rows
    whole, present = sums[n_bins * width :], sums[(n_bins - 1) * width :]
    curvature, gradient = whole[CURVATURE], whole[GRADIENT]
    count = whole[COUNT] if width > COUNT else 0
    missing_curvature = missing_left * (curvature - present[CURVATURE])
    missing_gradient = missing_left * (gradient - present[GRADIENT])
    missing_count = missing_left * (count - present[COUNT]) if width > COUNT else 0
    # With a and b the children's H + λ, their scores add up to
    #   (G_left − a·G/(a + b))²·(a + b)/(a·b) + G²/(a + b),
    # which single precision can evaluate however far the parent's mean is from zero.
    both = curvature + 2 * l2
    shrunk = max(abs(gradient) - l1, 0.0)
    parent = shrunk * shrunk / (curvature + l2)
    plain_mean = repeat(gains, gradient / both, VECTOR)
    plain_rest = repeat(gains, -parent * l2 / both, VECTOR)
    # Two short loops keep the processor fuller than one long chain of dependent steps.
    for start in range(0, n_bins, VECTOR):
        block = load(sums, start * width, work.vector_size)
        left_sum = every(block, width, GRADIENT) + missing_gradient
        left, mean, rest = convert(left_sum, gains), plain_mean, plain_rest
        if l1 > 0.0:
            left = _shrink(left, l1)
            joint = left + _shrink(convert(gradient - left_sum, gains), l1)
            mean = joint * (1.0 / both)
            rest = joint * mean - parent
        left_curvature = every(block, width, CURVATURE) + missing_curvature
        right_curvature = curvature - left_curvature
        valid = (left_curvature > min_curvature - 1) & (right_curvature > min_curvature - 1)
        if width > COUNT:
            left_count = every(block, width, COUNT) + missing_count
            valid &= (left_count >= min_rows) & (count - left_count >= min_rows)
        a, b = convert(left_curvature, gains) + l2, convert(right_curvature, gains) + l2
        excess, product = left - mean * a, a * b
        store(gains, start, where(valid, excess * excess * both + rest * product, 0.0))
        store(gains, CUTS + start, product)
    best = repeat(gains, 0.0, VECTOR)
    for start in range(0, n_bins, VECTOR):
        gain = load(gains, start, VECTOR) / load(gains, CUTS + start, VECTOR)
        store(gains, start, gain)
        best = where(gain > best, gain, best)
    return np.float64(largest(best))


@inlined
def _has_missing(work: Searching, sums: Any, n_bins: int) -> bool:
    differs = False
    for channel in range(n_bins * work.n_channels, (n_bins + 1) * work.n_channels):
        differs |= sums[channel] != sums[channel - work.n_channels]
    return differs


@kernel
def _offer(work: Searching, best: Any, position: int, gain: float, gains: Any, side: int) -> None:
    """Make the cut that has this gain the candidate, if it beats it.

    `side` is 1 or 0 when missing values go left or right, and -1 when there are none.
    """
    field = work.fields.table[position]
    if gain == best.rank and field.feature >= work.fields.table[best.field].feature:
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
def _subtract(work: Searching, request: Any, panel: int) -> None:
    """Turn the parent's piece into the sibling's."""
    fields = work.fields
    if request.sibling_slot >= 0:
        last = fields.table[fields.panel_starts[panel + 1] - 1]
        start = fields.table[fields.panel_starts[panel]].start * work.n_channels
        end = (last.start + last.size) * work.n_channels
        built = work.histograms[request.slot][start:end]
        sibling = work.histograms[request.sibling_slot][start:end]
        for position in range(len(built)):
            sibling[position] -= built[position]


@entry
def search_piece(work: Searching, part: int, worker: int) -> None:
    """Find a panel's best cut for a newly built leaf and for its sibling."""
    request, panel = work.plan.requests[work.plan.parts[part].request], work.plan.parts[part].panel
    _subtract(work, request, panel)
    fields, gains = work.fields, work.gains[worker, 0]
    for turn in range(1 + (request.sibling_slot >= 0)):
        slot = request.sibling_slot if turn else request.slot
        best = work.candidates[slot, panel]
        best.rank, best.gain, best.field = 0.0, 0.0, 0
        for position in range(fields.panel_starts[panel], fields.panel_starts[panel + 1]):
            field = fields.table[position]
            if not work.allowed[slot, field.feature]:
                continue
            sums = work.histograms[slot][field.start * work.n_channels :]
            has_missing = _has_missing(work, sums, field.n_bins)
            for side in range(1 + has_missing):
                gain = _score_cuts(work, sums, field.n_bins, side, gains)
                if gain > work.rules[0].min_gain and gain >= best.rank:
                    _offer(work, best, position, gain, gains, side if has_missing else -1)


@entry
def subtract_piece(work: Searching, part: int, worker: int) -> None:
    _subtract(work, work.plan.requests[work.plan.parts[part].request], work.plan.parts[part].panel)


@entry
def search_level(work: Searching, panel: int, worker: int) -> None:
    """Find the panel's cut that gains most over all leaves of a symmetric tree's level."""
    fields, slots = work.fields, work.level_slots[1 : 1 + work.level_slots[0]]
    own, level = work.gains[worker, 0], work.gains[worker, 1]
    best, min_gain = work.candidates[slots[0], panel], work.rules[0].min_gain
    best.rank, best.field, best.last_bin, best.missing_left = 0.0, 0, 0, 0
    for position in range(fields.panel_starts[panel], fields.panel_starts[panel + 1]):
        field = fields.table[position]
        if not work.allowed[slots[0], field.feature]:
            continue
        n_bins, start, has_missing = field.n_bins, field.start * work.n_channels, False
        for index in range(len(slots)):
            has_missing |= _has_missing(work, work.histograms[slots[index]][start:], n_bins)
        for side in range(1 + has_missing):
            for cut in range(n_bins):
                level[cut] = 0.0
            for index in range(len(slots)):
                _score_cuts(work, work.histograms[slots[index]][start:], n_bins, side, own)
                for cut in range(n_bins):
                    level[cut] += own[cut] if own[cut] > min_gain else 0.0
            gain = 0.0
            for cut in range(n_bins):
                gain = max(gain, level[cut])
            if gain > 0.0 and gain >= best.rank:
                _offer(work, best, position, gain, level, side if has_missing else -1)

    field = fields.table[best.field]
    for index in range(len(slots)):
        candidate, sums = work.candidates[slots[index], panel], work.histograms[slots[index]]
        work.candidates[slots[index], panel] = best
        candidate.gain = 0.0
        if best.rank > 0.0:
            _score_cuts(
                work, sums[field.start * work.n_channels :], field.n_bins, best.missing_left, own
            )
            candidate.gain = own[best.last_bin] if own[best.last_bin] > min_gain else 0.0
