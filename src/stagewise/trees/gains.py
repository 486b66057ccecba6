"""Score every cut of one field in one leaf.

With G and H a leaf's sums of gradients and curvatures, a leaf scores G²/(H + λ), and a split
gains its children's scores less its parent's. Everything here is measured in quanta. Each scorer
writes a gain for every cut, 0 or NaN where the cut is not allowed, and returns the largest.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from stagewise.binning.fields import Fields
from stagewise.native.bundle import Bundle, Constant
from stagewise.native.hashing import mix, uniform
from stagewise.native.jit import inlined, kernel
from stagewise.native.lanes import convert, every, largest, load, repeat, store, total, where
from stagewise.native.maths import log
from stagewise.trees.fixed_point import CURVATURE, GRADIENT

RULES = np.dtype(
    [("l1", "f8"), ("l2", "f8"), ("min_gain", "f8"), ("min_curvature", "i8"), ("key", "i8")]
)
CRITERIA = "gini", "entropy", "error"
_GINI, _ENTROPY = 0, 1
CUTS = 256
STEP = 16  # Cuts scored at once. The last step may read past a field, into the next or padding.
LEAST, GREATEST = 0, 1


class Scoring(Bundle):
    fields: Fields
    histograms: NDArray[Any]  # (slot, position and channel), as int32 or int64.
    n_channels: Constant
    vector_size: Constant  # The channels of STEP positions.
    rules: NDArray[np.void]  # One record.
    counted: Constant  # Whether the last channel counts rows.
    min_rows: int
    monotone: Constant
    directions: NDArray[np.int64]  # For each field: 1, -1 or 0.
    limits: NDArray[np.float64]  # (slot, LEAST or GREATEST) value that the leaf may take.
    is_cut: NDArray[np.int32]  # CUTS ones, then zeros: a window on it masks a field's last step.
    criterion: int
    is_output: NDArray[np.float64]  # For each channel.


@inlined
def _clip(lanes: Any, least: Any, greatest: Any) -> Any:
    return where(lanes > greatest, greatest, where(lanes > least, lanes, least))


@inlined
def _best_value(work: Scoring, slot: int, gradient: float, curvature: float) -> tuple[float, float]:
    """A leaf's value within its slot's limits, and its score with that value."""
    rules = work.rules[0]
    gradient -= min(max(gradient, -rules.l1), rules.l1)
    value = -gradient / (curvature + rules.l2)
    if work.monotone:
        value = min(max(value, work.limits[slot, LEAST]), work.limits[slot, GREATEST])
    return value, -value * (2 * gradient + value * (curvature + rules.l2))


@kernel
def value_between(work: Scoring, slot: int, cut: Any) -> float:
    """Halfway between the values of a cut's two sides, where a monotone split limits them."""
    field, width = work.fields.table[cut.field], work.n_channels
    sums = work.histograms[slot][field.start * width :]
    whole, present = sums[field.n_bins * width :], sums[(field.n_bins - 1) * width :]
    below, side = sums[cut.last_bin * width :], cut.missing_left
    gradient = below[GRADIENT] + side * (whole[GRADIENT] - present[GRADIENT])
    curvature = below[CURVATURE] + side * (whole[CURVATURE] - present[CURVATURE])
    left = _best_value(work, slot, 1.0 * gradient, 1.0 * curvature)[0]
    gradient, curvature = whole[GRADIENT] - gradient, whole[CURVATURE] - curvature
    return (left + _best_value(work, slot, 1.0 * gradient, 1.0 * curvature)[0]) / 2


@kernel
def score_cuts(work: Scoring, slot: int, position: int, missing_left: int, gains: Any) -> float:
    """For trees with one output: STEP cuts at a time."""
    field, rules, width = work.fields.table[position], work.rules[0], work.n_channels
    l1, l2, min_curvature, min_rows = rules.l1, rules.l2, rules.min_curvature, work.min_rows
    sums, n_bins = work.histograms[slot][field.start * width :], field.n_bins
    whole, present = sums[n_bins * width :], sums[(n_bins - 1) * width :]
    curvature, gradient, count = whole[CURVATURE], whole[GRADIENT], whole[width - 1]
    missing_curvature = missing_left * (curvature - present[CURVATURE])
    missing_gradient = missing_left * (gradient - present[GRADIENT])
    missing_count = missing_left * (count - present[width - 1])
    # With a and b the children's H + λ, their scores add up to
    #   (G_left − a·G/(a + b))²·(a + b)/(a·b) + G²/(a + b),
    # which single precision can evaluate however far the parent's mean is from zero.
    both, parent = curvature + 2 * l2, _best_value(work, slot, 1.0 * gradient, 1.0 * curvature)[1]
    plain_mean = repeat(gains, gradient / both, STEP)
    plain_rest = repeat(gains, -parent * l2 / both, STEP)
    # Two short loops keep the processor fuller than one long chain of dependent steps.
    for start in range(0, n_bins, STEP):
        block = load(sums, start * width, work.vector_size)
        left_sum = every(block, width, GRADIENT) + missing_gradient
        left, right = convert(left_sum, gains), convert(gradient - left_sum, gains)
        mean, rest = plain_mean, plain_rest
        if l1 > 0.0:
            left, right = left - _clip(left, -l1, l1), right - _clip(right, -l1, l1)
            mean = (left + right) * (1.0 / both)
            rest = (left + right) * mean - parent
        left_curvature = every(block, width, CURVATURE) + missing_curvature
        right_curvature = curvature - left_curvature
        valid = (left_curvature > min_curvature - 1) & (right_curvature > min_curvature - 1)
        if work.counted:
            left_count = every(block, width, -1) + missing_count
            valid &= (left_count >= min_rows) & (count - left_count >= min_rows)
        a, b = convert(left_curvature, gains) + l2, convert(right_curvature, gains) + l2
        excess, product = left - mean * a, a * b
        scaled_gain = excess * excess * both + rest * product
        if work.monotone:
            least, greatest = work.limits[slot, LEAST], work.limits[slot, GREATEST]
            low = _clip((0.0 - left) / a, least, greatest)
            high = _clip((0.0 - right) / b, least, greatest)
            valid &= (high - low) * work.directions[position] >= 0.0
            cost = low * (2.0 * left + low * a) + high * (2.0 * right + high * b)
            scaled_gain = where(high == low, 0.0, (-parent - cost) * product)
        store(gains, start, where(valid, scaled_gain, 0.0))
        store(gains, CUTS + start, product)
    best = repeat(gains, 0.0, STEP)
    for start in range(0, n_bins, STEP):
        gain = load(gains, start, STEP) / load(gains, CUTS + start, STEP)
        gain = where(load(work.is_cut, CUTS - n_bins + start, STEP) > 0, gain, 0.0)
        store(gains, start, gain)
        best = where(gain > best, gain, best)
    return np.float64(largest(best))


@kernel
def _purity(work: Scoring, weights: Any) -> float:
    """Minus a leaf's weight times its entropy, or the weight of its commonest class."""
    purity = 0.0
    for channel in range(GRADIENT, work.n_channels):
        weight = abs(weights[channel]) * work.is_output[channel]
        if work.criterion != _ENTROPY:
            purity = max(purity, weight)
        elif weight > 0.0:
            purity += weight * log(weight / weights[CURVATURE])
    return purity


@kernel
def score_class_cuts(
    work: Scoring, slot: int, position: int, missing_left: int, gains: Any
) -> float:
    """For trees with one output for each class, whose gradients are minus the classes' weights."""
    field, rules, width = work.fields.table[position], work.rules[0], work.n_channels
    sums, n_bins = work.histograms[slot][field.start * width :], field.n_bins
    whole, present = sums[n_bins * width :], sums[(n_bins - 1) * width :]
    curvature, count, spare = whole[CURVATURE], whole[width - 1], gains[CUTS:]
    missing = (load(whole, 0, width) - load(present, 0, width)) * missing_left
    parent, is_output = convert(load(whole, 0, width), gains), load(work.is_output, 0, width)
    if largest((0.0 - parent) * is_output) >= curvature - rules.min_gain / 2:
        return 0.0  # A leaf of one class, but for rounding.
    means, parent_purity = parent * (1.0 / curvature), 0.0
    if work.criterion != _GINI:
        store(spare, 0, parent)
        parent_purity = _purity(work, spare)
    # In small leaves many features tie. Drawing among them keeps the trees from all being alike.
    nudge = 1.0 + 1e-11 * uniform(mix(rules.key, curvature), field.feature)
    best, gain, previous_curvature, previous_count = 0.0, 0.0, -1, -1
    for cut in range(n_bins):
        below = sums[cut * width :]
        left_curvature = below[CURVATURE] + missing_left * (curvature - present[CURVATURE])
        left_count = below[width - 1] + missing_left * (count - present[width - 1])
        if left_curvature != previous_curvature or left_count != previous_count:
            gain, previous_curvature, previous_count = 0.0, left_curvature, left_count
            if min(left_curvature, curvature - left_curvature) >= rules.min_curvature and (
                not work.counted or min(left_count, count - left_count) >= work.min_rows
            ):
                left = load(below, 0, width) + missing
                if work.criterion == _GINI:
                    a, b = 1.0 * left_curvature, 1.0 * (curvature - left_curvature)
                    excess = (convert(left, gains) - means * a) * is_output
                    gain = total(excess * excess) * curvature / (a * b)
                else:
                    store(spare, 0, convert(left, gains))
                    store(spare, width, convert(load(whole, 0, width) - left, gains))
                    gain = _purity(work, spare) + _purity(work, spare[width:]) - parent_purity
                    gain = gain if gain > 1e-12 * curvature else 0.0  # Not mere rounding.
        gains[cut], best = gain * nudge, max(best, gain * nudge)
    return best
