"""Choose the units in which a tree counts derivatives, and state its rules in them.

Units are powers of two chosen so that the sum over all rows fits, so no partial sum overflows.
"""

import numpy as np
from numpy.typing import NDArray

from stagewise.native.bundle import Bundle
from stagewise.native.jit import entry, inlined
from stagewise.native.machine import bits_float, float_bits
from stagewise.trees.fixed_point import CURVATURE, GRADIENT, IS_COARSE, OUTPUT, TREE, Derivatives
from stagewise.trees.leaves import GAIN_UNIT, L1, L2

TOTAL, TYPICAL = 0, 1
_FEWEST_QUANTA = 4  # For a typical row. Rounding then adds about 1% to its variance.
_COARSE_BITS = 4  # The mean row then has 8 to 16 quanta.
_ROUNDING_GAIN = 64.0  # In quanta. Rounding alone gives a pure leaf's cuts less.


class Choosing(Bundle):
    """The numbers are those of `TreeSettings`."""

    magnitudes: NDArray[np.float64]  # (CURVATURE or GRADIENT, absolute TOTAL or TYPICAL size)
    stiffnesses: NDArray[np.float64]
    n_rows: int
    may_be_coarse: int
    exact: int
    l1: float
    l2: float
    min_gain: float
    min_curvature: float
    leaf_share: float
    seed: int
    derivatives: Derivatives  # This and the rest receive the choice.
    terms: NDArray[np.float64]
    rules: NDArray[np.void]
    bits: NDArray[np.int64]  # One cell: 32 or 64 for each channel of a histogram.


@inlined
def _scale(size: float, bits: int) -> float:
    """The largest power of two, up to 2¹⁰⁰⁰, that keeps `size` below 2 to the `bits`."""
    exponent = (float_bits(size) >> 52) - 1022 if size else 0
    scale: float = bits_float(1023 + min(bits - exponent, 1000) << 52)
    return scale


@entry
def choose_units(work: Choosing, tree: int, output: int) -> None:
    derivatives, is_narrow, is_coarse = work.derivatives, not work.exact, work.may_be_coarse > 0
    scales, exact_scales = derivatives.scales, derivatives.exact_scales
    for channel in range(2):
        total, typical = work.magnitudes[channel, TOTAL], work.magnitudes[channel, TYPICAL]
        # The odd factor leaves room for rounding up.
        exact_scales[channel] = exact = _scale(total * 1.2345678, 63)
        is_narrow &= total == 0 or typical * exact >= _FEWEST_QUANTA * 2**32
        scales[channel] = coarse = _scale(total / work.n_rows, _COARSE_BITS)
        is_coarse &= typical * coarse >= _FEWEST_QUANTA and coarse <= exact * 2.0**-32
    is_coarse &= is_narrow
    for channel in range(0 if is_coarse else 2):
        scales[channel] = exact_scales[channel] * (2.0**-32 if is_narrow else 1.0)
    current, terms, rules = derivatives.current, work.terms, work.rules[0]
    current[OUTPUT], current[TREE], current[IS_COARSE] = output, tree, is_coarse
    work.bits[0] = 32 if is_narrow else 64

    per_curvature, per_gradient = scales[CURVATURE], scales[GRADIENT]
    stiffness, curvature = work.stiffnesses[output], work.magnitudes[CURVATURE, TOTAL]
    # A gain G²/H in quanta is twice the fall in loss, in these units.
    terms[GAIN_UNIT] = gain_unit = per_curvature / per_gradient / per_gradient / 2
    terms[L1], terms[L2] = work.l1, work.l2 * stiffness
    rules.l1 = terms[L1] * per_gradient
    rules.l2 = min(terms[L2] * per_curvature, 2.0**60 if is_narrow else 2.0**124)
    min_gain = work.min_gain / gain_unit if work.min_gain and gain_unit else 0.0
    rules.min_gain = max(min_gain, _ROUNDING_GAIN * work.exact)
    min_curvature = min(work.min_curvature * stiffness, curvature * work.leaf_share)
    rules.min_curvature = max(1.0, np.ceil(min_curvature * per_curvature))
    rules.key = work.seed ^ tree << 32
