"""Certificates for a binary ensemble from its own training rows, with no hold-out.

The smoothed-margin bound is PAC-Bayes. A structure (which splits, in which trees) has a cost L
with Σe^(−L) ≤ 1, so e^(−L)·N(0, τ²I) is a prior over ensembles. The posterior keeps the fitted
structure and draws its P parameters from N(v, σ²I), which adds N(0, σ²T) noise to every score.
The loss 1{noisy margin ≤ uσ√T} then has mean Φ(u − yF/(σ√T)), at least Φ(u) on every mistake.
The PAC-Bayes-kl theorem at each of the G points of a fixed grid of (σ, τ, u) gives

    error ≤ kl⁺(mean Φ(u − yF/(σ√T)), (L + KL + ln(2G√n/δ))/n) / Φ(u)

for the fitted, deterministic model, at whichever grid point is best.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from stagewise.theory import checks
from stagewise.theory.bounds import kl_upper, round_up
from stagewise.theory.certificate import SAME_DISTRIBUTION, Certificate
from stagewise.theory.checks import Floats

# The bound pays for every point of this grid, so it must not depend on the data.
SCALES = 2.0 ** (np.arange(-100, 28) / 4)  # for both σ and τ
OFFSETS = np.arange(32) / 8  # u
_GRID_POINTS = len(SCALES) ** 2 * len(OFFSETS)
# The theorem's constant 2√n is proved from this many rows on.
_FEWEST_ROWS = 8
_SEARCH_STEPS = 1024

_ASSUMPTIONS = (
    SAME_DISTRIBUTION,
    "The counted splits, with the bins and encodings behind them, were fixed without these n "
    "rows. The ensemble may have been fitted to the rows in any way.",
    "The model is a sum of trees with constant leaves that use only the counted splits.",
    "δ was chosen before looking at the rows.",
)


def tree_certificate(
    margins: ArrayLike, leaf_values: ArrayLike, n_trees: int, n_splits: int, delta: float = 0.05
) -> Certificate:
    """The smoothed-margin bound for a sum of trees with constant leaves.

    Args:
        margins: Raw y·F on the training rows that had no part in fixing the possible splits.
        leaf_values: Every leaf of every tree after shrinkage, with the intercept added to each
            leaf of the first tree.
        n_trees: The number of trees T.
        n_splits: The number S of splits that a node could have used, not of those in use.
        delta: The probability that the bound is false.
    """
    values = checks.finite_vector("leaf_values", leaf_values)
    n_trees = checks.whole_number("n_trees", n_trees, 1)
    if n_trees > len(values):
        raise ValueError(f"n_trees={n_trees} is more than the {len(values)} leaf_values")
    cost = tree_structure_cost(len(values), n_trees, checks.whole_number("n_splits", n_splits, 1))
    return SmoothedMarginBound(margins, values, n_trees, cost, delta).certificate()


def stump_certificate(
    margins: ArrayLike, coefficients: ArrayLike, n_splits: int, delta: float = 0.05
) -> Certificate:
    """The smoothed-margin bound for a vote of ±1 stumps, with the classical one as ``.classical``.

    Args:
        margins: Raw y·F on the training rows that had no part in fixing the possible splits.
        coefficients: One signed coefficient per distinct stump, after adding up repeats and
            subtracting negations.
        n_splits: The number S of possible stumps, the constant rule included, negations not.
        delta: The probability that the bound is false.
    """
    values = checks.finite_vector("coefficients", coefficients)
    n_splits = checks.whole_number("n_splits", n_splits, 1)
    if len(values) > n_splits:
        raise ValueError(
            f"{len(values)} coefficients cannot belong to distinct stumps when n_splits is "
            f"{n_splits}: merge repeats and negations first"
        )
    cost = stump_structure_cost(len(values), n_splits)
    smoothed = SmoothedMarginBound(margins, values, len(values), cost, delta)
    normalised = smoothed.ascending / (np.abs(values).sum() or 1.0)
    classical = _classical_certificate(normalised, 2 * n_splits, smoothed.delta)
    return replace(smoothed.certificate(), classical=classical)


def tree_structure_cost(n_leaves: int, n_trees: int, n_splits: int) -> float:
    """L in nats: a bit per node for leaf or split, a choice per split, and the tree count."""
    n_inner = n_leaves - n_trees
    shapes = (n_leaves + n_inner) * math.log(2)
    return shapes + n_inner * math.log(n_splits) + math.log(n_trees * (n_trees + 1))


def stump_structure_cost(n_stumps: int, n_splits: int) -> float:
    """L in nats: which T of the S stumps, and T itself."""
    # Term by term: a difference of log-gammas loses every digit when S is as large as 2⁶⁵.
    ordered_choices = math.fsum(math.log(n_splits - taken) for taken in range(n_stumps))
    return ordered_choices - math.lgamma(n_stumps + 1) + math.log(n_stumps * (n_stumps + 1))


class SmoothedMarginBound:
    """The bound of this module's docstring for one ensemble, as a function of (σ, τ, u)."""

    def __init__(
        self, margins: ArrayLike, parameters: Floats, n_trees: int, cost: float, delta: float
    ) -> None:
        self.ascending = np.sort(checks.finite_vector("margins", margins))
        self.n = len(self.ascending)
        self.n_parameters = len(parameters)
        self.squared_norm = float(np.square(parameters).sum())
        self.n_trees = n_trees
        self.cost = cost
        self.delta = checks.failure_probability(delta)
        if self.n < _FEWEST_ROWS:
            raise ValueError(f"the bound needs at least {_FEWEST_ROWS} rows, got {self.n}")
        # A score sums T parameters, so by Cauchy-Schwarz it cannot exceed √T·|v|.
        if np.abs(self.ascending[[0, -1]]).max() > 1.001 * math.sqrt(n_trees * self.squared_norm):
            raise ValueError(
                "margins are larger than these parameters can produce: both must be on the scale "
                "of the raw score, with the intercept included"
            )

    def certificate(self) -> Certificate:
        """Search the whole grid on binned margins, then evaluate the winner on the exact ones."""
        # τ enters only through KL, so each σ has one best τ.
        divergences = self._divergence(SCALES[:, np.newaxis], SCALES)
        ranks = _search_ranks(self.n)
        floors, shares = self.ascending[ranks], np.diff(ranks, append=self.n) / self.n
        losses = np.array(
            [self._losses(floors, sigma, OFFSETS[:, np.newaxis]) @ shares for sigma in SCALES]
        )
        bounds = self._bound(losses, divergences.min(axis=1, keepdims=True), OFFSETS)
        sigma, offset = np.unravel_index(bounds.argmin(), bounds.shape)
        return self.at(SCALES[sigma], SCALES[divergences[sigma].argmin()], OFFSETS[offset])

    def at(self, sigma: float, tau: float, offset: float) -> Certificate:
        """The bound at one point, which must be on the grid."""
        loss = float(self._losses(self.ascending, sigma, offset).mean())
        divergence = float(self._divergence(sigma, tau))
        return Certificate(
            bound=round_up(self._bound(loss, divergence, offset).item()),
            empirical=loss,
            n=self.n,
            delta=self.delta,
            method="smoothed_margin",
            assumptions=_ASSUMPTIONS,
            details={
                "sigma": sigma,
                "tau": tau,
                "u": offset,
                "structure_cost": self.cost,
                "kl_divergence": divergence,
            },
        )

    def _losses(self, margins: Floats, sigma: float, offset: Floats | float) -> Floats:
        return _normal_cdf(offset - margins / (sigma * math.sqrt(self.n_trees)))

    def _divergence(self, sigma: Floats | float, tau: Floats | float) -> Floats:
        """KL(N(v, σ²I) ‖ N(0, τ²I))."""
        ratio = np.asarray(sigma / tau)
        per_parameter = (ratio**2 - 1) / 2 - np.log(ratio)
        return np.asarray(self.n_parameters * per_parameter + self.squared_norm / (2 * tau**2))

    def _bound(
        self, loss: Floats | float, divergence: Floats | float, offset: Floats | float
    ) -> Floats:
        confidence = math.log(2 * _GRID_POINTS * math.sqrt(self.n)) - math.log(self.delta)
        budget = (self.cost + divergence + confidence) / self.n
        return kl_upper(np.minimum(loss, 1), budget) / _normal_cdf(offset)


def classical_penalty(
    level: Floats | float, n_votes: Floats | float, n_rules: int, n: int, delta: float
) -> Floats:
    """What the bound of Schapire, Freund, Bartlett and Lee adds to the share of margins ≤ θ.

    2·exp(−Nθ²/8) + √((N ln H + ln(N(N+1)²/δ))/2n), for all θ > 0 and whole N ≥ 1 at once.
    """
    union = n_votes * math.log(n_rules) + np.log(n_votes * (n_votes + 1) ** 2) - math.log(delta)
    return np.asarray(2 * np.exp(-n_votes * level**2 / 8) + np.sqrt(union / (2 * n)))


def _classical_certificate(ascending: Floats, n_rules: int, delta: float) -> Certificate:
    n = len(ascending)
    # The share steps up at each margin, so the best θ lies just below one.
    levels = np.append(ascending[_search_ranks(n)] * (1 - 1e-9), 1.0)
    levels = levels[levels > 0]
    shares = np.searchsorted(ascending, levels, side="right") / n
    # Beyond 3n votes the square root alone exceeds 1.
    votes = _search_ranks(3 * n).astype(np.float64) + 1
    bounds = shares + classical_penalty(levels, votes[:, np.newaxis], n_rules, n, delta)
    vote, level = np.unravel_index(bounds.argmin(), bounds.shape)
    return Certificate(
        bound=round_up(bounds[vote, level]),
        empirical=shares[level],
        n=n,
        delta=delta,
        method="classical_margin",
        assumptions=_ASSUMPTIONS,
        margin=levels[level],
        details={"n_votes": votes[vote]},
    )


def _search_ranks(n: int) -> NDArray[np.intp]:
    """Positions from 0 to n − 1 in geometric steps.

    Rounding sorted margins down to these inflates the share below any level by a small factor
    only (1.4% at a million rows), however small that share is.
    """
    return np.unique(np.geomspace(1, n, _SEARCH_STEPS).round().astype(np.intp)) - 1


def _normal_cdf(values: Floats | float) -> Floats:
    from scipy.special import ndtr

    return np.asarray(ndtr(values))
