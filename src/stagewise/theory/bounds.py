"""Upper confidence limits on an error rate, and the union bound over a finite family."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.theory.checks import Floats, failure_probability, whole_number

METHODS = ("binomial", "kl", "hoeffding")

# Halving [0, 1] this often leaves an interval narrower than any reported digit.
_BISECTIONS = 64
_GUESS_ERROR = 1e-13
# ln(1/δ) beyond which terms of the binomial tail may underflow.
_DEEPEST_BINOMIAL_TAIL = 200.0


def round_up(bound: float) -> float:
    """Move a computed bound past its rounding error, and cap it at 1."""
    return min(1.0, float(bound) * (1 + 1e-12))


def kl_upper(rate: ArrayLike, budget: ArrayLike) -> Floats:
    """The largest p with kl(rate ‖ p) ≤ budget, element by element."""
    from scipy.special import xlog1py, xlogy

    q = np.asarray(rate, dtype=np.float64)
    # kl(q ‖ p) ≤ budget, with the terms that do not depend on p moved to this side.
    least_log_likelihood = xlogy(q, q) + xlog1py(1 - q, -q) - budget
    return _largest(lambda p: xlogy(q, p) + xlog1py(1 - q, -p) >= least_log_likelihood, q)


def _binomial_upper(k: int, n: int, tail: float) -> float:
    """The largest p with P(Binomial(n, p) ≤ k) ≥ tail, but no less than k/n."""
    from scipy.special import betaincc, betainccinv

    def plausible(rate: Any) -> Any:
        return betaincc(k + 1, n - k, rate) >= tail

    # SciPy's inverse can come out too low (at k=999, n=10⁸, for one), so it is only a guess.
    guess = float(betainccinv(k + 1, n - k, tail))
    low, high = guess * (1 - _GUESS_ERROR), min(1.0, guess * (1 + _GUESS_ERROR))
    if plausible(low) and not plausible(high):
        return max(high, k / n)
    return _largest(plausible, np.asarray(k / n)).item()


def _largest(plausible: Callable[[Floats], NDArray[np.bool_]], low: Floats) -> Floats:
    """Bisect [low, 1] for the rate at which plausibility ends, and return the safe, upper end."""
    high: Floats = np.ones_like(low)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        passed = plausible(middle)
        low, high = np.where(passed, middle, low), np.where(passed, high, middle)
    return high


def finite_family_bound(
    k: int, n: int, family_size: int = 1, delta: float = 0.05, method: str = "binomial"
) -> float:
    """Bound the true error of a model that fails on ``k`` of ``n`` independent rows.

    With probability at least 1 − δ the bound holds at once for all K = ``family_size`` models
    that were fixed without seeing the rows, so it also holds for the one that looks best.
    From tightest to loosest, the methods are:

    - ``"binomial"``: the p at which P(Binomial(n, p) ≤ k) = δ/K (Clopper-Pearson). Where δ/K is
      below e⁻²⁰⁰, too small to invert reliably, the ``"kl"`` bound above it is returned.
    - ``"kl"``: the largest p with kl(k/n ‖ p) ≤ ln(K/δ)/n.
    - ``"hoeffding"``: k/n + √(ln(K/δ)/2n).
    """
    k, n = whole_number("k", k, 0), whole_number("n", n, 1)
    if k > n:
        raise ValueError(f"k counts failures among n rows, so k={k} cannot exceed n={n}")
    if method not in METHODS:
        raise ValueError(f"method must be one of {', '.join(map(repr, METHODS))}, got {method!r}")
    # Logarithms, because K may be too large for a float.
    surprise = math.log(whole_number("family_size", family_size, 1))
    surprise -= math.log(failure_probability(delta))

    if k == n:
        return 1.0
    if method == "hoeffding":
        return round_up(k / n + math.sqrt(surprise / (2 * n)))
    if method == "kl" or surprise > _DEEPEST_BINOMIAL_TAIL:
        return round_up(kl_upper(k / n, surprise / n).item())
    return round_up(_binomial_upper(k, n, math.exp(-surprise)))
