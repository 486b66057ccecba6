"""Minimise many functions of one variable at once, from their slopes alone."""

from collections.abc import Callable

import numpy as np

from stagewise.boosting.shard import Floats

_MOST_PROBES = 200
_TOLERANCE = 1e-9
_SMOOTH_TOLERANCE = 1e-4  # A secant step this small leaves an error of about its square.


def descend(
    slopes_at: Callable[[Floats], Floats],
    first_slopes: Floats,
    guesses: Floats,
    limit: float,
    is_smooth: bool,
) -> Floats:
    """For each function, how far beyond 0, up to `limit`, it goes on falling.

    A slope that is not finite counts as having overshot. The search is the secant method, held
    inside a bracket that bisection shrinks whenever the secant is slow to, as it is at a kink.
    """
    is_open = (first_slopes < 0) & (guesses > 0)
    low, high, answers = np.zeros(len(guesses)), np.full(len(guesses), np.inf), 0.0 * first_slopes
    before, slopes_before, widths = low, first_slopes, [high, high]
    at = np.where(is_open, np.minimum(guesses, min(limit, 1e300)), 0.0)
    with np.errstate(all="ignore"):
        for probe in range(_MOST_PROBES):
            if not is_open.any():
                return answers
            slopes = slopes_at(np.where(is_open, at, answers))
            falls = (slopes < 0) & (slopes > -np.inf)
            low, high = np.where(falls, at, low), np.where(falls, high, at)
            secant = at - slopes * (at - before) / (slopes - slopes_before)
            is_inside, left = (secant >= low) & (secant <= high), np.abs(slopes / first_slopes)
            is_level = left <= _TOLERANCE
            is_close = is_inside & (left <= 1e-3) & (np.abs(secant - at) <= _SMOOTH_TOLERANCE * at)
            is_close &= is_smooth & (secant <= limit)
            is_cornered = (low >= high * (1 - _TOLERANCE)) | (low >= limit)
            is_cornered |= high <= _TOLERANCE**2 * guesses  # A kink at 0.
            found = np.where(is_level, at, np.where(is_close, secant, low))
            answers = np.where(is_open, found, answers)
            is_open &= ~(is_level | is_close | is_cornered)

            reach = np.minimum(at * 2.0 ** (probe + 2), limit)
            onward = np.where((secant > at) & (probe < 4), np.minimum(secant, reach), reach)
            halved = np.where(low > 0, np.sqrt(low) * np.sqrt(high), high / 2.0 ** (probe + 1))
            is_quick = (secant > low) & (secant < high) & (high - low <= widths[0] / 2)
            before, slopes_before, widths = at, slopes, [widths[1], high - low]
            at = np.where(np.isinf(high), onward, np.where(is_quick, secant, halved))
    return answers
